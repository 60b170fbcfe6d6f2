"""A design's expected regret: how far its pick is behind the best algorithm, on average over the design's draws.

With P(k) the chance that the design picks algorithm k, and s(k) its forward score, the regret is the largest of the
gaps s(j) - sum(P(k) * s(k)). Each gap is estimated without bias, and the bounds allow for taking their maximum.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import DIGITS, Bootstrap, Estimates
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.forecast import Forecast
from rankshift_assets.analysis.selection.forward_periods import score_periods, scores_without
from rankshift_assets.analysis.selection.learning_curve import LearningCurves
from rankshift_assets.analysis.selection.regret import CONFIDENCE, Regret, share_won, standardised
from rankshift_assets.analysis.selection.trend import Trend
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import sign
from rankshift_assets.schemas import RANDOM, TEMPORAL, DesignKind, designs_in, names_of_kind

PICK_RESAMPLES = 400
INNER_RESAMPLES = 100
OUT_OF_THE_RUNNING = 3
"""A gap that is so many standard errors below 0 cannot be the largest, and the lower bound is not widened for it."""


class ExcessRegret(Result):
    """The random design's expected regret less the temporal design's. Each bound is one-sided 95%."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class PickChances:
    """Each algorithm's chance of being picked, as (splits, algorithms), and draws of its mean over the splits."""

    by_split: np.ndarray
    draws: np.ndarray

    @classmethod
    def of(cls, splits: list[Estimates], resamples: int, luck: np.ndarray | None = None) -> "PickChances":
        """From each split's bootstrap of the scores that it picks by, in which more must be better.

        A split's chance is the share of resamples that an algorithm wins. A draw resamples the splits, and within
        each takes a resample of its patients for the observed scores (a double bootstrap). Splits that share one
        search also share its luck: `luck` holds draws of it, as (draws, algorithms), and moves all of them alike.
        """
        by_split = []
        redone = []
        for scores in splits:
            errors = scores.draws - scores.draws.mean(0)
            observed = scores.value + errors + (0 if luck is None else np.resize(luck, errors.shape))
            by_split.append(share_won(scores.value + errors))
            redone.append(share_won(observed[:, None] + errors[:INNER_RESAMPLES]))
        rng = np.random.default_rng(0)
        drawn_splits = rng.integers(len(splits), size=(resamples, len(splits)))
        draws = np.array(redone)[drawn_splits, rng.integers(len(errors), size=(resamples, 1))].mean(1)
        # Resampling twice evens the chances out, so the draws are moved back to the estimate.
        return cls(np.array(by_split), draws - draws.mean(0) + np.mean(by_split, 0))


def expected_gaps(forward: Estimates, chances: PickChances, judged: np.ndarray, left_out: float) -> Estimates:
    """Each algorithm's lead over the design's expected pick, with draws of it.

    `forward` is the bootstrap on all forward patients. `judged` is (splits, algorithms): the forward scores without
    each split's picking patients, who are the share `left_out` of all. More must be better in both.
    """

    def gaps(scores: np.ndarray, chance: np.ndarray) -> np.ndarray:
        return scores - (chance * scores).sum(-1, keepdims=True)

    chance = chances.by_split.mean(0)
    splits = len(judged)
    scores = judged[0]
    flattery = 0.0
    if splits > 1:
        # The scores on all patients serve, so that the regret agrees with the algorithms' own gaps. How much the
        # picking patients flatter a pick is the covariance, over the splits, of its chance and its score without them.
        scores = forward.value
        flattery = -((chances.by_split - chance) * (judged - judged.mean(0))).sum() / (splits - 1)
    value = (gaps(scores, chance) + flattery).round(DIGITS)
    # Leaving patients out adds at most this much to the noise of a score on all of them.
    with_cases = scores + forward.case_error * np.sqrt(1 + left_out / (1 - left_out) / splits)
    errors = gaps(with_cases + forward.seed_error, chances.draws) - gaps(scores, chance)
    # More seeds bring more random splits. With one split, only more patients make its pick surer.
    from_cases = gaps(with_cases, chance if splits > 1 else chances.draws) - gaps(scores, chance)
    trend = gaps(np.broadcast_to(forward.trend, scores.shape), chance)
    return Estimates(forward.algorithms, value, (value + errors).round(DIGITS), errors - from_cases, trend=trend)


def regret_bounds(gaps: Estimates) -> Regret:
    """The largest of the gaps, with one-sided percentile bounds. Only the lower one must hold for all gaps at once.

    Each bound holds both if the gaps stay as they are, and if they move on by their trend.
    """
    se = gaps.draws.std(0, ddof=1).round(DIGITS)
    upper = np.quantile(gaps.draws, CONFIDENCE, axis=0) + gaps.trend.clip(0)
    may_lead = gaps.value >= min(0, gaps.value.max()) - OUT_OF_THE_RUNNING * se
    reach = np.quantile(standardised(gaps.value - gaps.draws, se)[:, may_lead].max(1), CONFIDENCE) * se
    estimate = max(0.0, gaps.value.max())
    return Regret(
        estimate=estimate,
        lower=np.clip((gaps.value - reach + gaps.trend.clip(max=0)).max(), 0, estimate),
        upper=max(estimate, upper.max()),
        se_of_top_gap=se[upper.argmax()],
        smallest_detectable_gap=reach[upper.argmax()],
    )


