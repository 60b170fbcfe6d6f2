import os
import shutil
from dataclasses import replace

import dagster as dg
import pytest

from rankshift_assets.engine.results import to_json
from rankshift_assets.orchestration import schedule
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.sources import checksums
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

pytestmark = pytest.mark.slow
STATUS = dg.DagsterRunStatus


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    Local(write_study(folder)).publish()
    return folder


@pytest.fixture
def project(published, tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "QUIET_SECONDS", 0)
    shutil.copytree(published, tmp_path, symlinks=True, dirs_exist_ok=True)
    return Local(tmp_path / "study.yaml").project


@pytest.fixture
def instance(project):
    with open_instance(project.out) as opened:
        yield opened


def record(instance, tags, status):
    return instance.add_run(dg.DagsterRun("small_study", tags=tags, status=status))


def test_an_unchanged_or_touched_source_launches_nothing_and_is_not_read_again(project, instance, monkeypatch):
    os.utime(project.study.source.cases)
    assert "up to date" in schedule.tick(project, instance).skip_message
    monkeypatch.setattr(checksums, "sha256_of", lambda *_: pytest.fail("the file was read again"))
    assert "up to date" in schedule.tick(project, instance).skip_message


def test_changed_files_launch_one_run_and_a_failure_is_retried_twice(project, instance):
    made_up_cases(seed=1).to_csv(project.study.source.cases, index=False)
    for _ in range(3):
        run = record(instance, schedule.tick(project, instance).tags, STATUS.STARTED)
        assert "under way" in schedule.tick(project, instance).skip_message
        instance.report_run_failed(run)
    assert "3 rebuilds" in schedule.tick(project, instance).skip_message
    assert isinstance(
        schedule.tick(Local(write_study(project.out.parent, compute={"cores": 1})).project, instance), dg.RunRequest
    )
    made_up_cases(seed=2).to_csv(project.study.source.cases, index=False)
    assert isinstance(schedule.tick(project, instance), dg.RunRequest)


def test_a_file_that_is_absent_or_still_growing_waits(project, instance, monkeypatch):
    path = project.study.source.cases
    path.unlink()
    assert "No such file" in schedule.tick(project, instance).skip_message
    path.write_text("id,age\n")
    monkeypatch.setattr(schedule.time, "sleep", lambda _: path.write_text("id,age\n1,2\n"))
    assert "still being written" in schedule.tick(project, instance).skip_message


def test_the_tick_names_why_the_rebuilds_failed(project, instance, monkeypatch):
    monkeypatch.setattr(schedule, "MOST_ATTEMPTS", 1)
    cases = made_up_cases().astype({"age": object})
    cases.loc[4, "age"] = "secret"
    cases.to_csv(project.study.source.cases, index=False)
    job = definitions([project]).resolve_job_def("small_study")
    job.execute_in_process(instance=instance, tags=schedule.tick(project, instance).tags, raise_on_error=False)
    assert "cases.csv, column 'age', row 6" in schedule.tick(project, instance).skip_message


def test_a_table_that_cannot_make_a_study_launches_nothing(project, instance):
    path = project.study.source.cases
    path.write_bytes(path.read_bytes()[:-12])
    assert "cases.csv ends in the middle of a row" in schedule.tick(project, instance).skip_message
    made_up_cases(100).to_csv(path, index=False)
    assert "random test has" in schedule.tick(project, instance).skip_message


def test_an_edited_study_is_not_run_until_it_is_reloaded(project, instance):
    loaded = replace(project, file=write_study(project.out.parent, made_up_cases(seed=1)))
    assert isinstance(schedule.tick(loaded, instance), dg.RunRequest)
    write_study(project.out.parent, algorithms=["logistic_regression", "xgboost"])
    assert "Reload the definitions" in schedule.tick(loaded, instance).skip_message


def test_the_earlier_release_stays_whole_and_is_compared(project):
    old = project.folder.linked("current")
    report = (old / "report.html").read_bytes()
    local = Local(write_study(project.out.parent, made_up_cases(800, seed=1)))
    assert local.publish().resolve() != old
    assert (old / "report.html").read_bytes() == report
    moved = local.make("release_comparison").result
    assert (moved.changed_files, moved.note) == (["cases.csv"], "Only the files differ.")
    assert {"what": "cases", "before": 900, "after": 800} in to_json(moved.facts)
    assert all(row.score_before != row.score_after for row in moved.scores)
    assert (
        Local(project.out.parent / "study.yaml").graph.release_comparison.identity
        == local.graph.release_comparison.identity
    )
