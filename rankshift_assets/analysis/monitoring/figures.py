"""AUROC, O/E and the calibration slope of a stretch of cases, with analytic 95% intervals.

Each variance is a sandwich estimate with patients as clusters, so no resampling is needed.
"""

import math

import numpy as np
from scipy.special import expit, logit

from rankshift_assets.analysis.clinical.calibration import Z, away_from_bounds
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.monitoring.stream import Stream
from rankshift_assets.engine.results import Result
from rankshift_assets.schemas import SMALLEST_COUNT

LEAST_SPREAD = 0.1
"""The standard deviation of the log odds below which risks count as nearly constant, and have no useful slope."""
MOST_NEWTON_STEPS = 30


class StretchFigures(Result):
    """A model's figures on the cases of one stretch of time.

    The intervals are None with under ten cases of either class, and the count is None with under ten cases or where
    it is withheld. A score that is no probability has only an AUROC.
    """

    cases: int | None
    auroc: Interval | None = None
    observed_over_expected: Interval | None = None
    slope: Interval | None = None
    """The calibration slope. It is None with too few cases, for a score that is no probability, and where the risks are
    nearly constant or separate the two classes completely."""
    has_constant_risks: bool = False
    """Whether the risks are so nearly constant that no calibration slope is given."""


def placements(stream: Stream, block: np.ndarray) -> np.ndarray:
    """Return, for each case, the weighted share of its block's other class against which it is ranked rightly.

    `block` numbers the cases' blocks from 0, in rising order. A tie counts as half. The weighted mean over either class
    of a block is the block's AUROC (DeLong et al. 1988).
    """
    order = np.argsort(stream.score)
    if block[-1] > 0:
        order = order[np.argsort(block[order], kind="stable")]
    is_new_score = np.append(True, (np.diff(stream.score[order]) != 0) | (np.diff(block) != 0))
    tie = np.cumsum(is_new_score) - 1
    block_of_tie = block[is_new_score]

    def share_below(class_weight: np.ndarray) -> np.ndarray:
        tied = np.bincount(tie, class_weight[order])
        in_block = np.bincount(block_of_tie, tied)
        in_earlier_blocks = np.cumsum(in_block) - in_block
        below = np.cumsum(tied) - tied / 2 - in_earlier_blocks[block_of_tie]
        return (below / in_block[block_of_tie])[tie]

    negatives_below = share_below(stream.weight * (1 - stream.outcome))
    positives_above = 1 - share_below(stream.weight * stream.outcome)
    placement = np.empty(len(stream))
    placement[order] = np.where(stream.outcome[order] == 1, negatives_below, positives_above)
    return placement


def _standard_error(influence: np.ndarray, patient: np.ndarray) -> float:
    return math.sqrt(np.square(np.bincount(patient, influence)).sum())


def _auroc(stream: Stream) -> Interval:
    """Return the AUROC, with DeLong's interval on the logit scale."""
    placement = placements(stream, np.zeros(len(stream), int))
    is_positive = stream.outcome == 1
    positives = stream.weight[is_positive].sum()
    negatives = stream.weight[~is_positive].sum()
    auroc = float(np.clip((stream.weight * placement)[is_positive].sum() / positives, 0, 1))
    influence = stream.weight * (placement - auroc) / np.where(is_positive, positives, negatives)
    if math.isclose(auroc, 1) or auroc == 0:
        return Interval(estimate=auroc, low=auroc, high=auroc)
    reach = Z * _standard_error(influence, stream.patient) / (auroc * (1 - auroc))
    return Interval(estimate=auroc, low=expit(logit(auroc) - reach), high=expit(logit(auroc) + reach))


def _observed_over_expected(stream: Stream) -> Interval | None:
    """Return O/E, with its interval on the log scale, or None if every risk is 0."""
    observed = stream.weight * stream.outcome
    expected = stream.weight * stream.score
    if not expected.any():
        return None
    ratio = observed.sum() / expected.sum()
    influence = observed / observed.sum() - expected / expected.sum()
    factor = math.exp(Z * _standard_error(influence, stream.patient))
    return Interval(estimate=ratio, low=ratio / factor, high=ratio * factor)


def _log_odds(stream: Stream) -> np.ndarray:
    return logit(away_from_bounds(stream.score))


def slope_of(stream: Stream) -> Interval | None:
    """Return the slope of a logistic regression of the outcome on the log odds, or None if no fit converges."""
    weight = stream.weight
    log_odds = _log_odds(stream)
    centred = log_odds - log_odds.mean()
    intercept = logit(np.average(stream.outcome, weights=weight))
    slope = 0.0
    for _ in range(MOST_NEWTON_STEPS):
        fitted = expit(intercept + slope * centred)
        residual = weight * (stream.outcome - fitted)
        information = weight * fitted * (1 - fitted)
        if not information.any():
            return None
        centre = (information * centred).sum() / information.sum()
        offset = centred - centre
        slope_information = (information * offset * offset).sum()
        if slope_information < 1e-9:
            return None
        influence = residual * offset / slope_information
        slope_step = influence.sum()
        level_step = residual.sum() / information.sum()
        # A full step can overshoot far where a few risks are extreme, so it may move the typical log odds by 2 at most.
        move = math.hypot(level_step, slope_step * math.sqrt(slope_information / information.sum()))
        damping = 2 / max(move, 2)
        slope += damping * slope_step
        intercept += damping * (level_step - slope_step * centre)
        if move < 1e-4:
            reach = Z * _standard_error(influence, stream.patient)
            return Interval(estimate=slope, low=slope - reach, high=slope + reach)
    return None


def figures_of(stream: Stream) -> StretchFigures:
    """Return the number of cases in `stream`, and the model's AUROC, O/E and calibration slope on them."""
    cases = None if 0 < len(stream) < SMALLEST_COUNT else len(stream)
    if stream.rarer_class < SMALLEST_COUNT:
        return StretchFigures(cases=cases)
    if not stream.is_probability:
        return StretchFigures(cases=cases, auroc=_auroc(stream))
    has_constant_risks = bool(_log_odds(stream).std() < LEAST_SPREAD)
    return StretchFigures(
        cases=cases,
        auroc=_auroc(stream),
        observed_over_expected=_observed_over_expected(stream),
        slope=None if has_constant_risks else slope_of(stream),
        has_constant_risks=has_constant_risks,
    )
