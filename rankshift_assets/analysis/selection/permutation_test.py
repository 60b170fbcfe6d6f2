"""Did time move the gaps between algorithms? A bootstrap screen, and the placebo test that can blame time."""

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


class PlaceboTest(Result):
    runs: int
    p: float
    fall_from_size_and_split: float
    fall_from_time: float
    tau_b: Real
    tau_b_of_placebos: Spread | None


def gap_metric(metric: str) -> str:
    """Return the metric in which gaps are compared across test sets: one that prevalence does not move."""
    return STUDY_METRICS[metric].gap_metric


def _p_value(observed: float, under_null: np.ndarray) -> float:
    return (1 + int((under_null >= observed - 1e-9).sum())) / (1 + len(under_null))


def bootstrap_screen(random: Estimates, temporal: Estimates) -> float:
    """Return the p-value of the largest standardised change in a gap. It also reacts to unequal training sizes."""
    moved = gaps(temporal.value) - gaps(random.value)
    draws = gaps(temporal.draws) - gaps(random.draws)
    se = draws.std(0, ddof=1).round(DIGITS)
    return _p_value(standardised(np.abs(moved), se).max(), standardised(np.abs(draws - moved), se).max(1))


def placebo_p(real: np.ndarray, placebos: np.ndarray) -> float:
    """Return the permutation p-value of the real run, (algorithms,), among the placebos, (runs, algorithms).

    The statistic is a run's sum of squared standardised gaps, with the mean and SD taken over all runs alike.
    """
    every = gaps(np.vstack([real, placebos]))
    distance = (standardised(every - every.mean(0), every.std(0).round(DIGITS)) ** 2).sum(1)
    return _p_value(distance[0], distance[1:])


def placebo_test(random: np.ndarray, real: np.ndarray, placebos: np.ndarray) -> PlaceboTest:
    """Return the p-value, and split the mean fall into what the placebos also show and what is left to time."""
    return PlaceboTest(
        runs=len(placebos),
        p=placebo_p(real, placebos),
        fall_from_size_and_split=random.mean() - placebos.mean(),
        fall_from_time=placebos.mean() - real.mean(),
        tau_b=float(tau_b(random, real)),
        tau_b_of_placebos=spread_of_tau(tau_b(random, placebos)),
    )


def score_placebos(placebos: pd.DataFrame, by_seed: pd.DataFrame, metric: str, measures: MetricSettings) -> PlaceboTest:
    """Run the placebo test on the placebos' predictions. They have seed 0 alone, so the real runs enter with it too."""
    fits = placebos[placebos["split"] == "test"].groupby(["design", "algorithm"])[["outcome", "risk", "weight"]]
    scores = fits.apply(lambda fit: score(fit, measures)[metric]).unstack()
    real = by_seed[(by_seed["split"] == "test") & (by_seed["seed"] == 0) & (by_seed["metric"] == metric)]
    real = real.pivot(index="algorithm", columns="design", values="value").loc[scores.columns]
    return placebo_test(real[RANDOM].to_numpy(), real[TEMPORAL].to_numpy(), scores.to_numpy())
