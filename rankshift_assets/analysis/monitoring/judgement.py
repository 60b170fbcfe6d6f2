"""Whether a model holds as it is now, and the one thing to do about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, SLOPE_OFF, Z, deviates_from_one
from rankshift_assets.analysis.clinical.subgroups import FAIR_AUROC, FEW_EVENTS, LEAST_AUROC
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.monitoring.changes import Account
from rankshift_assets.analysis.monitoring.figures import StretchFigures
from rankshift_assets.analysis.monitoring.ranking_test import LEAST_FALL
from rankshift_assets.analysis.monitoring.stream import Stream
from rankshift_assets.engine.results import Result

CARD_MARGIN = 0.02
"""An exported model's AUROC counts as below the one on its model card only if its whole confidence interval is more
than this far below the card's interval."""
WIDENING = 2.58 / Z
"""The width of a 99% interval over that of a 95% one. A fault needs the wider, as a model is judged many times."""

Outcome = Literal["holds", "does_not_hold", "unclear", "too_few", "incomplete"]
Advice = Literal["keep", "recalibrate", "retrain", "check_data"]
DataProblem = Literal[
    "table_shrank",
    "scores_stopped",
    "scores_stuck",
    "outcomes_stopped",
    "late_outcomes",
    "outcomes_missing",
    "inputs_damaged",
    "new_categories",
]
ModelFault = Literal[
    "ranks_worse",
    "ranks_poorly",
    "below_its_card",
    "ranks_poorly_in_a_group",
    "too_low",
    "too_high",
    "too_extreme",
    "too_close_together",
]
Doubt = Literal["early_sign", "few_since_change", "auroc", "observed_over_expected", "slope"]
"""The reasons for calling a model's result unclear although no fault was found: a weak sign of a change, too few cases
since its last change, or an AUROC, O/E or slope whose interval reaches past the acceptable range."""

RANKING_FAULTS: set[ModelFault] = {"ranks_worse", "ranks_poorly", "below_its_card", "ranks_poorly_in_a_group"}
"""The faults that no recalibration can repair."""
INPUT_PROBLEMS: set[DataProblem] = {"inputs_damaged", "new_categories"}
"""The problems of the data that lie in a model's inputs. They can make a model worse, but cannot hide that it is."""


@dataclass(frozen=True)
class Circumstances:
    """The evidence on a model, besides its monitored cases, that bears on whether it holds, such as faulty data."""

    data_problems: Sequence[DataProblem] = ()
    has_damaged_inputs: bool = False
    """Whether an input has changed its unit or has gone missing. Unless the model holds, that must be mended first."""
    has_urgent_damage: bool = False
    """Whether an input's damage is recent, or is a code for missing. That must be mended however good the figures."""
    has_new_categories: bool = False
    """Whether many cases have a category that the model did not learn, as when a ward has been renamed."""
    auroc_of_every_score: Interval | None = None
    """Where a model scores each encounter repeatedly, the AUROC over all scores since its last change, and otherwise
    None. Monitoring uses only some scores of an encounter, which may rank poorly even in a sound model."""
    card_auroc: Interval | None = None
    ranks_poorly_in_a_group: bool = False
    """Whether the model clearly ranks little better than chance in a large subgroup or site."""
    is_behind_retraining: bool = False
    """Whether a newly trained model clearly ranks the same cases better."""


class Judgement(Result):
    """Whether a model holds at present, what to do about it, and why. Each list has the weightiest reason first."""

    result: Outcome
    advice: Advice | None
    """The one action that is advised: `keep`, `recalibrate`, `retrain` or `check_data`. It is None only in results of
    earlier releases that gave no advice."""
    faults: list[ModelFault] = []
    doubts: list[Doubt] = []
    data_problems: list[DataProblem] = []


def _is_below_card(auroc: Interval, card: Interval) -> bool:
    """Return whether an AUROC is so far under the card's that luck on the card's test cases cannot explain the gap."""
    return card.estimate - auroc.estimate >= LEAST_FALL and auroc.high < card.low - CARD_MARGIN


def _is_clearly_off(ratio: Interval, far: float, near: float) -> bool:
    """Return whether a ratio's estimate is off 1 by a factor of `far`, and its whole 99% interval by one of `near`."""
    low = ratio.estimate - WIDENING * (ratio.estimate - ratio.low)
    high = ratio.estimate + WIDENING * (ratio.high - ratio.estimate)
    return deviates_from_one(Interval(estimate=ratio.estimate, low=low, high=high), far, near)


