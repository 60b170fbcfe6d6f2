"""All predictions in one table: the study's own, or those that were made elsewhere."""

import pandas as pd

from rankshift_assets.analysis.metrics.scores import MetricSettings, score
from rankshift_assets.designs.checks import predictions_for_training_cases
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.files import frame_digest
from rankshift_assets.engine.results import Json, Result, omitted_if_none
from rankshift_assets.engine.step import Check, Workspace
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.ensemble import AnyFit, AnyTuning
from rankshift_assets.pipeline.steps.fits import FitSummary
from rankshift_assets.pipeline.steps.source import ReleaseStep
from rankshift_assets.pipeline.steps.splits import SplitsStep
from rankshift_assets.schemas import PREDICTIONS, DesignId, designs_in, with_held_out_sites
from rankshift_assets.sources.censoring import prevalence
from rankshift_assets.training.tuning import TuningResult


class FitScores(Result):
    """The scores of one fit. A fit that predicts only its test cases has none for validation."""

    validation_auprc: float | None = omitted_if_none()
    validation_auroc: float | None = omitted_if_none()
    test_auprc: float
    test_auroc: float


def score_fit(predictions: pd.DataFrame) -> FitScores:
    """Score the predictions of one algorithm, design and seed."""
    scores = {}
    for split, rows in predictions.groupby("split"):
        by_metric = score(rows, MetricSettings(prevalence(rows)))
        scores[f"{split}_auprc"] = by_metric["auprc"]
        scores[f"{split}_auroc"] = by_metric["auroc"]
    return FitScores.model_validate(scores)


class StoredFit(FitScores, FitSummary):
    """One fit with its scores, its fingerprint in the store, and the run that made it."""

    fingerprint: str
    run_id: str


class PredictionsSummary(Result):
    rows: int
    designs: list[DesignId]
    splits: list[SplitSize] = []
    fits: list[StoredFit] = []
    tuning: list[TuningResult] = []


class Predictions(AnalysisStep[PredictionsSummary]):
    """A step whose table holds the risks of every algorithm, design and seed."""

    key = "predictions"
    table = key
    schema = PREDICTIONS
    result_type = PredictionsSummary
    published = ("predictions.parquet", "splits.parquet")

    def rows(self, work: Workspace) -> pd.DataFrame:
        """Return the table of all predictions.

        In a study without eras, the test rows of all the folds of sites are appended once more, as the single design
        `held_out_sites`.
        """
        return with_held_out_sites(work[self].frame("predictions"))


class PredictionsStep(Predictions):
    about = "Every fit's validation and test risks, all from today's fingerprints."

    fits: tuple[AnyFit, ...]
    tunings: tuple[AnyTuning, ...]
    splits: tuple[SplitsStep, ...]

    def make(self, work: Workspace) -> PredictionsSummary:
        fits = [work[fit] for fit in self.fits]
        by_fit = [fit.frame("predictions") for fit in fits]
        predictions = pd.concat(by_fit, ignore_index=True)
        sizes = [size for splits in self.splits for size in work[splits].result.sizes]
        training_cases = {size.design: size.cases for size in sizes if size.split == "train"}
        work.save("predictions", predictions.assign(training_cases=predictions["design"].map(training_cases)))
        work.save("splits", pd.concat([work[splits].frame("splits") for splits in self.splits], ignore_index=True))
        stored_fits = [
            StoredFit(**dict(fit.result), **dict(score_fit(rows)), fingerprint=fit.fingerprint, run_id=fit.run_id)
            for fit, rows in zip(fits, by_fit, strict=True)
        ]
        return PredictionsSummary(
            rows=len(predictions),
            designs=designs_in(with_held_out_sites(predictions)),
            splits=sizes,
            fits=stored_fits,
            tuning=[work[tuning].result for tuning in self.tunings],
        )

    def checks(self) -> tuple[Check, ...]:
        held_out = Check(
            "no_prediction_for_a_training_case",
            "No model is scored on a case that it was trained on.",
            lambda work: predictions_for_training_cases(work.saved("predictions"), work.saved("splits")),
            blocking=True,
        )
        return (held_out,)


class GivenPredictionsStep(Predictions):
    about = "Predictions that were made elsewhere."

    release: ReleaseStep
    given: pd.DataFrame

    def settings(self) -> Json:
        return {"content": frame_digest(self.given)}

    def make(self, work: Workspace) -> PredictionsSummary:
        work.save("predictions", self.given)
        return PredictionsSummary(rows=len(self.given), designs=designs_in(self.given))
