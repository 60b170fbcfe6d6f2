"""The readers of MIMIC-IV's cohort, extract, measurements, static predictors, severity scores and subgroups."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.step import Check
from rankshift_assets.errors import InputError
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.checks import coverage_by_era, coverage_changes
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.interface import CaseColumns, MeasurementRows, ReadContext, Reader, T, warnings_check
from rankshift_assets.sources.mimic import items, published
from rankshift_assets.sources.mimic.cohort import build_cohort, subgroups
from rankshift_assets.sources.mimic.conditions import MeasuredColumns, StayColumns, names_in
from rankshift_assets.sources.mimic.extra_columns import ExtraColumns
from rankshift_assets.sources.mimic.extra_signals import ExtraSignal
from rankshift_assets.sources.mimic.extract import extract
from rankshift_assets.sources.mimic.outcomes import ColumnOutcome, OutcomeName
from rankshift_assets.sources.mimic.scores import modified_scores, reference_scores
from rankshift_assets.sources.mimic.window import WEIGHTS, PredictionWindow


def diagnosis_leak(comorbidities: str) -> list[str]:
    """Return a warning if comorbidities come from the same admission's discharge codes, and otherwise none."""
    leak = (
        "comorbidities come from diagnoses that were coded at discharge, after the prediction, so the scores may be"
        " too high (comorbidities: this-admission)"
    )
    return [leak] if comorbidities == "this-admission" else []


def result_leak(require_stored: bool) -> list[str]:
    """Return a warning if results that were entered after the prediction are used, and otherwise none."""
    leak = (
        "results are used even if they were stored after the prediction, so the scores may be too high"
        " (require_stored: false)"
    )
    return [] if require_stored else [leak]


def missing_history_warning(seen_before: int, stays: int) -> list[str]:
    """Return a warning that only `seen_before` of the `stays` have an earlier admission to give their comorbidities.

    The list is empty if all stays have one. Small counts are masked, because the report repeats the warning.
    """
    if seen_before == stays:
        return []
    if 0 < seen_before < SMALLEST_COUNT:
        how_many = f"fewer than {SMALLEST_COUNT} of the {stays:,} stays"
    elif stays - seen_before < SMALLEST_COUNT:
        how_many = f"all but fewer than {SMALLEST_COUNT} of the {stays:,} stays"
    else:
        how_many = f"{seen_before:,} of the {stays:,} stays ({seen_before / stays:.1%})"
    return [f"{how_many} have an earlier admission with diagnoses, and the others count as having no comorbidity"]


class MimicCohortReader(Reader[Cohort]):
    """Reads the cohort of ICU stays, with their outcomes and eras."""

    version = 4
    reads_release = True

    era_rule: str
    min_hours: float
    eras: Eras
    outcome: OutcomeName | ColumnOutcome
    long_stay_days: float
    include: list[tuple[str, str]]
    service_by_hour: int | None
    is_default_study: bool
    """Whether the cohort's settings are those of the published study, so that the counts can be compared."""
    is_published_release: bool
    measured: MeasuredColumns | None
    """The object that computes built-in predictors and scores, such as `lactate_max`, for the inclusion rules.

    It is None if no rule reads one.
    """
    extra_columns: ExtraColumns | None
    """The settings for reading the columns that the user adds to MIMIC-IV.

    It is None if neither an inclusion rule nor the outcome uses such a column.
    """
    measured_names: list[str]
    """The names of all built-in predictors and scores. They only correct a misspelt name, and so are no setting."""

    def _setting_fields(self) -> dict[str, Any]:
        return {name: value for name, value in self._fields().items() if name != "measured_names"}

    def read(self, context: ReadContext) -> Cohort:
        names = names_in(self.include)
        if isinstance(self.outcome, ColumnOutcome):
            names.append(self.outcome.column)
        columns = StayColumns(context, names, self.measured, self.extra_columns, suggestions=self.measured_names)
        with context.connect() as connection:
            cohort = build_cohort(
                connection,
                context.release,
                columns,
                era_rule=self.era_rule,
                min_hours=self.min_hours,
                eras=self.eras,
                outcome=self.outcome,
                long_stay_days=self.long_stay_days,
                include=self.include,
                service_by_hour=self.service_by_hour,
            )
        counts = {"death_flag_and_time_disagree": cohort.cases["flag_disagrees"].sum()}
        return replace(cohort, counts=counts | cohort.counts)

    def checks(self) -> tuple[Check, ...]:
        counts = Check(
            "published_counts",
            "On release 3.1, the cohort has the published number of stays and deaths.",
            lambda work: published.cohort_differences(work.saved("cohort")),
            applies=self.is_published_release,
        )
        if self.measured or self.extra_columns:
            about = "The columns of the study's own rules and outcome are known for every stay, alike in every era."
            return (warnings_check("rule_coverage", about),)
        return (counts,) if self.is_default_study else ()


