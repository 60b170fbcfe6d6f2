"""Confidence intervals from a bootstrap over patients, to which the noise between training seeds is added."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from rankshift_assets.analysis.metrics.scores import AlgorithmScorer, MetricSettings, score
from rankshift_assets.engine.results import Real, Result
from rankshift_assets.metrics import SeedScoring, metric_named
from rankshift_assets.schemas import split_by

RESAMPLES_AT_ONCE = 50
"""The number of resamples that are scored in one matrix product, which bounds the memory used."""
REFERENCE_RESAMPLES = 500
"""The number of resamples for an interval that ranks no algorithm, such as the interval of a clinical score."""
PATIENTS_DRAWN = 20_000
"""The fewest patients in the random sample that is bootstrapped in place of a very large cohort."""
EVENTS_DRAWN = 2_000
"""The fewest cases of each class, in each design, in the sample that is bootstrapped in place of a large cohort."""
SCORES_DRAWN = 100_000
"""The fewest rows in the sample that is bootstrapped in place of a large log of repeated scores."""
ENCOUNTERS_DRAWN = 400
"""The fewest patients with each class of outcome in the sample that is bootstrapped in place of a large log."""
POOL_BELOW_SEEDS = 5
"""With fewer seeds than this, the variance between seeds is pooled over the algorithms."""
ERRATIC = 8
"""An algorithm whose variance between seeds is over this many times the median is left out of the pooled variance."""
FEWEST_DEGREES = 3
"""The fewest degrees of freedom with which Student's t distribution has a finite variance."""
DIGITS = 12
"""Scores that agree to this many decimals count as tied, since smaller differences are floating-point error."""


class Interval(Result):
    """An estimate with the ends of its 95% confidence interval."""

    estimate: Real
    low: Real
    high: Real


@dataclass(frozen=True)
class Estimates:
    """Every algorithm's score in one metric on one test set, with bootstrap draws of the scores."""

    algorithms: list[str]
    value: np.ndarray
    """Each algorithm's score: the mean of its seeds' scores, or the score of its seeds' mean risk."""
    draws: np.ndarray
    """The scores on resampled patients with the noise between seeds added, as (resamples, algorithms)."""
    seed_error: np.ndarray = field(default_factory=lambda: np.zeros(()))
    """The part of each bootstrap draw that stands for the noise between training seeds."""
    by_seed: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    """The score of each fitted model, as (algorithms, seeds). The array is empty where those scores are unknown."""
    limits: tuple[float, float] = (-np.inf, np.inf)
    """The metric's range. Seed noise can take a draw out of the range, but clipping the draws would bias the
    differences between algorithms."""
    trend: np.ndarray = field(default_factory=lambda: np.zeros(()))
    """How far each score may move by the next period if its trend over time goes on. The bootstrap draws do not
    include this movement, and the bounds on a regret add it."""

    @property
    def case_error(self) -> np.ndarray:
        """The part of each bootstrap draw's error that comes from resampling the patients."""
        return self.draws - self.seed_error - self.value

    def times(self, factor: int) -> "Estimates":
        """Return the estimates multiplied by `factor`. A factor of -1 turns a loss into a score that is better high."""
        low, high = sorted(factor * limit for limit in self.limits)
        return Estimates(
            algorithms=self.algorithms,
            value=factor * self.value,
            draws=factor * self.draws,
            seed_error=factor * self.seed_error,
            by_seed=factor * self.by_seed,
            limits=(low, high),
            trend=factor * self.trend,
        )

    def plus(self, change: "Estimates") -> "Estimates":
        """Return these scores with `change` added, for each algorithm and in each bootstrap draw."""
        return replace(
            self,
            value=(self.value + change.value).round(DIGITS),
            draws=self.draws + change.draws,
            seed_error=self.seed_error + change.seed_error,
        )

    def within_limits(self) -> "Estimates":
        """Return the estimates with each score clipped to the metric's range, and its draws shifted by as much."""
        value = self.value.clip(*self.limits)
        return replace(self, value=value, draws=self.draws + (value - self.value))

    def interval_of(self, algorithm: str) -> Interval:
        """Return one algorithm's score with its 95% interval, which stays within the metric's range."""
        column = self.algorithms.index(algorithm)
        return interval(self.value[column], self.draws[:, column].clip(*self.limits))

    def best_first(self) -> list[str]:
        """Return the algorithms from the highest score to the lowest, with ties in alphabetical order."""
        score_of = dict(zip(self.algorithms, self.value, strict=True))
        return sorted(self.algorithms, key=lambda name: (-score_of[name], name.casefold()))


BootstrapDraws = dict[str, dict[str, Estimates]]
"""The bootstrapped scores, keyed first by the design's name and then by the metric's name."""


