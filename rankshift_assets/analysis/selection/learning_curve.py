"""Learning curves: how each algorithm's score changes with the number of its training cases.

Models that were trained on a subsample are compared with the full-size models of the same random split, on the same
held-out patients, so time plays no part. The loss of a model with n training cases is taken to be `slope / sqrt(n)`, a
power law (Viering and Loog 2023) whose slope is estimated for each algorithm and metric.
"""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Estimates, Interval, interval, seed_noise
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.designs.shuffled import TRAINED_SHARE
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import sign
from rankshift_assets.schemas import FORWARD_LATEST, RANDOM, DesignId, DesignKind, designs_in, target_in

PATIENT_RESAMPLES = 400
"""The number of bootstrap resamples of the held-out patients. They are reused in turn where more draws are needed."""
ALIKE_IN_SIZE = 1.3
"""Training subsamples of similar size are averaged into one point of a learning curve. A subsample starts a new point
if it has more than this many times the cases of the next smaller one."""
WORTHWHILE_SHARE = 0.5
"""More training cases are said to add little if their gain is surely under this share of the study's margin."""


class CurvePoint(Result):
    """One algorithm's measured score at one number of training cases."""

    algorithm: str
    training_cases: int
    score: Interval


class SizeEffects(Result):
    """How the number of training cases changes one algorithm's score in the study's metric."""

    algorithm: str
    from_doubling: Interval
    """The change in an exported model's score if the model had twice as many training cases."""
    more_cases: Literal["help", "add_little", "unclear"]
    between_designs: Interval
    """The change in score from the random design to the design that tests on later patients or other sites, as far as
    the two designs' training sizes explain it."""


class TrainingSize(Result):
    """The numbers of training cases of a study's models, and the effects of those numbers on each algorithm's score."""

    export: int
    """The number of cases that an exported model trains on."""
    random: int
    """The number of cases that the random design trains on."""
    compared: int
    """The number of cases that the temporal design trains on or, without eras, the mean over the folds of sites."""
    tested: int
    """The number of training cases of the largest models that were tested on later patients or, without eras, the mean
    over the folds of sites. Their scores are extrapolated from this size to that of an exported model."""
    algorithms: list[SizeEffects]


def _relative_loss(cases: float) -> float:
    """Return the loss of a model with this many training cases, on a learning curve whose slope is 1."""
    return cases**-0.5