class MimicExtractReader(Reader[dict[str, int]]):
    """Filters the large files into Parquet, keeping the built-in items and the study's further item ids."""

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
    """The base class of the readers that use what was known of each stay by the end of its prediction window."""

    reads_extract = True

    window_hours: int
    require_stored: bool
    """Whether a result counts only if it was also entered into the record (its storetime) inside the window."""

    @contextmanager
    def window(self, context: ReadContext, known: Collection[items.Item]) -> Iterator[PredictionWindow]:
        """Yield the cohort's prediction window, loaded with the readings of the `known` items."""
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
    """Reads the vital signs, laboratory results and extra signals in each stay's prediction window."""

    version = 5

    extra_signals: dict[str, ExtraSignal]
    is_study: bool
    """False when new cases are read for scoring. Such cases may be few, so whole tables may have no row for them."""
    hourly_signals: list[str] | None = None
    """The built-in signals that the sequence models read, or None for the default ones."""

    def settings(self) -> Json:
        return {name: value for name, value in super().settings().items() if value is not None}

    def read(self, context: ReadContext) -> MeasurementRows:
        extras = self.extra_signals.items()
        signals = [*items.signals(self.hourly_signals), *(extra.signal(name) for name, extra in extras)]
        all_items = [*items.BY_NAME.values(), *(extra.item(name) for name, extra in extras)]
        with self.window(context, all_items) as window:
            present = window.tables_present()
            self._require_rows(present, context.cohort["era"], has_diagnoses=window.has_diagnoses())
            self._require_numbers(window)
            if self.is_study:
                self._refuse_codes(window)
            rows = window.measurements([signal.name for signal in signals])
            coverage = coverage_by_era(present, context.cohort["era"]).rename_axis("table").reset_index()
            return MeasurementRows(rows, signals, window.rejected(), coverage, self._leak_warnings(window))

    def _leak_warnings(self, window: PredictionWindow) -> list[str]:
        """Return warnings of results that may have been entered only after the prediction."""
        if not self.require_stored:
            return result_leak(self.require_stored)
        return [
            f"{table} has no storetime, so its rows count as known when they were charted"
            for table in window.tables_without_storetime()
        ]

    def _require_rows(self, present: pd.DataFrame, era: pd.Series, *, has_diagnoses: bool) -> None:
        """Raise an `InputError` if a table has no row for the whole cohort, or charts or labs have none for an era.

        `present` says for each case whether each table has a row for it. Cases that are only scored need only charts.
        """
        has_rows = present.any().to_dict() | {"diagnoses_icd": has_diagnoses}
        needed = list(has_rows) if self.is_study else ["chartevents"]
        errors = [f"{table} has no usable row for any stay of the cohort." for table in needed if not has_rows[table]]
        if self.is_study and not errors:
            by_era = present[["chartevents", "labevents"]].groupby(era).any()
            for table in by_era:
                empty_eras = by_era.index[~by_era[table]]
                errors += [f"{table} has no usable row for any stay of the {name} era." for name in empty_eras]
        if errors:
            raise InputError("\n".join([*errors, "Copy the whole table again, from the same release as the others."]))

    def _require_numbers(self, window: PredictionWindow) -> None:
        """Raise an `InputError` if an extra signal's items have no numeric value for any ICU patient."""
        errors = [
            f"source.extra_signals.{name}: in this release no ICU patient has a number for these itemids."
            for name, extra in self.extra_signals.items()
            if not window.has_a_number(extra.table, extra.itemids)
        ]
        if errors:
            hint = "Look the itemids up in d_items or d_labitems. An item that holds only words cannot be a signal."
            raise InputError("\n".join([*errors, hint]))

    def _refuse_codes(self, window: PredictionWindow) -> None:
        """Raise an `InputError` if an extra signal that is not declared `ordered` seems to hold category codes."""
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
        """Return a message for each extra signal that has no value among the measurements `rows`."""
        with_values = set(rows["signal"][rows["value"].notna()].unique())
        return [
            f"no case has a value of '{name}' inside the window and the limits"
            for name in self.extra_signals
            if name not in with_values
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
    """Reads the predictors that have one value for each stay, such as age, weight and comorbidities."""

    version = 2

    comorbidities: str

    def read(self, context: ReadContext) -> CaseColumns:
        with self.window(context, [items.BY_NAME[name] for name in WEIGHTS]) as window:
            table = window.static_predictors(self.comorbidities)
            seen_before = window.count_previously_admitted()
        warnings = []
        if self.comorbidities == "earlier-admissions":
            warnings = missing_history_warning(seen_before, len(table))
        counts = {"stays": len(table), "stays_with_an_earlier_admission": seen_before}
        return CaseColumns(table, counts=counts, warnings=warnings)

    def checks(self) -> tuple[Check, ...]:
        in_time = Check(
            "comorbidities_known_in_time",
            "Comorbidities do not come from the discharge codes of the same admission.",
            lambda _: diagnosis_leak(self.comorbidities),
        )
        history = warnings_check("earlier_admissions", "Every stay has an earlier admission to give its comorbidities.")
        return (in_time, history)


class SeverityScoresReader(MimicWindowReader[CaseColumns]):
    """Computes each stay's SOFA and SAPS-II scores, with which the trained models are compared."""

    version = 3

    comorbidities: str

    def read(self, context: ReadContext) -> CaseColumns:
        with self.window(context, items.BY_NAME.values()) as window:
            scores, parts = reference_scores(window, self.comorbidities)
        return CaseColumns(scores, parts, {"drugs_unknown": parts["sofa_drugs"].isna().sum()})


class ModifiedScoresReader(MimicWindowReader[CaseColumns]):
    """Computes each stay's modified SOFA and SAPS-II, which sum only some of the full scores' components."""

    version = 1

    def read(self, context: ReadContext) -> CaseColumns:
        with self.window(context, items.BY_NAME.values()) as window:
            return CaseColumns(*modified_scores(window))


class MimicSubgroupsReader(Reader[CaseColumns]):
    """Gives each stay's sex, age band, race and care unit, by which the report breaks down performance."""

    version = 1

    def read(self, context: ReadContext) -> CaseColumns:
        return CaseColumns(subgroups(context.cohort))
