"""The `plan` command, and the limits of the machine that it plans for."""

import re

import pytest

from rankshift_assets.cli import plan
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.running import machine, planning
from rankshift_assets.pipeline.steps.training import TrainingStep
from rankshift_assets.sources.mimic import source as mimic
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study


def test_plan_counts_the_work_lists_wild_values_and_stores_nothing(tmp_path, capsys):
    cases = made_up_cases()
    cases.loc[0, "age"] = 735
    local = Local(write_study(tmp_path, cases))
    local.make("fit/lightgbm/random")
    stored = set(local.store.root.rglob("*"))
    plan.plan(tmp_path / "study.yaml", tmp_path / "out")
    printed = capsys.readouterr().out
    assert re.search(r"fit +2 +16", printed)
    assert re.search(r"lightgbm +2 +2 +2 +3 +\d+ s", printed)
    assert re.search(r"age +\d+ to \d+ +0 +1", printed)
    assert "735" not in printed
    assert re.search("a supposed AUROC of 0.8.*training cases to limit overfitting.*test cases to measure", printed)
    assert set(local.store.root.rglob("*")) == stored


def test_a_column_that_an_expression_also_reads_is_listed_once(tmp_path, capsys):
    source = {"derive": {"on_a": "ward = 'a'"}, "predictors": ["age", "ward", "on_a"]}
    plan.plan(write_study(tmp_path, source=source), tmp_path / "out")
    (row,) = re.findall(r"cases +ward +(.*\S)", capsys.readouterr().out)
    assert row.startswith("category")


def test_the_critical_path_of_a_search_is_its_rounds_and_one_fit(tmp_path):
    graph = Local(write_study(tmp_path, budget={"preset": "quick", "trials": 17, "seeds": 3})).graph
    # Rounds of 10, 5 and 2 trials.
    assert planning.critical_path({step: 1 for step in graph.steps if isinstance(step, TrainingStep)}) == 3 + 1


@pytest.mark.slow
def test_plan_does_not_scan_a_large_release(synthetic_release, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(planning, "READ_UP_TO_BYTES", 0)
    monkeypatch.setattr(mimic, "STAND_IN_PATIENTS", 400)
    plan.plan(write_study(tmp_path, source={"kind": "mimic-iv", "path": str(synthetic_release)}), tmp_path / "out")
    assert re.search("not read yet.*Roughly", capsys.readouterr().out, re.S)


@pytest.mark.skipif(machine.has_cuda(), reason="there is a CUDA GPU")
def test_cuda_without_a_gpu_is_refused(tmp_path):
    with pytest.raises(InputError, match="finds no CUDA GPU"):
        Local(write_study(tmp_path, compute={"device": "cuda"}))


@pytest.mark.parametrize(
    ("keys", "at_once"),
    [({}, 8), ({"compute": {"cores": 99}, "budget": {"threads": 4}}, 2), ({"compute": {"memory": "5GB"}}, 3)],
)
def test_cores_threads_and_memory_limit_the_steps_at_once(tmp_path, monkeypatch, keys, at_once):
    monkeypatch.setattr(machine.joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(machine, "_allowed_memory", lambda: 64e9)
    assert machine.ResourceLimits.of(load_study(write_study(tmp_path, **keys))).steps_at_once == at_once
