"""What the steps that tune and fit an algorithm have in common."""

import functools
from pathlib import Path
from typing import ClassVar

import pandas as pd

from rankshift_assets.designs.forward import dealt_anew
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.step import R, Workspace
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.features import HourlyStep, SummaryStep, read_features
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.pipeline.steps.splits import SplitsStep
from rankshift_assets.training import fitting
from rankshift_assets.training.preprocessing import ScalingName


@functools.lru_cache(maxsize=4)
def _prepared(
    features: Path, splits: Path, cohort: Path, preprocessing: fitting.Preprocessing, redivision: tuple[int, int] | None
) -> fitting.Prepared:
    """Read and preprocess one design's data. It is cached, so that the trials and fits of a process share it."""
    assignments = pd.read_parquet(splits / "splits.parquet")
    cases = pd.read_parquet(cohort / "cohort.parquet")
    if redivision:
        assignments = dealt_anew(assignments, cases, *redivision)
    table, tensor = read_features(features)
    return fitting.prepare(table, tensor, assignments, cases, preprocessing)


class ModelStep(StudyStep[R]):
    """A step that belongs to one algorithm. It runs in a worker process, on this machine or on a cluster."""

    keyed_on_content = True
    libraries: ClassVar[tuple[str, ...]] = ()

    name: str
    """The key of the step's asset, such as `fit/lightgbm/temporal`."""
    algorithm: Algorithm

    @property
    def asset(self) -> str:
        return self.name


class TrainingStep(ModelStep[R]):
    """A step that trains a model: a tuning trial or a fit.

    Its stored result is reused whenever its settings and its inputs' `content` digests are unchanged. So the step must
    read no file of an input that the input's digest does not cover.
    """

    features: SummaryStep | HourlyStep
    splits: SplitsStep
    cohort: CohortStep
    threads: int
    missing_indicators: bool
    scaling: ScalingName

    def settings(self) -> Json:
        """Return the settings that identify the step in the store.

        `scaling` is left out if it is `robust`, the default.
        """
        settings = super().settings()
        if self.scaling == "robust":
            del settings["scaling"]
        return settings

    @property
    def preprocessing(self) -> fitting.Preprocessing:
        return fitting.Preprocessing(self.missing_indicators, self.scaling, self.algorithm.static_predictors)

    @property
    def redivision(self) -> tuple[int, int] | None:
        """The two random seeds with which the step reshuffles its cases between training and validation.

        They are the study's seed for splits and the fit's own seed. None keeps the stored split.
        """
        return None

    def data(self, work: Workspace) -> fitting.Prepared:
        """Return the preprocessed training, validation and test inputs."""
        return _prepared(
            work.inputs[self.features].path,
            work[self.splits].path,
            work[self.cohort].path,
            self.preprocessing,
            self.redivision,
        )
