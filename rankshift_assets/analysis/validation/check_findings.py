"""The one-line messages of the two Dagster checks on an existing model: that it holds, and that it has no alarm."""

from collections.abc import Iterable

from rankshift_assets.analysis.monitoring.judgement import INPUT_PROBLEMS
from rankshift_assets.analysis.validation.judging import ModelValidation

RESULTS = {
    "does_not_hold": "it does not hold",
    "incomplete": "the data cannot be trusted",
    "too_few": "too few outcomes are known to pass it",
    "unclear": "it is unclear whether it holds",
}


def _in_words(keys: Iterable[str]) -> str:
    return ", ".join(key.replace("_", " ") for key in keys)


def why_not_passed(validation: ModelValidation) -> str | None:
    """Return a model's result with its reasons and any advice, or None if the model holds."""
    if validation.result == "holds":
        return None
    text = RESULTS[validation.result]
    if reasons := _in_words([*validation.faults, *validation.data_problems]):
        text += f" ({reasons})"
    if validation.advice == "keep" and not validation.auroc:
        return f"{text}."
    return f"{text}. Advice: {_in_words([validation.advice or 'keep'])}."


def alarm_or_blind_spot(validation: ModelValidation) -> str | None:
    """Return a message that names a model's ongoing changes, or says why a change could have gone unseen.

    The result is None if the model was properly monitored and has no ongoing change.
    """
    changes = []
    for change in validation.active_changes:
        since = change.since if isinstance(change.since, str) else f"{change.since:.12g}"
        changes.append(f"{_in_words([change.kind])} since about {since}")
    if changes:
        return f"{'; '.join(changes)}."
    if validation.not_monitored == "no_time":
        return "nothing was watched, since the cases have no times."
    problems = [problem for problem in validation.data_problems if problem not in INPUT_PROBLEMS]
    if problems:
        return f"a change could go unseen ({_in_words(problems)})."
    if validation.not_monitored:
        return "nothing was watched, since too few outcomes are known."
    return None
