"""Inputs that have broken other MIMIC-IV extractors. All values are invented."""

import csv
import gzip

import duckdb
import numpy as np
import pandas as pd
import pytest

from rankshift_assets.engine.results import to_json
from rankshift_assets.engine.step import ancestry
from rankshift_assets.errors import InputError
from rankshift_assets.features.hourly import Hourly
from rankshift_assets.sources.mimic import items
from rankshift_assets_tests.sources.mimic.builder import cohort, removed, score_parts

GROUPS = ("2008 - 2010", "2017 - 2019", "2020 - 2022")


@pytest.mark.slow
def test_a_column_inserted_mid_row_changes_nothing(mimic):
    mimic.patient(1).lab(1, "sodium", 3, 131, order_provider_id="P1")
    with_it = mimic.run().features()
    without = mimic.write(lambda _, frame: frame.drop(columns="order_provider_id", errors="ignore")).open().features()
    pd.testing.assert_frame_equal(with_it, without)
    assert without["sodium_first"][201] == 131


@pytest.mark.slow
def test_a_copy_without_comments_or_dates_of_death_serves_all_but_death_in_30_days(mimic):
    whole = mimic.patient(1).lab(1, "sodium", 3, 131).lab(1, "alt", 3, value="<5").run().features()
    mimic.write(lambda _, frame: frame.drop(columns=["comments", "dod"], errors="ignore"))
    pd.testing.assert_frame_equal(mimic.open().features(), whole)
    with pytest.raises(InputError, match="lacks the column dod"):
        cohort(mimic.open(outcome="death_30d"))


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


@pytest.mark.slow
def test_chartevents_several_times_the_memory_limit(mimic):
    mimic.patient(1)
    for at in range(2000):
        mimic.chart(1, "heart_rate", at / 100, 60 + at % 50)
    expected = mimic.run().features()
    unwanted = f"1,101,201,,2150-03-01 11:00:00,2150-03-01 11:00:00,224641,{'x' * 2000},1,,0\n".encode()
    with gzip.open(mimic.folder / "release/icu/chartevents.csv.gz", "ab", compresslevel=1) as file:
        for _ in range(198):
            file.write(unwanted * 1000)
    local = mimic.open()
    limit = {"memory_limit": "120MB", "threads": 1, "temp_directory": ""}
    for step in ancestry([local.graph.data.extract]):
        local.store.make(step, "test", lambda: duckdb.connect(config=limit))
    pd.testing.assert_frame_equal(local.features(), expected)


def test_a_renumbered_lab_item_is_named(mimic):
    next(row for row in mimic.rows["hosp/d_labitems"] if row["itemid"] == 50912)["label"] = "Digoxin"
    with pytest.raises(InputError, match="50912 should be 'Creatinine' but is 'Digoxin'"):
        mimic.patient(1).run().features()


@pytest.mark.slow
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
    local = mimic.patient(1).lab(1, "troponin_t", 4, value="ERROR").run()
    row = local.features().loc[201]
    assert (row["troponin_t_ordered"], row["lactate_ordered"]) == (1, 0)
    assert row[["troponin_t_first", "troponin_t_last", "troponin_t_min", "troponin_t_max"]].isna().all()
    assert to_json(local.make("measurements").result.rejected) == [
        {"signal": "troponin_t", "reason": "no number", "rows": 1}
    ]


BOUNDS = {
    "<0.01": 0.01,
    "<0.01.  cTropnT > 0.10 ng/mL suggests a secret.": 0.01,
    ">25*.": 25,
    " <= .5 .": 0.5,
    "≥7": 7,
    "GREATER THAN 20 NG/ML.  VERIFIED.": 20,
    "Less than 2.0*.\nA secret.": 2,
    "<5.  5-25 is borderline.": 5,
    ">1,000.": None,  # Read, and then outside the limits.
    ">0.10 suggests a secret.": None,
    "<1:40.": None,
    "<0,5": None,
    "<___.": None,
    "<.": None,
    "HOLD.  DISCARD GREATER THAN 8 HOURS OLD.": None,
}


