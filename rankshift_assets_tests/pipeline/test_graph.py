"""A change redoes what follows from it, and nothing else."""

import pytest

from rankshift_assets.config.loading import load_study
from rankshift_assets.engine.step import ancestry
from rankshift_assets.pipeline.graph import Graph, Snapshot
from rankshift_assets_tests.helpers import Local, write_study

SOURCE = {"kind": "mimic-iv", "path": "release"}
BUDGET = {"preset": "quick", "trials": 2, "seeds": 2}


@pytest.fixture
def redone(tmp_path):
    def steps(device="cpu", **keys):
        keys = {"source": SOURCE, "algorithms": ["lightgbm", "lstm"]} | keys
        return ancestry([Graph(Snapshot(study=load_study(write_study(tmp_path, **keys)), device=device)).report])

    before = {step.identity for step in steps()}
    return lambda **keys: [step for step in steps(**keys) if step.identity not in before]


def stage(asset):
    return asset.partition("/")[0]


def models(steps):
    return [step for step in steps if stage(step.asset) in ("tuning", "fit", "placebo")]


def test_where_and_when_a_study_runs_changes_nothing(redone):
    assert redone(compute={"cores": 1, "memory": "1GB"}, schedule="0 0 * * *", source=SOURCE | {"path": "moved"}) == []


def test_one_more_seed_adds_its_fits_and_two_random_splits(redone):
    added = [(stage(step.asset), step.part) for step in models(redone(budget=BUDGET | {"seeds": 3}))]
    # The third subsample moves to a split of its own.
    subsamples = [("fit", "subsample_3_of_random_3")] * 2
    assert added == [("fit", "2")] * 4 + [("fit", "random_3"), ("fit", "random_4")] * 2 + subsamples


def test_one_more_algorithm(redone):
    assert {step.asset.split("/")[1] for step in models(redone(algorithms=["lstm", "mlp", "lightgbm"]))} == {"mlp"}


def test_more_trials_continue_the_search(redone):
    assert {step.part for step in redone(budget=BUDGET | {"trials": 3}) if "trial" in step.part} == {"trial 3"}


def test_placebos_and_more_designs_leave_the_fits_alone(redone):
    added = models(redone(budget=BUDGET | {"placebos": 19}, designs={"past_random": True, "forward": False}))
    assert all(step.asset.startswith("placebo") or step.asset.endswith("past_random") for step in added)
    assert sum(step.asset.startswith("placebo") for step in added) == 2 * 19


@pytest.mark.parametrize("rule", [{"min_stay_hours": 40}, {"era_rule": "interval"}, {"window_hours": 12}])
def test_a_cohort_rule_redoes_all_models_but_not_the_scan(redone, rule):
    again = redone(source=SOURCE | rule)
    assert not {"release", "extract"} & {step.asset for step in again}
    of_a_design = 2 + 1 + 2
    further_splits = 2
    subsamples = 3
    assert len(models(again)) == 2 * (2 * of_a_design + further_splits + subsamples)


def test_of_the_analysis_only_the_metric_causes_refits(redone):
    assert models(redone(analysis={"margin": 0.01, "reference_prevalence": 0.2, "thresholds": [0.4]})) == []
    assert models(redone(analysis={"metric": "auroc"}))


def test_the_device_enters_only_the_networks_fingerprints(redone):
    assert {step.asset.split("/")[1] for step in models(redone(device="cuda"))} == {"lstm"}


@pytest.mark.parametrize(("algorithm", "has_caveat"), [("lstm", True), ("lightgbm", False)])
def test_only_a_study_with_a_sequence_model_has_their_caveat(synthetic_release, tmp_path, algorithm, has_caveat):
    source = {"kind": "mimic-iv", "path": str(synthetic_release)}
    local = Local(write_study(tmp_path, source=source, algorithms=["logistic_regression", algorithm]))
    assert ("The sequence models see" in " ".join(local.graph.report.study.caveats)) == has_caveat
