"""Finds whether random splits pick a clearly worse algorithm, and compares its decay with the recommended one's."""

import math

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.recommendation import Findings
from rankshift_assets.analysis.selection.sensitivity import standing_of
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.permutation_importance import PredictorImportance
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.schemas import RANDOM


class TrailingPick(Result):
    """The algorithm that random splits pick most often, if that algorithm is clearly behind on later patients."""

    algorithm: str | None
    """The algorithm's name, or None if random splits pick the recommended algorithm or one that is as good."""


class PickShiftResults(Result):
    pick_shift: Shift | None = omitted_if_none()


def trailing_pick(findings: Findings, verdict: Verdict) -> str | None:
    """Return the algorithm that random splits select most often, or None unless it is clearly worse than the best."""
    chances = (verdict.pick_probability or {})[RANDOM]
    pick = max(chances, key=chances.__getitem__)
    return pick if standing_of(pick, findings, verdict.margin) == "clearly_behind" else None


def _margin_of_error(first: Interval, second: Interval) -> float:
    """Return the 95% margin of error of a difference, as if the two estimates were independent.

    Two models that are scored on the same patients tend to err together, so the true margin is usually smaller.
    """
    return math.hypot(first.high - first.low, second.high - second.low) / 2


def is_clearly_lower(change: Interval, other: Interval) -> bool:
    """Return whether one model's change in a score is below another model's by more than chance explains."""
    return other.estimate - change.estimate > _margin_of_error(change, other)


def relied_clearly_less(predictor: PredictorImportance, other: PredictorImportance) -> bool:
    """Return whether one model relied on a predictor clearly less than another model did, in the training era.

    The reliance in the training era is stored without an interval, so the interval of the change in reliance is used.
    That interval is the wider one, since the eras share no patients.
    """
    return other.reliance_before - predictor.reliance_before > _margin_of_error(predictor.change, other.change)
