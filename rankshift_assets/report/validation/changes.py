"""Sentences and a table on the periods in which an existing model was miscalibrated or had a lower AUROC."""

from rankshift_assets.analysis.monitoring.changes import Change
from rankshift_assets.analysis.monitoring.episodes import ChangeKind
from rankshift_assets.analysis.monitoring.figures import StretchFigures
from rankshift_assets.analysis.monitoring.judgement import INPUT_PROBLEMS
from rankshift_assets.analysis.monitoring.ranking_test import LEAST_FALL
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import capital
from rankshift_assets.report.validation import times
from rankshift_assets.report.validation.headline import FAULTS, lack_of_outcomes, ongoing
from rankshift_assets.schemas import SMALLEST_COUNT

LABELS: dict[ChangeKind, str] = {"too_low": "Risks too low", "too_high": "Risks too high", "ranks_worse": "Ranks worse"}
PAST: dict[ChangeKind, str] = {
    "too_low": "Its risks were too low",
    "too_high": "Its risks were too high",
    "ranks_worse": "It ranked patients worse",
}


def metric_of(kind: ChangeKind) -> str:
    """Return "AUROC" for a fall in discrimination, and "O/E" for risks that became too low or too high."""
    return "AUROC" if kind == "ranks_worse" else "O/E"


def figure_of(kind: ChangeKind, figures: StretchFigures | None) -> Number | None:
    """Return the table cell with a period's AUROC if `kind` is `ranks_worse`, and otherwise with its O/E.

    The result is None if the period has no such value, as when it has too few cases.
    """
    if figures is None:
        return None
    if kind == "ranks_worse":
        return Number.of(figures.auroc) if figures.auroc else None
    return Number.of(figures.observed_over_expected, ".2f") if figures.observed_over_expected else None


def _active(change: Change, *, is_log: bool) -> list[str]:
    metric = metric_of(change.kind)
    if is_log and change.kind == "ranks_worse":
        metric += " over all scores"
    before = figure_of(change.kind, change.before)
    after = figure_of(change.kind, change.after)
    sentences = [f"{capital(ongoing(change))}, which became clear {times.when(change.detected)}."]
    if not change.after.auroc:
        sentences.append(f"Since then under {SMALLEST_COUNT} cases have had the outcome, or have been without it.")
    elif before and after:
        sentences.append(f"Its {metric} went from {before} to {after}.")
    return sentences


def _recovered(change: Change) -> str:
    assert change.ended is not None
    start = "the start" if change.before is None else f"about {times.named(change.since)}"
    after = figure_of(change.kind, change.after)
    figure = f", with an {metric_of(change.kind)} of {after}" if after else ""
    return f"{PAST[change.kind]} from {start} to about {times.named(change.ended)}{figure}. That has ended."


def _early_signs(validation: ModelValidation) -> list[str]:
    """Return a sentence for each change to which the latest cases point, too weakly as yet for a detection."""
    kinds = [kind for kind in validation.early_signs if kind not in validation.faults]
    return [f"The latest cases suggest that {FAULTS[kind]}, but they are too few to be sure." for kind in kinds]


def _without_a_change(validation: ModelValidation, up_to: str = "") -> str:
    """Return the reply, with its reason, on whether a model has changed if no change was detected.

    `up_to` holds the words, such as " up to 2024-03-01", for the end of the time that was searched.
    """
    if validation.not_monitored == "no_time":
        return "Cannot tell, since the cases have no times."
    if validation.not_monitored:
        return f"Cannot tell, since {lack_of_outcomes(validation)}."
    for kind in validation.early_signs:
        if kind in validation.faults:
            return f"Cannot tell yet: {FAULTS[kind]}, but the cases are too few to show whether that is new."
    if validation.early_signs:
        return "Cannot tell yet: the latest cases only hint at a change."
    if set(validation.data_problems) - INPUT_PROBLEMS:
        return f"No change was found{up_to}, but faulty data could hide one."
    if validation.data_problems:
        return f"No change in its performance is clear{up_to or ' so far'}, but its inputs differ from training."
    return f"No change was found{up_to}."


def in_words(validation: ModelValidation) -> list[str]:
    """Return sentences on a model's active changes and on the latest that has ended. The first can stand alone."""
    sentences = []
    for change in validation.active_changes:
        sentences += _active(change, is_log=validation.encounters is not None)
    recovered = [change for change in validation.changes if change.state == "recovered"]
    if recovered:
        sentences.append(_recovered(recovered[-1]))
    if len(recovered) > 1:
        sentences.append(f"In all, {len(recovered)} changes have come and gone.")
    if not sentences:
        until = validation.judged_until
        up_to = "" if until is None else f" up to {times.last_named(until, validation.model.years_per_time)}"
        sentences.append(_without_a_change(validation, up_to))
    return sentences + _early_signs(validation)


def _active_in_brief(change: Change, *, is_log: bool) -> str:
    """Return a sentence on one active change, with the value before it and the value since."""
    detected = f"which became clear {times.when(change.detected)}"
    before = figure_of(change.kind, change.before)
    after = figure_of(change.kind, change.after)
    if not (before and after):
        return f"{capital(ongoing(change))}, {detected}."
    measure = "observed/expected outcomes"
    if change.kind == "ranks_worse":
        measure = "AUROC over all scores" if is_log else "AUROC"
    return f"Its {measure} went from {before.estimate:{before.form}} to {after.estimate:{after.form}}, {detected}."


def in_brief(validation: ModelValidation) -> list[str]:
    """Return the first screen's reply on whether a model changed over time, and when."""
    if active := validation.active_changes:
        has_begun = any(change.before for change in active)
        reply = ["Yes." if has_begun else "No."]
        reply += [_active_in_brief(change, is_log=validation.encounters is not None) for change in active]
    elif validation.changes:
        reply = ["Yes.", _recovered(validation.changes[-1])]
    else:
        reply = [_without_a_change(validation)]
    is_in_headline = validation.result == "unclear" and validation.doubts[0] == "early_sign"
    return reply + _early_signs(validation)[1 if is_in_headline else 0 :]


def what_counts(validation: ModelValidation) -> list[str]:
    """Return a sentence on how far AUROC or calibration must move to count as a change, if the model was monitored."""
    if validation.not_monitored:
        return []
    fall = f"a clear fall of the AUROC by {LEAST_FALL:g} or more"
    if not validation.model.is_probability:
        return [f"A change is {fall}."]
    return [
        f"A change is {fall}, or odds that are clearly off by more than a factor of {validation.monitor.tolerance:g}."
    ]


def table(validation: ModelValidation) -> Table:
    """Return the table of all of a model's changes, in the order of time."""
    rows = []
    for change in validation.changes:
        row: Json = {
            "Change": LABELS[change.kind],
            "Began about": times.plain(change.since),
            "Detected": times.plain(change.detected),
            "Ended about": "still active" if change.ended is None else times.plain(change.ended),
            "Measure": metric_of(change.kind),
            "Before": figure_of(change.kind, change.before),
            "During": figure_of(change.kind, change.after),
        }
        rows.append(row)
    note = ""
    if validation.encounters and any(change.kind == "ranks_worse" for change in validation.changes):
        note = "The AUROC is that of all scores, as in the figures by period."
    return Table("Its changes, with 95% intervals", rows, note)
