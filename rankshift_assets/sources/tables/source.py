"""The user's own tables as a source: the readers that its keys set up."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells.schema import Schema
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import NO_ERAS, Eras
from rankshift_assets.sources.files.opening import origin_in, release_of
from rankshift_assets.sources.interface import FittedSchema, NewCases, ReadContext, Readers, Source, SourceDescription
from rankshift_assets.sources.pending import PendingRule
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.sources.sql.queries import Database, FileTables, Queries
from rankshift_assets.sources.tables import long_table, readers
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.cases import RepeatRule
from rankshift_assets.sources.tables.config import MeasurementsConfig, TablesConfig
from rankshift_assets.sources.tables.measurements import Plausibility
from rankshift_assets.sources.tables.new_cases import read_new_cases, without_outcome
from rankshift_assets.sources.tables.outcomes import TimeToEventOutcome
from rankshift_assets.sources.tables.rules import MissingCodes, TableRules, dependencies
from rankshift_assets.sources.tables.starter import study_file
from rankshift_assets.sources.units import is_vouched


def _codes(listed: list[str] | dict[str, list[str]], columns: list[str] | None = None) -> MissingCodes:
    """Return the codes of a key such as `missing`: of all columns, or only of `columns`."""
    if isinstance(listed, list):
        return MissingCodes(listed, {})
    kept = set(map(column_key, listed if columns is None else columns))
    return MissingCodes([], {column_key(name): words for name, words in listed.items() if column_key(name) in kept})


class TablesSource(TablesConfig, Source):
    @classmethod
    def starter(cls, path: Path) -> str:
        return study_file(path)

    @property
    def has_sites(self) -> bool:
        return self.site is not None

    @property
    def default_eras(self) -> Eras:
        return NO_ERAS

    def check_eras(self, eras: Eras | None) -> None:
        if eras not in (None, NO_ERAS) and self.time is None:
            raise ValueError("'source.time' is missing; name the column that places a case in an era")

    def find_release(self, checksums: Checksums) -> Release:
        given = {"cases": self.cases, "measurements": self.measurements and self.measurements.path}
        return release_of("tables", {name: path for name, path in given.items() if isinstance(path, Path)}, checksums)

    @property
    def queries(self) -> Queries | None:
        on: Database | FileTables = FileTables(self.tables, self.format, self.time_zone)
        if self.database:
            on = Database(self.database, self.timeout_minutes, self.time_zone)
        return Queries(self.sql, on, has_ids=self.id is not None) if self.sql else None

    def _categorical(self, columns: list[str]) -> list[str]:
        """Return those of `columns` that are listed as categorical, in any spelling."""
        listed = {column_key(name) for name in self.categorical}
        return sorted(name for name in columns if column_key(name) in listed)

    def _rules(self, eras: Eras) -> TableRules:
        return TableRules(
            id=self.id,
            patient=self.patient,
            missing=_codes(self.missing),
            derive=list(self.derive.items()),
            include=list(self.include.items()),
            as_text=self._categorical(list(self.in_expressions)),
            day_first=self.day_first,
            years=eras.years,
            time=self.time,
            format=self.format,
            time_zone=self.time_zone,
        )

    def _layout(self, long: MeasurementsConfig, eras: Eras) -> long_table.LongTableLayout:
        id = long.id or self.id or ""
        return long_table.LongTableLayout(
            id=id,
            signal=long.signal,
            value=long.value,
            time=long.time,
            unit="timestamp" if long.timestamp else "minute" if long.minute else "hour",
            signals=long.columns or long.signals,
            missing=_codes(self.missing, [id, *long.own_columns]),
            day_first=self.day_first if long.timestamp else None,
            years=eras.years if long.timestamp else None,
            format=long.format or self.format,
            time_zone=self.time_zone if long.timestamp else None,
            not_missing=_codes(self.not_missing, long.own_columns),
        )

    def _in_window(self, long: MeasurementsConfig, eras: Eras) -> readers.WindowReader:
        hour = None if long.hours_confirmed else long.hour
        plausibility = Plausibility(long.value, _codes(self.not_missing), hour, self.same_unit)
        return readers.WindowReader(
            self._rules(eras),
            self.joins_by_patient,
            long.start,
            long.before,
            long.window_hours,
            long.limits,
            plausibility,
        )

    @property
    def _anchor(self) -> list[str]:
        """Return the column by which a case's window is placed, if there is one."""
        long = self.measurements
        return [name for name in (long.start, long.before) if name] if long else []

    def _compared_under_new_ids(self, columns: list[str]) -> list[str]:
        """Return the columns in which the reader of `columns` seeks copies, where the cohort's reader does not."""
        return [*columns, *self._anchor] if columns and self.id and self.duplicates is None else []

    def cohort_reader(
        self, eras: Eras, pending: PendingRule | None = None, risks: Sequence[str] = ()
    ) -> readers.CasesReader:
        """A study that only validates has a rule for `pending` cases. `risks` are the columns of its models."""
        rules = self._rules(eras)
        long = self.measurements
        elsewhere = set(map(column_key, long.own_columns if long else ()))
        coded = [name for name in self.missing if column_key(name) not in elsewhere] if rules.missing.by_column else []
        is_compared = self.duplicates == "drop" or (self.duplicates is None and self.id is None)
        compared = {*self.predictors, *self.subgroups, *self.reference_scores, *risks, *self._anchor}
        return readers.CasesReader(
            rules,
            self.outcome_definition,
            self.site,
            coded,
            RepeatRule(self.duplicates, sorted(compared) if is_compared else []),
            None if eras == NO_ERAS else eras,
            pending,
            self.months_confirmed,
            # An exported model's own eras say what kind of time it needs.
            needs_calendar=bool(risks) and eras == NO_ERAS,
        )

    def risk_reader(self, eras: Eras, column: str | None) -> readers.RiskReader:
        compared = self._compared_under_new_ids([*self.predictors, *filter(None, [column])])
        return readers.RiskReader(self._rules(eras), column, compared)

    def readers(self, eras: Eras, release: Release) -> Readers:
        def of(kind: type[readers.PredictorsReader], columns: list[str]) -> readers.PredictorsReader:
            origins, _ = dependencies(columns, list(self.derive.items()))
            not_missing = _codes(self.not_missing, [*columns, *origins])
            same_unit = [name for name in columns if is_vouched(name, self.same_unit)]
            compared = self._compared_under_new_ids(columns) if kind is readers.PredictorsReader else []
            return kind(self._rules(eras), columns, self._categorical(columns), not_missing, same_unit, compared)

        of_cases = Readers(
            cohort=self.cohort_reader(eras),
            static_predictors=of(readers.PredictorsReader, self.predictors),
            subgroups=of(readers.SubgroupsReader, self.subgroups),
            reference_scores=of(readers.ReferenceScoresReader, self.reference_scores),
            has_horizon=isinstance(self.outcome, TimeToEventOutcome),
        )
        if (long := self.measurements) is None:
            return of_cases
        extract = readers.LongTableReader(self._layout(long, eras))
        in_window = self._in_window(long, eras)
        return replace(of_cases, extract=extract, measurements=in_window, window_hours=long.window_hours)

    def find_faults(self, release: Release, eras: Eras, of_study: Readers, errors: ErrorCollector) -> None:
        """Add the tables' errors to `errors`. Of the measurements only the first batch is read."""
        context = ReadContext(release, duckdb.connect)
        with errors.noted():
            context = replace(context, cohort=of_study.cohort.read(context).cases)
        for reader in (of_study.static_predictors, of_study.subgroups, of_study.reference_scores):
            with errors.noted():
                reader.read(context)
        if long := self.measurements:
            with errors.noted():
                source = CaseTable(context.origin("cases"), self._rules(eras))
                self._in_window(long, eras).anchors(source, context.cohort)
            with errors.noted():
                long_table.validate_first_batch(origin_in(release, "measurements"), self._layout(long, eras))

    def new_cases(self, context: ReadContext, eras: Eras, schema: FittedSchema) -> NewCases:
        long = self.measurements
        if bool(long) != ("measurements" in context.origins):
            raise InputError(
                f"This model's study has {'' if long else 'no '}measurements; give {'them too' if long else 'none'}."
            )
        rules = without_outcome(self._rules(eras), self.outcome_definition.columns)
        source = CaseTable(context.origin("cases"), rules, Schema("cases", schema.columns))
        patient = self.patient if self.joins_by_patient else None
        new, cohort = read_new_cases(source, schema, patient, skips_repeated_ids=context.skips_repeated_ids)
        if long is None:
            return new
        names = [signal.name for signal in schema.signals]
        layout = replace(self._layout(long, eras), signals=long.columns or names)
        trained = Schema("measurements", schema.columns)
        found = long_table.extract(context.origin("measurements"), layout, context.extract, trained)
        measured = self._in_window(long, eras).in_windows(replace(context, cohort=cohort), source, schema.signals)
        absent = [name for name in names if name not in found.signals] if found.has_other_signals else []
        return replace(new, rows=measured.rows, absent_signals=absent, warnings=measured.warnings)

    def _rules_in_words(self) -> list[str]:
        by_column = self.missing if isinstance(self.missing, dict) else {"": self.missing}
        missing = [
            f"{' and '.join(words)} {f'in {name!r}' if name else 'in any column'}"
            for name, words in by_column.items()
            if words
        ]
        derived = [f"'{name}' as {expression}" for name, expression in self.derive.items()]
        included = [f"{label} ({condition})" for label, condition in self.include.items()]
        parts = {"Taken as missing were": missing, "Derived were": derived, "Cases were included if": included}
        return [f"{opening}: {'; '.join(items)}." for opening, items in parts.items() if items]

    def account(self, release: Release) -> SourceDescription:
        queried = "a database" if self.database else ", ".join(path.name for path in self.tables.values())
        table = self.cases.name if isinstance(self.cases, Path) else f"a query on {queried}"
        placed = f", placed in time by '{self.time}'" if self.time else ""
        sentences = [f"Cases were the rows of {table}{placed}."]
        sentences += [*self._rules_in_words(), self.outcome_definition.description]
        if long := self.measurements:
            hours = f"{long.window_hours} hours"
            window = f"the {hours} up to and including '{long.before}'" if long.before else f"the first {hours}"
            sentences.append(f"Measurements came from {window}.")
        return SourceDescription(" ".join(sentences))

    def without_paths(self) -> Json:
        places: Json = dict.fromkeys(["cases", "tables", "database", "timeout_minutes"], True)
        return self.model_dump(exclude=places | {"measurements": {"path"}}) | ({"sql": self.sql} if self.sql else {})
