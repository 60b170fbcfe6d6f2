"""What the UI shows of a model that fails, a feed that stops or is refused, and a failed run."""

import time

import dagster as dg
import pandas as pd
import pytest

from rankshift_assets.orchestration import feed, schedule
from rankshift_assets.orchestration.ui.first_page import first_page
from rankshift_assets_tests.orchestration.monitored_study import Monitored, scores

pytestmark = pytest.mark.slow
DAY = 24 * 3600


def opens_on(study):
    return first_page(study.instance, [study.project])


def test_a_model_that_does_not_hold_is_red_and_on_the_first_page(monitored):
    check = monitored.check("validation", "model_holds")
    assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.ERROR)
    assert opens_on(monitored) == "/assets/ward/validation"


def test_one_repeated_row_fails_a_check_until_it_is_mended(monitored):
    assert monitored.check("source", feed.ACCEPTED).passed
    monitored.deliver(pd.concat([scores(5200), scores(1)]))
    reason = monitored.tick().skip_message
    check = monitored.check("source", feed.ACCEPTED)
    assert (check.passed, check.metadata["problems"].value) == (False, reason)
    assert opens_on(monitored).startswith("/assets/ward/source?view=checks")
    monitored.deliver(scores(5200))
    monitored.tick()
    assert monitored.check("source", feed.ACCEPTED).passed


def test_a_crash_of_the_schedule_fails_the_check_too(monitored, monkeypatch):
    monkeypatch.setattr(schedule, "damaged_files", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        monitored.tick()
    assert not monitored.check("source", feed.ACCEPTED).passed


@pytest.mark.parametrize(
    ("days", "keys", "passes"), [(6, {}, True), (8, {}, False), (8, {"stale_after_days": 9}, True)]
)
def test_a_feed_has_stopped_after_a_week_even_if_its_file_is_written_again(monitored, monkeypatch, days, keys, passes):
    monitored.reload(**keys)
    monitored.deliver(scores(5200))
    monkeypatch.setattr(feed, "_now", lambda: time.time() + days * DAY)
    monitored.tick()
    assert monitored.check("source", feed.MOVING).passed == passes


def test_no_check_passes_on_a_source_that_has_been_seen_once_and_never_used(tmp_path):
    with Monitored.opened(tmp_path) as study:
        study.deliver(scores(4000))
        assert isinstance(study.tick(), dg.RunRequest)
        assert [study.check("source", name) for name in (feed.ACCEPTED, feed.MOVING)] == [None, None]
        assert opens_on(study).endswith("/jobs/ward_study")


def test_a_person_can_evaluate_the_checks(monitored):
    monitored.deliver(pd.concat([scores(5200), scores(1)]))
    assets = [*monitored.defs.assets, *monitored.defs.asset_checks]
    checks = dg.AssetSelection.checks(*monitored.defs.asset_checks)
    run = dg.materialize(assets, selection=checks, resources=monitored.defs.resources, instance=monitored.instance)
    passed = {check.check_name: check.passed for check in run.get_asset_check_evaluations()}
    assert passed == {feed.ACCEPTED: False, feed.MOVING: True}


def test_the_first_page_is_a_failed_run_until_a_run_succeeds(monitored):
    failed = monitored.instance.add_run(dg.DagsterRun("ward_study", status=dg.DagsterRunStatus.FAILURE))
    monitored.instance.add_run(dg.DagsterRun("other_study", status=dg.DagsterRunStatus.SUCCESS))
    assert opens_on(monitored) == f"/runs/{failed.run_id}"
    monitored.instance.add_run(dg.DagsterRun("ward_study", status=dg.DagsterRunStatus.SUCCESS))
    assert opens_on(monitored) == "/assets/ward/validation"


def test_a_study_without_trouble_opens_on_its_report(reload):
    ui = reload()
    assert first_page(ui.instance, [ui.project]) == "/assets/small/report"
