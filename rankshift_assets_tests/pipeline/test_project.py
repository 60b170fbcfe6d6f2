"""What a run checks before it starts, and what it reads of a long history."""

import duckdb
import pytest
import yaml

from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline import project as project_module
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing import folder, history_rows
from rankshift_assets.sources.tables import cases
from rankshift_assets_tests.helpers import ERAS, Local, made_up_cases, write_study


def count_calls(monkeypatch, owner, name):
    """Return a list that gains an entry whenever the function is called."""
    calls = []
    function = getattr(owner, name)

    def counted(*arguments, **keywords):
        calls.append(arguments)
        return function(*arguments, **keywords)

    monkeypatch.setattr(owner, name, counted)
    return calls


def preflight(study_file):
    Project(load_study(study_file), study_file.parent / "out").preflight_of_run("run")


def write_validation(path, count, file_name):
    made_up_cases(count).assign(risk=0.3).to_csv(path / file_name, index=False)
    source = {"kind": "tables", "cases": file_name, "id": "id", "outcome": "died", "time": "year"}
    keys = {"name": "log", "source": source, "algorithms": [], "existing_models": {"old": {"column": "risk"}}}
    (path / "study.yaml").write_text(yaml.safe_dump(keys))
    return path / "study.yaml"


def test_splits_that_passed_are_checked_again_only_after_a_change(tmp_path, monkeypatch):
    checks = count_calls(monkeypatch, Project, "splits")
    preflight(write_study(tmp_path))
    preflight(write_study(tmp_path))
    assert len(checks) == 1
    monkeypatch.setattr(project_module, "ANALYSIS_CODE", "edited")
    preflight(write_study(tmp_path))
    assert len(checks) == 2
    for _ in range(2):
        with pytest.raises(InputError, match="Every split needs"):
            preflight(write_study(tmp_path, eras=ERAS | {"test": [2030, 2031]}))
    with pytest.raises(InputError, match="Every split needs"):
        preflight(write_study(tmp_path, made_up_cases(60)))


def test_the_cases_of_a_validation_are_read_once(tmp_path, monkeypatch):
    reads = count_calls(monkeypatch, cases, "build_cohort")
    study_file = write_validation(tmp_path, 300, "log.csv")
    preflight(study_file)
    local = Local(study_file)
    local.make("cohort")
    preflight(study_file)
    assert len(reads) == 1
    assert local.store.get(local.graph.data.cohort_as_read).run_id == "run"


def test_only_the_earlier_results_of_the_same_file_are_opened(tmp_path, monkeypatch):
    monkeypatch.setattr("rankshift_assets.report.writing.write_report", lambda *_: None)
    for count, file_name in ((300, "monday.csv"), (310, "tuesday.csv")):
        local = Local(write_validation(tmp_path, count, file_name))
        local.make("report")
        local.project.folder.publish("current", [local.graph.report])

    connections = count_calls(monkeypatch, duckdb, "connect")
    local.project.folder.publish("current", [local.graph.report])
    assert not connections

    monkeypatch.setattr(history_rows, "results_in", lambda *_: pytest.fail("a cached row was read again"))
    opened = count_calls(monkeypatch, folder, "results_in")
    assert Local(write_validation(tmp_path, 320, "wednesday.csv")).graph.snapshot.earlier_tables == {}
    assert not opened
    assert Local(write_validation(tmp_path, 200, "monday.csv")).graph.snapshot.earlier_tables["old"].rows == 300
    assert len(opened) == 1
