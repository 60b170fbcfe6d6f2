"""The steps from the source's files to the features."""

from typing import TypedDict

from rankshift_assets.engine.store import Store
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.pipeline.steps.features import HourlyStep, SummaryStep
from rankshift_assets.pipeline.steps.source import (
    CohortStep,
    ExtraColumnsStep,
    ExtractStep,
    MeasurementsStep,
    ReferenceScoresStep,
    ReleaseStep,
    StaticPredictorsStep,
    SubgroupsStep,
    settled_columns_in,
)
from rankshift_assets.pipeline.steps.weighted_cohort import TrainingCohortStep, first_cohort_step
from rankshift_assets.sources.cells.schema import SettledColumn
from rankshift_assets.sources.interface import Reader, Readers
from rankshift_assets.sources.release import Release


class SourceInputs(TypedDict):
    """The inputs of a step that reads more data for the cases of the cohort."""

    cohort: CohortStep
    release: ReleaseStep | None
    extract: ExtractStep | None


class DataSteps:
    """The steps that read one release of a source, and make its features.

    `cohort` is the cohort that splits and analyses use. It is `cohort_as_read`, unless algorithms are trained on an
    outcome with a horizon: then it has censoring weights that depend on the features.
    """

    def __init__(
        self, release: Release, readers: Readers, algorithms: list[Algorithm], known_in_time: list[str]
    ) -> None:
        source_files = ReleaseStep(release=release.without_extra_columns())
        self.release = source_files
        if readers.has_extra_columns:
            self.release = ExtraColumnsStep(release=release, without_extra_columns=source_files)
        self.has_horizon = readers.has_horizon
        self.extract = ExtractStep(release=source_files, reader=readers.extract) if readers.extract else None
        cohort_files = self.release if readers.cohort_reads_extra_columns else source_files
        self.cohort_as_read = first_cohort_step(cohort_files, readers, self.extract)
        self.cohort = self.cohort_as_read
        self.static = StaticPredictorsStep(
            **self.inputs_for(readers.static_predictors), reader=readers.static_predictors
        )
        self.subgroups = SubgroupsStep(**self.inputs_for(readers.subgroups), reader=readers.subgroups)
        self.reference_scores = ReferenceScoresStep(
            **self.inputs_for(readers.reference_scores), reader=readers.reference_scores
        )
        self.measurements: MeasurementsStep | None = None
        if readers.measurements:
            self.measurements = MeasurementsStep(
                **self.inputs_for(readers.measurements), reader=readers.measurements, window=readers.window_hours
            )
        self.summary = SummaryStep(
            static=self.static,
            measurements=self.measurements,
            cohort=self.cohort_as_read,
            drop=readers.drop_predictors,
            known_in_time=known_in_time,
        )
        self.hourly: HourlyStep | None = None
        if self.measurements:
            self.hourly = HourlyStep(
                static=self.static,
                measurements=self.measurements,
                cohort=self.cohort_as_read,
                summary=self.summary,
                drop=readers.drop_predictors,
                window_hours=readers.window_hours,
                required=any(algorithm.learner.hourly for algorithm in algorithms),
            )
        if self.has_horizon and algorithms:
            self.cohort = TrainingCohortStep(
                release=self.release, reader=readers.cohort, as_read=self.cohort_as_read, features=self.summary
            )

    def inputs_for(self, reader: Reader) -> SourceInputs:
        """Return the inputs of the step that runs `reader`: the cohort, and the release and extract if it uses them."""
        return SourceInputs(
            cohort=self.cohort,
            release=self.release if reader.reads_release else None,
            extract=self.extract if reader.reads_extract else None,
        )

    def settled_columns(self, store: Store) -> list[SettledColumn]:
        """Return the source columns from which predictors are made, each once, with the type that it was read as."""
        columns = settled_columns_in(store.get(self.static))
        if self.measurements:
            columns += settled_columns_in(store.get(self.measurements))
        return list({(column.table, column.name, column.expression): column for column in columns}.values())

    def features(self, algorithm: Algorithm) -> SummaryStep | HourlyStep:
        """Return the step that makes the feature format which the algorithm reads."""
        if algorithm.learner.hourly and self.hourly:
            return self.hourly
        return self.summary