class LearningCurves:
    """The learning curves of all algorithms in all metrics. Every estimate has `resamples` bootstrap draws."""

    def __init__(
        self, predictions: pd.DataFrame, random_split_of: dict[str, str], settings: MetricSettings, resamples: int
    ) -> None:
        """`random_split_of` maps the design of each subsample to the random split that it was drawn from."""
        self._random_split_of = random_split_of
        self._resamples = resamples
        self._sizes = predictions.drop_duplicates("design").set_index("design")["training_cases"].to_dict()
        target_rows = predictions[predictions["design"] == target_in(predictions)]
        self.compared_cases = round(target_rows["training_cases"].mean())
        self.random_cases = self._sizes[RANDOM]
        held_out = predictions["case_id"][predictions["design"] == RANDOM].nunique()
        self.export_cases = round(TRAINED_SHARE * (self.random_cases + held_out))
        rows = predictions[predictions["design"].isin([*random_split_of, *random_split_of.values()])]
        # A subsample has one seed. Against the mean risk of several, it would seem to lose more than its size costs.
        self._scores = Bootstrap(rows, replace(settings, seed_scoring="mean_score")).run(PATIENT_RESAMPLES)
        pairs = random_split_of.items()
        self._steps = np.array([self._step(self._sizes[subsample], self._sizes[full]) for subsample, full in pairs])
        self._mean_losses: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    @classmethod
    def of(cls, predictions: pd.DataFrame, settings: MetricSettings, resamples: int) -> Self | None:
        """Return the learning curves, or None if the predictions lack subsamples or the column `training_cases`."""
        if "training_cases" not in predictions:
            return None
        sizes = predictions.drop_duplicates("design").set_index("design")["training_cases"]
        random_split_of = {}
        for design in designs_in(predictions):
            random_split = DesignId.of(DesignKind.RANDOM, repeat=design.repeat).name
            if design.kind == DesignKind.SUBSAMPLE and sizes[design.name] < sizes.get(random_split, 0):
                random_split_of[design.name] = random_split
        return cls(predictions, random_split_of, settings, resamples) if random_split_of else None

    @staticmethod
    def _step(cases: float, to_cases: float) -> float:
        """Return the gain from training on `to_cases` in place of `cases`, on a learning curve whose slope is 1."""
        return _relative_loss(cases) - _relative_loss(to_cases)

    def _on_patients(self, design: str, metric: str) -> np.ndarray:
        """Return a design's scores as (1 + resamples, algorithms): first as observed, then on resampled patients."""
        scores = self._scores[design][metric]
        reused_draws = np.arange(self._resamples) % PATIENT_RESAMPLES
        return scores.value + np.vstack([np.zeros_like(scores.value), scores.case_error[reused_draws]])

    def _losses(self, metric: str) -> np.ndarray:
        """Return how much score each algorithm loses by training on a subsample in place of all training cases.

        The shape is (subsamples, 1 + resamples, algorithms): first the observed loss, and then its bootstrap draws.
        """
        losses = []
        for subsample, random_split in self._random_split_of.items():
            losses.append(self._on_patients(random_split, metric) - self._on_patients(subsample, metric))
        return np.array(losses)

    def _training_noise(self, losses: np.ndarray) -> np.ndarray:
        """Return draws of the error in the subsamples' mean loss, from the losses' scatter about the power law.

        The scatter holds both the luck of training on one subsample and any departure of the curve from the power law.
        """
        observed = losses[:, 0]
        residuals = observed - np.outer(self._steps, observed.sum(0) / self._steps.sum())
        return seed_noise(residuals.T, self._resamples, np.random.default_rng(1))

    def _mean_loss(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the subsamples' mean loss as (1 + resamples, algorithms), and draws of its error from training."""
        if metric not in self._mean_losses:
            losses = self._losses(metric)
            self._mean_losses[metric] = (losses.mean(0), self._training_noise(losses))
        return self._mean_losses[metric]

    def _estimates(self, metric: str, on_patients: np.ndarray, noise: np.ndarray) -> Estimates:
        """Return estimates from (1 + resamples, algorithms) scores whose first row is observed, with `noise` added."""
        template = next(iter(self._scores.values()))[metric]
        return Estimates(template.algorithms, on_patients[0], on_patients[1:] + noise, noise, limits=template.limits)

    def change(self, metric: str, step: float) -> Estimates:
        """Return the change in each algorithm's score when the training size changes by a `step`.

        The step from n to m training cases is 1 / sqrt(n) - 1 / sqrt(m).
        """
        mean_loss, noise = self._mean_loss(metric)
        factor = step / self._steps.mean()
        change = self._estimates(metric, factor * mean_loss, factor * noise)
        return replace(change, limits=(-np.inf, np.inf))

    def step_to_export(self, design: str) -> float:
        """Return 1 / sqrt(n) - 1 / sqrt(m), for a design's n training cases and an exported model's m.

        A score changes in proportion to this step, so the steps of several designs can be averaged.
        """
        return self._step(self._sizes[design], self.export_cases)

    def between_designs(self, metric: str) -> Estimates:
        """Return the change in each score from the random design's training size to the temporal or site design's."""
        return self.change(metric, self._step(self.random_cases, self.compared_cases))

    def mean_between_designs(self, metric: str, algorithms: list[str]) -> Interval:
        """Return the mean over `algorithms` of the change in score that the two compared training sizes explain."""
        change = self.between_designs(metric)
        is_chosen = np.isin(change.algorithms, algorithms)
        return interval(change.value[is_chosen].mean(), change.draws[:, is_chosen].mean(1))

    def points(self, metric: str) -> list[CurvePoint]:
        """Return the measured points of each algorithm's learning curve, on held-out patients of all eras.

        The last point is the mean score of the full-size models. Each other point is that mean less its subsamples'
        losses, so the luck of which patients a split held out does not bend the curve.
        """
        losses = self._losses(metric)
        noise_of_one = self._training_noise(losses) * np.sqrt(len(losses))
        random_splits = list(dict.fromkeys(self._random_split_of.values()))
        full = np.mean([self._on_patients(random_split, metric) for random_split in random_splits], 0)
        sizes = pd.Series([self._sizes[subsample] for subsample in self._random_split_of]).sort_values()
        curve = {}
        starts_a_point = sizes > ALIKE_IN_SIZE * sizes.shift()
        for _, alike in sizes.groupby(starts_a_point.cumsum()):
            scores = full - losses[alike.index].mean(0)
            curve[round(alike.mean())] = self._estimates(metric, scores, noise_of_one / np.sqrt(len(alike)))
        full_size = round(np.mean([self._sizes[random_split] for random_split in random_splits]))
        curve[full_size] = self._estimates(metric, full, noise_of_one / np.sqrt(len(random_splits)))
        points = []
        for name in curve[full_size].algorithms:
            for cases, estimates in curve.items():
                score = estimates.within_limits().interval_of(name)
                points.append(CurvePoint(algorithm=name, training_cases=cases, score=score))
        return points

    def training_size(self, metric: str, margin: float) -> TrainingSize:
        """Return the training sizes, with the effects on `metric` of the designs' unequal sizes and of doubling."""
        doubling = self.change(metric, self._step(self.export_cases, 2 * self.export_cases))
        between_designs = self.between_designs(metric)
        effects = [
            SizeEffects(
                algorithm=name,
                from_doubling=doubling.interval_of(name),
                more_cases=worth_of(doubling.times(sign(metric)).interval_of(name), margin),
                between_designs=between_designs.interval_of(name),
            )
            for name in doubling.algorithms
        ]
        return TrainingSize(
            export=self.export_cases,
            random=self.random_cases,
            compared=self.compared_cases,
            tested=self._sizes.get(FORWARD_LATEST, self.compared_cases),
            algorithms=effects,
        )


def worth_of(gain: Interval, margin: float) -> Literal["help", "add_little", "unclear"]:
    """Return whether more training cases help, add little or have an unclear effect. A positive `gain` is better."""
    if gain.high < WORTHWHILE_SHARE * margin:
        return "add_little"
    return "help" if gain.low > 0 else "unclear"
