"""The steps of a MIMIC-IV source."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from rankshift_assets import checks
from rankshift_assets.errors import InputError
from rankshift_assets.sources import interface
from rankshift_assets.sources.mimic import items, published
from rankshift_assets.sources.mimic.cohort import build_cohort
from rankshift_assets.sources.mimic.extract import extract
from rankshift_assets.sources.mimic.files import Connection
from rankshift_assets.sources.mimic.scores import reference_scores
from rankshift_assets.sources.mimic.subgroups import subgroups
from rankshift_assets.sources.mimic.window import WEIGHTS, Window
from rankshift_assets.sources.release import Release
from rankshift_assets.steps import Check, Json, Step, Work
from rankshift_assets.study import Eras, MimicSource

CODE = ("sources/mimic", *interface.SHARED_CODE)
SAME_ADMISSION = (
    "comorbidities come from the codes of the same admission, which are assigned at discharge and are not known"
    " when the window ends; 'comorbidities: earlier-admissions' avoids that"
)


def _cohort(work: Work, release: Release, **rules: Any) -> Json:
    with work.connect() as connection:
        cohort = build_cohort(connection, release, **rules)
    return interface.save_cohort(work, cohort) | {"death_flag_and_time_disagree": cohort.cases["flag_disagrees"].sum()}


def _extract(work: Work, release: Release) -> Json:
    with work.connect() as connection:
        rows = extract(connection, release, work.folder)
    return {"tables": [{"table": table, "rows_kept": count} for table, count in rows.items()]}


@contextmanager
def _window(work: Work, timing: Json, names: Collection[str] = items.BY_NAME) -> Iterator[Window]:
    with work.connect() as connection:
        yield Window(connection, work.inputs["extract"].path, work.cohort, names, **timing)


def _measurements(work: Work, **timing: Any) -> Json:
    with _window(work, timing) as window:
        coverage = checks.coverage_by_era(window.tables_present(), window.cohort["era"]).rename_axis("table")
        work.save("coverage", coverage.reset_index())
        summary = interface.save_measurements(work, window.measurements(), items.SIGNALS, window.rejected())
    return summary | {"coverage": coverage.reset_index().to_dict("records")}


def _static_predictors(work: Work, comorbidities: str, **timing: Any) -> Json:
    with _window(work, timing, WEIGHTS) as window:
        return interface.save_columns(work, "static_predictors", window.static_predictors(comorbidities))


def _reference_scores(work: Work, comorbidities: str, **timing: Any) -> Json:
    with _window(work, timing) as window:
        scores, parts = reference_scores(window, comorbidities)
    work.save("reference_score_parts", parts)
    return interface.save_columns(work, "reference_scores", scores) | {
        "drugs_unknown": parts["sofa_drugs"].isna().sum()
    }


def _subgroups(work: Work) -> Json:
    return interface.save_columns(work, "subgroups", subgroups(work.cohort))


def require_eras(cohort: interface.Cohort, release: Release, eras: Eras) -> None:
    if empty := [f"{era} ({eras.label(era)})" for era in checks.ERAS if not (cohort.cases["era"] == era).any()]:
        raise InputError(
            f"These eras are empty in this release of MIMIC-IV ({release.label}): {', '.join(empty)}."
            " The study's eras need release 3.1, as releases before 3.0 end in 2019."
            " Set 'eras' to anchor groups that this release has, or stop early with --until features."
        )


def mimic_steps(source: MimicSource, eras: Eras, release: Release) -> interface.SourceSteps:
    # No stay may end inside the window, whatever the minimum stay.
    min_hours = float(max(source.min_stay_hours, source.window_hours))
    rules: Json = {"era_rule": source.era_rule, "min_hours": min_hours, "eras": eras}
    timing = {"window_hours": source.window_hours, "require_stored": source.require_stored}
    with_codes = timing | {"comorbidities": source.comorbidities}
    published_counts = Check(
        "published_counts",
        "On release 3.1, the cohort has the published number of stays and deaths.",
        lambda work: published.cohort_differences(work.saved("cohort"), release.label),
    )
    table_coverage = Check(
        "table_coverage",
        "Each event table covers a similar share of the stays in every era.",
        lambda work: checks.coverage_changes(work.saved("coverage").set_index("table")),
    )
    known_in_time = Check(
        "comorbidities_known_in_time",
        "Comorbidities do not come from the discharge codes of the same admission.",
        lambda _: [SAME_ADMISSION] if source.comorbidities == "this-admission" else [],
    )

    def read_cohort(connection: Connection) -> interface.Cohort:
        cohort = build_cohort(connection, release, **rules)
        require_eras(cohort, release, eras)
        return cohort

    root = interface.release_step(release)
    cohort = Step(
        "cohort", interface.reading(release, _cohort), CODE, {"release": root}, rules, checks=(published_counts,)
    )
    extracted = Step("extract", interface.reading(release, _extract), CODE, {"release": root})
    both = {"cohort": cohort, "extract": extracted}
    inside_window = interface.window_check(source.window_hours)
    return interface.SourceSteps(
        release=root,
        cohort=cohort,
        extract=extracted,
        measurements=Step("measurements", _measurements, CODE, both, timing, checks=(inside_window, table_coverage)),
        static_predictors=Step(
            "static_predictors", _static_predictors, CODE, both, with_codes, checks=(known_in_time,)
        ),
        reference_scores=Step("reference_scores", _reference_scores, CODE, both, with_codes),
        subgroups=Step("subgroups", _subgroups, CODE, {"cohort": cohort}),
        read_cohort=read_cohort,
        drop_predictors=source.drop_predictors,
        published=published.FINDINGS if release.label == published.RELEASE else {},
        description=(
            f"Cases were the first ICU stays of adults in MIMIC-IV (release {release.label}) who were still in the ICU"
            f" and alive at hour {min_hours:g}, placed in an era by the {source.era_rule} rule. The outcome was"
            f" death in hospital. Predictors came from the first {source.window_hours} hours"
            f"{', using only results stored by then' if source.require_stored else ''}"
            f" (comorbidities: {source.comorbidities.replace('-', ' ')})."
        ),
        caveats=[
            f"The sequence models see {len(items.HOURLY_LABS)} of the {len(items.LABS)} laboratory tests that the other"
            " algorithms see.",
            "Diagnosis coding moved from ICD-9 to ICD-10 in 2015, so some drift in the comorbidities is only coding.",
        ],
    )
