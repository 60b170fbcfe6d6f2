"""All predictions in one table: the study's own, or those that were made elsewhere."""

from collections.abc import Sequence
from typing import Self

import pandas as pd

from rankshift_assets.designs.checks import predictions_for_training_cases
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.files import frame_digest
from rankshift_assets.engine.results import Json, Result, to_json
from rankshift_assets.engine.step import Check, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.ensemble import AnyFit, AnyTuning
from rankshift_assets.pipeline.steps.models import FitSummary
from rankshift_assets.pipeline.steps.source import ReleaseStep
from rankshift_assets.pipeline.steps.splits import SplitsStep
from rankshift_assets.schemas import PREDICTIONS, DesignId, designs_in, with_held_out_sites
from rankshift_assets.training.tuning import TuningResult


class StoredFit(FitSummary):
    fingerprint: str
    run_id: str


class PredictionsSummary(Result):
    rows: int
    designs: list[DesignId]
    splits: list[SplitSize] = []
    fits: list[StoredFit] = []
    tuning: list[TuningResult] = []


class Predictions(StudyStep[PredictionsSummary]):
    key = table = "predictions"
    kind = "parquet"
    schema = PREDICTIONS
    result_type = PredictionsSummary
    published = ("predictions.parquet", "splits.parquet")

    def rows(self, work: Workspace) -> pd.DataFrame:
        return with_held_out_sites(work[self].frame("predictions"))

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return to_json(store.get(self).result.model_dump(include={"splits", "fits"}))


class PredictionsStep(Predictions):
    version = 3
    about = "Every fit's validation and test risks, all from today's fingerprints."
    inputs_check = "every_fit_is_current", "Every algorithm, design and seed has a fit with today's fingerprint."

    fits: tuple[AnyFit, ...]
    tunings: tuple[AnyTuning, ...]
    splits: tuple[SplitsStep, ...]

    def make(self, work: Workspace) -> PredictionsSummary:
        fits = [work[fit] for fit in self.fits]
        splits = [work[each] for each in self.splits]
        predictions = pd.concat([fit.frame("predictions") for fit in fits], ignore_index=True)
        sizes = [size for each in splits for size in each.result.sizes]
        trained = {size.design: size.cases for size in sizes if size.split == "train"}
        work.save("predictions", predictions.assign(training_cases=predictions["design"].map(trained)))
        work.save("splits", pd.concat([each.frame("splits") for each in splits], ignore_index=True))
        return PredictionsSummary(
            rows=len(predictions),
            designs=designs_in(with_held_out_sites(predictions)),
            splits=sizes,
            fits=[StoredFit(**dict(fit.result), fingerprint=fit.fingerprint, run_id=fit.run_id) for fit in fits],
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
    version = 2
    about = "Predictions that were made elsewhere."

    release: ReleaseStep
    given: pd.DataFrame

    def settings(self) -> Json:
        return {"content": frame_digest(self.given)}

    def make(self, work: Workspace) -> PredictionsSummary:
        work.save("predictions", self.given)
        return PredictionsSummary(rows=len(self.given), designs=designs_in(self.given))
