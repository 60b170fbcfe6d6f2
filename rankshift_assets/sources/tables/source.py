"""The user's own tables as a source: the readers that its keys set up."""

from dataclasses import replace
from pathlib import Path

import duckdb

from rankshift_assets.engine.results import Json, digest
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.files.opening import examine, origin_in
from rankshift_assets.sources.interface import FittedSchema, NewCases, ReadContext, Readers, Source, SourceDescription
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.sources.tables import long_table, readers
from rankshift_assets.sources.tables.config import MeasurementsConfig, TablesConfig
from rankshift_assets.sources.tables.new_cases import read_new_cases, seen_as_text, without_outcome
from rankshift_assets.sources.tables.rules import Missing, Rules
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
        faults = ErrorCollector()
        found = faults.each(paths, lambda name: examine(name, paths[name], checksums))
        faults.refuse()
        files = {name: file for table in found.values() for name, file in table.items()}
        return Release(label=f"tables {digest([file.sha256 for file in files.values()])[:8]}", files=files)

    def _categorical(self, columns: list[str]) -> list[str]:
        """Those of `columns` that are listed as categorical, in any spelling."""
        listed = {column_key(name) for name in self.categorical}
        return sorted(name for name in columns if column_key(name) in listed)

    def _missing(self, columns: list[str] | None = None) -> Missing:
        """With `columns`, only what concerns those."""
        if isinstance(self.missing, list):
            return Missing(self.missing, {})
        kept = {column_key(name) for name in (self.missing if columns is None else columns)}
        return Missing(
            [], {column_key(name): words for name, words in self.missing.items() if column_key(name) in kept}
        )

    def _rules(self, eras: Eras) -> Rules:
        return Rules(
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

    def _layout(self, long: MeasurementsConfig, eras: Eras) -> long_table.Layout:
        id = long.id or self.id or ""
        missing = self._missing([id, long.value, long.hour or long.timestamp or ""])
        day_first, years = (self.day_first, eras.years) if long.timestamp else (None, None)
        names = id, long.signal, long.value, long.hour, long.timestamp
        return long_table.Layout(*names, long.signals, missing, day_first, years)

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
            cohort=readers.CasesReader(rules, self.the_outcome, self.site, coded, eras),
            static_predictors=readers.PredictorsReader(rules, self.predictors, self._categorical(self.predictors)),
            subgroups=readers.SubgroupsReader(rules, self.subgroups, self._categorical(self.subgroups)),
            reference_scores=readers.ReferenceScoresReader(rules, self.reference_scores, []),
        )
        if long is None:
            return of_cases
        extract, in_window = readers.LongTableReader(self._layout(long, eras)), self._in_window(long, eras)
        return replace(of_cases, extract=extract, measurements=in_window, window_hours=long.window_hours)

    def find_faults(self, release: Release, eras: Eras, faults: ErrorCollector) -> None:
        """Of the measurements it reads only the beginning."""
        own, given = self.readers(eras, release), ReadContext(release, duckdb.connect)
        with faults.noted():
            given = replace(given, cohort=own.cohort.read(given).cases)
        for reader in (own.static_predictors, own.subgroups, own.reference_scores):
            with faults.noted():
                reader.read(given)
        if self.measurements:
            with faults.noted():
                self._in_window(self.measurements, eras).anchors(given)
            with faults.noted():
                long_table.check_beginning(origin_in(release, "measurements"), self._layout(self.measurements, eras))

    def settled_by_the_data(self, given: ReadContext, eras: Eras) -> dict[str, list[str]]:
        names = sorted(self.in_expressions)
        return {"text": seen_as_text(given.origin("cases"), self._rules(eras), names) if names else []}

    def new_cases(self, given: ReadContext, eras: Eras, learnt: FittedSchema) -> NewCases:
        long = self.measurements
        if bool(long) != ("measurements" in given.origins):
            raise InputError(
                f"This model's study has {'' if long else 'no '}measurements; give {'them too' if long else 'none'}."
            )
        rules = without_outcome(self._rules(eras), self.the_outcome.columns, learnt.of_source["text"])
        patient = self.patient if self.joins_by_patient else None
        new, cohort = read_new_cases(given.origin("cases"), rules, learnt, patient)
        if long is None:
            return new
        layout = replace(self._layout(long, eras), signals=[signal.name for signal in learnt.signals])
        found = long_table.extract(given.origin("measurements"), layout, given.extract, needs_every_signal=False)
        limits = {name: ends for name, ends in long.limits.items() if name in found.signals}
        whole_days = {signal.name: signal.whole_days for signal in learnt.signals}
        in_window = replace(self._in_window(long, eras), rules=rules, limits=limits, whole_days=whole_days)
        measured = in_window.read(replace(given, cohort=cohort))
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
        sentences += [*self._rules_in_words(), self.the_outcome.description]
        if long := self.measurements:
            hours = f"{long.window_hours} hours"
            window = f"the {hours} up to and including '{long.before}'" if long.before else f"the first {hours}"
            sentences.append(f"Measurements came from {window}.")
        return SourceDescription(" ".join(sentences))

    def without_paths(self) -> Json:
        return self.model_dump(exclude={"cases": True, "measurements": {"path"}})
