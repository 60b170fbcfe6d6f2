"""The random split's pick, where it is clearly behind, and how its frozen model differs from the recommended one's."""

import math

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.recommendation import Findings
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.permutation_importance import PredictorImportance
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.schemas import RANDOM


class TrailingPick(Result):
    algorithm: str | None
    """None where the pick is the recommended algorithm, or as good."""


class PickShiftResults(Result):
    pick_shift: Shift | None = omitted_if_none()


def trailing_pick(findings: Findings, verdict: Verdict) -> str | None:
    """Return the algorithm that random splits pick most often, unless it is the recommended one or as good."""
    chances = (verdict.pick_probability or {})[RANDOM]
    pick = max(chances, key=chances.__getitem__)
    return None if pick in (findings.recommended, *findings.as_good) else pick


def _margin_of_error(first: Interval, second: Interval) -> float:
    """Return the 95% margin of error of a difference, as if the two estimates were independent.

    Two models that are scored on the same patients tend to err together, so the true margin is usually smaller.
    """
    return math.hypot(first.high - first.low, second.high - second.low) / 2


def is_clearly_lower(change: Interval, other: Interval) -> bool:
    """Whether one frozen model's change in a score is below another's by more than chance."""
    return other.estimate - change.estimate > _margin_of_error(change, other)


def relied_clearly_less(predictor: PredictorImportance, other: PredictorImportance) -> bool:
    """Whether one frozen model relied on a predictor clearly less than another did, in the training era.

    The interval of the change in reliance stands in for that of the earlier reliance. The eras share no patients, so
    it is the wider of the two.
    """
    return other.reliance_before - predictor.reliance_before > _margin_of_error(predictor.change, other.change)
