"""The two feature formats."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from rankshift_assets.engine.content import file_digest
from rankshift_assets.engine.results import Result, digest
from rankshift_assets.engine.step import Check, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.features.checks import NEAR_PERFECT_AUROC, near_perfect_predictors
from rankshift_assets.features.hourly import Hourly, hourly_features
from rankshift_assets.features.summary import summarise, with_some_left
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.assets.source import CohortStep, MeasurementsStep, StaticPredictorsStep
from rankshift_assets.sources.checks import SHARP_CHANGE, coverage_by_era, coverage_changes


class Predictor(Result):
    predictor: str
    type: str
    missing: float


class TableSummary(Result):
    cases: int
    predictors: int
    columns: list[Predictor]


class SummaryStep(Asset[TableSummary]):
    version = 2
    key, group, kind = "summary_features", "data", "pandas"
    about = "One row of predictors a case, before imputation and scaling."
    result_type = TableSummary
    table = "features"
    published = ("features.parquet",)
    facts = ("cases", "predictors")

    static: StaticPredictorsStep
    measurements: MeasurementsStep | None
    cohort: CohortStep
    drop: list[str]

    def make(self, work: Workspace) -> TableSummary:
        table = self.static.rows(work)
        if self.measurements:
            table = summarise(table, *self.measurements.rows_and_signals(work))
        table = with_some_left(table, self.drop)
        work.save("features", table)
        columns = [
            Predictor(predictor=name, type="number" if each.dtype == float else "category", missing=each.isna().mean())
            for name, each in table.iloc[:, 1:].items()
        ]
        return TableSummary(cases=len(table), predictors=len(columns), columns=columns)

    def checks(self) -> tuple[Check, ...]:
        def leaks(work: Workspace) -> list[str]:
            return near_perfect_predictors(work.saved("features").iloc[:, 1:], self.cohort.cases(work)["outcome"])

        def changes(work: Workspace) -> list[str]:
            known = work.saved("features").iloc[:, 1:].notna()
            return coverage_changes(coverage_by_era(known, self.cohort.cases(work)["era"]))

        steady = f"No predictor's share of known values differs by {SHARP_CHANGE:.0%} of the cases between eras."
        return (
            Check(
                "no_predictor_gives_the_outcome",
                f"No predictor alone reaches an AUROC of {NEAR_PERFECT_AUROC}, or decides the outcome by its absence.",
                leaks,
            ),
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


class HourlyStep(Asset[TensorSummary]):
    version = 1
    key, group, kind = "hourly_features", "data", "numpy"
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
            static_predictors=len(static.columns) - 1,
            channels=[Channel(signal=name, hours_observed=share) for name, share in observed],
        )

    def content(self, work: Workspace, result: TensorSummary) -> str:
        read_by_fits = () if result.not_made else ("features.parquet", "hourly.npy")
        return digest([file_digest(work.folder / name) for name in read_by_fits])

    def load(self, store: Store, steps: Sequence[Self]) -> Hourly:
        entry = store.get(self)
        if entry.result.not_made:
            raise InputError(entry.result.not_made)
        return Hourly.read(entry.path / "hourly.npz")
