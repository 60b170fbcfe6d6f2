"""The steps that make the two feature formats: a summary table, and an hourly tensor."""

from pathlib import Path

import numpy as np
import pandas as pd

from rankshift_assets.engine.files import file_digest
from rankshift_assets.engine.results import Result, digest
from rankshift_assets.engine.step import Check, Workspace
from rankshift_assets.errors import InputError
from rankshift_assets.features.hourly import Hourly, hourly_features
from rankshift_assets.features.leaks import refusal, suspected_leaks, suspected_signals, vouched_for
from rankshift_assets.features.summary import with_some_left
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.source import CohortStep, MeasurementsStep, StaticPredictorsStep
from rankshift_assets.schemas import predictors_of
from rankshift_assets.sources.checks import SHARP_CHANGE, coverage_by_era, coverage_changes
from rankshift_assets.sources.summary import summarise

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
    """The predictors and signals that the study declares to be known at the time of prediction."""


class SummaryStep(StudyStep[TableSummary]):
    version = 3
    key = "summary_features"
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
            table = summarise(table, self.measurements.file(work), self.measurements.signals(work))
        table = with_some_left(table, self.drop)
        work.save("features", table)
        columns = []
        for name, column in predictors_of(table).items():
            column_type = "number" if column.dtype == float else "category"
            columns.append(Predictor(predictor=name, type=column_type, missing=column.isna().mean()))
        vouched = list(self._vouched(work, table))
        return TableSummary(cases=len(table), predictors=len(columns), columns=columns, known_in_time=vouched)

    def _vouched(self, work: Workspace, table: pd.DataFrame) -> dict[str, list[str]]:
        """Map each name under the study's key `known_in_time` to the columns of `table` that it stands for.

        The user declares those predictors to be known at the time of prediction, so the test for leakage skips them.
        """
        signals = self.measurements.signals(work) if self.measurements else []
        return vouched_for(self.known_in_time, list(table.columns.drop("case_id")), signals)

    def checks(self) -> tuple[Check, ...]:
        def leaks(work: Workspace) -> list[str]:
            table = work.saved("features")
            exempt = {"case_id"}.union(*self._vouched(work, table).values())
            predictors = table.drop(columns=table.columns.intersection(list(exempt)))
            return refusal(suspected_leaks(predictors, self.cohort.cases(work)))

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
    """The reason why no tensor could be made, if none was."""


class HourlyStep(StudyStep[TensorSummary]):
    version = 2
    key = "hourly_features"
    about = "Cases by hours by signals. An hour without a reading is masked."
    result_type = TensorSummary
    published = ("hourly.npz",)
    facts = ("shape",)

    static: StaticPredictorsStep
    measurements: MeasurementsStep
    drop: list[str]
    window_hours: int
    required: bool
    """Whether any algorithm reads the tensor. If none does, a failure to make it does not stop the study."""
    cohort: CohortStep
    summary: SummaryStep
    """The summary table is an input so that a leak that is found in it also stops the sequence models."""

    def make(self, work: Workspace) -> TensorSummary:
        rows = self.measurements.file(work)
        signals = self.measurements.signals(work)
        try:
            static, hourly = hourly_features(self.static.rows(work), rows, signals, self.drop, self.window_hours)
        except InputError as error:
            if self.required:
                raise
            return TensorSummary(not_made=str(error))
        work.save("features", static)
        # Fits memory-map the .npy file, and so share one copy. The .npz file is the one that users get.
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


def read_features(folder: Path) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Read the table of a stored feature step, and memory-map its hourly tensor if it has one."""
    table = pd.read_parquet(folder / "features.parquet")
    tensor_file = folder / "hourly.npy"
    return table, np.load(tensor_file, mmap_mode="r") if tensor_file.exists() else None
