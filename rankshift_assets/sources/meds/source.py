"""A MEDS data set as a source: its keys, and the readers that they set up."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

import duckdb
import pandas as pd
from pydantic import Field

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.config import MAX_SIGNALS, ConfigModel, NameList, UserPath, WindowHours
from rankshift_assets.sources.eras import NO_ERAS, Eras
from rankshift_assets.sources.files.opening import origin_in, release_of
from rankshift_assets.sources.files.typed import ParquetFolder
from rankshift_assets.sources.interface import FittedSchema, NewCases, ReadContext, Readers, Source, SourceDescription
from rankshift_assets.sources.meds import layout, readers
from rankshift_assets.sources.meds.codes import SelectedCodes, open_windows
from rankshift_assets.sources.meds.cohort import CALENDAR_HINT, CalendarColumns, date_shift_reason, read_labels
from rankshift_assets.sources.meds.readers import static_predictors
from rankshift_assets.sources.meds.starter import study_file
from rankshift_assets.sources.release import Checksums, Release


class Calendar(ConfigModel):
    path: UserPath
    time: str
    site: str | None = None
    day_first: bool | None = None


class MedsSource(Source):
    kind: Literal["meds"]
    path: UserPath
    labels: UserPath
    window_hours: WindowHours = 24
    codes: Annotated[NameList, Field(min_length=1, max_length=MAX_SIGNALS)] | None = None
    max_codes: Annotated[int, Field(ge=1, le=MAX_SIGNALS)] = 100
    calendar: Calendar | None = None
    same_unit: NameList = []
    """Codes whose numbers step abruptly at some time, though their unit stays."""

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
        """Accept any eras, or none: features need none."""

    def find_release(self, checksums: Checksums) -> Release:
        if not (self.path / "data").is_dir():
            raise InputError(f"{self.path} has no folder 'data'. 'path' is the root of a MEDS data set.")
        paths = {"data": self.path / "data", "labels": self.labels}
        paths |= {"calendar": self.calendar.path} if self.calendar else {}
        paths |= {"about": about} if (about := self.path / layout.ABOUT).exists() else {}
        return release_of("MEDS", paths, checksums)

    def readers(self, eras: Eras, release: Release) -> Readers:
        side = self.calendar
        choice = (self.window_hours, self.codes, self.max_codes)
        return Readers(
            cohort=readers.MedsLabelsReader(
                CalendarColumns(side.time, side.site, side.day_first) if side else None, eras
            ),
            static_predictors=readers.MedsStaticReader(*choice),
            subgroups=readers.EmptyColumnsReader(),
            reference_scores=readers.EmptyColumnsReader(),
            measurements=readers.MedsEventsReader(*choice, self.same_unit),
            window_hours=self.window_hours,
        )

    def find_faults(self, release: Release, eras: Eras, of_study: Readers, errors: ErrorCollector) -> None:
        with errors.noted():
            of_study.cohort.read(ReadContext(release, duckdb.connect))
        with errors.noted(), duckdb.connect() as connection:
            layout.open_shards(connection, origin_in(release, "data"), layout.modifier_columns(release))

    def settled_by_the_data(self, context: ReadContext, eras: Eras) -> dict[str, list[str]]:
        with readers.MedsStaticReader(self.window_hours, self.codes, self.max_codes).opened(context) as (_, selected):
            return asdict(selected)

    def new_cases(self, context: ReadContext, eras: Eras, schema: FittedSchema) -> NewCases:
        root = context.origins.get("measurements")
        selected = SelectedCodes(**schema.of_source)
        if not isinstance(root, Path) or not (root / "data").is_dir():
            raise InputError(
                "This model reads MEDS. Give as the cases a table of subject_id and prediction_time, and as the"
                " measurements the data set's root."
            )
        cohort = read_labels(context.origins["cases"], with_outcome=False).assign(era="train")
        context = replace(context, cohort=cohort, origins={"data": ParquetFolder.at(root / "data")})
        with readers.with_shards(context, selected.modifiers) as connection:
            open_windows(connection, self.window_hours, selected.whole_days)
            static = static_predictors(connection, cohort, selected).reindex(columns=["case_id", *schema.static])
            rows = readers.events_in_window(connection, context, selected, self.window_hours).rows
        every = cohort.sort_values("row").rename(columns={"patient_id": "subject_id"})
        return NewCases(every[["case_id", "subject_id", "prediction_time"]], every.index.to_series(), static, rows)

    def check_cohort(self, cases: pd.DataFrame, release: Release, eras: Eras) -> None:
        if not self.calendar and (reason := date_shift_reason(cases["prediction_time"], release)):
            raise InputError(f"source.labels: {reason}. A split by them would be a random one. {CALENDAR_HINT}")
        if eras == NO_ERAS:
            raise InputError("'eras' is missing; give [from, to] for train, validation and test.")

    def account(self, release: Release) -> SourceDescription:
        clock = f"'{self.calendar.time}' of {self.calendar.path.name}" if self.calendar else "their prediction time"
        selected = (
            f"those of the study's {len(self.codes)} codes that {SMALLEST_COUNT} training subjects or more had"
            if self.codes
            else f"up to {self.max_codes} codes, chosen by how many cases of the training era had them"
        )
        name = layout.name_of(release) or self.path.name
        description = (
            f"Cases were the labels in {self.labels.name}, of the MEDS data set {name}, placed in an era by {clock}."
            f" Predictors came from static facts and from the {self.window_hours} hours up to and including the"
            f" prediction time, for {selected}."
        )
        taken = (
            "The prediction times were taken as calendar time. If they were shifted, the split by time is a random one."
        )
        return SourceDescription(description, [] if self.calendar else [taken])

    def without_paths(self) -> Json:
        return self.model_dump(exclude={"path": True, "labels": True, "calendar": {"path"}})
