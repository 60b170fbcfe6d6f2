"""Inputs that have broken other MIMIC-IV extractors. All values are invented."""

import csv
import gzip

import duckdb
import numpy as np
import pandas as pd
import pytest

from rankshift_assets.engine.results import plain
from rankshift_assets.engine.step import ancestry
from rankshift_assets.errors import InputError
from rankshift_assets.features.hourly import Hourly
from rankshift_assets.sources.mimic import items
from rankshift_assets_tests.sources.mimic.builder import cohort, score_parts

GROUPS = ("2008 - 2010", "2017 - 2019", "2020 - 2022")


def test_a_column_inserted_mid_row_changes_nothing(mimic):
    mimic.patient(1).lab(1, "sodium", 3, 131, order_provider_id="P1")
    with_it = mimic.run().features()
    without = mimic.write(lambda _, frame: frame.drop(columns="order_provider_id", errors="ignore")).open().features()
    pd.testing.assert_frame_equal(with_it, without)
    assert without["sodium_first"][201] == 131


def test_the_layout_of_release_1_is_named(mimic):
    mimic.patient(1).write()
    (mimic.folder / "release/core").mkdir()
    (mimic.folder / "release/hosp/patients.csv.gz").rename(mimic.folder / "release/core/patients.csv.gz")
    with pytest.raises(InputError, match=r"1\.0 or earlier.*needs release 3\.1"):
        mimic.open()


def test_a_release_without_the_test_era_is_refused_before_the_scan(mimic):
    mimic.patient(1).patient(2, "2017 - 2019").write()
    (mimic.folder / "release/CHANGELOG.txt").write_text("This is the change log for MIMIC-IV v2.2.\n")
    local = mimic.open()
    with pytest.raises(InputError, match=r"\(2\.2\): test \(2020 to 2022\).*release 3\.1"):
        local.project.preflight()
    assert not (local.store.root / "extract").exists()


def test_chartevents_several_times_the_memory_limit(mimic):
    mimic.patient(1)
    for at in range(2000):
        mimic.chart(1, "heart_rate", at / 100, 60 + at % 50)
    expected = mimic.run().features()
    unwanted = f"1,101,201,,2150-03-01 11:00:00,2150-03-01 11:00:00,224641,{'x' * 2000},1,,0\n".encode()
    with gzip.open(mimic.folder / "release/icu/chartevents.csv.gz", "ab", compresslevel=1) as file:
        for _ in range(198):
            file.write(unwanted * 1000)
    local, limit = mimic.open(), {"memory_limit": "120MB", "threads": 1, "temp_directory": ""}
    for step in ancestry([local.graph.data.extract]):
        local.store.make(step, "test", lambda: duckdb.connect(config=limit))
    pd.testing.assert_frame_equal(local.features(), expected)


def test_a_renumbered_lab_item_is_named(mimic):
    next(row for row in mimic.rows["hosp/d_labitems"] if row["itemid"] == 50912)["label"] = "Digoxin"
    with pytest.raises(InputError, match="50912 should be 'Creatinine' but is 'Digoxin'"):
        mimic.patient(1).run().features()


def test_stays_without_inputevents_are_kept_and_their_drugs_unknown(mimic):
    for n, group in enumerate((*GROUPS, GROUPS[2]), 1):
        mimic.patient(n, group).chart(n, "mean_pressure", 2, 65).drug(n, 221906, 0.2)
    complete = mimic.run().features()
    mimic.rows["icu/inputevents"].pop()
    local = mimic.run()
    pd.testing.assert_frame_equal(local.features(), complete)
    assert local.make("measurements").problems["table_coverage"] == [
        "coverage of 'inputevents' changes between eras: train 100%, validation 100%, test 50%"
    ]
    np.testing.assert_equal(score_parts(local)["sofa_drugs"].to_numpy(), [4, 4, 4, np.nan])
    scores = local.make("reference_scores").frame("reference_scores")
    np.testing.assert_equal(scores[["sofa", "sofa_without_drugs"]].to_numpy()[2:], [[4, 1], [np.nan, 1]])


def test_both_era_rules_and_the_age_at_the_stay(mimic):
    for n, year in enumerate((2150, 2151, 2153), 1):
        mimic.patient(n, "2014 - 2016", f"{year}-06-01")
    assert cohort(mimic.run())["era"].to_dict() == {1: "train"}
    by_interval = mimic.open(era_rule="interval")
    assert cohort(by_interval)["era"].to_dict() == {1: "train", 3: "validation"}
    assert by_interval.features()["age"].to_list() == [60, 63]


