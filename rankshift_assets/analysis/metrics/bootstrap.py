"""The bootstrap over patients, with the noise between seeds added."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from rankshift_assets.analysis.metrics.scores import MetricSettings, Scorer, score
from rankshift_assets.engine.results import Real, Result
from rankshift_assets.metrics import metric_named

RESAMPLES_AT_ONCE = 50
REFERENCE_RESAMPLES = 500
"""For a reference score, which is not ranked."""
PATIENTS_DRAWN = 20_000
EVENTS_DRAWN = 2_000
"""The least that the bootstrap's sample of a large cohort holds: of patients, and of each class in each design."""
POOL_BELOW_SEEDS = 5
ERRATIC = 8
"""A variance between seeds that is over so many times the algorithms' median is not pooled with the others."""
FEWEST_DEGREES = 3
"""With fewer degrees of freedom, t has no variance."""
DIGITS = 12
"""Scores that agree to this many decimals are tied: the rest is the order of a sum."""


class Interval(Result):
    estimate: Real
    low: Real
    high: Real


@dataclass(frozen=True)
class Estimates:
    """One metric under one design: each algorithm's mean over seeds, and (resamples, algorithms) draws of it."""

    algorithms: list[str]
    value: np.ndarray
    draws: np.ndarray
    seed_error: np.ndarray = field(default_factory=lambda: np.zeros(()))
    """The part of each draw that stands for the noise between seeds."""
    by_seed: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """(algorithms, seeds)"""
    limits: tuple[float, float] = (-np.inf, np.inf)
    """The metric's range. Seed noise can take a draw past it; draws are not clipped, as that would bias the gaps."""
    trend: np.ndarray = field(default_factory=lambda: np.zeros(()))
    """How far each value may move on by the next period. It is in no draw; the bounds on a regret allow for it."""

    @property
    def case_error(self) -> np.ndarray:
        return self.draws - self.seed_error - self.value

    def times(self, factor: int) -> "Estimates":
        """Return the estimates multiplied by `factor`."""
        value, draws, seed_error, by_seed, trend = (
            factor * array for array in (self.value, self.draws, self.seed_error, self.by_seed, self.trend)
        )
        low, high = sorted(factor * limit for limit in self.limits)
        return Estimates(self.algorithms, value, draws, seed_error, by_seed, (low, high), trend)

    def plus(self, change: "Estimates") -> "Estimates":
        """Return the estimates moved by `change`, with its errors added to their own."""
        return replace(
            self,
            value=(self.value + change.value).round(DIGITS),
            draws=self.draws + change.draws,
            seed_error=self.seed_error + change.seed_error,
        )

    def within_limits(self) -> "Estimates":
        """Return the estimates with any value past the metric's range moved to its edge, and its draws with it."""
        value = self.value.clip(*self.limits)
        return replace(self, value=value, draws=self.draws + (value - self.value))

    def interval_of(self, algorithm: str) -> Interval:
        """Return one algorithm's score with its 95% interval, which stays within the metric's range."""
        at = self.algorithms.index(algorithm)
        return interval(self.value[at], self.draws[:, at].clip(*self.limits))

    def best_first(self) -> list[str]:
        """Return the algorithms by descending value, with ties in alphabetical order."""
        value = dict(zip(self.algorithms, self.value, strict=True))
        return sorted(self.algorithms, key=lambda name: (-value[name], name.casefold()))


BootstrapDraws = dict[str, dict[str, Estimates]]
"""By design, then by metric."""


class BootstrapSummary(Result):
    algorithms: list[str]
    seeds: int
    reference_prevalence: float
    thresholds: list[float]
    resamples: int
    redrawn: int
    has_returning_patients: bool = False
    """Whether some test cases count in the verdict and not in the rankings."""


def interval(value: float, draws: np.ndarray) -> Interval:
    """Return `value` with the 95% percentile interval of `draws`."""
    low, high = np.percentile(draws, [2.5, 97.5])
    return Interval(estimate=value, low=low, high=high)


def paired_difference(ahead: Estimates, one: str, behind: Estimates, other: str) -> Interval:
    """Return how far `one`, as scored in `ahead`, leads `other` as scored in `behind`."""
    first = ahead.algorithms.index(one)
    second = behind.algorithms.index(other)
    return interval(ahead.value[first] - behind.value[second], ahead.draws[:, first] - behind.draws[:, second])


def seed_scores(predictions: pd.DataFrame, measures: MetricSettings) -> pd.DataFrame:
    """Return each fit's metrics, as rows of algorithm, design, split, seed, metric and value."""
    keys = ["algorithm", "design", "split", "seed"]
    return pd.DataFrame(
        [
            (*fit, metric, value)
            for fit, rows in predictions.groupby(keys)
            for metric, value in score(rows, measures).items()
        ],
        columns=[*keys, "metric", "value"],
    )


