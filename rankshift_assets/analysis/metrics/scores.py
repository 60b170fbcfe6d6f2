"""The formulas of the metrics, computed for one model's risks under many sets of case weights at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from rankshift_assets.metrics import SeedScoring, log_loss_by_case, net_benefit_name

CAUGHT = "positives_caught"
"""The name of the metric that counts the flagged positives, as a share of all cases, at a fixed rate of alerts."""
TINY = 1e-300
"""The floor of a denominator that is 0 only where its numerator is 0 too."""
MEAN_RISK_DIGITS = 14
"""The decimals kept of a mean risk, so that equal means stay tied in whatever order their terms were added."""


def net_benefit_by_case(outcome: np.ndarray, risk: np.ndarray, threshold: float) -> np.ndarray:
    """Return each case's term of the net benefit, whose mean is TP/n - FP/n * t/(1 - t) (Vickers and Elkin 2006)."""
    benefit_if_flagged = outcome - (1 - outcome) * threshold / (1 - threshold)
    return np.where(risk >= threshold, benefit_if_flagged, 0.0)


def counted_as(weight: np.ndarray) -> np.ndarray:
    """Return how many cases each row stands for, given the rows' censoring weights.

    Where censored cases are among the rows, with a weight of 0, each row is one case. Where no row has a weight of 0,
    each row also stands for the censored cases that were left out, and so counts as its weight.
    """
    return weight if weight.all() else np.ones(len(weight))


@dataclass(frozen=True)
class MetricSettings:
    """The values that some metrics need besides the outcomes and the risks."""

    reference_prevalence: float
    """The prevalence to which AUPRC is adjusted, so that test sets with different prevalences can be compared."""
    thresholds: Sequence[float] = ()
    """The risk thresholds at which the net benefit is computed."""
    alert_rate: float | None = None
    """The share of cases, riskiest first, that are flagged to count the positives caught. None skips that count."""
    is_probability: bool = True
    """Whether the scores are risks. Other scores, such as points, get only the metrics of ranking."""
    seed_scoring: SeedScoring = "mean_score"
    """Whether an algorithm's score is the mean of its seeds' scores, or the score of its seeds' mean risk."""


