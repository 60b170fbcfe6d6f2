"""How each part of a study is read from MIMIC-IV."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from rankshift_assets.engine.step import Check
from rankshift_assets.errors import InputError
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.checks import coverage_by_era, coverage_changes
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.interface import CaseColumns, MeasurementRows, ReadContext, Reader, T, warnings_check
from rankshift_assets.sources.mimic import items, published
from rankshift_assets.sources.mimic.cohort import build_cohort, subgroups
from rankshift_assets.sources.mimic.extra_signals import ExtraSignal
from rankshift_assets.sources.mimic.extract import extract
from rankshift_assets.sources.mimic.outcomes import OutcomeName
from rankshift_assets.sources.mimic.scores import reference_scores
from rankshift_assets.sources.mimic.window import WEIGHTS, PredictionWindow


def diagnosis_leak(comorbidities: str) -> list[str]:
    leak = (
        "comorbidities come from diagnoses that were coded at discharge, after the prediction, so the scores may be"
        " too high (comorbidities: this-admission)"
    )
    return [leak] if comorbidities == "this-admission" else []


def result_leak(require_stored: bool) -> list[str]:
    leak = (
        "results are used even if they were stored after the prediction, so the scores may be too high"
        " (require_stored: false)"
    )
    return [] if require_stored else [leak]


def missing_history_warning(seen_before: int, stays: int) -> list[str]:
    """Return a warning of what share of the stays has an earlier admission.

    The report repeats this, so small counts are masked.
    """
    if seen_before == stays:
        return []
    if 0 < seen_before < SMALLEST_COUNT:
        some = f"fewer than {SMALLEST_COUNT} of the {stays:,} stays"
    elif stays - seen_before < SMALLEST_COUNT:
        some = f"all but fewer than {SMALLEST_COUNT} of the {stays:,} stays"
    else:
        some = f"{seen_before:,} of the {stays:,} stays ({seen_before / stays:.1%})"
    return [f"{some} have an earlier admission with diagnoses, and the others count as having no comorbidity"]


class MimicCohortReader(Reader[Cohort]):
    version = 3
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

    def read(self, context: ReadContext) -> Cohort:
        with context.connect() as connection:
            cohort = build_cohort(
                connection,
                context.release,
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


class MimicExtractReader(Reader[dict[str, int]]):
    version = 5
    reads_release = True

    further_chart_items: list[int]
    further_lab_items: list[int]

    def read(self, context: ReadContext) -> dict[str, int]:
        with context.connect() as connection:
            return extract(
                connection, context.release, context.extract, self.further_chart_items, self.further_lab_items
            )


class MimicWindowReader(Reader[T]):
    reads_extract = True

    window_hours: int
    require_stored: bool

    @contextmanager
    def window(self, context: ReadContext, known: Collection[items.Item]) -> Iterator[PredictionWindow]:
        with context.connect() as connection:
            yield PredictionWindow(
                connection,
                context.extract,
                context.cohort,
                known,
                window_hours=self.window_hours,
                require_stored=self.require_stored,
            )


class MimicMeasurementsReader(MimicWindowReader[MeasurementRows]):
    version = 5

    extra_signals: dict[str, ExtraSignal]
    is_study: bool
    """False for cases that are only scored. They may be few, and so may all lack a test or a drug."""

    def read(self, context: ReadContext) -> MeasurementRows:
        extras = self.extra_signals.items()
        signals = [*items.SIGNALS, *(extra.signal(name) for name, extra in extras)]
        with self.window(context, [*items.BY_NAME.values(), *(extra.item(name) for name, extra in extras)]) as window:
            present = window.tables_present()
            self._require_rows(present, context.cohort["era"], has_diagnoses=window.has_diagnoses())
            self._require_numbers(window)
            if self.is_study:
                self._refuse_codes(window)
            rows = window.measurements([signal.name for signal in signals])
            coverage = coverage_by_era(present, context.cohort["era"]).rename_axis("table")
            return MeasurementRows(
                rows, signals, window.rejected(), coverage.reset_index(), self._leak_warnings(window)
            )

    def _leak_warnings(self, window: PredictionWindow) -> list[str]:
        return result_leak(self.require_stored) or [
            f"{table} has no storetime, so its rows count as known when they were charted"
            for table in window.tables_without_storetime()
        ]

    def _require_rows(self, present: pd.DataFrame, era: pd.Series, *, has_diagnoses: bool) -> None:
        """Refuse a table with no row for the cohort, and a table of predictors with none for a whole era."""
        found = present.any().to_dict() | {"diagnoses_icd": has_diagnoses}
        needed = list(found) if self.is_study else ["chartevents"]
        errors = [f"{table} has no usable row for any stay of the cohort." for table in needed if not found[table]]
        if self.is_study and not errors:
            by_era = present[["chartevents", "labevents"]].groupby(era).any()
            errors = [
                f"{table} has no usable row for any stay of the {name} era."
                for table in by_era
                for name in by_era.index[~by_era[table]]
            ]
        if errors:
            raise InputError("\n".join([*errors, "Copy the whole table again, from the same release as the others."]))

    def _require_numbers(self, window: PredictionWindow) -> None:
        errors = [
            f"source.extra_signals.{name}: in this release no ICU patient has a number for these itemids."
            for name, extra in self.extra_signals.items()
            if not window.has_a_number(extra.table, extra.itemids)
        ]
        if errors:
            hint = "Look the itemids up in d_items or d_labitems. An item that holds only words cannot be a signal."
            raise InputError("\n".join([*errors, hint]))

    def _refuse_codes(self, window: PredictionWindow) -> None:
        errors = [
            f"source.extra_signals.{name}: item {itemid} is charted in words, and its numbers may be codes for"
            " categories, whose mean says nothing. Take it out. If they are the points of a scale, set 'ordered: true'."
            for name, extra in self.extra_signals.items()
            if extra.table == "chartevents" and not extra.ordered
            for itemid in window.coded_items(extra.itemids)
        ]
        if errors:
            raise InputError("\n".join(errors))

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
        in_time = warnings_check("results_known_in_time", "Only results that were stored inside the window are used.")
        return (steady, in_time, measured) if self.extra_signals else (steady, in_time)


class MimicStaticReader(MimicWindowReader[CaseColumns]):
    version = 2

    comorbidities: str

    def read(self, context: ReadContext) -> CaseColumns:
        with self.window(context, [items.BY_NAME[name] for name in WEIGHTS]) as window:
            table = window.static_predictors(self.comorbidities)
            seen_before = window.count_previously_admitted()
        return CaseColumns(
            table,
            counts={"stays": len(table), "stays_with_an_earlier_admission": seen_before},
            warnings=missing_history_warning(seen_before, len(table))
            if self.comorbidities == "earlier-admissions"
            else [],
        )

    def checks(self) -> tuple[Check, ...]:
        in_time = Check(
            "comorbidities_known_in_time",
            "Comorbidities do not come from the discharge codes of the same admission.",
            lambda _: diagnosis_leak(self.comorbidities),
        )
        history = warnings_check("earlier_admissions", "Every stay has an earlier admission to give its comorbidities.")
        return (in_time, history)


class SeverityScoresReader(MimicWindowReader[CaseColumns]):
    version = 3

    comorbidities: str

    def read(self, context: ReadContext) -> CaseColumns:
        with self.window(context, items.BY_NAME.values()) as window:
            scores, parts = reference_scores(window, self.comorbidities)
        return CaseColumns(scores, parts, {"drugs_unknown": parts["sofa_drugs"].isna().sum()})


class MimicSubgroupsReader(Reader[CaseColumns]):
    version = 1

    def read(self, context: ReadContext) -> CaseColumns:
        return CaseColumns(subgroups(context.cohort))
