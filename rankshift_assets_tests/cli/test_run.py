"""The commands, as a user types them."""

import json
import os
import random
import shutil
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest
import yaml
from filelock import FileLock

from rankshift_assets import load_results
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets_tests.cli.watched_study import KEYS, predictions
from rankshift_assets_tests.helpers import (
    COMMAND,
    Local,
    alive,
    made_up_cases,
    patient_ids_in,
    rankshift,
    wait_for,
    write_study,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    return folder, rankshift("run", write_study(folder, **KEYS), "--out", folder / "out")


@pytest.fixture
def copy(first, tmp_path):
    shutil.copytree(first[0], tmp_path, symlinks=True, dirs_exist_ok=True)
    return tmp_path / "study.yaml", "--out", tmp_path / "out"


def test_a_run_shows_progress_and_prints_the_result(first):
    _, done = first
    assert "fit/watched/temporal" in done.stderr
    assert "DEBUG" not in done.stderr
    assert "Does a random split select the wrong model here?" in done.stdout
    assert done.stdout.count(load_results(first[0] / "out/small").answer["headline"]) == 1
    assert done.stdout.endswith(
        "further random splits: 4 trained, 0 reused\nlearning curves: 6 trained, 0 reused\nfits: 8 trained, 0 reused\n"
    )


def test_no_patient_is_named_in_the_history_or_on_the_terminal(first):
    with open_instance(first[0] / "out") as instance:
        events = instance.all_logs(instance.get_runs()[0].run_id)
    history = "\n".join(event.to_json() for event in events)
    assert all(shown in history for shown in ("best_hyperparameters", "dagster/column_schema", "attrition"))
    assert patient_ids_in(history + first[1].stdout + first[1].stderr) == []
    assert len(patient_ids_in(str(predictions(first[0] / "out")[:1].to_dict("list")))) == 2


def test_a_second_run_waits_for_the_first_and_trains_nothing(copy):
    with FileLock(copy[2] / ".run.lock"):
        second = subprocess.Popen([COMMAND, "run", *copy], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert second.stderr.readline().startswith("Waiting for another run")
    assert second.communicate()[0].endswith("fits: 0 trained, 8 reused\n")
    with open_instance(copy[2]) as instance:
        assert len(instance.get_runs()) == 1


def test_when_one_algorithm_fails_the_others_finish_and_the_old_result_stands(copy):
    old = (copy[2] / "small/current").resolve()
    write_study(copy[0].parent, **KEYS, budget={"preset": "quick", "trials": 2, "seeds": 3})
    assert (
        "fit/watched/random failed: RuntimeError: out of luck"
        in rankshift("run", *copy, expect=1, FIT_FAILS="1").stderr
    )
    assert (copy[2] / "small/current").resolve() == old
    assert rankshift("run", *copy).stdout.endswith("fits: 2 trained, 10 reused\n")
    assert set(predictions(copy[2])["seed"]) == {0, 1, 2}

    before = rankshift("clean", *copy).stdout
    assert "Nothing was deleted" in before
    assert (old / "predictions.parquet").exists()
    history = (copy[2] / "small/history.csv").read_text()
    rankshift("clean", *copy, "--delete")
    assert {path.name for path in old.glob("*.parquet")} == {"scores.parquet", "seed_scores.parquet"}
    assert (old / "report.html").exists()
    assert (copy[2] / "small/history.csv").read_text() == history
    assert len(list((copy[2] / "small/store/report").iterdir())) == 1
    local = Local(copy[0])
    assert all(local.store.find(step) for steps in local.graph.assets.values() for step in steps)


def test_kills_at_random_moments_lose_and_repeat_nothing(first, tmp_path):
    arguments = (write_study(tmp_path, **KEYS, analysis={"shift": False, "updating": False}), "--out", tmp_path / "out")
    log = tmp_path / "fits"
    rng = random.Random(0)
    log.touch()
    finished = {}
    for kill in (os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT), (os.killpg, signal.SIGKILL):
        begun = len(log.read_text().split())
        run = psutil.Popen([COMMAND, "run", *arguments], env=os.environ | {"FIT_LOG": str(log)}, start_new_session=True)
        wait_for(lambda begun=begun: len(log.read_text().split()) > begun)
        time.sleep(rng.uniform(0, 1.2))
        family = run.children(recursive=True)
        kill[0](run.pid, kill[1])
        assert run.wait() != 0
        wait_for(lambda family=family: not alive(family))
        finished |= {
            path: path.read_text()
            for path in tmp_path.glob("out/small/store/**/manifest.json")
            if path not in finished and path.parent.suffix != ".partial"
        }
    rankshift("run", *arguments, FIT_LOG=str(log))
    pd.testing.assert_frame_equal(predictions(tmp_path / "out"), predictions(first[0] / "out"), check_exact=True)
    assert all(path.read_text() == text for path, text in finished.items())
    # Four trials and nine fits. Each kill can cut short those that were under way.
    assert len(log.read_text().split()) <= 13 + 3 * 2
    with open_instance(tmp_path / "out") as instance:
        assert all(run.is_finished for run in instance.get_runs())


def test_lineage_leads_from_the_ranking_to_the_checksum(first):
    folder = first[0]
    lineage = yaml.safe_load(rankshift("lineage", folder / "study.yaml", "ranking", "--out", folder / "out").stdout)
    steps = {step["title"]: step for step in lineage["steps"]}
    results = json.loads((folder / "out/small/current/results.json").read_text())
    assert "fit/lightgbm/temporal (seed 1)" in steps["predictions"]["from"]
    assert "num_leaves" in steps["tuning/lightgbm/temporal"]["best_hyperparameters"]
    assert steps["cohort"]["settings"]["eras"]["test"] == [2018, 2019]
    assert steps["release"]["files"] == results["source"]["files"]
    assert {"rankshift", "lightgbm"} <= set(lineage["versions"])
    assert (
        "Did you mean 'ranking'"
        in rankshift("lineage", folder / "study.yaml", "rankng", "--out", folder / "out", expect=2).stderr
    )


def test_refused_input_exits_with_2_from_inside_a_run_too(tmp_path):
    cases = made_up_cases().astype({"age": object})
    cases.loc[4, "age"] = "secret"
    refusal = rankshift("run", write_study(tmp_path, cases), "--out", tmp_path, "--until", "features", expect=2).stderr
    assert "column 'age', row 6: not a number" in refusal
    assert "secret" not in refusal
    assert (
        "random test has"
        in rankshift("run", write_study(tmp_path, made_up_cases(100)), "--out", tmp_path, expect=2).stderr
    )
    assert "100 cases" in rankshift("run", tmp_path / "study.yaml", "--out", tmp_path, "--until", "cohort").stdout
    assert {path.name for path in (tmp_path / "small/preview").iterdir()} == {
        "cohort.parquet",
        "attrition.csv",
        "exclusions.parquet",
        "lineage.json",
        "rankshift.duckdb",
    }
    assert not (tmp_path / "small/current").exists()
    assert len(load_results(tmp_path / "small").cohort) == 100


def test_compare_says_when_the_picks_were_made_on_test_data(first, tmp_path):
    predictions(first[0] / "out").query("split == 'test' and seed == 0").drop(columns="patient_id").to_csv(
        tmp_path / "p.csv"
    )
    printed = rankshift("compare", tmp_path / "p.csv", "--out", tmp_path).stdout
    assert "Comparing the imported predictions of" in printed
    page = (tmp_path / "comparison/current/report.html").read_text()
    assert "choices were made on test data" in page
    assert "noise between seeds is unmeasured" in page
    assert "--name" in rankshift("compare", tmp_path / "p.csv", "--name", "../x", "--out", tmp_path, expect=2).stderr
