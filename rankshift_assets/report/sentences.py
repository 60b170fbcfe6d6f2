"""Sentences and phrases that several parts of the report share."""

from rankshift_assets.analysis.selection.permutation_test import LEVEL
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.periods import FEWEST_COMPARED, NotMade
from rankshift_assets.analysis.shift.updating import Updating
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.sources.release import ReleaseRecord

SYNTHETIC = "Synthetic data: these made-up patients say nothing about real ones."
MOST_NAMED = 5
"""The most names that a sentence lists. The sentence only counts the rest."""


def synthetic_notice(source: ReleaseRecord) -> str:
    """Return the report's notice that its results are synthetic, because its data are, or the model's training data."""
    if source.synthetic_model:
        return "Synthetic model: it learnt from made-up patients, so these figures say nothing about a real model."
    return SYNTHETIC


def of_time(verdict: Verdict) -> str:
    """Return sentences on the evidence that time changed the gaps between the algorithms' scores."""
    if verdict.placebo is None:
        p_value = f"p = {verdict.bootstrap_p:.2g}"
        outcome = f"no clear difference between the two splits ({p_value})"
        if verdict.bootstrap_p <= LEVEL:
            outcome = (
                f"that the gaps differ between the two splits ({p_value}), which different amounts of training data can"
                " also cause"
            )
        return (
            "Whether time itself changed the gaps between the algorithms takes placebo runs with shuffled eras, which"
            f" this study did not make. A rougher check, on the predictions alone, found {outcome}."
        )
    runs = f"{verdict.placebo.runs} placebo runs with shuffled eras (p = {verdict.placebo.p:.2g})"
    if verdict.placebo.p <= LEVEL:
        return f"There is evidence that time moved the gaps between the algorithms: they stood out from {runs}."
    return (
        f"There is no evidence that time moved the gaps between the algorithms: they did not stand out from {runs},"
        " which does not prove that nothing moved."
    )


def not_worked_out(analysis: Shift | Updating) -> str:
    """Return a sentence on why an analysis of the change over time, or of updating a model, could not be made."""
    reasons: dict[NotMade | None, str] = {
        "small_test_era": f"the test era has under {FEWEST_COMPARED} cases with the outcome, or without it",
        "small_training_era": "the training era has too few cases with the outcome, or without it, to hold some out",
        "no_delay": "an outcome is known only once its horizon has passed, and an update must not use it sooner. Give"
        " the horizon under analysis.outcome_delay, in days where 'time' is a date and otherwise in the unit of 'time'",
        "training_outcomes_unknown": "with this delay, not even the training era's outcomes were all known when the"
        " test era began",
        "few_new_outcomes": "with this delay, too few new outcomes were known in time to update anything",
        "fit_failed": f"{analysis.algorithm} failed on a part of the cases, with {analysis.error}",
    }
    return f"This analysis was not made: {reasons[analysis.not_made]}."


def setting_in_words(key: str) -> str:
    """Return a key of the study file as plain words, such as "window hours" for `source.window_hours`."""
    section, _, name = key.partition(".")
    words = name if name and section in ("source", "analysis", "budget", "designs", "preprocessing") else key
    return words.replace("_", " ").replace(".", " ")


def listed(names: list[str], conjunction: str = "and") -> str:
    """Join one or more names as a sentence would: "a, b and c"."""
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}"


def first_named(names: list[str]) -> str:
    """Join names as a sentence would, but only count those after the first five: "a, b, c, d, e and 3 more"."""
    if len(names) <= MOST_NAMED:
        return listed(names)
    return listed([*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"])


def first_few(problems: list[str], most: int) -> str:
    """Join the first `most` problems with semicolons, and count the rest: "a; b; and 3 more"."""
    if len(problems) <= most:
        return "; ".join(problems)
    return "; ".join([*problems[:most], f"and {len(problems) - most} more"])


def told_apart(periods: list[str]) -> list[str]:
    """Return the names of periods, with ", part 1", ", part 2" and so on added to any name that is repeated.

    A period is named by its months, so short periods can share a name.
    """
    names = []
    for position, period in enumerate(periods):
        part = periods[: position + 1].count(period)
        names.append(f"{period}, part {part}" if periods.count(period) > 1 else period)
    return names


def ties(verdict: Verdict) -> list[str]:
    """Return a sentence for each design in which algorithms tied for first place, on validation or on test cases."""
    names = DisplayNames([row.algorithm for row in verdict.standings])
    ties_by_place = {
        "on the validation cases": verdict.tied_picks,
        "for first place on the test split": verdict.tied_winners,
    }
    text = []
    for place, ties_by_design in ties_by_place.items():
        for design, algorithms in ties_by_design.items():
            tied = ", ".join(names(algorithm) for algorithm in algorithms)
            text.append(f"Under the {design} design {tied} tied {place}; the first in the alphabet was taken.")
    return text
