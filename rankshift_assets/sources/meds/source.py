"""A MEDS data set as a data source: its settings in the study file, and the readers that those settings configure."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

import duckdb
import pandas as pd
from pydantic import Field

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.config import MAX_SIGNALS, ConfigModel, NameList, UserPath, WindowHours
from rankshift_assets.sources.eras import NO_ERAS, Eras
from rankshift_assets.sources.files.opening import Origin, origin_in, release_of
from rankshift_assets.sources.files.typed import ParquetFolder
from rankshift_assets.sources.input_rules import InputRules
from rankshift_assets.sources.interface import FittedSchema, NewCases, ReadContext, Readers, Source, SourceDescription
from rankshift_assets.sources.meds import layout, readers
from rankshift_assets.sources.meds.codes import SelectedCodes, open_windows
from rankshift_assets.sources.meds.cohort import CALENDAR_HINT, CalendarColumns, date_shift_reason, read_labels
from rankshift_assets.sources.meds.input_rules import meds_input_rules
from rankshift_assets.sources.meds.readers import static_predictors
from rankshift_assets.sources.meds.starter import study_file
from rankshift_assets.sources.pending import PendingRule
from rankshift_assets.sources.release import Release
from rankshift_assets.sources.source_methods import SUMMARIES, SourceMethods


class Calendar(ConfigModel):
    """A table that gives each subject's real calendar time, for a MEDS data set whose own dates are shifted."""

    path: UserPath
    time: str
    site: str | None = None
    day_first: bool | None = None


