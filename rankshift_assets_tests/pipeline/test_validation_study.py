"""The study that the command and the function `validate` write and run."""

import pandas as pd
import pytest

import rankshift_assets as rankshift
from rankshift_assets.cli import validating
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.schedule import tick
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets_tests import helpers
from rankshift_assets_tests.analysis.validation.streams import stream
from rankshift_assets_tests.helpers import Local
from rankshift_assets_tests.pipeline.validating import COLUMNS, later_cases, published

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def test_the_command_exits_with_3_and_newer_rows_do_not_move_the_alarm(tmp_path):
    cases = stream(5000, 1, 2.5)
    file = tmp_path / "cases.csv"
    out = tmp_path / "out"
    words = ["validate", file, "--risk", "risk", "--outcome", "outcome", "--time", "time", "--out", out]
    cases.to_csv(file, index=False)
    done = helpers.rankshift(*words, expect=3)
    alarm = rankshift.load_results(out / "validation").validation["risk"]["alarm"]
    assert (alarm["direction"], "2020-04-10" < alarm["time"] < "2020-06") == ("too_low", True)
    assert "The model does not hold: its risks have been too low since about 2020-04-" in done.stdout
    assert done.stderr.endswith("exit code 3, as the result is does_not_hold for 'risk'.\n")
    project = Project(load_study(out / "validation/study.yaml"), out)
    with open_instance(out) as instance:
        events = instance.all_logs(instance.get_runs()[0].run_id)
        checks = [each.dagster_event.event_specific_data for each in events if "no_alarm" in each.message]
        assert [each.passed for each in checks if hasattr(each, "passed")] == [False]
        assert "up to date" in tick(project, instance).skip_message
        newer = stream(1000, 2.5, seed=1)
        newer["case_id"] += 5000
        newer["time"] += pd.Timedelta(days=250)
        pd.concat([cases, newer]).to_csv(file, index=False)
        assert tick(project, instance).tags
    again = published(Local(out / "validation/study.yaml", out))
    assert again.validation["risk"]["alarm"] == alarm
    assert project.folder.results_of([Local(out / "validation/study.yaml", out).graph.report]) == again.path
    assert [row["Validation"] for row in project.folder.history_table().rows] == ["risk: does not hold, alarm"] * 2
    stream(5000, seed=2).to_csv(file, index=False)
    assert published(Local(out / "validation/study.yaml", out)).validation["risk"]["alarm"] is None


def test_a_frame_from_python():
    results = rankshift.validate(stream(3000, 2.5), risk="risk", outcome="outcome", time="time", by="year")
    assert (results.validation["risk"]["alarm"]["direction"], len(results.existing_risks)) == ("too_low", 3000)
    with pytest.raises(InputError, match="no verdict"):
        _ = results.verdict


def test_a_validation_that_keeps_no_files_has_the_results_of_one_that_does(tmp_path):
    cases = stream(600, 2.5)
    columns = {"risk": "risk", "outcome": "outcome", "time": "time"}
    kept = rankshift.validate(cases, **columns, out=tmp_path)
    unkept = rankshift.validate(cases, **columns)
    assert unkept.summary | {"provenance": None} == kept.summary | {"provenance": None}
    assert unkept.existing_risks.equals(kept.existing_risks)
    with pytest.raises(InputError, match="The data frame 'cases'"):
        rankshift.validate(cases.drop(columns="outcome"), **columns)


def test_the_commands_say_where_a_key_is_set(exported_model, tmp_path):
    stream(500).assign(risk=lambda cases: 100 * cases["risk"]).to_csv(tmp_path / "percent.csv", index=False)
    with pytest.raises(InputError, match=r"no option for 'derive'.*copy \S+study\.yaml.*`rankshift run`"):
        validating.validate(tmp_path / "percent.csv", tmp_path / "out", "percent", **COLUMNS)
    pd.concat([later_cases(600)] * 2).to_csv(tmp_path / "twice.csv", index=False)
    with pytest.raises(InputError, match=r"'patient' is --patient.*'duplicates' is --duplicates"):
        validating.recalibrate(exported_model, tmp_path / "twice.csv", tmp_path / "child")
    child = recalibrate(exported_model, tmp_path / "twice.csv", tmp_path / "child", duplicates="drop")
    assert child.recalibrations[-1].cases == len(later_cases(600).query("age >= 30"))
