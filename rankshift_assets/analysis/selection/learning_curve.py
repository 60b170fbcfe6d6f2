"""How each algorithm's score grows with its training cases, and so what it would be at another size.

A subsample's models are set against the full-size models of the same random split, on the same held-out patients, so
time plays no part. The loss of a model with n training cases is taken to be `slope / sqrt(n)`, a power law (Viering
and Loog 2023) whose slope is estimated for each algorithm and metric.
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
ALIKE_IN_SIZE = 1.3
"""Subsamples whose sizes are within this factor of the last smaller one share a point of the curve."""
WORTHWHILE_SHARE = 0.5
"""Of the margin. A gain that is surely less than this is little."""


class CurvePoint(Result):
    algorithm: str
    training_cases: int
    score: Interval


class SizeEffects(Result):
    """What one algorithm's training size does to the study's metric."""

    algorithm: str
    from_doubling: Interval
    """The change in an exported model's score if it had twice the cases."""
    more_cases: Literal["help", "add_little", "unclear"]
    between_designs: Interval
    """The change from the random design to the one that it is compared with, owed to their training sizes alone."""


class TrainingSize(Result):
    """The numbers of training cases, and their effects."""

    export: int
    random: int
    compared: int
    """Of the temporal design or, without eras, the mean over the folds of sites."""
    tested: int
    """Of the largest models whose scores were adjusted."""
    algorithms: list[SizeEffects]


def _shortfall(cases: float) -> float:
    return cases**-0.5


class LearningCurves:
    """The learning curves of all algorithms, in all metrics. Their estimates have `resamples` draws."""

    def __init__(
        self, predictions: pd.DataFrame, whole_of: dict[str, str], settings: MetricSettings, resamples: int
    ) -> None:
        """`whole_of` names the random split that each subsample was drawn from."""
        self._whole_of = whole_of
        self._resamples = resamples
        self._sizes = predictions.drop_duplicates("design").set_index("design")["training_cases"].to_dict()
        target_rows = predictions[predictions["design"] == target_in(predictions)]
        self.compared_cases = round(target_rows["training_cases"].mean())
        self.random_cases = self._sizes[RANDOM]
        held_out = predictions["case_id"][predictions["design"] == RANDOM].nunique()
        self.export_cases = round(TRAINED_SHARE * (self.random_cases + held_out))
        rows = predictions[predictions["design"].isin([*whole_of, *whole_of.values()])]
        self._scores = Bootstrap(rows, settings).run(PATIENT_RESAMPLES)
        self._steps = np.array([self._step(self._sizes[part], self._sizes[whole]) for part, whole in whole_of.items()])

    @classmethod
    def of(cls, predictions: pd.DataFrame, settings: MetricSettings, resamples: int) -> Self | None:
        """Return None for predictions that were made elsewhere and lack subsamples or their `training_cases`."""
        if "training_cases" not in predictions:
            return None
        sizes = predictions.drop_duplicates("design").set_index("design")["training_cases"]
        whole_of = {}
        for design in designs_in(predictions):
            whole = DesignId.of(DesignKind.RANDOM, repeat=design.repeat).name
            if design.kind == DesignKind.SUBSAMPLE and sizes[design.name] < sizes.get(whole, 0):
                whole_of[design.name] = whole
        return cls(predictions, whole_of, settings, resamples) if whole_of else None

    @staticmethod
    def _step(cases: float, to_cases: float) -> float:
        return _shortfall(cases) - _shortfall(to_cases)

    def _on_patients(self, design: str, metric: str) -> np.ndarray:
        """Return a design's scores as (1 + resamples, algorithms): as observed, and then on resampled patients."""
        scores = self._scores[design][metric]
        again = np.arange(self._resamples) % PATIENT_RESAMPLES
        return scores.value + np.vstack([np.zeros_like(scores.value), scores.case_error[again]])

    def _losses(self, metric: str) -> np.ndarray:
        """Return each full-size score less its subsample's, as (subsamples, 1 + resamples, algorithms)."""
        pairs = self._whole_of.items()
        return np.array([self._on_patients(whole, metric) - self._on_patients(part, metric) for part, whole in pairs])

    def _training_noise(self, losses: np.ndarray) -> np.ndarray:
        """Return draws of the error in the mean of the losses, from their scatter about the power law.

        That scatter holds the luck of training on one subsample, and any departure of the curve from the law.
        """
        observed = losses[:, 0]
        residuals = observed - np.outer(self._steps, observed.sum(0) / self._steps.sum())
        return seed_noise(residuals.T, self._resamples, np.random.default_rng(1))

    def _estimates(self, metric: str, on_patients: np.ndarray, noise: np.ndarray) -> Estimates:
        like = next(iter(self._scores.values()))[metric]
        return Estimates(like.algorithms, on_patients[0], on_patients[1:] + noise, noise, limits=like.limits)

    def change(self, metric: str, step: float) -> Estimates:
        """Return the change in each algorithm's score over a `step` along the curve."""
        losses = self._losses(metric)
        factor = step / self._steps.mean()
        change = self._estimates(metric, factor * losses.mean(0), factor * self._training_noise(losses))
        return replace(change, limits=(-np.inf, np.inf))

    def step_to_export(self, design: str) -> float:
        """Return the step from a design's training size to an exported model's. Steps can be averaged."""
        return self._step(self._sizes[design], self.export_cases)

    def between_designs(self, metric: str) -> Estimates:
        """Return the change in each score from the random design's training size to the compared design's."""
        return self.change(metric, self._step(self.random_cases, self.compared_cases))

    def mean_between_designs(self, metric: str, algorithms: list[str]) -> Interval:
        change = self.between_designs(metric)
        chosen = np.isin(change.algorithms, algorithms)
        return interval(change.value[chosen].mean(), change.draws[:, chosen].mean(1))

    def points(self, metric: str) -> list[CurvePoint]:
        """Return the measured curve, on held-out patients of all eras.

        The last point is the mean of the full-size fits. Each other is that mean less its subsamples' losses, so the
        luck of which patients a split held out does not bend the curve.
        """
        losses = self._losses(metric)
        noise_of_one = self._training_noise(losses) * np.sqrt(len(losses))
        wholes = list(dict.fromkeys(self._whole_of.values()))
        full = np.mean([self._on_patients(whole, metric) for whole in wholes], 0)
        sizes = pd.Series([self._sizes[part] for part in self._whole_of]).sort_values()
        curve = {}
        for _, alike in sizes.groupby((sizes > ALIKE_IN_SIZE * sizes.shift()).cumsum()):
            scores = full - losses[alike.index].mean(0)
            curve[round(alike.mean())] = self._estimates(metric, scores, noise_of_one / np.sqrt(len(alike)))
        full_size = round(np.mean([self._sizes[whole] for whole in wholes]))
        curve[full_size] = self._estimates(metric, full, noise_of_one / np.sqrt(len(wholes)))
        return [
            CurvePoint(algorithm=name, training_cases=cases, score=scores.within_limits().interval_of(name))
            for name in curve[full_size].algorithms
            for cases, scores in curve.items()
        ]

    def training_size(self, metric: str, margin: float) -> TrainingSize:
        """Return what size does to `metric`: between the two designs, and if an export had twice the cases."""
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
    """Judge a gain from more cases, in which more must be better."""
    if gain.high < WORTHWHILE_SHARE * margin:
        return "add_little"
    return "help" if gain.low > 0 else "unclear"
