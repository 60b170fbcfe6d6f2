"""By default nothing from after the window reaches a predictor or a score, and a choice that lets it in is named."""

from dataclasses import replace

import duckdb
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.eras import STUDY_ERAS
from rankshift_assets.sources.interface import ReadContext
from rankshift_assets.sources.mimic import items, readers
from rankshift_assets.sources.mimic.source import MimicSource
from rankshift_assets.sources.release import Release
from rankshift_assets_tests.sources.mimic.builder import SALINE

AS_PUBLISHED = {"comorbidities": "this-admission", "require_stored": False}


def everything(local):
    scores = local.make("reference_scores").frame("reference_score_parts").set_index("case_id")
    return local.features().join(scores).loc[201]


def add_what_came_later(mimic):
    mimic.code(1, 10, "C780").chart(1, "heart_rate", 23, 170, stored=24).lab(1, "platelets", 22, 10, stored=30)
    mimic.chart(1, "admission_weight", -1, 90, stored=50).event("icu/outputevents", 1, items.URINE[0], 20, 100, 25)
    times = {"starttime": mimic.at(1, 20), "endtime": mimic.at(1, 30)}
    mimic.event("icu/inputevents", 1, 221906, 20, stored=26, rate=0.5, rateuom="mcg/kg/min", **times)


def test_what_was_recorded_after_the_window_changes_nothing(mimic):
    mimic.patient(1).chart(1, "heart_rate", 2, 80).lab(1, "platelets", 2, 200)
    mimic.event("icu/inputevents", 1, SALINE, 0, starttime=mimic.at(1, 0))
    before = everything(mimic.run())
    add_what_came_later(mimic)
    pd.testing.assert_series_equal(everything(mimic.run()), before)
    leaked = {"metastatic": 1, "heart_rate_max": 170, "platelets_min": 10, "weight": 90}
    leaked |= {"sofa_coagulation": 4, "sofa_drugs": 4, "sofa_renal": 4, "saps_ii_chronic_disease": 9}
    assert everything(mimic.open(**AS_PUBLISHED))[list(leaked)].to_dict() == leaked


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({}, []),
        ({"comorbidities": "none"}, []),
        ({"comorbidities": "this-admission"}, ["comorbidities: this-admission"]),
        ({"outcome": "long_stay", "require_stored": False}, ["require_stored: false"]),
        (AS_PUBLISHED, ["comorbidities: this-admission", "require_stored: false"]),
    ],
)
def test_each_leaking_choice_has_its_sentence(keys, named):
    leaks = MimicSource(kind="mimic-iv", path=".", **keys).describe(Release(label="2.2")).known_leaks
    assert [leak.rpartition("(")[2].removesuffix(").") for leak in leaks] == named


@pytest.mark.parametrize(
    ("seen_before", "said"),
    [
        (0, "0 of the 56 stays (0.0%)"),
        (5, "fewer than 10 of the 56 stays"),
        (14, "14 of the 56 stays (25.0%)"),
        (50, "all but fewer than 10 of the 56 stays"),
    ],
)
def test_the_share_with_an_earlier_admission_is_masked_as_the_report_masks(seen_before, said):
    assert readers.missing_history_warning(seen_before, 56)[0].startswith(f"{said} have an earlier admission")


def test_only_an_admission_that_ended_before_counts_as_earlier(mimic):
    for n, (begins, ends) in enumerate([(-900, -800), (800, 900), (-900, 10)], 1):
        mimic.patient(n).code(n, 10, "I509", extra=50).admit(n, 50, begins=begins, ends=ends, in_icu=None)
    stored = mimic.run().make("static_predictors")
    assert stored.result.counts == {"stays": 3, "stays_with_an_earlier_admission": 1}
    assert "fewer than 10 of the 3 stays" in stored.problems["earlier_admissions"][0]


def scored(mimic, **keys):
    """The stays as an exported model reads them, if its recipe has these keys."""
    given = ReadContext(Release(label=""), duckdb.connect, origins={"cases": mimic.folder / "release"})
    source = MimicSource.model_validate({"kind": "mimic-iv", "path": "/release"} | keys)
    return source.new_cases(replace(given, extract=mimic.folder, scratch=mimic.folder), STUDY_ERAS, None)


def test_a_model_reads_a_release_as_its_recipe_says(mimic):
    add_what_came_later(mimic.patient(1))
    old = scored(mimic.write(), **AS_PUBLISHED)
    new = scored(mimic)
    assert (old.static["metastatic"][0], sorted(old.rows["value"]), len(old.warnings)) == (1, [10, 170], 2)
    assert (new.static["metastatic"][0], len(new.rows), new.warnings) == (0, 0, [])


def test_a_stay_under_way_is_scored_without_diagnoses_but_not_without_a_chart(mimic):
    mimic.patient(1).chart(1, "heart_rate", 2, 80)
    empty = ("hosp/diagnoses_icd", "icu/inputevents", "icu/outputevents")
    assert list(scored(mimic.write(lambda table, rows: rows[:0] if table in empty else rows)).rows["value"]) == [80]
    mimic.write(lambda table, rows: rows.assign(stay_id=999) if table == "icu/chartevents" else rows)
    with pytest.raises(InputError, match="chartevents has no usable row"):
        scored(mimic)


def test_an_infusion_after_the_window_does_not_decide_whether_sofa_is_known(mimic):
    for n, (hour, stored) in enumerate([(23, 23), (23, 25), (40, 40)], 1):
        mimic.patient(n).event("icu/inputevents", n, SALINE, hour, stored=stored, starttime=mimic.at(n, hour))
    mimic.patient(4)
    sofa = mimic.run().make("reference_scores").frame("reference_scores")["sofa"]
    assert sofa.notna().to_list() == [True, False, False, False]
