"""The user's own tables as a source: the readers that its keys set up."""

from dataclasses import replace
from pathlib import Path

import duckdb

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.files.opening import origin_in, release_of
from rankshift_assets.sources.interface import FittedSchema, NewCases, ReadContext, Readers, Source, SourceDescription
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.sources.tables import long_table, readers
from rankshift_assets.sources.tables.config import MeasurementsConfig, TablesConfig
from rankshift_assets.sources.tables.new_cases import read_new_cases, text_columns, without_outcome
from rankshift_assets.sources.tables.rules import MissingCodes, TableRules
from rankshift_assets.sources.tables.starter import study_file


class TablesSource(TablesConfig, Source):
    @classmethod
    def starter(cls, path: Path) -> str:
        return study_file(path)

    @property
    def has_sites(self) -> bool:
        return self.site is not None

    def check_eras(self, eras: Eras | None) -> None:
        if eras is None:
            raise ValueError("'eras' is missing; give [from, to] for train, validation and test")

    def find_release(self, checksums: Checksums) -> Release:
        paths = {"cases": self.cases} | ({"measurements": self.measurements.path} if self.measurements else {})
        return release_of("tables", paths, checksums)

    def _categorical(self, columns: list[str]) -> list[str]:
        """Return those of `columns` that are listed as categorical, in any spelling."""
        listed = {column_key(name) for name in self.categorical}
        return sorted(name for name in columns if column_key(name) in listed)

    def _missing(self, columns: list[str] | None = None) -> MissingCodes:
        """Return the codes for missing: of all columns, or only of `columns`."""
        if isinstance(self.missing, list):
            return MissingCodes(self.missing, {})
        kept = {column_key(name) for name in (self.missing if columns is None else columns)}
        return MissingCodes(
            [], {column_key(name): words for name, words in self.missing.items() if column_key(name) in kept}
        )

    def _rules(self, eras: Eras) -> TableRules:
        return TableRules(
            id=self.id,
            patient=self.patient,
            missing=self._missing(),
            derive=list(self.derive.items()),
            include=list(self.include.items()),
            as_text=self._categorical(list(self.in_expressions)),
            day_first=self.day_first,
            years=eras.years,
            time=self.time,
        )

    def _layout(self, long: MeasurementsConfig, eras: Eras) -> long_table.LongTableLayout:
        id = long.id or self.id or ""
        missing = self._missing([id, long.value, long.hour or long.timestamp or ""])
        day_first, years = (self.day_first, eras.years) if long.timestamp else (None, None)
        names = id, long.signal, long.value, long.hour, long.timestamp
        return long_table.LongTableLayout(*names, long.signals, missing, day_first, years)

    def _in_window(self, long: MeasurementsConfig, eras: Eras) -> readers.WindowReader:
        by_patient = self.joins_by_patient
        return readers.WindowReader(
            self._rules(eras), by_patient, long.start, long.before, long.window_hours, long.limits
        )

    def readers(self, eras: Eras, release: Release) -> Readers:
        rules, long = self._rules(eras), self.measurements
        elsewhere = {column_key(name or "") for name in ((long.value, long.hour, long.timestamp) if long else ())}
        coded = [name for name in self.missing if column_key(name) not in elsewhere] if rules.missing.by_column else []
        of_cases = Readers(
            cohort=readers.CasesReader(rules, self.outcome_definition, self.site, coded, eras),
            static_predictors=readers.PredictorsReader(rules, self.predictors, self._categorical(self.predictors)),
            subgroups=readers.SubgroupsReader(rules, self.subgroups, self._categorical(self.subgroups)),
            reference_scores=readers.ReferenceScoresReader(rules, self.reference_scores, []),
        )
        if long is None:
            return of_cases
        extract, in_window = readers.LongTableReader(self._layout(long, eras)), self._in_window(long, eras)
        return replace(of_cases, extract=extract, measurements=in_window, window_hours=long.window_hours)

    def find_faults(self, release: Release, eras: Eras, errors: ErrorCollector) -> None:
        """Add the tables' errors to `errors`. Of the measurements only the first batch is read."""
        own, context = self.readers(eras, release), ReadContext(release, duckdb.connect)
        with errors.noted():
            context = replace(context, cohort=own.cohort.read(context).cases)
        for reader in (own.static_predictors, own.subgroups, own.reference_scores):
            with errors.noted():
                reader.read(context)
        if self.measurements:
            with errors.noted():
                self._in_window(self.measurements, eras).anchors(context)
            with errors.noted():
                long_table.validate_first_batch(
                    origin_in(release, "measurements"), self._layout(self.measurements, eras)
                )

    def settled_by_the_data(self, context: ReadContext, eras: Eras) -> dict[str, list[str]]:
        names = sorted(self.in_expressions)
        return {"text": text_columns(context.origin("cases"), self._rules(eras), names) if names else []}

    def new_cases(self, context: ReadContext, eras: Eras, schema: FittedSchema) -> NewCases:
        long = self.measurements
        if bool(long) != ("measurements" in context.origins):
            raise InputError(
                f"This model's study has {'' if long else 'no '}measurements; give {'them too' if long else 'none'}."
            )
        rules = without_outcome(self._rules(eras), self.outcome_definition.columns, schema.of_source["text"])
        patient = self.patient if self.joins_by_patient else None
        new, cohort = read_new_cases(context.origin("cases"), rules, schema, patient)
        if long is None:
            return new
        layout = replace(self._layout(long, eras), signals=[signal.name for signal in schema.signals])
        found = long_table.extract(context.origin("measurements"), layout, context.extract, needs_every_signal=False)
        limits = {name: ends for name, ends in long.limits.items() if name in found.signals}
        whole_days = {signal.name: signal.whole_days for signal in schema.signals}
        in_window = replace(self._in_window(long, eras), rules=rules, limits=limits, whole_days=whole_days)
        measured = in_window.read(replace(context, cohort=cohort))
        return replace(new, rows=measured.rows, warnings=measured.warnings)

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
        sentences = [f"Cases were the rows of {self.cases.name}, placed in an era by '{self.time}'."]
        sentences += [*self._rules_in_words(), self.outcome_definition.description]
        if long := self.measurements:
            hours = f"{long.window_hours} hours"
            window = f"the {hours} up to and including '{long.before}'" if long.before else f"the first {hours}"
            sentences.append(f"Measurements came from {window}.")
        return SourceDescription(" ".join(sentences))

    def without_paths(self) -> Json:
        return self.model_dump(exclude={"cases": True, "measurements": {"path"}})