class BootstrapSummary(Result):
    """The settings and the counts of a study's bootstrap."""

    algorithms: list[str]
    seeds: int
    reference_prevalence: float
    thresholds: list[float]
    resamples: int
    redrawn: int
    """The number of resamples that were drawn again because a test set lacked positives or negatives in them."""
    has_returning_patients: bool = False
    """Whether some test cases are of patients seen in an earlier era. Such cases count in the verdict, and are left
    out of the rankings."""
    seed_scoring: SeedScoring = "mean_score"


def interval(value: float, draws: np.ndarray) -> Interval:
    """Return `value` with the 95% percentile interval of `draws`."""
    low, high = np.percentile(draws, [2.5, 97.5])
    return Interval(estimate=value, low=low, high=high)


def paired_difference(ahead: Estimates, one: str, behind: Estimates, other: str) -> Interval:
    """Return the score of the algorithm `one` in `ahead` less the score of the algorithm `other` in `behind`.

    Both sets of estimates must come from the same bootstrap resamples, since the interval pairs their draws.
    """
    first = ahead.algorithms.index(one)
    second = behind.algorithms.index(other)
    return interval(ahead.value[first] - behind.value[second], ahead.draws[:, first] - behind.draws[:, second])


def seed_scores(predictions: pd.DataFrame, measures: MetricSettings) -> pd.DataFrame:
    """Return each fitted model's metrics, as rows of algorithm, design, split, seed, metric and value."""
    fit_columns = ["algorithm", "design", "split", "seed"]
    rows = []
    for fit, cases in predictions.groupby(fit_columns):
        for metric, value in score(cases, measures).items():
            rows.append((*fit, metric, value))
    return pd.DataFrame(rows, columns=[*fit_columns, "metric", "value"])


def seed_noise(by_seed: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, algorithms) draws of the error in a mean over seeds, from (algorithms, seeds) scores.

    With few seeds Student's t has tails too heavy to use, so the variance is pooled over the algorithms. Pooling alone
    would understate the noisiest algorithm, which would then win by luck too often, so an algorithm keeps its own
    variance if that is the larger. The degrees of freedom are Satterthwaite's, which fall when a few algorithms hold
    most of the noise. An erratic algorithm stays out of the pool, and so widens no other algorithm's interval.
    """
    n_algorithms, n_seeds = by_seed.shape
    if n_seeds == 1:
        return np.zeros((count, n_algorithms))
    variance = by_seed.var(1, ddof=1)
    degrees = np.full(n_algorithms, n_seeds - 1.0)
    if n_seeds < POOL_BELOW_SEEDS and variance.any():
        degrees[:] = min(FEWEST_DEGREES, n_algorithms * (n_seeds - 1))
        is_pooled = variance <= ERRATIC * np.quantile(variance, 0.5, method="lower")
        pool = variance[is_pooled]
        if pool.any():
            pooled_degrees = (n_seeds - 1) * pool.sum() ** 2 / (pool**2).sum()
            degrees[is_pooled] = np.maximum(degrees[is_pooled], pooled_degrees)
        variance = np.maximum(variance, pool.mean())
    return np.sqrt(variance / n_seeds) * rng.standard_t(degrees, (count, n_algorithms))


def _risks_by_fit(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one row for each case in the order of the ids, and their risks with a column for each fitted model."""
    case_id = pd.Index(rows["case_id"])
    if case_id.is_monotonic_increasing and case_id.is_unique:
        # The rows are those of a single model. A pivot would give the same, and takes long on millions of rows.
        fit = pd.MultiIndex.from_frame(rows[["algorithm", "seed"]][:1])
        return rows, rows[["risk"]].set_axis(fit, axis=1)
    risks = rows.pivot(index="case_id", columns=["algorithm", "seed"], values="risk").sort_index(axis=1)
    return rows.drop_duplicates("case_id").set_index("case_id").loc[risks.index], risks


