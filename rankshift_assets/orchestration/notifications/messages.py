"""The wording of the notifications.

A message holds names from the study file, and aggregates from the report. It never quotes an error, because the error
of a database or a library can repeat a patient's value.
"""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rankshift_assets.config.study import Study
from rankshift_assets.engine.results import Result
from rankshift_assets.orchestration.failures import DISK_FULL, FailureSummary
from rankshift_assets.orchestration.feed import ACCEPTED
from rankshift_assets.report.overview import ModelOverview, Overview
from rankshift_assets.report.sentences import SYNTHETIC, first_few

Level = Literal["failure", "warning", "success", "info"]
"""Apprise's types of message, by which chat services choose a colour."""
GRAVEST_FIRST: tuple[Level, ...] = ("failure", "warning", "success", "info")
MOST_NAMED = 5
RESULT_WORDS = {
    "holds": "holds",
    "does_not_hold": "does not hold",
    "unclear": "has no clear fault, but is not shown to hold",
    "too_few": "has too few cases to be judged",
    "incomplete": "cannot be judged, as its data are incomplete",
}
ADVICE_WORDS = {
    "keep": "keep it",
    "recalibrate": "recalibrate it",
    "retrain": "retrain it",
    "check_data": "check the data",
}


class Message(Result):
    title: str
    body: str
    level: Level
    failed_at: float | None = None
    """For a message about a failed run, the time of the failure in seconds since 1970. Otherwise it is None."""


@dataclass(frozen=True)
class _News:
    """One thing that has changed about a model, as a clause for a message's title."""

    clause: str
    level: Level


def _level_of(model: ModelOverview) -> Level:
    if model.result == "does_not_hold":
        return "failure"
    return "warning" if model.advice == "check_data" or model.result == "incomplete" else "info"


def _news_of_model(name: str, model: ModelOverview, before: ModelOverview | None) -> _News | None:
    """Return what is new about a model since the results `before`, or None if its answer is the same."""
    result = RESULT_WORDS[model.result]
    level = _level_of(model)
    if before is None:
        return _News(f"{name} {result}", level)
    if model.model != before.model:
        return _News(f"{name} was replaced, and the new model {result}", level)
    if before.result == "does_not_hold" and model.result == "holds":
        return _News(f"{name} has recovered, and holds again", "success")
    if before.result == "does_not_hold" and model.result == "unclear":
        return _News(f"{name} no longer has a clear fault", "success" if level == "info" else level)
    if model.result != before.result:
        return _News(f"{name} {result}", level)
    if model.changes_new_since(before):
        return _News(f"a further change was detected in {name}", level)
    if model.advice and before.advice and model.advice != before.advice:
        return _News(f"the advice on {name} is now to {ADVICE_WORDS[model.advice]}", level)
    return None


def _standing_of(name: str, model: ModelOverview) -> str:
    sentence = f"{name} {RESULT_WORDS[model.result]}."
    if not model.advice or (model.result == "too_few" and model.advice == "keep"):
        return sentence
    return f"{sentence} The advice is to {ADVICE_WORDS[model.advice]}."


def about_results(study: Study, report: Path, results: Overview, before: Overview | None) -> Message:
    """Return the message on newly published results. `before` holds the results of the previous such message.

    The title names what has changed about the study's existing models, so a model's failure heads one such message
    only. `report` is the path of the results' report, relative to the folder in which the UI was started.
    """
    models = results.validation
    models_before = before.validation if before else {}
    news = []
    for name, model in models.items():
        if change := _news_of_model(name, model, models_before.get(name)):
            news.append(change)
    news.sort(key=lambda change: GRAVEST_FIRST.index(change.level))

    paragraphs = [SYNTHETIC] if results.source.synthetic else []
    if answer := results.answer:
        paragraphs += [text for text in (answer.title, f"{answer.headline} {answer.certainty}".strip()) if text]
    if study.trains:
        paragraphs += [_standing_of(name, model) for name, model in models.items()]
    paragraphs.append(f"The report, with any warnings, is {report}, from where the UI was started.")
    body = "\n\n".join(paragraphs)

    if news:
        title = "; ".join(change.clause for change in news[:MOST_NAMED])
        return Message(title=f"{study.name}: {title}", body=body, level=news[0].level)
    title = "new results" if study.trains else "new results, with the same answer"
    return Message(title=f"{study.name}: {title}", body=body, level="info")


def about_feed(study: Study, failing_check: str) -> Message:
    """Return the message that one of the feed's checks has begun to fail."""
    if failing_check == ACCEPTED:
        body = (
            "The schedule cannot rebuild the study from the newest data, so there are no new results. The reason is"
            f" not sent, as it could quote a value. Read it in the UI, in the check {ACCEPTED} of the asset `source`."
        )
        return Message(title=f"{study.name}: the feed is refused", body=body, level="failure")
    body = (
        f"The source has not changed for {study.days_until_stale:g} days or more, so the results are as old. If data"
        " are meant to arrive less often, raise 'stale_after_days' in the study."
    )
    return Message(title=f"{study.name}: the feed has stopped", body=body, level="failure")


def about_mended_feed(study: Study, results: Overview | None) -> Message:
    """Return the message that the feed's checks pass again. It is an all-clear only if the latest `results` are too."""
    title = f"{study.name}: the feed works again"
    body = "No check on the asset `source` fails any more."
    models = results.validation if results else {}
    in_trouble = [name for name, model in models.items() if _level_of(model) != "info"]
    if not in_trouble:
        return Message(title=title, body=body, level="success")
    in_trouble.sort(key=lambda name: GRAVEST_FIRST.index(_level_of(models[name])))
    name = in_trouble[0]
    standings = " ".join(_standing_of(name, models[name]) for name in in_trouble)
    return Message(
        title=f"{title}, but {name} {RESULT_WORDS[models[name].result]}",
        body=f"{body}\n\nIn the latest results, {standings}",
        level=_level_of(models[name]),
    )


def about_failed_run(study: Study, run_id: str, failures: list[FailureSummary], failed_at: float) -> Message:
    """Return the message on a failed run, which gives the time, the failed assets and the kind of cause.

    `failed_at` is in seconds since 1970.
    """
    assets = list(dict.fromkeys(failure.asset for failure in failures if failure.asset))
    failed = f"failed at {first_few(assets, MOST_NAMED)}" if assets else "crashed or was stopped"
    sentences = [f"On {dt.datetime.fromtimestamp(failed_at, dt.UTC):%Y-%m-%d at %H:%M} UTC, the run {failed}."]
    if any(failure.text == DISK_FULL for failure in failures):
        sentences.append(DISK_FULL)
    elif any(failure.refused for failure in failures):
        sentences.append("Its input was refused.")
    sentences.append(f"The error is not sent, as it could quote a value. Read it in the UI, at /runs/{run_id}.")
    return Message(title=f"{study.name}: a run failed", body=" ".join(sentences), level="failure", failed_at=failed_at)
