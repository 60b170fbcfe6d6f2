"""Two tests of whether time changed the gaps between the algorithms: a bootstrap screen and a permutation test.

The permutation test compares the temporal design with placebos, which are splits of the same sizes with the patients'
eras shuffled. Only that test can tell an effect of time from an effect of the training size.
"""

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import DIGITS, Estimates
from rankshift_assets.analysis.metrics.scores import MetricSettings, score
from rankshift_assets.analysis.selection.ranking import Spread, gaps, spread_of_tau, tau_b
from rankshift_assets.analysis.selection.regret import standardised
from rankshift_assets.engine.results import Real, Result
from rankshift_assets.metrics import STUDY_METRICS
from rankshift_assets.schemas import RANDOM, TEMPORAL

LEVEL = 0.05
"""The significance level of the tests of whether time changed the gaps between the algorithms."""


class PlaceboTest(Result):
    """The comparison of the temporal design's scores with those of placebos, in which the eras are shuffled."""

    runs: int
    p: float
    fall_from_size_and_split: float
    """The algorithms' mean score under the random design less their mean score under the placebos."""
    fall_from_time: float
    """The algorithms' mean score under the placebos less their mean score under the temporal design."""
    tau_b: Real
    tau_b_of_placebos: Spread | None


def gap_metric(metric: str) -> str:
    """Return the name of the metric that stands in for `metric` when gaps between algorithms are compared.

    The gaps are compared across test sets whose prevalence differs. So AUROC stands for itself, and a metric that moves
    with prevalence is replaced by AUPRC at a fixed reference prevalence.
    """
    return STUDY_METRICS[metric].gap_metric


def _p_value(observed: float, under_null: np.ndarray) -> float:
    as_extreme = int(np.count_nonzero(under_null >= observed - 1e-9))
    return (1 + as_extreme) / (1 + len(under_null))


def bootstrap_screen(random: Estimates, temporal: Estimates) -> float:
    """Return the p-value of the largest standardised change, between two designs, in a gap between two algorithms.

    A small p-value need not be owed to time, since the designs' unequal training sizes also change the gaps.
    """
    change = gaps(temporal.value) - gaps(random.value)
    draws = gaps(temporal.draws) - gaps(random.draws)
    se = draws.std(0, ddof=1).round(DIGITS)
    observed = standardised(np.abs(change), se).max()
    under_null = standardised(np.abs(draws - change), se).max(1)
    return _p_value(observed, under_null)


def placebo_p(real: np.ndarray, placebos: np.ndarray) -> float:
    """Return the permutation p-value of the real scores, (algorithms,), among the placebos', (runs, algorithms).

    The statistic is a run's sum of squared standardised gaps between algorithms. Each gap's mean and standard deviation
    are taken over the real run and the placebos together.
    """
    gaps_by_run = gaps(np.vstack([real, placebos]))
    z = standardised(gaps_by_run - gaps_by_run.mean(0), gaps_by_run.std(0).round(DIGITS))
    distance = (z**2).sum(1)
    return _p_value(distance[0], distance[1:])


def placebo_test(random: np.ndarray, real: np.ndarray, placebos: np.ndarray) -> PlaceboTest:
    """Return the placebo test of the temporal design's scores, `real`, with the fall from the `random` design's.

    The fall in the mean score is split into the part that the placebos also show and the part that is left to time.
    """
    return PlaceboTest(
        runs=len(placebos),
        p=placebo_p(real, placebos),
        fall_from_size_and_split=random.mean() - placebos.mean(),
        fall_from_time=placebos.mean() - real.mean(),
        tau_b=float(tau_b(random, real)),
        tau_b_of_placebos=spread_of_tau(tau_b(random, placebos)),
    )


def score_placebos(placebos: pd.DataFrame, by_seed: pd.DataFrame, metric: str, measures: MetricSettings) -> PlaceboTest:
    """Return the placebo test, from the placebos' predictions and the real designs' scores by seed.

    Only seed 0 of the real designs is used, because each placebo is fitted with one seed.
    """
    fits = placebos[placebos["split"] == "test"].groupby(["design", "algorithm"])[["outcome", "risk", "weight"]]
    scores = fits.apply(lambda fit: score(fit, measures)[metric]).unstack()
    real = by_seed[(by_seed["split"] == "test") & (by_seed["seed"] == 0) & (by_seed["metric"] == metric)]
    real = real.pivot(index="algorithm", columns="design", values="value").loc[scores.columns]
    return placebo_test(real[RANDOM].to_numpy(), real[TEMPORAL].to_numpy(), scores.to_numpy())
