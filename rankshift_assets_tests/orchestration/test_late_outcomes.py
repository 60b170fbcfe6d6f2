"""Outcomes that seem to be late stop a person's run, and a scheduled run publishes the suspicion."""

import dagster as dg
import pytest

import rankshift_assets as rankshift
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.running import run_study
from rankshift_assets_tests.analysis.validation.streams import stream
from rankshift_assets_tests.pipeline.validating import COLUMNS, local

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
CASES = stream(3000).assign(outcome=lambda cases: cases["outcome"].mask(cases.index >= 2400, 0))


def test_a_person_is_refused_and_a_schedule_publishes(tmp_path):
    project = local(tmp_path, CASES).project
    with pytest.raises(InputError, match="--outcome-delay"):
        run_study(project)
    assert not (project.folder.path / "current").exists()
    defs = definitions([project])
    with open_instance(project.folder.out) as instance:
        assets = [f"watched/{asset}" for asset in project.blueprint.assets]
        tags = {"dagster/schedule_name": "daily"}
        dg.materialize(defs.assets, selection=assets, resources=defs.resources, instance=instance, tags=tags)
    assert rankshift.load_results(project.folder.path).validation["risk"]["advice"] == "check_data"
    with pytest.raises(InputError, match="--outcome-delay"):
        run_study(project)


def test_a_python_caller_who_keeps_no_files_is_refused_too():
    with pytest.raises(InputError, match="outcome_delay"):
        rankshift.validate(CASES, risk="risk", outcome="outcome", time="time")


@pytest.mark.parametrize(("delay", "cases"), [(0, 3000), (30, 2400)])
def test_a_stated_delay_settles_it(tmp_path, delay, cases):
    study = local(tmp_path, CASES, **COLUMNS, outcome_delay=delay)
    assert study.make("existing/risk").result.late_outcomes is None
    assert study.make("cohort").result.cases == cases