def side_by_side(by_algorithm: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Return each metric as (sets of weights, algorithms), from each algorithm's scores under those sets."""
    return {metric: np.array([scores[metric] for scores in by_algorithm]).T for metric in by_algorithm[0]}


class _TestSet:
    """One design's test cases, with a scorer for each algorithm."""

    def __init__(self, rows: pd.DataFrame, patients: pd.Index, measures: MetricSettings) -> None:
        cases, risks = _risks_by_fit(rows)
        outcome = cases["outcome"].to_numpy()
        weight = cases["weight"].to_numpy()
        self.algorithms = list(risks.columns.unique("algorithm"))
        self.patient_of_case = patients.get_indexer(cases["patient_id"])
        self.patients_by_class = [self.patient_of_case[(outcome == value) & (weight > 0)] for value in (0, 1)]
        self.scorers = [AlgorithmScorer(cases, risks[name].to_numpy().T, measures) for name in self.algorithms]

    def score(self, patient_weights: np.ndarray) -> dict[str, np.ndarray]:
        """Return an array of scores for each metric, shaped (resamples, algorithms).

        `patient_weights` is shaped (patients, resamples), and says how often each resample counts each patient.
        """
        case_weights = patient_weights[self.patient_of_case]
        return side_by_side([scorer(case_weights) for scorer in self.scorers])

    def score_seeds(self) -> dict[str, np.ndarray]:
        """Return each seed's own metrics on all the cases, as (algorithms, seeds)."""
        each_case_once = np.ones((len(self.patient_of_case), 1))
        by_algorithm = [scorer.by_seed(each_case_once) for scorer in self.scorers]
        return {metric: np.array([scores[metric][:, 0] for scores in by_algorithm]) for metric in by_algorithm[0]}


class Bootstrap:
    """A paired bootstrap over patients: each resample is shared by all algorithms, seeds and designs.

    In a very large cohort only a random m of the n patients are resampled, and the errors are scaled by sqrt(m / n).
    """

    def __init__(self, test: pd.DataFrame, measures: MetricSettings, seed: int = 0) -> None:
        self.patients = pd.Index(test["patient_id"].unique()).sort_values()
        self.sets = {str(design): _TestSet(rows, self.patients, measures) for design, rows in split_by(test, "design")}
        self.rng = np.random.default_rng(seed)
        self.redrawn = 0
        classes = [patients for test_set in self.sets.values() for patients in test_set.patients_by_class]
        self._classes = [pd.unique(patients) for patients in classes]
        smallest_class = min(len(patients) for patients in classes)
        share = max(PATIENTS_DRAWN / len(self.patients), EVENTS_DRAWN / max(smallest_class, 1))
        if "encounter_id" in test:
            fewest_patients = min(len(patients) for patients in self._classes)
            share = max(SCORES_DRAWN / len(test), ENCOUNTERS_DRAWN / max(fewest_patients, 1))
        self._sample: Bootstrap | None = None
        if share < 0.5:
            sampled = self.rng.choice(self.patients, round(share * len(self.patients)), replace=False)
            self._sample = Bootstrap(test[test["patient_id"].isin(sampled)], measures, seed)

    def _resamples(self) -> Iterator[np.ndarray]:
        """Yield how often each patient is drawn, skipping any resample in which a test set lacks a class."""
        count = len(self.patients)
        while True:
            times_drawn = np.bincount(self.rng.integers(count, size=count), minlength=count)
            if all(times_drawn[patients].any() for patients in self._classes):
                yield times_drawn
            else:
                self.redrawn += 1

    def _each_patient_once(self) -> np.ndarray:
        return np.ones((len(self.patients), 1))

    def _means(self, patient_weights: np.ndarray) -> dict[tuple[str, str], np.ndarray]:
        """Return the algorithms' scores, shaped (resamples, algorithms) and keyed by (design, metric).

        `patient_weights` is shaped (patients, resamples), and says how often each resample counts each patient.
        """
        means = {}
        for design, test_set in self.sets.items():
            for metric, scores in test_set.score(patient_weights).items():
                means[design, metric] = scores
        return means

    def _draws(self, resamples: int) -> dict[tuple[str, str], np.ndarray]:
        """Return the scores on resampled patients as (resamples, algorithms), by design and metric."""
        if self._sample:
            return self._draws_from_sample(self._sample, resamples)
        blocks = []
        times_drawn = self._resamples()
        for done in range(0, resamples, RESAMPLES_AT_ONCE):
            block_size = min(RESAMPLES_AT_ONCE, resamples - done)
            block = np.array([next(times_drawn) for _ in range(block_size)], float)
            blocks.append(self._means(block.T.copy()))
        return {key: np.concatenate([means[key] for means in blocks]) for key in blocks[0]}

    def _draws_from_sample(self, sample: "Bootstrap", resamples: int) -> dict[tuple[str, str], np.ndarray]:
        """Return the scores on all patients plus the bootstrap errors of a `sample`, scaled to the cohort's size."""
        on_all = self._means(self._each_patient_once())
        on_sample = sample._means(sample._each_patient_once())
        scale = np.sqrt(len(sample.patients) / len(self.patients))
        return {key: on_all[key] + scale * (draws - on_sample[key]) for key, draws in sample._draws(resamples).items()}

    @threadpool_limits.wrap(1)
    def run(self, resamples: int) -> BootstrapDraws:
        """Return every algorithm's scores with `resamples` bootstrap draws of each, by design and metric."""
        on_resampled_patients = self._draws(resamples)
        resampled: BootstrapDraws = {}
        for design, test_set in self.sets.items():
            resampled[design] = {}
            # All metrics share one random seed, so that adding a metric changes no other metric's interval.
            noise_seed = self.rng.integers(2**32)
            scores = test_set.score(self._each_patient_once())
            for metric, by_seed in test_set.score_seeds().items():
                noise = seed_noise(by_seed, resamples, np.random.default_rng(noise_seed))
                resampled[design][metric] = Estimates(
                    algorithms=test_set.algorithms,
                    value=scores[metric][0].round(DIGITS),
                    draws=on_resampled_patients[design, metric] + noise,
                    seed_error=noise,
                    by_seed=by_seed,
                    limits=metric_named(metric).limits,
                )
        return resampled
