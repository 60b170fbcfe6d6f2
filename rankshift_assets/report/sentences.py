"""Sentences and phrases that several parts of the report share."""

from rankshift_assets.analysis.selection.permutation_test import LEVEL
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.periods import FEWEST_COMPARED, NotMade
from rankshift_assets.analysis.shift.updating import Updating
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.sources.release import ReleaseRecord

SYNTHETIC = "Synthetic data: every figure comes from made-up patients and says nothing about real ones."
NEW_PATIENTS = (
    "This keeps to new patients, so that a model's memory of those it learnt from is not taken for time. The answer"
    " also counts those who returned."
)
MOST_NAMED = 5
RESULTS = {"worse": "past the margin", "good_enough": "within the margin", "inconclusive": "unsettled"}


def synthetic_notice(source: ReleaseRecord) -> str:
    """Return the sentence that says why results are marked as synthetic: for their own patients, or for a model's."""
    if source.synthetic_model:
        return "Synthetic model: it learnt from made-up patients, so these figures say nothing about a real model."
    return SYNTHETIC


def _names(verdict: Verdict) -> DisplayNames:
    return DisplayNames([row.algorithm for row in verdict.standings])


def of_time(verdict: Verdict) -> str:
    if verdict.placebo is None:
        screen = f"p = {verdict.bootstrap_p:.2g}"
        found = (
            f"that the gaps differ between the two splits ({screen}), which different amounts of training data can also"
            " cause"
            if verdict.bootstrap_p <= LEVEL
            else f"no clear difference between the two splits ({screen})"
        )
        return (
            "Whether time moved the gaps between the algorithms was not tested, as that takes training them again with"
            f" the eras shuffled. A rougher check, on the predictions alone, found {found}."
        )
    runs = f"{verdict.placebo.runs} placebo runs with shuffled eras (p = {verdict.placebo.p:.2g})"
    if verdict.placebo.p <= LEVEL:
        return f"There is evidence that time moved the gaps between the algorithms: they stood out from {runs}."
    return (
        f"There is no evidence that time moved the gaps between the algorithms: they did not stand out from {runs},"
        " which does not prove that nothing moved."
    )


def not_worked_out(found: Shift | Updating) -> str:
    """Why a section on the recommended algorithm is empty."""
    reasons: dict[NotMade | None, str] = {
        "small_test_era": f"the test era has under {FEWEST_COMPARED} cases with the outcome, or without it",
        "small_training_era": "the training era has too few cases with the outcome, or without it, to hold some out",
        "no_delay": "an outcome is known only once its horizon has passed, and a replay must not use it sooner. Give"
        " the horizon under analysis.outcome_delay, in days where 'time' is a date and otherwise in the unit of 'time'",
        "training_outcomes_unknown": "with this delay, not even the training era's outcomes were all known when the"
        " test era began",
        "few_new_outcomes": "with this delay, too few new outcomes were known in time to update anything",
        "fit_failed": f"{found.algorithm} failed on a part of the cases, with {found.error}",
    }
    return f"This was not worked out: {reasons[found.not_made]}."


def listed(names: list[str], last: str = "and") -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else names[0]


def first_named(names: list[str]) -> str:
    more = [f"{len(names) - MOST_NAMED} more"] if len(names) > MOST_NAMED else []
    return listed([*names[:MOST_NAMED], *more])


def first_few(problems: list[str], most: int) -> str:
    rest = [f"and {len(problems) - most} more"] if len(problems) > most else []
    return "; ".join([*problems[:most], *rest])


def told_apart(periods: list[str]) -> list[str]:
    """A period is named no finer than by its months, so several in a row can have one name."""
    return [
        f"{period}, part {periods[: at + 1].count(period)}" if periods.count(period) > 1 else period
        for at, period in enumerate(periods)
    ]


def ties(verdict: Verdict) -> list[str]:
    places = {"for the pick": verdict.tied_picks, "for first place on the test split": verdict.tied_winners}
    return [
        f"Under the {design} design {', '.join(map(_names(verdict), names))} tied {where}; the first in the alphabet"
        " was taken."
        for where, tied in places.items()
        for design, names in tied.items()
    ]
