"""A design's expected regret: how far the algorithm that it picks is behind the best, on average over its splits.

With P(k) the chance that the design picks algorithm k, and s(k) that algorithm's score on later patients, the regret is
the largest of the gaps s(j) - sum(P(k) * s(k)). Each gap is estimated without bias, and the bounds allow for taking
the maximum of the gaps.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import DIGITS, Bootstrap, Estimates
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.forecast import Forecast
from rankshift_assets.analysis.selection.forward_periods import score_periods, scores_without
from rankshift_assets.analysis.selection.learning_curve import LearningCurves
from rankshift_assets.analysis.selection.ranking import comparable_random_splits
from rankshift_assets.analysis.selection.regret import CONFIDENCE, regret_bounds, share_won
from rankshift_assets.analysis.selection.trend import Trend
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import sign
from rankshift_assets.schemas import RANDOM, TEMPORAL

PICK_RESAMPLES = 400
"""The number of resamples of a split's patients from which each algorithm's chance of being picked is estimated."""
INNER_RESAMPLES = 100
"""The number of inner resamples in the double bootstrap that gives the uncertainty of the chances of being picked."""


class ExcessRegret(Result):
    """The random design's expected regret less the temporal design's, with one-sided 95% bounds."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class PickChances:
    """Each algorithm's chance of scoring best on a design's validation patients, and so of being picked."""

    by_split: np.ndarray
    """The chances of being picked, as (splits, algorithms)."""
    draws: np.ndarray
    """Bootstrap draws of the chances' mean over the splits, as (resamples, algorithms)."""

    @classmethod
    def of(cls, splits: list[Estimates], resamples: int, luck: np.ndarray | None = None) -> "PickChances":
        """Return the chances from each split's bootstrapped scores, in which higher must be better.

        An algorithm's chance in a split is the share of resamples that it wins. Each draw resamples the splits, and
        within a split treats one resample of the patients as the observed sample (a double bootstrap). Splits that
        share one hyperparameter search also share that search's luck: `luck` holds (draws, algorithms) errors, which
        move the scores of all splits alike.
        """
        by_split = []
        resampled_chances = []
        for scores in splits:
            errors = scores.draws - scores.draws.mean(0)
            resampled_scores = scores.value + errors
            by_split.append(share_won(resampled_scores))
            if luck is not None:
                resampled_scores = resampled_scores + np.resize(luck, errors.shape)
            resampled_chances.append(share_won(resampled_scores[:, None] + errors[:INNER_RESAMPLES]))
        rng = np.random.default_rng(0)
        drawn_splits = rng.integers(len(splits), size=(resamples, len(splits)))
        drawn_resamples = rng.integers(len(splits[-1].draws), size=(resamples, 1))
        draws = np.array(resampled_chances)[drawn_splits, drawn_resamples].mean(1)
        # Resampling twice makes the algorithms' chances more equal, so the draws are centred on the estimate again.
        return cls(np.array(by_split), draws - draws.mean(0) + np.mean(by_split, 0))


