"""How each part of a study is read from MIMIC-IV."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from rankshift_assets.engine.step import Check
from rankshift_assets.errors import InputError
from rankshift_assets.keys.eras import Eras
from rankshift_assets.sources.checks import coverage_by_era, coverage_changes
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.interface import Columns, Given, Measured, Reader, T
from rankshift_assets.sources.mimic import items, published
from rankshift_assets.sources.mimic.cohort import build_cohort
from rankshift_assets.sources.mimic.extra_signals import ExtraSignal
from rankshift_assets.sources.mimic.extract import extract
from rankshift_assets.sources.mimic.outcomes import OutcomeName
from rankshift_assets.sources.mimic.scores import reference_scores
from rankshift_assets.sources.mimic.subgroups import subgroups
from rankshift_assets.sources.mimic.window import WEIGHTS, Window

SAME_ADMISSION = (
    "comorbidities come from the codes of the same admission, which are assigned at discharge and are not known"
    " when the window ends; 'comorbidities: earlier-admissions' avoids that"
)


class Stays(Reader[Cohort]):
    version = 2
    reads_release = True

    era_rule: str
    min_hours: float
    eras: Eras
    outcome: OutcomeName
    long_stay_days: float
    include: list[tuple[str, str]]
    service_by_hour: int | None
    is_default_study: bool
    is_published_release: bool

    def read(self, given: Given) -> Cohort:
        with given.connect() as connection:
            cohort = build_cohort(
                connection,
                given.release,
                era_rule=self.era_rule,
                min_hours=self.min_hours,
                eras=self.eras,
                outcome=self.outcome,
                long_stay_days=self.long_stay_days,
                include=self.include,
                service_by_hour=self.service_by_hour,
            )
        return replace(cohort, counts={"death_flag_and_time_disagree": cohort.cases["flag_disagrees"].sum()})

    def checks(self) -> tuple[Check, ...]:
        counts = Check(
            "published_counts",
            "On release 3.1, the cohort has the published number of stays and deaths.",
            lambda work: published.cohort_differences(work.saved("cohort")),
            applies=self.is_published_release,
        )
        return (counts,) if self.is_default_study else ()


class Events(Reader[dict[str, int]]):
    version = 2
    reads_release = True

    further_chart_items: list[int]
    further_lab_items: list[int]

    def read(self, given: Given) -> dict[str, int]:
        with given.connect() as connection:
            return extract(connection, given.release, given.extract, self.further_chart_items, self.further_lab_items)


class InWindow(Reader[T]):
    reads_extract = True

    window_hours: int
    require_stored: bool

    @contextmanager
    def window(self, given: Given, known: Collection[items.Item]) -> Iterator[Window]:
        with given.connect() as connection:
            yield Window(
                connection,
                given.extract,
                given.cohort,
                known,
                window_hours=self.window_hours,
                require_stored=self.require_stored,
            )


class Measurements(InWindow[Measured]):
    version = 2

    extra_signals: dict[str, ExtraSignal]

    def read(self, given: Given) -> Measured:
        extras = self.extra_signals.items()
        signals = [*items.SIGNALS, *(extra.signal(name) for name, extra in extras)]
        with self.window(given, [*items.BY_NAME.values(), *(extra.item(name) for name, extra in extras)]) as window:
            self._require_numbers(window)
            rows = window.measurements([signal.name for signal in signals])
            coverage = coverage_by_era(window.tables_present(), given.cohort["era"]).rename_axis("table")
            return Measured(rows, signals, window.rejected(), coverage.reset_index())

    def _require_numbers(self, window: Window) -> None:
        faults = [
            f"source.extra_signals.{name}: in this release no ICU patient has a number for these itemids."
            for name, extra in self.extra_signals.items()
            if not window.has_a_number(extra.table, extra.itemids)
        ]
        if faults:
            cure = "Look the itemids up in d_items or d_labitems. An item that holds only words cannot be a signal."
            raise InputError("\n".join([*faults, cure]))

    def _without_values(self, rows: pd.DataFrame) -> list[str]:
        found = set(rows["signal"][rows["value"].notna()].unique())
        return [
            f"no case has a value of '{name}' inside the window and the limits"
            for name in self.extra_signals
            if name not in found
        ]

    def checks(self) -> tuple[Check, ...]:
        steady = Check(
            "table_coverage",
            "Each event table covers a similar share of the stays in every era.",
            lambda work: coverage_changes(work.saved("coverage").set_index("table")),
        )
        measured = Check(
            "extra_signals_measured",
            "Each of the study's own signals has a value for some case.",
            lambda work: self._without_values(work.saved("measurements")),
        )
        return (steady, measured) if self.extra_signals else (steady,)


class StaticPredictors(InWindow[Columns]):
    version = 1

    comorbidities: str

    def read(self, given: Given) -> Columns:
        with self.window(given, [items.BY_NAME[name] for name in WEIGHTS]) as window:
            return Columns(window.static_predictors(self.comorbidities))

    def checks(self) -> tuple[Check, ...]:
        in_time = Check(
            "comorbidities_known_in_time",
            "Comorbidities do not come from the discharge codes of the same admission.",
            lambda _: [SAME_ADMISSION] if self.comorbidities == "this-admission" else [],
        )
        return (in_time,)


class SeverityScores(InWindow[Columns]):
    version = 2

    comorbidities: str

    def read(self, given: Given) -> Columns:
        with self.window(given, items.BY_NAME.values()) as window:
            scores, parts = reference_scores(window, self.comorbidities)
        return Columns(scores, parts, {"drugs_unknown": parts["sofa_drugs"].isna().sum()})


class Subgroups(Reader[Columns]):
    version = 1

    def read(self, given: Given) -> Columns:
        return Columns(subgroups(given.cohort))