def seed_noise(by_seed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, algorithms) draws of the error in a mean over seeds. `by_seed` is (algorithms, seeds).

    With few seeds Student's t has tails too heavy to use, so the SD is pooled over the algorithms. Pooling alone would
    understate the noisiest algorithm, which then wins by luck too often; each keeps its own SD where that is larger.
    The degrees of freedom are Satterthwaite's, which fall when a few algorithms hold most of the noise. An erratic
    algorithm stays out of the pool, and so widens no other's interval.
    """
    n_algorithms, n_seeds = by_seed.shape
    if n_seeds == 1:
        return np.zeros((count, n_algorithms))
    variance = by_seed.var(1, ddof=1)
    freedom = np.full(n_algorithms, n_seeds - 1.0)
    if n_seeds < POOL_BELOW_SEEDS and variance.any():
        freedom[:] = min(FEWEST_DEGREES, n_algorithms * (n_seeds - 1))
        steady = variance <= ERRATIC * np.quantile(variance, 0.5, method="lower")
        pool = variance[steady]
        if pool.any():
            effective = (n_seeds - 1) * pool.sum() ** 2 / (pool**2).sum()
            freedom[steady] = np.maximum(freedom[steady], effective)
        variance = np.maximum(variance, pool.mean())
    return np.sqrt(variance / n_seeds) * rng.standard_t(freedom, (count, n_algorithms))


class _TestSet:
    """One design's test cases, with a scorer for each algorithm and seed."""

    def __init__(self, rows: pd.DataFrame, patients: pd.Index, measures: MetricSettings) -> None:
        risks = rows.pivot(index="case_id", columns=["algorithm", "seed"], values="risk").sort_index(axis=1)
        cases = rows.drop_duplicates("case_id").set_index("case_id").loc[risks.index]
        self.algorithms = list(risks.columns.unique("algorithm"))
        self.patient = patients.get_indexer(cases["patient_id"])
        self.outcome = cases["outcome"].to_numpy()
        weight = cases["weight"].to_numpy()
        self.classes = [self.patient[(self.outcome == value) & (weight > 0)] for value in (0, 1)]
        self.scorers = [
            Scorer(self.outcome, risk, measures, weight) for risk in np.ascontiguousarray(risks.to_numpy().T)
        ]

    def score(self, by_patient: np.ndarray) -> dict[str, np.ndarray]:
        """Return each metric as (algorithms, seeds, sets), from (patients, sets) weights."""
        weights = by_patient[self.patient]
        scored = [scorer(weights) for scorer in self.scorers]
        shape = (len(self.algorithms), -1, weights.shape[1])
        return {metric: np.reshape([values[metric] for values in scored], shape) for metric in scored[0]}


class Bootstrap:
    """A paired bootstrap over patients: each resample is shared by all algorithms, seeds and designs.

    Of very many patients a random m of the n are resampled, and their errors are scaled by sqrt(m / n).
    """

    def __init__(self, test: pd.DataFrame, measures: MetricSettings, seed: int = 0) -> None:
        self.patients = pd.Index(test["patient_id"].unique()).sort_values()
        self.sets = {str(design): _TestSet(rows, self.patients, measures) for design, rows in test.groupby("design")}
        self.rng = np.random.default_rng(seed)
        self.redrawn = 0
        rarest = min(len(members) for each in self.sets.values() for members in each.classes)
        share = max(PATIENTS_DRAWN / len(self.patients), EVENTS_DRAWN / max(rarest, 1))
        self._sample: Bootstrap | None = None
        if share < 0.5:
            drawn = self.rng.choice(self.patients, round(share * len(self.patients)), replace=False)
            self._sample = Bootstrap(test[test["patient_id"].isin(drawn)], measures, seed)

    def _weights(self) -> Iterator[np.ndarray]:
        count = len(self.patients)
        while True:
            weight = np.bincount(self.rng.integers(count, size=count), minlength=count)
            if all(weight[members].any() for test in self.sets.values() for members in test.classes):
                yield weight
            else:
                self.redrawn += 1

    def _means(self, by_patient: np.ndarray) -> dict[tuple[str, str], np.ndarray]:
        """Return (sets, algorithms) means over the seeds, by design and metric."""
        scored = {design: test.score(by_patient) for design, test in self.sets.items()}
        return {(design, metric): each.mean(1).T for design in scored for metric, each in scored[design].items()}

    def _draws(self, resamples: int) -> dict[tuple[str, str], np.ndarray]:
        if sample := self._sample:
            own, its = (each._means(np.ones((len(each.patients), 1))) for each in (self, sample))
            scale = np.sqrt(len(sample.patients) / len(self.patients))
            return {key: own[key] + scale * (draws - its[key]) for key, draws in sample._draws(resamples).items()}
        blocks = []
        weights = self._weights()
        for done in range(0, resamples, RESAMPLES_AT_ONCE):
            block = np.array([next(weights) for _ in range(min(RESAMPLES_AT_ONCE, resamples - done))], float).T.copy()
            blocks.append(self._means(block))
        return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}

    @threadpool_limits.wrap(1)
    def run(self, resamples: int) -> BootstrapDraws:
        of_patients = self._draws(resamples)
        resampled: BootstrapDraws = {}
        for design, test in self.sets.items():
            resampled[design] = {}
            noise_seed = self.rng.integers(2**32)
            for metric, values in test.score(np.ones((len(self.patients), 1))).items():
                # One seed for all metrics, so that asking for another threshold changes no other interval.
                by_seed = values[..., 0]
                noise = seed_noise(by_seed, resamples, np.random.default_rng(noise_seed))
                draws = of_patients[design, metric] + noise
                resampled[design][metric] = Estimates(
                    test.algorithms, by_seed.mean(1).round(DIGITS), draws, noise, by_seed, metric_named(metric).limits
                )
        return resampled