def _leads_over_expected_pick(scores: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return scores - (chances * scores).sum(-1, keepdims=True)


def expected_gaps(forward: Estimates, chances: PickChances, without_pickers: np.ndarray, left_out: float) -> Estimates:
    """Return each algorithm's lead over the expected score of a design's pick, with bootstrap draws of the leads.

    `forward` holds the scores on all later patients. `without_pickers` holds the same scores as (splits, algorithms),
    each without the patients on whom that split picked, who are the share `left_out` of the later cases. Higher scores
    must be better in both.
    """
    mean_chances = chances.by_split.mean(0)
    n_splits = len(without_pickers)
    if n_splits > 1:
        # The scores on all patients are used, so that the regret agrees with the algorithms' own gaps. Patients who
        # helped to pick an algorithm flatter its score. That optimism is estimated from the covariance, over the
        # splits, between an algorithm's chance of being picked and its score without those patients.
        scores = forward.value
        products = (chances.by_split - mean_chances) * (without_pickers - without_pickers.mean(0))
        optimism = -products.sum() / (n_splits - 1)
        # More seeds bring more random splits, so the uncertainty of the chances counts as noise between seeds.
        chances_with_case_error = mean_chances
    else:
        scores = without_pickers[0]
        optimism = 0.0
        # Only more patients make a lone split's pick surer, so the uncertainty of the chances is owed to the cases.
        chances_with_case_error = chances.draws
    leads = _leads_over_expected_pick(scores, mean_chances)
    value = (leads + optimism).round(DIGITS)
    # Leaving some patients out multiplies the sampling error of a score by this factor at most.
    widening = np.sqrt(1 + left_out / (1 - left_out) / n_splits)
    with_case_error = scores + forward.case_error * widening
    errors = _leads_over_expected_pick(with_case_error + forward.seed_error, chances.draws) - leads
    case_errors = _leads_over_expected_pick(with_case_error, chances_with_case_error) - leads
    return Estimates(
        algorithms=forward.algorithms,
        value=value,
        draws=(value + errors).round(DIGITS),
        seed_error=errors - case_errors,
        trend=_leads_over_expected_pick(np.broadcast_to(forward.trend, scores.shape), mean_chances),
    )


def excess_regret(random: Estimates, temporal: Estimates) -> ExcessRegret:
    """Return the random design's regret less the temporal design's, from their gaps on the same resamples.

    No regret is negative, so the excess is at most the random design's regret, and never claims a higher lower bound.
    """
    random_regret = regret_bounds(random)
    estimate = random_regret.estimate - regret_bounds(temporal).estimate
    best = random.value.argmax()
    errors = (random.draws - random.value - temporal.draws + temporal.value)[:, best]
    lower, upper = (estimate + np.quantile(errors, [1 - CONFIDENCE, CONFIDENCE])).round(DIGITS)
    return ExcessRegret(estimate=estimate, lower=min(lower, estimate, random_regret.lower), upper=max(upper, estimate))


def _picking_rows(predictions: pd.DataFrame, settings: MetricSettings) -> dict[str, list[pd.DataFrame]]:
    """Return, by design, the predictions on which each of the design's splits picks an algorithm.

    Where there are several random splits, each picks on all its held-out patients. They are twice as many as a
    validation split, so a resample of them varies as a new validation split would. A lone random split picks on its
    validation patients, since leaving out all its held-out patients would leave too few to judge the pick.
    """
    by_design = dict(list(predictions.groupby("design")))
    random_splits = [by_design[name] for name in comparable_random_splits(predictions, settings)]
    if not (predictions["split"] == "validation").any():
        return {RANDOM: random_splits}
    picking = {}
    for design in (RANDOM, TEMPORAL):
        rows = by_design[design]
        picking[design] = [rows[rows["split"] == "validation"]]
    if len(random_splits) > 1:
        picking[RANDOM] = random_splits
    return picking


class SelectionEvidence:
    """How likely each design is to pick each algorithm, and how every algorithm scores on later patients.

    The estimates allow for patients who both helped to pick an algorithm and are among the later patients.
    """

    def __init__(self, predictions: pd.DataFrame, settings: MetricSettings, resamples: int, metric: str) -> None:
        self._resamples = resamples
        self._picking_scores: dict[str, list[dict[str, Estimates]]] = {}
        self._without_pickers = {}
        for design, splits in _picking_rows(predictions, settings).items():
            self._picking_scores[design] = []
            for seed, rows in enumerate(splits, 1):
                self._picking_scores[design].extend(Bootstrap(rows, settings, seed).run(PICK_RESAMPLES).values())
            pickers = [rows["patient_id"] for rows in splits]
            self._without_pickers[design] = scores_without(predictions, pickers, settings)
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
        """For each design, by name, the number of data splits from which its choice of algorithm is estimated.

        A design that has no held-out cases on which to choose an algorithm is absent.
        """
        return {design: len(splits) for design, splits in self._picking_scores.items()}

    def chances(self, design: str, metric: str) -> PickChances:
        """Return each algorithm's chance of being picked by a design that picks the best score in `metric`."""
        if (design, metric) not in self._chances:
            splits = [scores[metric].times(sign(metric)) for scores in self._picking_scores[design]]
            luck = None
            if len(splits) > 1:
                # The latest period's seeds differ as much as reruns of the search and the training would.
                luck = self._periods.periods[self._periods.sizes[-1].design][metric].seed_error
            self._chances[design, metric] = PickChances.of(splits, self._resamples, luck)
        return self._chances[design, metric]

    def gaps(self, design: str, metric: str, *, period: str | None = None, picked_by: str | None = None) -> Estimates:
        """Return each algorithm's lead in `metric` over the expected score of the design's pick.

        The design picks by the metric `picked_by`, which by default is `metric`. The leads are those in one forward
        `period` or, by default, those forecast for the patients who come next.
        """
        if period:
            weights = {period: 1.0}
            scores = self.forecast.in_period(period, metric)
        else:
            weights = self.forecast.weights
            scores = self.forecast.next_period(metric)
        by_period = self._without_pickers[design]
        without_pickers = sum(weight * by_period[name].scores[metric] for name, weight in weights.items())
        left_out = sum(weight * by_period[name].left_out for name, weight in weights.items())
        if gain := self.forecast.size_gain(metric, weights):
            without_pickers = (without_pickers + gain.value).clip(*scores.limits)
        return expected_gaps(
            scores.times(sign(metric)),
            self.chances(design, picked_by or metric),
            sign(metric) * np.asarray(without_pickers),
            left_out,
        )
