"""Each piece of news is sent once, to real servers on loopback, and no message holds a patient's value or the URL."""

import logging
import os
import re
import time

import dagster as dg
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.orchestration import feed
from rankshift_assets.orchestration.runs import ATTEMPT_TAG
from rankshift_assets.orchestration.ui.server import serve
from rankshift_assets_tests.helpers import patient_ids_in
from rankshift_assets_tests.orchestration.monitored_study import scores
from rankshift_assets_tests.orchestration.servers import SECRET, VARIABLE, mail_server

pytestmark = pytest.mark.slow
SAME = "ward: new results, with the same answer"
FAILS = "ward: vendor does not hold"
REFUSED = "ward: the feed is refused"
RUN_FAILED = "ward: a run failed"


def fail_a_run(study, tags=None):
    run = study.instance.add_run(dg.DagsterRun("ward_study", tags=tags, status=dg.DagsterRunStatus.STARTED))
    study.instance.report_run_failed(run)


def repeat_a_row(study, count=5200):
    study.deliver(pd.concat([scores(count), scores(1)]))
    study.tick()


def test_a_models_failure_heads_one_message_and_each_run_is_told_once(five_runs):
    titles = [message["title"] for message in five_runs.messages]
    assert titles == ["ward: vendor holds", SAME, FAILS, SAME, SAME]
    assert [message["type"] for message in five_runs.messages] == ["info", "info", "failure", "info", "info"]
    assert five_runs.results[2] in five_runs.messages[2]["message"]
    assert patient_ids_in(str(five_runs.messages)) == []


def test_a_restart_sends_nothing_again(monitored, webhook):
    assert "nothing new" in monitored.sense().skip_message
    assert webhook.messages == []


def test_turning_the_key_on_tells_the_present_and_not_the_past(monitored, webhook):
    (monitored.project.folder.automation / "notifications.json").unlink()
    for _ in range(3):
        fail_a_run(monitored)
    monitored.sense()
    assert webhook.titles == [FAILS, RUN_FAILED]


def test_a_refused_feed_is_told_once_however_it_grows_and_so_is_its_return(monitored, webhook):
    for count in (5200, 5300):
        repeat_a_row(monitored, count)
        monitored.sense()
    monitored.deliver(scores(5200))
    monitored.tick()
    monitored.sense()
    assert webhook.titles == [REFUSED, "ward: the feed works again, but vendor does not hold"]


def test_data_that_only_the_run_refuses_are_told_once_as_a_refused_feed(monitored, webhook):
    for count in (5300, 5400):
        table = scores(count).astype({"risk": object})
        table.loc[7, "risk"] = "Jane Doe"
        monitored.deliver(table)
        assert not monitored.run_on_schedule().success
        monitored.sense()
    assert webhook.titles == [REFUSED]
    assert "column 'risk'" in monitored.check("source", feed.ACCEPTED).metadata["problems"].value


def test_a_stopped_feed_is_told_once(monitored, webhook, monkeypatch):
    for days in (8, 9):
        monkeypatch.setattr(feed, "_now", lambda days=days: time.time() + days * 24 * 3600)
        monitored.tick()
        monitored.sense()
    assert webhook.titles == ["ward: the feed has stopped"]


def test_the_attempts_of_one_rebuild_are_told_as_one_failure(monitored, webhook):
    for tags in ({ATTEMPT_TAG: "monday"}, {ATTEMPT_TAG: "monday"}, None):
        fail_a_run(monitored, tags)
        monitored.sense()
    assert webhook.titles == [RUN_FAILED, RUN_FAILED]


def test_a_failure_is_told_with_its_time_unless_a_later_run_has_succeeded(monitored, webhook):
    webhook.capacity = 0
    fail_a_run(monitored)
    with pytest.raises(dg.Failure, match="Messages waiting: 1"):
        monitored.sense()
    fail_a_run(monitored)
    monitored.deliver(scores(5300))
    assert monitored.run_by_hand().success
    webhook.capacity = 10
    monitored.sense()
    assert webhook.titles == [SAME]
    fail_a_run(monitored)
    monitored.sense()
    assert webhook.titles == [SAME, RUN_FAILED]
    assert re.match(r"On \d{4}-\d\d-\d\d at \d\d:\d\d UTC, the run crashed", webhook.messages[-1]["message"])


def test_an_error_that_quotes_a_value_is_not_sent(monitored, webhook, monkeypatch):
    def crash(*_):
        raise ValueError("could not convert 'Jane Doe' to a number")

    monkeypatch.setattr("rankshift_assets.pipeline.steps.validation.ValidationStep.make", crash)
    monitored.deliver(scores(5300))
    assert not monitored.run_on_schedule().success
    monitored.sense()
    (message,) = webhook.messages
    assert "failed at validation" in message["message"]
    assert "Jane" not in str(message)


def test_a_server_that_refuses_half_way_gets_each_message_once_and_the_url_shows_nowhere(monitored, webhook, caplog):
    caplog.set_level(logging.DEBUG)
    fail_a_run(monitored)
    repeat_a_row(monitored)
    webhook.capacity = 1
    with pytest.raises(dg.Failure, match="Messages waiting: 1") as failure:
        monitored.sense()
    webhook.capacity = 10
    monitored.sense()
    assert webhook.titles == [RUN_FAILED, REFUSED]
    assert SECRET not in caplog.text + str(failure.getrepr(style="native"))
    files = [path for path in monitored.folder.rglob("*") if path.is_file()]
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []


def test_a_server_that_hangs_loses_no_message(monitored, webhook):
    url = os.environ[VARIABLE]
    os.environ[VARIABLE] = f"{url}?rto=0.1"
    webhook.hangs = True
    fail_a_run(monitored)
    with pytest.raises(dg.Failure, match="did not answer"):
        monitored.sense()
    os.environ[VARIABLE] = url
    webhook.hangs = False
    monitored.sense()
    assert webhook.titles == [RUN_FAILED]


def test_a_mail_arrives_once_its_server_accepts_it(monitored):
    repeat_a_row(monitored)
    with mail_server() as mailbox:
        mailbox.is_full = True
        with pytest.raises(dg.Failure, match="refused"):
            monitored.sense()
        mailbox.is_full = False
        monitored.sense()
        monitored.sense()
    (mail,) = mailbox.mails
    assert (mail["Subject"], mail["To"]) == (REFUSED, "team@example.org")
    assert "feed_is_accepted" in mail.get_body(("plain",)).get_content()


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("", "is not set"),
        (f"nonsense://{SECRET}", "holds no URL that Apprise can use"),
        (f"json://127.0.0.1/{SECRET} json://127.0.0.1/other", "holds several URLs"),
    ],
)
def test_an_unusable_variable_is_named_by_the_sensor_and_the_ui(monitored, monkeypatch, caplog, url, complaint):
    monkeypatch.setenv(VARIABLE, url)
    with pytest.raises(dg.Failure, match=f"{VARIABLE} {complaint}"):
        monitored.sense()
    with pytest.raises(InputError, match=f"{VARIABLE} {complaint}") as refusal:
        serve([monitored.folder / "study.yaml"], monitored.project.out, 0, print)
    assert SECRET not in caplog.text + str(refusal.value)


def test_a_url_in_the_study_file_is_refused_unrepeated_and_without_the_key_there_is_no_sensor(monitored):
    with pytest.raises(InputError, match="name of an environment variable") as refusal:
        monitored.reload(notify=f"json://127.0.0.1/{SECRET}")
    assert SECRET not in str(refusal.value)
    monitored.reload(notify=None)
    assert not monitored.defs.sensors
