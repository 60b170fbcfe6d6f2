"""The two feature formats."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from rankshift_assets.engine.files import file_digest
from rankshift_assets.engine.results import Result, digest
from rankshift_assets.engine.step import Check, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.features.hourly import Hourly, hourly_features
from rankshift_assets.features.leaks import refusal, suspected_leaks, suspected_signals, vouched_for
from rankshift_assets.features.summary import summarise, with_some_left
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.source import CohortStep, MeasurementsStep, StaticPredictorsStep
from rankshift_assets.schemas import predictors_of
from rankshift_assets.sources.checks import SHARP_CHANGE, coverage_by_era, coverage_changes

GIVES_THE_OUTCOME = "nearly gives the outcome by its value or its absence, in the cohort or in one era."


class Predictor(Result):
    predictor: str
    type: str
    missing: float


class TableSummary(Result):
    cases: int
    predictors: int
    columns: list[Predictor]
    known_in_time: list[str] = []
    """The predictors and signals that the study vouches for."""


class SummaryStep(StudyStep[TableSummary]):
    version = 3
    key = "summary_features"
    group = "data"
    kind = "pandas"
    about = "One row of predictors a case, before imputation and scaling."
    result_type = TableSummary
    table = "features"
    published = ("features.parquet",)
    facts = ("cases", "predictors")

    static: StaticPredictorsStep
    measurements: MeasurementsStep | None
    cohort: CohortStep
    drop: list[str]
    known_in_time: list[str]

    def make(self, work: Workspace) -> TableSummary:
        table = self.static.rows(work)
        if self.measurements:
            table = summarise(table, *self.measurements.rows_and_signals(work))
        table = with_some_left(table, self.drop)
        work.save("features", table)
        columns = [
            Predictor(predictor=name, type="number" if each.dtype == float else "category", missing=each.isna().mean())
            for name, each in predictors_of(table).items()
        ]
        vouched = list(self._vouched(work, table))
        return TableSummary(cases=len(table), predictors=len(columns), columns=columns, known_in_time=vouched)

    def _vouched(self, work: Workspace, table: pd.DataFrame) -> dict[str, list[str]]:
        signals = self.measurements.rows_and_signals(work)[1] if self.measurements else []
        return vouched_for(self.known_in_time, list(table.columns.drop("case_id")), signals)

    def checks(self) -> tuple[Check, ...]:
        def leaks(work: Workspace) -> list[str]:
            table = work.saved("features")
            exempt = {"case_id"}.union(*self._vouched(work, table).values())
            columns = ((name, table[name]) for name in table.columns if name not in exempt)
            return refusal(suspected_leaks(columns, self.cohort.cases(work)))

        def vouched(work: Workspace) -> list[str]:
            names = self._vouched(work, work.saved("features"))
            return [
                f"'{name}' is not checked for a leak: the study vouches that it was known in time" for name in names
            ]

        def changes(work: Workspace) -> list[str]:
            known = predictors_of(work.saved("features")).notna()
            return coverage_changes(coverage_by_era(known, self.cohort.cases(work)["era"]))

        steady = f"No predictor's share of known values differs by {SHARP_CHANGE:.0%} of the cases between eras."
        return (
            Check("no_predictor_gives_the_outcome", f"No predictor {GIVES_THE_OUTCOME}", leaks, blocking=True),
            Check("no_predictor_is_vouched_for", "None is listed under 'known_in_time'.", vouched),
            Check("predictor_coverage", steady, changes),
        )

    def content(self, work: Workspace, result: TableSummary) -> str:
        return file_digest(work.folder / "features.parquet")


class Channel(Result):
    signal: str
    hours_observed: float


class TensorSummary(Result):
    shape: str | None = None
    static_predictors: int = 0
    channels: list[Channel] = []
    not_made: str | None = None
    """Why there is no tensor."""


class HourlyStep(StudyStep[TensorSummary]):
    version = 2
    key = "hourly_features"
    group = "data"
    kind = "numpy"
    about = "Cases by hours by signals. An hour without a reading is masked."
    result_type = TensorSummary
    published = ("hourly.npz",)
    facts = ("shape",)

    static: StaticPredictorsStep
    measurements: MeasurementsStep
    drop: list[str]
    window_hours: int
    required: bool
    """Whether an algorithm reads it. If none does, a tensor that cannot be made does not stop the study."""
    cohort: CohortStep
    summary: SummaryStep
    """An input, so that a leak found there also stops the sequence models."""

    def make(self, work: Workspace) -> TensorSummary:
        rows, signals = self.measurements.rows_and_signals(work)
        try:
            static, hourly = hourly_features(self.static.rows(work), rows, signals, self.drop, self.window_hours)
        except InputError as error:
            if self.required:
                raise
            return TensorSummary(not_made=str(error))
        work.save("features", static)
        # Fits map the plain array, and so share one copy in memory. The other file is the one that is published.
        np.save(work.folder / "hourly.npy", hourly.values)
        hourly.save(work.folder / "hourly.npz")
        observed = zip(hourly.channels, hourly.mask.mean(axis=(0, 1)), strict=True)
        return TensorSummary(
            shape=" x ".join(map(str, hourly.values.shape)),
            static_predictors=len(predictors_of(static).columns),
            channels=[Channel(signal=name, hours_observed=share) for name, share in observed],
        )

    def checks(self) -> tuple[Check, ...]:
        def leaks(work: Workspace) -> list[str]:
            hourly = Hourly.read(work.folder / "hourly.npz")
            vouched = work[self.summary].result.known_in_time
            return refusal(suspected_signals(hourly, self.cohort.cases(work), vouched))

        about = f"No signal that a sequence model reads {GIVES_THE_OUTCOME}"
        return (Check("no_signal_gives_the_outcome", about, leaks, blocking=True, applies=self.required),)

    def content(self, work: Workspace, result: TensorSummary) -> str:
        read_by_fits = () if result.not_made else ("features.parquet", "hourly.npy")
        return digest([file_digest(work.folder / name) for name in read_by_fits])

    def load(self, store: Store, steps: Sequence[Self]) -> Hourly:
        entry = store.get(self)
        if entry.result.not_made:
            raise InputError(entry.result.not_made)
        return Hourly.read(entry.path / "hourly.npz")