@pytest.mark.slow
@pytest.mark.parametrize("column", ["value", "comments"])
def test_a_bound_is_read_as_its_number_and_its_comment_is_not_stored(mimic, column):
    for n, text in enumerate(BOUNDS, 1):
        mimic.patient(n).lab(n, "troponin_t", 4, **{"value": "___", column: text})
    mimic.chart(1, "glucose_chart", 1, value=">500")
    local = mimic.patient(99).lab(99, "troponin_t", 4, 0.3, comments="<0.01.").run()
    np.testing.assert_equal(local.features()["troponin_t_max"].to_numpy(), np.array([*BOUNDS.values(), 0.3], float))
    assert local.features()["glucose_chart_max"][201] == 500
    assert {row.reason: row.rows for row in local.make("measurements").result.rejected[1:]} == {
        "a bound (kept, as its number)": 8,
        "outside the limits": 1,
        "no number": 6,
    }
    assert not any("secret" in pd.read_parquet(path).to_csv() for path in local.store.root.rglob("*.parquet"))


@pytest.mark.slow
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


def test_a_stay_after_any_record_of_death_leaves_under_its_own_rule(mimic):
    before = {"begins": -50, "ends": -2 - 1 / 60, "in_icu": None}
    mimic.patient(1).admit(1, 50, died_at=before["ends"], **before)
    mimic.patient(2).admit(2, 50, hospital_expire_flag=1, **before)
    mimic.patient(3).admit(3, 50, died_at=before["ends"], hospital_expire_flag=0, **before)
    mimic.patient(4, died_at=-1).patient(5, dod="2150-02-28")
    mimic.patient(6).admit(6, 50, begins=-50, ends=10, died_at=10, in_icu=None)
    mimic.patient(7).admit(7, 50, **before)
    mimic.patient(8).admit(8, 50, begins=900, ends=950, died_at=950, in_icu=None)
    local = mimic.run()
    assert removed(local) == [("No death on record before the stay", 5), ("Alive and in hospital at hour 30", 1)]
    assert cohort(local)["outcome"].to_dict() == {7: 0, 8: 0}


@pytest.mark.slow
def test_a_drug_rate_counts_only_if_it_is_plausible(mimic):
    norepinephrine = 221906
    dopamine = 221662
    points = {
        (norepinephrine, 0.05, "mg/kg/min", 1): 3,  # Micrograms, mislabelled.
        (norepinephrine, 0.3, "mg/kg/min", 80): 4,
        (norepinephrine, 0.0002, "mg/kg/min", 80): 4,  # Truly milligrams.
        (norepinephrine, 4, "mcg/min", 80): 3,
        (norepinephrine, 16, "mcg/min", 80): 4,
        (norepinephrine, 4, "mcg/min", 1): 3,  # No one's weight, so the rate is unknown.
        (norepinephrine, 0.016, "mg/min", 80): 4,
        (dopamine, 8, "mg/kg/min", 80): 3,
        (dopamine, 20, "mcg/kg/min", 80): 4,
        (dopamine, 400, "mcg/kg/min", 1): 2,
    }
    for n, infusion in enumerate(points, 1):
        mimic.patient(n).drug(n, *infusion)
    assert score_parts(mimic.run())["sofa_drugs"].to_list() == list(points.values())


@pytest.mark.slow
def test_metastatic_cancer_for_saps_ii_and_as_a_predictor(mimic):
    in_both = [(9, "1970"), (9, "1991"), (10, "C7951"), (10, "C800")]
    in_charlson = [(9, "1992"), (10, "C801"), (10, "C802")]
    in_saps = [(9, "20971"), (9, "20979"), (9, "78951")]
    for n, code in enumerate([*in_both, *in_charlson, *in_saps, (9, "78959")], 1):
        mimic.patient(n).code(n, *code)
    local = mimic.run(comorbidities="this-admission")
    assert score_parts(local)["saps_ii_chronic_disease"].to_list() == [9] * 4 + [0] * 3 + [9] * 3 + [0]
    assert local.features()["metastatic"].to_list() == [1] * 7 + [0] * 4


def test_each_faulty_stay_leaves_under_its_own_rule(mimic):
    mimic.patient(1).patient(2, ends=-5).patient(3, in_icu=(0, None))
    mimic.patient(4, intime="2150-03-01 00:59", in_icu=(0, 29 + 1 / 60)).patient(5, in_icu=(0, 30))
    assert dict(removed(mimic.run())) == {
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
    flags = mimic.run(comorbidities="this-admission").features().loc[:, "myocardial_infarction":"hiv_aids"]
    assert [list(row.index[row == 1]) for _, row in flags.iterrows()] == [
        [],
        ["malignancy"],
        [],
        ["hiv_aids"],
        ["renal"],
    ]