class Scorer:
    """Computes all metrics of one vector of risks. The risks are sorted once, so each set of weights is cheap to score.

    The levels are the distinct risks of the positives, descending. With c the weight of the positives at a level, e
    the weight of the negatives tied with that level, and TP and FP the weights at or above the level:

        AUPRC = sum(c * TP / (TP + r * FP)) / P        AUROC = 1 - sum(c * (FP - e / 2)) / (P * N)

    r is 1 for step-wise average precision. At a reference prevalence q, r is (P / N) * (1 - q) / q (Siblini et al.
    2020), which weights the classes as if the prevalence were q.

    `weight` holds censoring weights, which multiply each set's weights wherever an outcome is counted. The sum of the
    risks in observed over expected, and the number of cases that divides a mean over cases, include censored cases.
    """

    def __init__(
        self, outcome: np.ndarray, risk: np.ndarray, measures: MetricSettings, weight: np.ndarray | None = None
    ) -> None:
        self.measures = measures
        if weight is None:
            weight = np.ones(len(risk))
        is_positive = outcome == 1
        levels = np.unique(-risk[is_positive])
        self.n_levels = len(levels)
        level = np.searchsorted(levels, -risk)
        is_on_a_level = np.append(levels, np.nan)[level] == -risk
        tied_negatives = np.flatnonzero(~is_positive & is_on_a_level)
        self.any_tied = len(tied_negatives) > 0

        # The tally has three blocks of rows: the positives by level; the negatives by level, with one more row for
        # the negatives below every level; and the tied negatives by level.
        row_of_case = np.where(is_positive, level, level + self.n_levels)
        row_of_tie = level[tied_negatives] + 2 * self.n_levels + 1
        rows = np.concatenate([row_of_case, row_of_tie], dtype=np.int32)
        columns = np.concatenate([np.arange(len(risk)), tied_negatives], dtype=np.int32)
        self.tally = scipy.sparse.csc_array((weight[columns], (rows, columns)), (3 * self.n_levels + 1, len(risk)))

        if not measures.is_probability:
            return
        counted = counted_as(weight)
        # The rows are filled one by one, which for millions of cases needs half the memory of stacking them.
        self.by_case = np.empty((3 + len(measures.thresholds), len(risk)))
        self.by_case[0] = counted
        self.by_case[1] = counted * risk
        self.by_case[2] = weight * (risk - outcome) ** 2
        for row, threshold in enumerate(measures.thresholds, 3):
            self.by_case[row] = weight * net_benefit_by_case(outcome, risk, threshold)
        self.log_loss_by_case = weight * log_loss_by_case(outcome, risk)

    def __call__(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Return an array for each metric, by name, with one score for each column of `weights`.

        `weights` has a row for each case and a column for each weighting of the cases, such as a bootstrap resample.
        Every column must give some weight to positives and some to negatives.
        """
        blocks = np.split(self.tally @ weights, [self.n_levels, 2 * self.n_levels + 1])
        positives_at_level, negatives_at_level, tied_at_level = blocks
        true_positives = positives_at_level.cumsum(0)
        cumulative_negatives = negatives_at_level.cumsum(0)
        false_positives = cumulative_negatives[:-1]
        positives = true_positives[-1]
        negatives = cumulative_negatives[-1]
        cases = positives + negatives
        numerators = positives_at_level * true_positives
        floored_true_positives = np.maximum(true_positives, TINY)

        def average_precision(weight_of_negatives: np.ndarray | float) -> np.ndarray:
            # Most of a bootstrap's time is spent here, and one array that is overwritten is faster than four.
            terms = false_positives * weight_of_negatives
            terms += floored_true_positives
            np.divide(numerators, terms, out=terms)
            return terms.sum(0) / positives

        scores = {}
        if self.measures.alert_rate:
            # Where the alerts run out among tied risks, each of the tied cases has the same chance of an alert.
            positives_above = true_positives - positives_at_level
            negatives_above = false_positives - tied_at_level
            alerts_left = self.measures.alert_rate * cases - positives_above - negatives_above
            share_flagged = (alerts_left / np.maximum(positives_at_level + tied_at_level, TINY)).clip(0, 1)
            scores[CAUGHT] = (positives_at_level * share_flagged).sum(0) / cases

        outranking = false_positives - tied_at_level / 2 if self.any_tied else false_positives
        misordered_pairs = np.einsum("gs,gs->s", positives_at_level, outranking)
        reference = self.measures.reference_prevalence
        scores["auprc"] = average_precision(1.0)
        scores["auroc"] = 1 - misordered_pairs / (positives * negatives)
        if not self.measures.is_probability:
            return scores
        count, expected, squared_error, *benefits = self.by_case @ weights
        scores["brier"] = squared_error / count
        scores["log_loss"] = self.log_loss_by_case @ weights / count
        scores["auprc_at_reference"] = average_precision(positives / negatives * (1 - reference) / reference)
        scores["auprc_over_prevalence"] = scores["auprc"] * cases / positives
        scores["observed_over_expected"] = positives / np.where(expected > 0, expected, np.nan)
        for threshold, benefit in zip(self.measures.thresholds, benefits, strict=True):
            scores[net_benefit_name(threshold)] = benefit / count
        return scores


class AlgorithmScorer:
    """Computes all metrics of one algorithm, from its risks shaped (seeds, cases).

    Net benefit is a mean over the seeds under either way of scoring, so that it agrees with the counts of alerts.
    """

    def __init__(self, cases: pd.DataFrame, risks: np.ndarray, measures: MetricSettings) -> None:
        """`cases` has the columns `outcome` and `weight`, in the order of the columns of `risks`."""
        outcome = cases["outcome"].to_numpy()
        weight = cases["weight"].to_numpy()
        self._of_seeds = [Scorer(outcome, risk, measures, weight) for risk in np.ascontiguousarray(risks)]
        self._of_mean_risk = None
        if measures.seed_scoring == "mean_risk":
            mean_risk = risks.mean(0, dtype=float).round(MEAN_RISK_DIGITS)
            self._of_mean_risk = Scorer(outcome, mean_risk, replace(measures, thresholds=()), weight)

    def by_seed(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Return each seed's own metrics as (seeds, sets), from (cases, sets) weights."""
        seeds = [scorer(weights) for scorer in self._of_seeds]
        return {metric: np.array([scores[metric] for scores in seeds]) for metric in seeds[0]}

    def __call__(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Return the algorithm's metrics as (sets,), from (cases, sets) weights."""
        scores = {metric: values.mean(0) for metric, values in self.by_seed(weights).items()}
        if self._of_mean_risk:
            scores |= self._of_mean_risk(weights)
        return scores


def risks_to_score(predictions: pd.DataFrame, measures: MetricSettings) -> pd.DataFrame:
    """Return the predictions whose scores, averaged over the column `seed`, are the algorithms' scores.

    Under `mean_risk` scoring the seeds' rows become one row with their mean risk. Otherwise the rows are unchanged.
    """
    if measures.seed_scoring == "mean_score":
        return predictions
    one_case = ["algorithm", "design", "split", "case_id"]
    mean_risk = predictions["risk"].astype(float).groupby([predictions[key] for key in one_case]).transform("mean")
    return predictions.assign(risk=mean_risk.round(MEAN_RISK_DIGITS), seed=0).drop_duplicates(one_case)


def scorer_of(cases: pd.DataFrame, measures: MetricSettings) -> Scorer:
    """Return the scorer of a frame with the columns `outcome`, `risk` and `weight`."""
    return Scorer(cases["outcome"].to_numpy(), cases["risk"].to_numpy(float), measures, cases["weight"].to_numpy())


def score(cases: pd.DataFrame, measures: MetricSettings) -> dict[str, float]:
    """Return every metric, by name, of a frame with the columns `outcome`, `risk` and `weight`."""
    scores = scorer_of(cases, measures)(np.ones((len(cases), 1)))
    return {metric: float(values[0]) for metric, values in scores.items()}
