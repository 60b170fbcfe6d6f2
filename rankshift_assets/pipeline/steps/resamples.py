"""The step that scores every seed and bootstraps the test patients. The other analyses read its draws."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rankshift_assets.analysis.clinical import alerts
from rankshift_assets.analysis.metrics.bootstrap import (
    Bootstrap,
    BootstrapDraws,
    BootstrapSummary,
    Estimates,
    seed_scores,
)
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.ranking import of_new_patients
from rankshift_assets.config.study import AlertConfig
from rankshift_assets.engine.step import Workspace
from rankshift_assets.metrics import DEFAULT_METRIC, SeedScoring, metric_named
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.schemas import RANDOM, DesignKind, designs_in, names_of_kind, target_in
from rankshift_assets.sources import censoring

ALL_PATIENTS = "draws.npz"
NEW_PATIENTS = "new_patients.npz"


def tested_rows(predictions: pd.DataFrame, *designs: str) -> pd.DataFrame:
    """Return the test predictions of the named designs.

    With no names, the designs are the random split and the split by time or, without eras, by site.
    """
    designs = designs or (RANDOM, target_in(predictions))
    return predictions[(predictions["split"] == "test") & predictions["design"].isin(designs)]


class ResamplesStep(AnalysisStep[BootstrapSummary]):
    key = "resamples"
    about = "Each seed's metrics, and their bootstrap over patients."
    result_type = BootstrapSummary
    table = "seed_scores"
    published = ("seed_scores.parquet",)

    predictions: Predictions
    cohort: CohortStep | None
    reference_prevalence: float | None
    thresholds: list[float] | None
    resamples: int
    alert: AlertConfig | None = None
    seed_scoring: SeedScoring = "mean_score"

    def _thresholds(self, predictions: pd.DataFrame) -> list[float]:
        """Return the risk thresholds to report: the study's or default ones, and the alert's if that is fixed."""
        latest = tested_rows(predictions, target_in(predictions))
        thresholds = set(self.thresholds or alerts.default_thresholds(censoring.prevalence(latest)))
        if self.alert and self.alert.threshold:
            thresholds.add(self.alert.threshold)
        return sorted(thresholds)

    def _draw(self, predictions: pd.DataFrame, settings: MetricSettings, file: Path) -> tuple[BootstrapDraws, int]:
        """Bootstrap the test patients and save the draws. Also return how many resamples had to be drawn again."""
        bootstrap = Bootstrap(tested_rows(predictions, RANDOM, target_in(predictions), "past_random"), settings)
        draws = bootstrap.run(self.resamples)
        for design in names_of_kind(designs_in(predictions), DesignKind.OTHER):
            draws |= Bootstrap(tested_rows(predictions, design), settings).run(self.resamples)
        arrays: dict[str, Any] = {
            f"{design}:{metric}": np.vstack([estimates.value, estimates.draws, estimates.seed_error])
            for design, metrics in draws.items()
            for metric, estimates in metrics.items()
        }
        np.savez(file, **arrays)
        return draws, bootstrap.redrawn

    def make(self, work: Workspace) -> BootstrapSummary:
        predictions = self.predictions.rows(work)
        cases = self.cohort.cases(work) if self.cohort else predictions.drop_duplicates("case_id")
        thresholds = self._thresholds(predictions)
        prevalence = self.reference_prevalence or censoring.prevalence(cases)
        settings = MetricSettings(prevalence, thresholds, seed_scoring=self.seed_scoring)
        without_returning = of_new_patients(predictions)
        has_returning_patients = len(without_returning) < len(predictions)
        work.save("seed_scores", seed_scores(without_returning, settings))
        draws, redrawn = self._draw(predictions, settings, work.folder / ALL_PATIENTS)
        if has_returning_patients:
            self._draw(without_returning, settings, work.folder / NEW_PATIENTS)
        return BootstrapSummary(
            algorithms=draws[RANDOM][DEFAULT_METRIC].algorithms,
            seeds=predictions["seed"][predictions["design"] == target_in(predictions)].nunique(),
            reference_prevalence=settings.reference_prevalence,
            thresholds=thresholds,
            resamples=self.resamples,
            redrawn=redrawn,
            has_returning_patients=has_returning_patients,
            seed_scoring=self.seed_scoring,
        )

    def draws(self, work: Workspace, *, new_patients: bool = False) -> BootstrapDraws:
        """Load the bootstrap draws of all test cases, or only of patients whom no model was trained on."""
        entry = work[self]
        file = NEW_PATIENTS if new_patients and entry.result.has_returning_patients else ALL_PATIENTS
        draws: BootstrapDraws = {}
        with np.load(entry.path / file) as arrays:
            for key, array in arrays.items():
                design, metric = key.rsplit(":", 1)
                resampled, seed_error = np.split(array[1:], 2)
                draws.setdefault(design, {})[metric] = Estimates(
                    entry.result.algorithms, array[0], resampled, seed_error, limits=metric_named(metric).limits
                )
        return draws

    def seed_scores(self, work: Workspace) -> pd.DataFrame:
        return work[self].frame("seed_scores")

    def metric_settings(self, work: Workspace) -> MetricSettings:
        return MetricSettings(work[self].result.reference_prevalence, seed_scoring=self.seed_scoring)