def test_a_lab_without_a_number_counts_as_ordered(mimic):
    local = mimic.patient(1).lab(1, "troponin_t", 4, value="<0.01").run()
    row = local.features().loc[201]
    assert (row["troponin_t_ordered"], row["lactate_ordered"]) == (1, 0)
    assert row[["troponin_t_first", "troponin_t_last", "troponin_t_min", "troponin_t_max"]].isna().all()
    assert plain(local.make("measurements").result.rejected) == [
        {"signal": "troponin_t", "reason": "no number", "rows": 1}
    ]


@pytest.mark.parametrize("strict", [False, True])
def test_charttime_places_a_reading_and_storetime_decides_in_strict_mode(mimic, strict):
    mimic.patient(1).chart(1, "heart_rate", 2, 88, stored=1 + 50 / 60).lab(1, "sodium", 23, 140, stored=26)
    local = mimic.run(require_stored=strict)
    hourly = Hourly.read(local.make("hourly_features").path / "hourly.npz")
    heart_rate = hourly.values[0, :, hourly.channels.index("heart_rate")]
    assert (list(np.flatnonzero(~np.isnan(heart_rate))), heart_rate[2]) == ([2], 88)
    np.testing.assert_equal(
        local.features().loc[201, ["sodium_last", "sodium_ordered"]].to_numpy(), [np.nan, 0] if strict else [140, 1]
    )


def test_an_admission_after_death_is_no_case(mimic):
    mimic.patient(1, ends=40, in_icu=(0, 40), died_at=40).admit(1, 50, begins=40 + 1 / 60, in_icu=(40 + 1 / 60, 90))
    assert cohort(mimic.run())[["case_id", "outcome"]].to_numpy().tolist() == [[201, 1]]


def test_each_faulty_stay_leaves_under_its_own_rule(mimic):
    mimic.patient(1).patient(2, ends=-5).patient(3, in_icu=(0, None))
    mimic.patient(4, intime="2150-03-01 00:59", in_icu=(0, 29 + 1 / 60)).patient(5, in_icu=(0, 30))
    left = pd.read_csv(mimic.run().make("cohort").path / "attrition.csv").set_index("step")["cases"]
    assert (-left.diff()).where(lambda lost: lost > 0).dropna().to_dict() == {
        "All times recorded": 1,
        "Times in order": 1,
        "In the ICU for 30 hours or more": 1,
    }
    assert list(cohort(mimic.open()).index) == [1, 5]


def test_quoted_flags_are_labels_and_a_split_of_one_class_is_refused(mimic):
    for n in range(1, 61):
        mimic.patient(n, GROUPS[n % 3], died_at=100 if n % 3 < 2 and n % 2 else None)
    local = mimic.write(quoting=csv.QUOTE_ALL).open()
    assert cohort(local)["outcome"][[1, 2, 3, 4]].to_list() == [1, 0, 1, 0]
    with pytest.raises(InputError, match="temporal test has 0 positives and 20 negatives"):
        local.project.preflight()


def test_blood_gases(mimic):
    for n, fio2, po2, specimen in (
        (1, 50, 125, "ART."),
        (2, 0.5, 125, "ART."),
        (3, 50, 40, "VEN."),
        (4, 50, 40, "ART."),
    ):
        mimic.patient(n).chart(n, "oxygen_device", 1, value=items.TUBE).chart(n, "fio2_chart", 4, fio2)
        mimic.lab(n, "po2", 5, po2, specimen_id=n).lab(n, "specimen", 5, value=specimen, specimen_id=n)
    parts = score_parts(mimic.run())
    assert parts["sofa_respiration"].to_list() == [2, 2, 0, 4]
    assert parts["saps_ii_oxygenation"].to_list() == [6, 6, 0, 11]


def test_admission_points(mimic):
    mimic.patient(1, admission_type="SURGICAL SAME DAY ADMISSION", service="CSURG").patient(2, service="ORTHO").patient(
        3
    )
    assert score_parts(mimic.run())["saps_ii_admission"].to_list() == [0, 8, 6]


def test_codes_match_within_their_version(mimic):
    for n, (version, code) in enumerate([(10, "C4A0"), (10, "C509"), (10, "V560"), (9, "042"), (9, "V560   ")], 1):
        mimic.patient(n).code(n, version, code)
    flags = mimic.run().features().loc[:, "myocardial_infarction":"hiv_aids"]
    assert [list(row.index[row == 1]) for _, row in flags.iterrows()] == [
        [],
        ["malignancy"],
        [],
        ["hiv_aids"],
        ["renal"],
    ]