def _better_auroc(watched: Interval, circumstances: Circumstances) -> Interval:
    """Return the higher of two AUROCs: `watched`, on the monitored scores, and that on all repeated scores, if any."""
    of_every_score = circumstances.auroc_of_every_score
    return of_every_score if of_every_score and of_every_score.estimate > watched.estimate else watched


def _faults_of_figures(current: StretchFigures, circumstances: Circumstances) -> list[ModelFault]:
    """Return the faults that are large, and clear of chance, in the figures since the last change."""
    faults: list[ModelFault] = []
    if not current.auroc:
        return faults
    auroc = _better_auroc(current.auroc, circumstances)
    if auroc.estimate < LEAST_AUROC and auroc.high < FAIR_AUROC:
        faults.append("ranks_poorly")
    if circumstances.card_auroc and _is_below_card(auroc, circumstances.card_auroc):
        faults.append("below_its_card")
    if circumstances.ranks_poorly_in_a_group:
        faults.append("ranks_poorly_in_a_group")
    ratio = current.observed_over_expected
    if ratio and _is_clearly_off(ratio, *RISKS_OFF):
        faults.append("too_low" if ratio.estimate > 1 else "too_high")
    if current.slope and _is_clearly_off(current.slope, *SLOPE_OFF):
        faults.append("too_close_together" if current.slope.estimate > 1 else "too_extreme")
    if current.has_constant_risks and current.auroc.low > LEAST_AUROC:
        faults.append("too_close_together")
    return faults


def _is_within(ratio: Interval | None, limit: float) -> bool:
    return ratio is not None and 1 / limit < ratio.low and ratio.high < limit


def _doubts(account: Account, current_cases: Stream, circumstances: Circumstances) -> list[Doubt]:
    current = account.current
    doubts: list[Doubt] = []
    if account.early_signs:
        doubts.append("early_sign")
    if current_cases.rarer_class < FEW_EVENTS:
        doubts.append("few_since_change")
    if not current.auroc or _better_auroc(current.auroc, circumstances).low < LEAST_AUROC:
        doubts.append("auroc")
    if current_cases.is_probability and not _is_within(current.observed_over_expected, RISKS_OFF[0]):
        doubts.append("observed_over_expected")
    if current_cases.is_probability and not _is_within(current.slope, SLOPE_OFF[0]):
        doubts.append("slope")
    return doubts


def _advice(faults: list[ModelFault], account: Account, circumstances: Circumstances) -> Advice:
    if circumstances.is_behind_retraining or RANKING_FAULTS.intersection(faults):
        return "retrain"
    if not faults:
        return "keep"
    # Recalibrating would hide a fall of the AUROC that is not yet certain, while retraining repairs both.
    return "retrain" if "ranks_worse" in account.early_signs else "recalibrate"


def judge(account: Account, current_cases: Stream, circumstances: Circumstances) -> Judgement:
    """Return the result and the advice, given a model's account and its cases since the last change.

    A model does not hold while a change is active, or if a current figure is clearly past its limit. It holds only if
    the intervals of all its current figures are within their limits, and its data can be trusted.
    """
    data_problems = list(circumstances.data_problems)
    faults: list[ModelFault] = [change.kind for change in account.active_changes]
    if not {"outcomes_missing", "late_outcomes"}.intersection(data_problems):
        faults += _faults_of_figures(account.current, circumstances)
    faults = sorted(dict.fromkeys(faults), key=lambda fault: fault not in RANKING_FAULTS)
    doubts = []
    result: Outcome
    if faults:
        result = "does_not_hold"
    elif data_problems:
        result = "incomplete"
    elif current_cases.rarer_class < FEW_EVENTS and not account.changes:
        result = "too_few"
    else:
        doubts = _doubts(account, current_cases, circumstances)
        result = "unclear" if doubts else "holds"
    if circumstances.has_urgent_damage or (circumstances.has_damaged_inputs and result != "holds"):
        data_problems.append("inputs_damaged")
    if circumstances.has_new_categories:
        data_problems.append("new_categories")
    if data_problems and result == "holds":
        result = "incomplete"
    advice = "check_data" if data_problems else _advice(faults, account, circumstances)
    return Judgement(result=result, advice=advice, faults=faults, doubts=doubts, data_problems=data_problems)
