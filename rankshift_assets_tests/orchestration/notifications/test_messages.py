"""The title of a message on new results says what has changed about a model, and nothing that was already told."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from rankshift_assets.orchestration.notifications.messages import about_mended_feed, about_results
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.overview import ModelOverview, Overview
from rankshift_assets.report.sentences import SYNTHETIC

MONITORING = SimpleNamespace(name="ward", trains=False)
REPORT = Path("out/ward/results/abc/report.html")
SPRING = {"kind": "too_low", "since": "2024-03-01", "detected": "2024-04-01"}
SPRING_REDATED = {"kind": "too_low", "since": "2024-03-09", "detected": "2024-04-03"}
AUTUMN = {"kind": "too_low", "since": "2024-09-01", "detected": "2024-10-01"}


def results(result, advice="keep", changes=(), model_id="a", *, synthetic=False):
    keys = {"result": result, "advice": advice, "changes": changes, "alarm": None, "model": {"id": model_id}}
    validation = {"ours": ModelOverview.model_validate(keys)}
    answer = Answer(title="Of whom", headline="So.", certainty="Surely.", parts=[], terms="", warnings=[])
    return Overview.model_construct(validation=validation, source=SimpleNamespace(synthetic=synthetic), answer=answer)


FAILING = results("does_not_hold", "recalibrate", [SPRING])


@pytest.mark.parametrize(
    ("after", "title", "level"),
    [
        (results("does_not_hold", "recalibrate", [SPRING_REDATED]), "new results, with the same answer", "info"),
        (results("does_not_hold", "recalibrate", [SPRING, AUTUMN]), "a further change was detected in ours", "failure"),
        (results("does_not_hold", "retrain", [SPRING]), "the advice on ours is now to retrain it", "failure"),
        (results("holds", changes=[SPRING]), "ours has recovered, and holds again", "success"),
        (results("unclear", changes=[SPRING]), "ours no longer has a clear fault", "success"),
        (results("incomplete", "check_data"), "ours cannot be judged, as its data are incomplete", "warning"),
        (results("holds", model_id="b"), "ours was replaced, and the new model holds", "info"),
    ],
)
def test_what_follows_a_failing_model(after, title, level):
    message = about_results(MONITORING, REPORT, after, FAILING)
    assert (message.title, message.level) == (f"ward: {title}", level)


def test_a_study_that_trains_tells_its_headline_and_whether_its_data_are_synthetic():
    published = results("holds", synthetic=True)
    message = about_results(SimpleNamespace(name="paper", trains=True), REPORT, published, published)
    assert message.title == "paper: new results"
    assert message.body.startswith(f"{SYNTHETIC}\n\nOf whom\n\nSo. Surely.\n\nours holds. The advice is to keep it.")
    assert "is out/ward/results/abc/report.html" in message.body


@pytest.mark.parametrize(
    ("latest", "ending", "level"),
    [
        (None, "", "success"),
        (results("holds"), "", "success"),
        (results("incomplete", "check_data"), ", but ours cannot be judged, as its data are incomplete", "warning"),
        (FAILING, ", but ours does not hold", "failure"),
    ],
)
def test_a_mended_feed_is_no_all_clear_while_a_model_is_in_trouble(latest, ending, level):
    message = about_mended_feed(MONITORING, latest)
    assert (message.title, message.level) == (f"ward: the feed works again{ending}", level)