def regret_of(algorithm: str, merit: Estimates) -> Regret:
    """How far one algorithm is behind the best of the others. In `merit`, more must be better."""
    at = merit.algorithms.index(algorithm)

    def gaps(scores: np.ndarray) -> np.ndarray:
        return np.delete(scores - scores[..., [at]], at, axis=-1).round(DIGITS)

    rivals = [name for name in merit.algorithms if name != algorithm]
    trend = gaps(np.broadcast_to(merit.trend, merit.value.shape))
    return regret_bounds(Estimates(rivals, gaps(merit.value), gaps(merit.draws), trend=trend))


def excess_regret(random: Estimates, temporal: Estimates) -> ExcessRegret:
    """The difference of two designs' regrets, from their gaps on the same resamples of the same patients."""
    estimate = regret_bounds(random).estimate - regret_bounds(temporal).estimate
    best = random.value.argmax()
    errors = (random.draws - random.value - temporal.draws + temporal.value)[:, best]
    lower, upper = (estimate + np.quantile(errors, [1 - CONFIDENCE, CONFIDENCE])).round(DIGITS)
    return ExcessRegret(estimate=estimate, lower=min(lower, estimate), upper=max(upper, estimate))


def _picking_rows(predictions: pd.DataFrame) -> dict[str, list[pd.DataFrame]]:
    """By design, the rows on which each of its splits picks.

    Several random splits each pick on all their held-out patients. These are twice a validation split, so a resample
    of them varies as another validation split would. A lone split would leave too few patients to judge it.
    """
    designs = dict(list(predictions.groupby("design")))
    random = [designs[name] for name in names_of_kind(designs_in(predictions), DesignKind.RANDOM)]
    if not (predictions["split"] == "validation").any():
        return {RANDOM: random}
    validation = {name: [designs[name][designs[name]["split"] == "validation"]] for name in (RANDOM, TEMPORAL)}
    return validation | ({RANDOM: random} if len(random) > 1 else {})


class SelectionEvidence:
    """How each design picks, and how every algorithm does in the forward periods. No patient both picks and judges."""

    def __init__(self, predictions: pd.DataFrame, settings: MetricSettings, resamples: int, metric: str) -> None:
        self._resamples = resamples
        self._picking: dict[str, list[dict[str, Estimates]]] = {}
        self._judged = {}
        for design, splits in _picking_rows(predictions).items():
            drawn = (Bootstrap(rows, settings, seed).run(PICK_RESAMPLES) for seed, rows in enumerate(splits, 1))
            self._picking[design] = [scores for each in drawn for scores in each.values()]
            self._judged[design] = scores_without(predictions, [rows["patient_id"] for rows in splits], settings)
        self._chances: dict[tuple[str, str], PickChances] = {}
        self._periods = score_periods(predictions, settings, resamples)
        self.forecast = Forecast(
            self._periods,
            LearningCurves.of(predictions, settings, resamples),
            Trend.of(predictions, settings),
            metric,
            picked=self.chances(RANDOM, metric).by_split.mean(0),
        )

    @property
    def splits(self) -> dict[str, int]:
        """By design, how many splits its chances rest on. A design without validation rows is absent."""
        return {design: len(splits) for design, splits in self._picking.items()}

    def chances(self, design: str, metric: str) -> PickChances:
        if (design, metric) not in self._chances:
            splits = [scores[metric].times(sign(metric)) for scores in self._picking[design]]
            # The seeds of the latest period differ as reruns of the search and the training do.
            luck = self._periods.periods[self._periods.sizes[-1].design][metric].seed_error
            self._chances[design, metric] = PickChances.of(splits, self._resamples, luck if splits[1:] else None)
        return self._chances[design, metric]

    def gaps(self, design: str, metric: str, *, period: str | None = None, picked_by: str | None = None) -> Estimates:
        """The expected gaps in `metric` of a design that picks by it, or by `picked_by`.

        They are those of one `period`, or else of the patients who come next.
        """
        weights = {period: 1.0} if period else self.forecast.weights
        scores = self.forecast.in_period(period, metric) if period else self.forecast.next_period(metric)
        without_pickers = self._judged[design]
        judged = sum(weight * without_pickers[name].scores[metric] for name, weight in weights.items())
        if gain := self.forecast.size_gain(metric, weights):
            judged = (judged + gain.value).clip(*scores.limits)
        return expected_gaps(
            scores.times(sign(metric)),
            self.chances(design, picked_by or metric),
            sign(metric) * np.asarray(judged),
            sum(weight * without_pickers[name].left_out for name, weight in weights.items()),
        )
