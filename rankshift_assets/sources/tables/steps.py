"""The steps of a source made of the user's tables."""

from typing import Any

import pandas as pd

from rankshift_assets.sources import interface
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.sources.tables import cases, measurements, values
from rankshift_assets.sources.tables.reading import Table
from rankshift_assets.steps import Json, Step, Work, digest
from rankshift_assets.study import Eras, TablesSource

CODE = ("sources/tables", *interface.SHARED_CODE)


def find_release(source: TablesSource, checksums: Checksums) -> Release:
    paths = {"cases": source.cases} | ({"measurements": source.measurements.path} if source.measurements else {})
    files = {name: checksums.examine(path) for name, path in paths.items()}
    return Release(label=f"tables {digest([file.sha256 for file in files.values()])[:8]}", files=files)


def _cohort(work: Work, release: Release, **rules: Any) -> Json:
    return interface.save_cohort(work, cases.build_cohort(release.files["cases"].path, **rules))


def _rows(work: Work, release: Release, id: str | None, columns: list[str]) -> Table:
    if not columns:
        return Table(release.files["cases"].path, pd.DataFrame())
    return cases.read_for_cohort(release.files["cases"].path, id, columns, work.cohort)


def _save(work: Work, name: str, columns: dict[str, pd.Series]) -> Json:
    aligned = {name: column.reset_index(drop=True) for name, column in columns.items()}
    return interface.save_columns(work, name, pd.DataFrame({"case_id": work.cohort["case_id"], **aligned}))


def _static_predictors(
    work: Work, release: Release, id: str | None, columns: list[str], categorical: list[str]
) -> Json:
    return _save(work, "static_predictors", cases.predictors(_rows(work, release, id, columns), columns, categorical))


def _subgroups(work: Work, release: Release, id: str | None, columns: list[str], categorical: list[str]) -> Json:
    read = cases.predictors(_rows(work, release, id, columns), columns, categorical)
    return _save(work, "subgroups", {name: cases.as_subgroup(column) for name, column in read.items()})


def _reference_scores(work: Work, release: Release, id: str | None, columns: list[str]) -> Json:
    table = _rows(work, release, id, columns)
    return _save(work, "reference_scores", {name: values.numbers(table, name) for name in columns})


def _extract(work: Work, release: Release, **columns: Any) -> Json:
    rows = measurements.read_measurements(release.files["measurements"].path, **columns)
    work.save("rows", rows)
    return {"rows": len(rows), "signals": rows["signal"].nunique()}


def _measurements(
    work: Work, release: Release, id: str, start: str | None, day_first: bool | None, **window: Any
) -> Json:
    starts = values.dates(_rows(work, release, id, [start]), start, day_first) if start else None
    rows = work.inputs["extract"].frame("rows")
    return interface.save_measurements(work, *measurements.in_window(rows, work.cohort["case_id"], starts, **window))


def table_steps(source: TablesSource, eras: Eras, release: Release) -> interface.SourceSteps:
    root = interface.release_step(release)
    rules: Json = source.model_dump(include={"id", "patient", "outcome", "time", "positive", "day_first"}) | {
        "eras": eras
    }
    cohort = Step("cohort", interface.reading(release, _cohort), CODE, {"release": root}, rules)
    inputs = {"release": root, "cohort": cohort}

    def columns_step(asset: str, make: Any, columns: list[str], *, typed: bool = True) -> Step:
        settings: Json = {"id": source.id, "columns": columns}
        if typed:
            settings["categorical"] = sorted(cases.among(source.categorical, columns))
        return Step(asset, interface.reading(release, make), CODE, inputs, settings)

    extracted = measured = None
    if long := source.measurements:
        shared = {"id": source.id, "day_first": source.day_first}
        columns = shared | long.model_dump(include={"signal", "value", "hour", "timestamp", "signals"})
        extracted = Step("extract", interface.reading(release, _extract), CODE, {"release": root}, columns)
        measured = Step(
            "measurements",
            interface.reading(release, _measurements),
            CODE,
            inputs | {"extract": extracted},
            shared | long.model_dump(include={"start", "window_hours", "limits"}),
            checks=(interface.window_check(long.window_hours),),
        )
    return interface.SourceSteps(
        release=root,
        cohort=cohort,
        extract=extracted,
        measurements=measured,
        static_predictors=columns_step("static_predictors", _static_predictors, source.predictors),
        subgroups=columns_step("subgroups", _subgroups, source.subgroups),
        reference_scores=columns_step("reference_scores", _reference_scores, source.reference_scores, typed=False),
        read_cohort=lambda _: cases.build_cohort(release.files["cases"].path, **rules),
        description=(
            f"Cases were the rows of {source.cases.name}, placed in an era by '{source.time}'."
            f" The outcome was '{source.outcome}'."
            + (f" Measurements came from the first {long.window_hours} hours." if long else "")
        ),
    )
