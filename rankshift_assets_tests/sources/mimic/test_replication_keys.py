"""The source's keys that `init --replicate` sets, and the study files that it writes."""

import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

from rankshift_assets.cli.commands import commands
from rankshift_assets.config.loading import validated
from rankshift_assets.errors import InputError
from rankshift_assets.learners.algorithms import algorithms
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.pipeline.graph import Graph, Snapshot
from rankshift_assets.pipeline.steps.training import TrainingStep
from rankshift_assets.sources.kinds import replication
from rankshift_assets.sources.mimic import items
from rankshift_assets.training.tuning import describe


def study_of(release, **options):
    return validated(yaml.safe_load(replication(release, **options)), release)


def test_categories_hourly_signals_and_modified_scores_of_a_patient_worked_by_hand(mimic):
    mimic.patient(1, age=76, insurance="Medicare", marital_status="WIDOWED ", admission_location="PACU")
    mimic.patient(2, race="ASIAN", insurance="Private").drug(1, 221906, 4, "mcg/min")
    vitals = {"heart_rate": 125, "systolic_pressure": 85, "mean_pressure": 55, "temperature": 39.2}
    for name, value in (vitals | {"gcs_eye": 3, "gcs_verbal": 3, "gcs_motor": 5}).items():
        mimic.chart(1, name, 3, value)
    labs = {"platelets": 45, "bilirubin": 4.5, "creatinine": 2.1, "urea_nitrogen": 30, "white_cells": 22}
    for name, value in (labs | {"potassium": 5, "sodium": 140, "bicarbonate": 14, "anion_gap": 17}).items():
        mimic.lab(1, name, 3, value)
    mimic.event("icu/outputevents", 1, items.URINE[0], 6, 100)
    local = mimic.run(
        categorical_predictors=["Sex", "race", "insurance", "marital_status", "admission_location", "care_unit"],
        hourly_signals=["anion_gap", "Heart_Rate"],
        severity_scores="modified",
    )
    features = local.features()
    names = ["sex", "race", "insurance", "marital_status", "admission_location", "care_unit"]
    assert features.loc[201, names].to_list() == ["F", "WHITE", "Medicare", "WIDOWED", "PACU", "MICU"]
    assert features.loc[202, ["race", "insurance"]].to_list() == ["ASIAN", "Private"]
    assert pd.isna(features.loc[202, "marital_status"])
    assert features.shape[1] == 260 + 5
    assert [channel.signal for channel in local.make("hourly_features").result.channels] == ["heart_rate", "anion_gap"]
    scores = local.make("reference_scores").frame("reference_scores").set_index("case_id").loc[201]
    # Platelets, bilirubin, GCS 11 and creatinine. The low pressure, the drug and the 100 mL of urine do not count.
    assert scores["modified_sofa"] == 3 + 2 + 2 + 2
    # Age, pulse, pressure, urea, white cells, sodium, potassium, bicarbonate, bilirubin and GCS, but not the fever.
    assert scores["modified_saps_ii"] == 16 + 4 + 5 + 6 + 3 + 0 + 3 + 6 + 4 + 5


def test_a_category_whose_column_is_absent_is_refused(mimic):
    mimic.patient(1).write(lambda table, frame: frame.drop(columns="insurance", errors="ignore"))
    with pytest.raises(InputError, match="lacks the column insurance"):
        mimic.open(categorical_predictors="insurance").features()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"hourly_signals": ["anion_gab"]}, "Did you mean 'anion_gap'"),
        ({"hourly_signals": []}, "name at least one signal"),
        ({"categorical_predictors": ["discharge_location"]}, "categorical_predictors.*'marital_status'"),
    ],
)
def test_unknown_names_are_refused(mimic, keys, message):
    with pytest.raises(InputError, match=message):
        mimic.open(**keys)


def test_the_tensor_has_anion_gap_in_place_of_the_coma_scales_total(synthetic_release):
    default = {signal.name for signal in items.SIGNALS if signal.hourly}
    assert set(study_of(synthetic_release).source.hourly_signals) == default - {"gcs_total"} | {"anion_gap"}


def test_the_published_params_make_the_hundred_fits_and_nothing_else(synthetic_release):
    graph = Graph(Snapshot(study=study_of(synthetic_release, published_params=True)))
    trained = [step for step in graph.steps if isinstance(step, TrainingStep)]
    expected = {(name, design, seed) for name in BUILT_IN for design in ("random", "temporal") for seed in range(5)}
    assert len(trained) == 100
    assert {(step.algorithm.name, step.splits.design.name, step.seed) for step in trained} == expected


def test_every_published_value_lies_in_the_search_space_of_the_replication(synthetic_release):
    searched = algorithms(study_of(synthetic_release), {}, hourly=True)
    given = algorithms(study_of(synthetic_release, published_params=True), {}, hourly=True)
    for search, algorithm in zip(searched, given, strict=True):
        assert search.given_params is None
        assert search.settings() == algorithm.settings()
        for params in algorithm.given_params.values():
            assert params.keys() == search.space.keys()
            for name, value in params.items():
                distribution = search.space[name].distribution
                choices = getattr(distribution, "choices", None)
                is_inside = value in choices if choices else distribution.low <= value <= distribution.high
                assert is_inside, (algorithm.name, name, describe(search.space)[name])


def test_published_params_needs_replicate(synthetic_release):
    result = CliRunner().invoke(commands, ["init", str(synthetic_release), "--published-params"])
    assert result.exit_code == 2
    assert "--published-params needs --replicate" in result.output


def test_the_authors_three_sensitivity_analyses_are_written_and_commented_out_with_given_params(synthetic_release):
    study = study_of(synthetic_release)
    short_window, through_2019, before_2020 = map(study.variant, study.sensitivity_analyses)
    assert (short_window.source.window_hours, short_window.source.min_hours) == (12, 30)
    assert through_2019.eras.spans == {"train": (2008, 2019), "test": (2020, 2022)}
    assert before_2020.eras.test == (2017, 2019)
    assert before_2020.algorithms == study.algorithms

    assert study_of(synthetic_release, published_params=True).sensitivity_analyses == {}
    before, key, after = replication(synthetic_release, published_params=True).partition("# sensitivity_analyses:")
    uncommented = before + "\n".join(line.removeprefix("# ") for line in (key + after).splitlines())
    assert validated(yaml.safe_load(uncommented), synthetic_release).sensitivity_analyses == study.sensitivity_analyses
