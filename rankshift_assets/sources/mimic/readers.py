"""How each part of a study is read from MIMIC-IV."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from rankshift_assets.engine.step import Check
from rankshift_assets.keys.eras import Eras
from rankshift_assets.sources.checks import coverage_by_era, coverage_changes
from rankshift_assets.sources.cohort import Cohort
from rankshift_assets.sources.interface import Columns, Given, Measured, Reader, T
from rankshift_assets.sources.mimic import items, published
from rankshift_assets.sources.mimic.cohort import build_cohort
from rankshift_assets.sources.mimic.extract import extract
from rankshift_assets.sources.mimic.scores import reference_scores
from rankshift_assets.sources.mimic.subgroups import subgroups
from rankshift_assets.sources.mimic.window import WEIGHTS, Window

SAME_ADMISSION = (
    "comorbidities come from the codes of the same admission, which are assigned at discharge and are not known"
    " when the window ends; 'comorbidities: earlier-admissions' avoids that"
)


class Stays(Reader[Cohort]):
    version = 1
    reads_release = True

    era_rule: str
    min_hours: float
    eras: Eras
    is_published_release: bool

    def read(self, given: Given) -> Cohort:
        with given.connect() as connection:
            cohort = build_cohort(
                connection, given.release, era_rule=self.era_rule, min_hours=self.min_hours, eras=self.eras
            )
        return replace(cohort, counts={"death_flag_and_time_disagree": cohort.cases["flag_disagrees"].sum()})

    def checks(self) -> tuple[Check, ...]:
        counts = Check(
            "published_counts",
            "On release 3.1, the cohort has the published number of stays and deaths.",
            lambda work: published.cohort_differences(work.saved("cohort")) if self.is_published_release else [],
        )
        return (counts,)


class Events(Reader[dict[str, int]]):
    version = 1
    reads_release = True

    def read(self, given: Given) -> dict[str, int]:
        with given.connect() as connection:
            return extract(connection, given.release, given.extract)


class InWindow(Reader[T]):
    reads_extract = True

    window_hours: int
    require_stored: bool

    @contextmanager
    def window(self, given: Given, names: Collection[str] = items.BY_NAME) -> Iterator[Window]:
        with given.connect() as connection:
            yield Window(
                connection,
                given.extract,
                given.cohort,
                names,
                window_hours=self.window_hours,
                require_stored=self.require_stored,
            )


class Measurements(InWindow[Measured]):
    version = 1

    def read(self, given: Given) -> Measured:
        with self.window(given) as window:
            coverage = coverage_by_era(window.tables_present(), given.cohort["era"]).rename_axis("table")
            return Measured(window.measurements(), items.SIGNALS, window.rejected(), coverage.reset_index())

    def checks(self) -> tuple[Check, ...]:
        steady = Check(
            "table_coverage",
            "Each event table covers a similar share of the stays in every era.",
            lambda work: coverage_changes(work.saved("coverage").set_index("table")),
        )
        return (steady,)


class StaticPredictors(InWindow[Columns]):
    version = 1

    comorbidities: str

    def read(self, given: Given) -> Columns:
        with self.window(given, WEIGHTS) as window:
            return Columns(window.static_predictors(self.comorbidities))

    def checks(self) -> tuple[Check, ...]:
        in_time = Check(
            "comorbidities_known_in_time",
            "Comorbidities do not come from the discharge codes of the same admission.",
            lambda _: [SAME_ADMISSION] if self.comorbidities == "this-admission" else [],
        )
        return (in_time,)


class SeverityScores(InWindow[Columns]):
    version = 1

    comorbidities: str

    def read(self, given: Given) -> Columns:
        with self.window(given) as window:
            scores, parts = reference_scores(window, self.comorbidities)
        return Columns(scores, parts, {"drugs_unknown": parts["sofa_drugs"].isna().sum()})


class Subgroups(Reader[Columns]):
    version = 1

    def read(self, given: Given) -> Columns:
        return Columns(subgroups(given.cohort))