class MedsSource(Source):
    """The `source` section of a study of a data set in the Medical Event Data Standard."""

    kind: Literal["meds"]
    path: UserPath
    labels: UserPath
    window_hours: WindowHours = 24
    codes: Annotated[NameList, Field(min_length=1, max_length=MAX_SIGNALS)] | None = None
    """The codes to use as predictors. By default, the `max_codes` commonest codes of the training era."""
    max_codes: Annotated[int, Field(ge=1, le=MAX_SIGNALS)] = 100
    calendar: Calendar | None = None
    same_unit: NameList = []
    """The codes whose values jump suddenly at some time, but that the user declares to keep their unit."""

    @classmethod
    def starter(cls, path: Path) -> str | None:
        return study_file(path) if layout.is_meds(path) else None

    @property
    def default_eras(self) -> Eras:
        return NO_ERAS

    @property
    def has_sites(self) -> bool:
        return bool(self.calendar and self.calendar.site)

    def check_eras(self, eras: Eras | None) -> None:
        """Accept any eras, or none, because the features can be built without eras."""

    def find_release(self, checksums: Checksums) -> Release:
        if not (self.path / "data").is_dir():
            raise InputError(f"{self.path} has no folder 'data'. 'path' is the root of a MEDS data set.")
        paths = {"data": self.path / "data", "labels": self.labels}
        if self.calendar:
            paths["calendar"] = self.calendar.path
        if (self.path / layout.ABOUT).exists():
            paths["about"] = self.path / layout.ABOUT
        return release_of("MEDS", paths, checksums)

    @property
    def _calendar_columns(self) -> CalendarColumns | None:
        calendar = self.calendar
        return CalendarColumns(calendar.time, calendar.site, calendar.day_first) if calendar else None

    def validation_cohort(self, eras: Eras, pending: PendingRule) -> readers.MedsValidationLabelsReader:
        """Return the reader of the cohort for a study that trains nothing, and only validates existing models."""
        return readers.MedsValidationLabelsReader(self._calendar_columns, eras, pending)

    def readers(self, eras: Eras, release: Release) -> Readers:
        return Readers(
            cohort=readers.MedsLabelsReader(self._calendar_columns, eras),
            static_predictors=readers.MedsStaticReader(self.window_hours, self.codes, self.max_codes),
            subgroups=readers.EmptyColumnsReader(),
            reference_scores=readers.EmptyColumnsReader(),
            measurements=readers.MedsEventsReader(self.window_hours, self.codes, self.max_codes, self.same_unit),
            window_hours=self.window_hours,
        )

    def find_faults(self, release: Release, eras: Eras, study_readers: Readers, errors: ErrorCollector) -> None:
        with errors.noted():
            study_readers.cohort.read(ReadContext(release, duckdb.connect))
        with errors.noted(), duckdb.connect() as connection:
            layout.open_shards(connection, origin_in(release, "data"), layout.modifier_columns(release))

    def settled_by_the_data(self, context: ReadContext, eras: Eras) -> dict[str, list[str]]:
        reader = readers.MedsStaticReader(self.window_hours, self.codes, self.max_codes)
        with reader.opened(context) as (_, selected):
            return asdict(selected)

    def input_rules(self, schema: FittedSchema) -> InputRules:
        return meds_input_rules(SelectedCodes(**schema.of_source), self.window_hours)

    def is_own_format(self, origins: Mapping[str, Origin]) -> bool:
        root = origins.get("measurements")
        return root is None or (isinstance(root, Path) and (root / "data").is_dir())

    def for_model(self, context: ReadContext, trained: Source) -> ReadContext:
        return replace(context, origins={"cases": origin_in(context.release, "labels"), "measurements": self.path})

    def keys_for(self, files: Mapping[str, Path]) -> Json:
        """Return the `source` section of a study that reads another MEDS data set with this source's window.

        `files["cases"]` is the path of the new labels, and `files["measurements"]` is the new data set's root folder.
        """
        if files.keys() != {"cases", "measurements"}:
            raise InputError(
                "This model reads MEDS. Give as the cases a file of labels, and as --measurements the data set's root."
                " Or give the two tables that the model's card describes."
            )
        paths = {"path": str(files["measurements"]), "labels": str(files["cases"])}
        return {"kind": self.kind, **paths, "window_hours": self.window_hours}

    def new_cases(self, context: ReadContext, eras: Eras, schema: FittedSchema) -> NewCases:
        root = context.origins.get("measurements")
        selected = SelectedCodes(**schema.of_source)
        if not isinstance(root, Path) or not (root / "data").is_dir():
            raise InputError(
                "This model reads MEDS. Give as the cases a table of subject_id and prediction_time, and as the"
                " measurements the data set's root. Or give the two tables that the model's card describes."
            )
        cohort = read_labels(context.origins["cases"], with_outcome=False).assign(era="train")
        context = replace(context, cohort=cohort, origins={"data": ParquetFolder.at(root / "data")})
        with readers.with_shards(context, selected.modifiers) as connection:
            open_windows(connection, self.window_hours, selected.whole_days)
            static = static_predictors(connection, cohort, selected).reindex(columns=["case_id", *schema.static])
            rows = readers.events_in_window(connection, context, selected, self.window_hours).rows
        in_file_order = cohort.sort_values("row").rename(columns={"patient_id": "subject_id"})
        ids = in_file_order[["case_id", "subject_id", "prediction_time"]]
        return NewCases(ids, ids.index.to_series(), static, rows)

    def check_cohort(self, cases: pd.DataFrame, release: Release, eras: Eras) -> None:
        if not self.calendar and (reason := date_shift_reason(cases["prediction_time"], release)):
            raise InputError(f"source.labels: {reason}. A split by them would be a random one. {CALENDAR_HINT}")
        if eras == NO_ERAS:
            raise InputError("'eras' is missing; give [from, to] for train, validation and test.")

    def describe(self, release: Release) -> SourceDescription:
        time_source = (
            f"'{self.calendar.time}' of {self.calendar.path.name}" if self.calendar else "their prediction time"
        )
        codes = (
            f"those of {len(self.codes)} prespecified codes that at least {SMALLEST_COUNT} training patients had"
            if self.codes
            else f"up to {self.max_codes} codes, chosen by how many cases of the training era had them"
        )
        name = layout.name_of(release) or self.path.name
        methods = SourceMethods(
            cases=f"The cases were the rows of {self.labels.name} (MEDS data set {name}), dated by {time_source}.",
            outcome="The outcome was the value of each label.",
            predictors=(
                f"The predictors came from age, where known, and from {codes}. Static facts were used as recorded. In"
                f" the {self.window_hours} hours up to and including the prediction time, events without a value were"
                f" flagged, and measurements were summarised by {SUMMARIES}."
            ),
        )
        caveat = (
            "The prediction times were taken as calendar time. If they were shifted, the split by time is a random one."
        )
        return SourceDescription(
            methods,
            outcome=f"the labels in {self.labels.name}",
            population=f"cases of the MEDS data set {name}",
            caveats=[] if self.calendar else [caveat],
        )

    def without_paths(self) -> Json:
        return self.model_dump(exclude={"path": True, "labels": True, "calendar": {"path"}})
