"""The source for a user's own tables, which turns the study's keys into readers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import duckdb
import pandas as pd

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import identifiers
from rankshift_assets.sources.cells.schema import Schema
from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import NO_ERAS, Eras
from rankshift_assets.sources.expressions import columns_of
from rankshift_assets.sources.files.opening import origin_in, release_of
from rankshift_assets.sources.interface import FittedSchema, NewCases, ReadContext, Readers, Source, SourceDescription
from rankshift_assets.sources.pending import PendingRule
from rankshift_assets.sources.release import Release
from rankshift_assets.sources.source_methods import SUMMARIES, SourceMethods
from rankshift_assets.sources.sql.queries import Database, FileTables, Queries
from rankshift_assets.sources.tables import long_table, readers
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.cases import RepeatRule, ValidationRules
from rankshift_assets.sources.tables.config import (
    ANY_COLUMN,
    MeasurementsConfig,
    MissingKey,
    TablesConfig,
    combined_codes,
)
from rankshift_assets.sources.tables.measurements import Plausibility
from rankshift_assets.sources.tables.new_cases import read_new_cases, without_outcome
from rankshift_assets.sources.tables.outcomes import TimeToEventOutcome
from rankshift_assets.sources.tables.rules import MissingCodes, TableRules, dependencies
from rankshift_assets.sources.tables.starter import study_file
from rankshift_assets.sources.tables.versions import VersionColumn
from rankshift_assets.sources.times import times_and_eras
from rankshift_assets.sources.units import is_vouched

RULES_IN_TITLE = 2
"""The most inclusion rules that the default title of a report names. The title only counts the rest."""


def _codes(listed: list[str] | dict[str, list[str]], columns: list[str] | None = None) -> MissingCodes:
    """Convert the value of `missing` or `not_missing`. Codes listed by column are kept only for `columns`, if given."""
    if isinstance(listed, list):
        return MissingCodes(listed, {})
    kept = set(map(column_key, listed if columns is None else columns))
    by_column = {column_key(name): words for name, words in listed.items() if column_key(name) in kept}
    by_column.pop(ANY_COLUMN, None)
    return MissingCodes(listed.get(ANY_COLUMN, []), by_column)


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
        if not self.sql:
            return None
        on: Database | FileTables
        if self.database:
            on = Database(self.database, self.timeout_minutes, self.time_zone)
        else:
            on = FileTables(self.tables, self.format, self.time_zone)
        return Queries(self.sql, on, has_ids=self.id is not None)

    def with_missing(self, codes: MissingKey) -> Self:
        """Return a copy of this source in which the `codes` also mean that a value is missing."""
        return self.model_copy(update={"missing": combined_codes(self.missing, codes)})

    def true_values(self, name: str) -> list[str]:
        """Return the values of a column or signal that `not_missing` declares to be no codes for missing."""
        return _codes(self.not_missing).of(name)

    def with_rules(self, derive: dict[str, str]) -> Self:
        """Return a copy of this source that also derives its predictors by another study's rules, `derive`.

        A rule takes the place of this source's rule of the same name, so that no column is rewritten twice.
        """
        given = {column_key(name): expression for name, expression in derive.items()}
        own = {column_key(name) for name in self.derive}
        merged = derive
        if not own <= given.keys():
            merged = {name: expression for name, expression in derive.items() if column_key(name) not in own}
            merged |= {name: given.get(column_key(name), expression) for name, expression in self.derive.items()}
        needed = {column_key(name) for name, _ in dependencies(self.predictors, list(merged.items())).derivations}
        own_rules = {column_key(name): expression for name, expression in self.derive.items()}
        rules = {}
        for name, expression in merged.items():
            key = column_key(name)
            if key in needed or key in own:
                rules[name] = expression if key in needed else own_rules[key]
        return self.model_copy(update={"derive": rules})

    def _categorical(self, columns: list[str]) -> list[str]:
        """Return the `columns` that the study lists as categorical, however their names are spelt there."""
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
            encounter=self.encounter,
        )

    def _layout(self, measurements: MeasurementsConfig, eras: Eras) -> long_table.LongTableLayout:
        id_column = measurements.id or self.id or ""
        return long_table.LongTableLayout(
            id=id_column,
            signal=measurements.signal,
            value=measurements.value,
            time=measurements.time,
            unit=measurements.time_unit,
            signals=measurements.columns or measurements.signals,
            missing=_codes(self.missing, [id_column, *measurements.time_and_value_columns]),
            day_first=self.day_first if measurements.timestamp else None,
            years=eras.years if measurements.timestamp else None,
            format=measurements.format or self.format,
            time_zone=self.time_zone if measurements.timestamp else None,
            not_missing=_codes(self.not_missing, measurements.time_and_value_columns),
        )

    def _window_reader(self, measurements: MeasurementsConfig, eras: Eras) -> readers.WindowReader:
        hour = None if measurements.hours_confirmed else measurements.hour
        plausibility = Plausibility(measurements.value, _codes(self.not_missing), hour, self.same_unit)
        return readers.WindowReader(
            self._rules(eras),
            self.joins_by_patient,
            measurements.start,
            measurements.before,
            measurements.window_hours,
            measurements.limits,
            plausibility,
        )

    @property
    def _anchor_columns(self) -> list[str]:
        """Return the name of the column at which a case's window starts or ends, as a list that is empty if there is
        none.
        """
        measurements = self.measurements
        return [name for name in (measurements.start, measurements.before) if name] if measurements else []

    def _compared_under_new_ids(self, columns: list[str]) -> list[str]:
        """Return the columns in which to compare rows, to find cases that were loaded twice under different ids.

        These are `columns` and any column that starts or ends the observation window. The list is empty if `columns`
        is, or if the study has no ids or sets `duplicates`, because the cohort's reader then deals with copies.
        """
        return [*columns, *self._anchor_columns] if columns and self.id and self.duplicates is None else []

    def cohort_reader(
        self, eras: Eras, pending: PendingRule | None = None, risks: Sequence[str] = (), versions: Sequence[str] = ()
    ) -> readers.CasesReader:
        """Return the reader of the cohort.

        A study that validates existing models passes its rule for `pending` outcomes, and the columns of those models'
        `risks` and `versions`.
        """
        rules = self._rules(eras)
        measurements = self.measurements
        coded = []
        if isinstance(self.missing, dict):
            measurement_columns = measurements.time_and_value_columns if measurements else []
            measurement_keys = {column_key(name) for name in measurement_columns}
            coded = [name for name in self.missing if column_key(name) not in {ANY_COLUMN, *measurement_keys}]
        is_compared = self.duplicates == "drop" or (self.duplicates is None and self.id is None)
        compared = {*self.predictors, *self.subgroups, *self.reference_scores, *risks, *self._anchor_columns}
        compared.update(versions)
        validation = None
        if pending:
            roles = [self.id, self.patient, self.encounter, self.time, self.site]
            named = {*compared, *self.outcome_definition.columns, *(name for name in roles if name)}
            named.update(dependencies(named, rules.derive).file_columns)
            validation = ValidationRules(pending, sorted(named), has_score_column=bool(risks))
        return readers.CasesReader(
            rules,
            self.outcome_definition,
            self.site,
            coded,
            RepeatRule(self.duplicates, sorted(compared) if is_compared else []),
            None if eras == NO_ERAS else eras,
            validation,
            self.months_confirmed,
            # A column of risks needs calendar times. An exported model brings its eras, which say what time it needs.
            needs_calendar=bool(risks) and eras == NO_ERAS,
        )

    def risk_reader(self, eras: Eras, column: str | None, *, is_probability: bool = True) -> readers.RiskReader:
        """Return the reader of an existing model's risks in `column`, or of the cases' row numbers if that is None."""
        columns = [*self.predictors, column] if column else self.predictors
        compared = self._compared_under_new_ids(columns)
        return readers.RiskReader(self._rules(eras), column, compared, is_probability)

    def cases_after(self, context: ReadContext, eras: Eras, latest: pd.Timestamp | float) -> pd.DataFrame:
        """Return the `time` and `patient_id` of the included rows after the time `latest`, by row number.

        These are the cases whose outcomes are pending. A case whose observation window may still be open is left out.
        """
        assert self.time
        patient = self.patient or self.encounter or self.id
        names = [self.time, patient] if patient else [self.time]
        source = CaseTable(context.origin("cases"), self._rules(eras))
        table = source.of_cohort(names, pd.DataFrame(), ErrorCollector())
        time, era = times_and_eras(table[self.time], eras, self.day_first)
        is_pending = time > latest
        if eras != NO_ERAS:
            is_pending &= era.notna()
        if self.measurements and not self.measurements.before and isinstance(latest, pd.Timestamp):
            is_pending &= time <= time.max() - pd.Timedelta(hours=self.measurements.window_hours)
        patients = identifiers.identifiers(table[patient]) if patient else table.rows
        return pd.DataFrame({"time": time, "patient_id": patients})[is_pending]

    def version_column(self, eras: Eras, name: str, score_column: str) -> VersionColumn:
        """Return the reader of the column `name`, which says which version of a model gave each of its scores."""
        return VersionColumn(self._rules(eras), name, score_column)

    def readers(self, eras: Eras, release: Release) -> Readers:
        def column_reader(reader_class: type[readers.PredictorsReader], columns: list[str]) -> readers.PredictorsReader:
            file_columns = dependencies(columns, list(self.derive.items())).file_columns
            not_missing = _codes(self.not_missing, [*columns, *file_columns])
            same_unit = [name for name in columns if is_vouched(name, self.same_unit)]
            compared = self._compared_under_new_ids(columns) if reader_class is readers.PredictorsReader else []
            categorical = self._categorical(columns)
            return reader_class(self._rules(eras), columns, categorical, not_missing, same_unit, compared)

        case_readers = Readers(
            cohort=self.cohort_reader(eras),
            static_predictors=column_reader(readers.PredictorsReader, self.predictors),
            subgroups=column_reader(readers.SubgroupsReader, self.subgroups),
            reference_scores=column_reader(readers.ReferenceScoresReader, self.reference_scores),
            has_horizon=isinstance(self.outcome, TimeToEventOutcome),
        )
        measurements = self.measurements
        if measurements is None:
            return case_readers
        extract = readers.LongTableReader(self._layout(measurements, eras))
        window_reader = self._window_reader(measurements, eras)
        return replace(
            case_readers, extract=extract, measurements=window_reader, window_hours=measurements.window_hours
        )

    def find_faults(self, release: Release, eras: Eras, study_readers: Readers, errors: ErrorCollector) -> None:
        """Try reading the tables, and add each error to `errors`. Only the first part of the measurements is read."""
        context = ReadContext(release, duckdb.connect)
        with errors.noted():
            context = replace(context, cohort=study_readers.cohort.read(context).cases)
        for reader in (study_readers.static_predictors, study_readers.subgroups, study_readers.reference_scores):
            with errors.noted():
                reader.read(context)
        if measurements := self.measurements:
            with errors.noted():
                source = CaseTable(context.origin("cases"), self._rules(eras))
                self._window_reader(measurements, eras).anchors(source, context.cohort)
            with errors.noted():
                long_table.validate_first_batch(origin_in(release, "measurements"), self._layout(measurements, eras))

    def new_cases(self, context: ReadContext, eras: Eras, schema: FittedSchema) -> NewCases:
        measurements = self.measurements
        are_given = "measurements" in context.origins
        if measurements and not are_given:
            raise InputError("This model's study has measurements; give them too.")
        if are_given and not measurements:
            raise InputError("This model's study has no measurements; give none.")
        rules = without_outcome(self._rules(eras), self.outcome_definition.columns)
        source = CaseTable(context.origin("cases"), rules, Schema("cases", schema.columns))
        patient = self.patient if self.joins_by_patient else None
        new, cohort = read_new_cases(source, schema, patient, skips_repeated_ids=context.skips_repeated_ids)
        if measurements is None:
            return new
        names = [signal.name for signal in schema.signals]
        layout = replace(self._layout(measurements, eras), signals=measurements.columns or names)
        trained = Schema("measurements", schema.columns)
        summary = long_table.extract(context.origin("measurements"), layout, context.extract, trained)
        window_reader = self._window_reader(measurements, eras)
        measured = window_reader.in_windows(replace(context, cohort=cohort), source, schema.signals)
        absent = [name for name in names if name not in summary.signals] if summary.has_other_signals else []
        return replace(new, rows=measured.rows, absent_signals=absent, warnings=measured.warnings)

    def _cases_in_words(self, table: str) -> str:
        """Return the methods' sentences on the table of cases, its codes for missing values and its derived columns."""
        dated = f", dated by the column '{self.time}'" if self.time else ""
        sentences = [f"The cases were the rows of {table}{dated}."]
        if self.encounter:
            sentences.append(f"Each row was one score, and the column '{self.encounter}' identified its encounter.")
        by_column = self.missing if isinstance(self.missing, dict) else {ANY_COLUMN: self.missing}
        missing = []
        for name, words in by_column.items():
            where = "in any column" if name == ANY_COLUMN else f"in {name!r}"
            if words:
                missing.append(f"{' or '.join(words)} {where}")
        if missing:
            sentences.append(f"A value was treated as missing if it was {'; or '.join(missing)}.")
        for name, expression in self.derive.items():
            sentences.append(f"The column '{name}' was derived as {' '.join(expression.split())}.")
        return " ".join(sentences)

    def _predictors_in_words(self) -> str:
        """Return the methods' sentence on the measurements that were predictors, if the study has any."""
        measurements = self.measurements
        if measurements is None:
            return ""
        hours = f"{measurements.window_hours} hours"
        window = f"the first {hours}"
        if measurements.before:
            window = f"the {hours} up to and including '{measurements.before}'"
        return f"Repeated measurements from {window} were summarised by {SUMMARIES}."

    def describe(self, release: Release) -> SourceDescription:
        queried = "a database" if self.database else ", ".join(path.name for path in self.tables.values())
        table = self.cases.name if isinstance(self.cases, Path) else f"a query on {queried}"
        methods = SourceMethods(
            cases=self._cases_in_words(table),
            outcome=self.outcome_definition.description,
            predictors=self._predictors_in_words(),
            listed_predictors=list(self.predictors),
            list_opening="The table of cases supplied",
            criteria=list(self.include),
            conditions={label: " ".join(condition.split()) for label, condition in self.include.items()},
        )
        own_rules = [label for label, condition in self.include.items() if not self._reads_the_time(condition)]
        population = f"{'encounters' if self.encounter else 'cases'} in {table}"
        if own_rules:
            further = [f"{len(own_rules) - RULES_IN_TITLE} more"] if len(own_rules) > RULES_IN_TITLE else []
            population += f" ({'; '.join([*own_rules[:RULES_IN_TITLE], *further])})"
        return SourceDescription(
            methods,
            outcome=self.outcome_definition.in_brief,
            population=population,
            own_rules=own_rules,
        )

    def _reads_the_time(self, condition: str) -> bool:
        """Return whether an SQL condition reads the column of the cases' times, itself or through a derived column."""
        names = columns_of(condition)
        file_columns = dependencies(names, list(self.derive.items())).file_columns
        return self.time is not None and column_key(self.time) in map(column_key, [*names, *file_columns])

    def without_paths(self) -> Json:
        locations: Json = dict.fromkeys(["cases", "tables", "database", "timeout_minutes"], True)
        settings = self.model_dump(exclude=locations | {"measurements": {"path"}})
        if self.sql:
            settings["sql"] = self.sql
        return settings
