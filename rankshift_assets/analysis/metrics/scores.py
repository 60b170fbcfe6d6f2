"""The metrics of one vector of risks, under many sets of case weights at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from rankshift_assets.metrics import net_benefit_name

CAUGHT = "positives_caught"


def net_benefit_by_case(outcome: np.ndarray, risk: np.ndarray, threshold: float) -> np.ndarray:
    """Return each case's term of the net benefit, whose mean is TP/n - FP/n * t/(1 - t) (Vickers and Elkin 2006)."""
    return (risk >= threshold) * (outcome - (1 - outcome) * threshold / (1 - threshold))


def counted_as(weight: np.ndarray) -> np.ndarray:
    """Return how many cases each row stands for: one, or its weight if the censored cases are not among the rows."""
    return weight if weight.all() else np.ones(len(weight))


@dataclass(frozen=True)
class MetricSettings:
    reference_prevalence: float
    thresholds: Sequence[float] = ()
    alert_rate: float | None = None
    """If given, also the positives that are caught by flagging this share of the cases, as a share of all cases."""


class Scorer:
    """Computes all metrics of one vector of risks. It sorts once, so each set of weights costs one sparse product.

    The thresholds are the distinct risks of the positives, descending. With c the weight of positives at a threshold,
    e that of negatives tied with it, and TP and FP the weights at or above it:

        AUPRC = sum(c * TP / (TP + r * FP)) / P        AUROC = 1 - sum(c * (FP - e / 2)) / (P * N)

    r is 1 for step-wise average precision. At a reference prevalence q it is (P / N) * (1 - q) / q (Siblini et al.
    2020), which weights the classes as if the prevalence were q.

    `weight` holds censoring weights. They multiply the weights of each set wherever an outcome is counted. The sum of
    the risks in O/E, and the number of cases in the Brier score and the net benefit, are over all cases.
    """

    def __init__(
        self, outcome: np.ndarray, risk: np.ndarray, measures: MetricSettings, weight: np.ndarray | None = None
    ) -> None:
        self.measures = measures
        positive = outcome == 1
        weight = np.ones(len(risk)) if weight is None else weight
        levels = np.unique(-risk[positive])
        self.n_levels = len(levels)
        level = np.searchsorted(levels, -risk)
        tied = np.flatnonzero(~positive & (np.append(levels, np.nan)[level] == -risk))
        # Rows: positives by level, negatives by level and one for those below all, tied negatives by level.
        rows = np.concatenate([level + self.n_levels * ~positive, level[tied] + 2 * self.n_levels + 1])
        columns = np.concatenate([np.arange(len(risk)), tied])
        self.tally = sparse.csc_array((weight[columns], (rows, columns)), (3 * self.n_levels + 1, len(risk)))
        self.any_tied = bool(len(tied))
        benefits = [net_benefit_by_case(outcome, risk, threshold) for threshold in measures.thresholds]
        counted = counted_as(weight)
        self.by_case = np.array(
            [counted, counted * risk, *(weight * each for each in ((risk - outcome) ** 2, *benefits))]
        )

    def __call__(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Return each metric as (sets,), from (cases, sets) weights. Every set must weight both classes."""
        hits, misses, tied = np.split(self.tally @ weights, [self.n_levels, 2 * self.n_levels + 1])
        true = hits.cumsum(0)
        false = misses.cumsum(0)
        positives = true[-1]
        negatives = false[-1]
        false = false[:-1]
        gained = hits * true
        cases = positives + negatives
        reference = self.measures.reference_prevalence

        def average_precision(weighted_false: np.ndarray) -> np.ndarray:
            return (gained / np.maximum(true + weighted_false, 1e-300)).sum(0) / positives

        auprc = average_precision(false)
        outranked = np.einsum("gs,gs->s", hits, false - tied / 2 if self.any_tied else false)
        count, expected, squared_error, *benefits = self.by_case @ weights
        caught = {}
        if self.measures.alert_rate:
            # Where the alerts run out among tied risks, each of those cases has the same chance of one.
            left = self.measures.alert_rate * cases - (true - hits) - (false - tied)
            caught[CAUGHT] = (hits * (left / np.maximum(hits + tied, 1e-300)).clip(0, 1)).sum(0) / cases
        return caught | {
            "auprc": auprc,
            "auroc": 1 - outranked / (positives * negatives),
            "brier": squared_error / count,
            "auprc_at_reference": average_precision(false * (positives / negatives * (1 - reference) / reference)),
            "auprc_over_prevalence": auprc * cases / positives,
            "observed_over_expected": positives / np.where(expected > 0, expected, np.nan),
            **{
                net_benefit_name(threshold): benefit / count
                for threshold, benefit in zip(self.measures.thresholds, benefits, strict=True)
            },
        }


def scorer_of(cases: pd.DataFrame, measures: MetricSettings) -> Scorer:
    """Return the scorer of a frame with `outcome`, `risk` and `weight`."""
    return Scorer(cases["outcome"].to_numpy(), cases["risk"].to_numpy(float), measures, cases["weight"].to_numpy())


def score(cases: pd.DataFrame, measures: MetricSettings) -> dict[str, float]:
    """Return every metric of a frame with `outcome`, `risk` and `weight`."""
    return {metric: float(value[0]) for metric, value in scorer_of(cases, measures)(np.ones((len(cases), 1))).items()}
