import numpy as np
import pandas as pd
import pytest

from rankshift_assets.engine.results import to_json
from rankshift_assets.errors import InputError
from rankshift_assets.sources.eras import STUDY_ERAS
from rankshift_assets.sources.mimic import items, published
from rankshift_assets.sources.mimic.scores import saps_ii_risk
from rankshift_assets.sources.mimic.source import MimicSource
from rankshift_assets.sources.release import Release
from rankshift_assets_tests.helpers import Local, write_study
from rankshift_assets_tests.sources.mimic.builder import score_parts


def test_units_limits_and_the_window(mimic):
    mimic.patient(1).chart(1, 223761, 1, 98.6).chart(1, 223762, 2, 102.2).chart(1, 223762, 3, 36)
    for hour, rate in ((-0.1, 40), (0, 70), (5, 10_000_000), (6, 0), (23.99, 90), (24, 200)):
        mimic.chart(1, "heart_rate", hour, rate)
    local = mimic.chart(1, "admission_weight_lb", -30, 220.462).run()
    row = local.features().loc[201]
    assert row["temperature_first":"temperature_mean"].to_list() == pytest.approx([37, 36, 36, 39, 112 / 3])
    assert row["heart_rate_first":"heart_rate_mean"].to_list() == [70, 90, 70, 90, 80]
    assert row["weight"] == pytest.approx(100, abs=0.01)
    assert to_json(local.make("measurements").result.rejected) == [
        {"signal": "heart_rate", "reason": "outside the limits", "rows": 2}
    ]


def test_the_coma_scale_of_an_intubated_patient(mimic):
    mimic.patient(1).chart(1, "gcs_eye", 1, 2).chart(1, "gcs_motor", 1, 4)
    local = mimic.chart(1, "gcs_verbal", 1, 1, value=items.INTUBATED_VERBAL).run()
    assert local.features().loc[201, ["gcs_verbal_min", "gcs_total_min"]].to_list() == [0, 7]
    assert score_parts(local)["sofa_gcs"][201] == 0


@pytest.mark.slow
def test_the_three_sources_of_comorbidities(mimic):
    mimic.patient(1).code(1, 10, "I509").code(1, 10, "C780", extra=50).code(1, 10, "B20", extra=60)
    mimic.admit(1, 50, begins=-900, ends=-800, in_icu=None)
    mimic.admit(1, 60, begins=800, ends=900, in_icu=None)
    flags = ["heart_failure", "metastatic", "hiv_aids"]
    now = mimic.run(comorbidities="this-admission")
    earlier = mimic.open()
    assert now.features().loc[201, flags].to_list() == [1, 0, 0]
    assert earlier.features().loc[201, flags].to_list() == [0, 1, 0]
    assert mimic.open(comorbidities="none").features().shape[1] == 260 - 17
    warned = [local.make("static_predictors").problems["comorbidities_known_in_time"] for local in (now, earlier)]
    assert [len(problems) for problems in warned] == [1, 0]


def test_dropped_predictors(mimic):
    assert mimic.patient(1).run(drop_predictors=["*_ordered"]).features().shape[1] == 260 - 35
    with pytest.raises(InputError, match=r"'wieght' matches no predictor\. Did you mean 'weight'"):
        mimic.open(drop_predictors=["wieght"]).features()


def test_both_scores_of_one_sick_patient_worked_by_hand(mimic):
    mimic.patient(1, age=76).code(1, 10, "C780", extra=50).drug(1, 221906, 4, "mcg/min")
    mimic.admit(1, 50, begins=-900, ends=-800, in_icu=None)
    vitals = {"heart_rate": 125, "systolic_pressure": 85, "mean_pressure": 55, "temperature": 39.2}
    for name, value in (vitals | {"gcs_eye": 3, "gcs_verbal": 3, "gcs_motor": 5}).items():
        mimic.chart(1, name, 3, value)
    labs = {"platelets": 45, "bilirubin": 4.5, "creatinine": 2.1, "urea_nitrogen": 30, "white_cells": 22}
    for name, value in (labs | {"potassium": 5, "sodium": 140, "bicarbonate": 14}).items():
        mimic.lab(1, name, 3, value)
    mimic.event("icu/outputevents", 1, items.URINE[0], 6, 700).event("icu/outputevents", 1, items.IRRIGANT_IN, 7, 250)
    scores = mimic.run().make("reference_scores").frame("reference_scores").iloc[0]
    # Platelets, bilirubin, 0.05 mcg/kg/min of norepinephrine, GCS 11, 450 mL of urine.
    assert scores["sofa"] == 3 + 2 + 3 + 2 + 3
    # Age, pulse, pressure, fever, urine, urea, white cells, potassium, bicarbonate, bilirubin, GCS, cancer, medical.
    assert scores["saps_ii"] == 16 + 4 + 5 + 3 + 11 + 6 + 3 + 3 + 6 + 4 + 5 + 9 + 6


def test_saps_ii_risks():
    assert saps_ii_risk(pd.Series([29, 40, 52])).round(3).to_list() == [0.097, 0.247, 0.507]


def test_a_cohort_unlike_the_published_one_is_flagged_on_that_release_alone():
    alike = pd.DataFrame({"outcome": np.arange(32_315) < 3_611})
    assert published.cohort_differences(alike) == []
    assert "32,314 stays" in published.cohort_differences(alike[1:])[0]
    source = MimicSource(kind="mimic-iv", path=".")
    readers = [source.readers(STUDY_ERAS, Release(label=label)) for label in ("3.1", "3.1 (synthetic)")]
    assert [of_release.cohort.checks()[0].applies for of_release in readers] == [True, False]


@pytest.mark.slow
def test_the_open_demo(real_data, tmp_path):
    source = {"kind": "mimic-iv", "path": str(real_data / "mimic-iv-clinical-database-demo-2.2")}
    local = Local(write_study(tmp_path, source=source, algorithms=None))
    assert local.features().shape == (56, 260)
    assert local.make("cohort").result.positives == 4
    assert local.make("static_predictors").result.counts == {"stays": 56, "stays_with_an_earlier_admission": 5}
    assert "chartevents has no storetime" in local.make("measurements").problems["results_known_in_time"][0]
    assert local.make("hourly_features").result.shape == "56 x 24 x 22"
    labs = pd.concat(map(pd.read_parquet, local.make("extract").path.glob("labevents-*")))
    assert labs["bound"][labs["itemid"] == 51003].value_counts().to_dict() == {0.01: 145}
    with pytest.raises(InputError, match=r"validation \(2017 to 2019\), test \(2020 to 2022\)"):
        local.project.preflight()
