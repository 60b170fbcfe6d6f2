"""What every source hands on, and the pieces that all sources build it from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from pydantic import BaseModel

from rankshift_assets import checks
from rankshift_assets.errors import InputError
from rankshift_assets.sources.release import Release
from rankshift_assets.steps import Check, Json, Step, Work, write_json

SHARED_CODE = ("sources/interface.py", "sql.py")


class Signal(BaseModel):
    """A signal and the predictors made from it. `flag` names the one that says whether it has any row."""

    name: str
    statistics: tuple[str, ...]
    flag: str | None = None
    hourly: bool = True


@dataclass(frozen=True)
class Cohort:
    """`cases` holds case_id, patient_id, outcome, time and era, sorted by case_id."""

    cases: pd.DataFrame
    attrition: pd.DataFrame


class Attrition:
    """Applies one rule after another, and counts what each leaves."""

    def __init__(self, step: str, cases: pd.DataFrame) -> None:
        self.cases = cases
        self._rows: list[Json] = []
        self.keep(step, pd.Series(True, cases.index))

    def keep(self, step: str, passes: pd.Series) -> None:
        self.cases = self.cases[passes.loc[self.cases.index].fillna(False).astype(bool)]
        self._rows.append({"step": step, "cases": len(self.cases), "positives": int(self.cases["outcome"].sum())})

    def cohort(self, columns: list[str]) -> Cohort:
        if self.cases.empty:
            last = next(row["step"] for row in self._rows if not row["cases"])
            raise InputError(f"No case is left after the rule '{last}'. Check 'eras' and the source's settings.")
        cases = self.cases[columns].astype({"outcome": "int64"}).sort_values("case_id", ignore_index=True)
        return Cohort(cases, pd.DataFrame(self._rows))


@dataclass(frozen=True)
class SourceSteps:
    """A source's steps. Each stored table is named after its asset, and has a row for each case of the cohort.

    `measurements` instead holds case_id, hour, signal and value, beside signals.json.
    """

    release: Step
    cohort: Step
    static_predictors: Step
    subgroups: Step
    reference_scores: Step
    read_cohort: Callable[[Any], Cohort]
    """Builds the cohort from a DuckDB connection and stores nothing: a quick look before a long scan."""
    measurements: Step | None = None
    extract: Step | None = None
    drop_predictors: list[str] = field(default_factory=list)
    published: dict[str, str] = field(default_factory=dict)
    """Published findings to print beside ours, by the finding's key."""
    description: str = ""
    caveats: list[str] = field(default_factory=list)


def release_step(release: Release) -> Step:
    def describe(_: Work, **identity: Any) -> Json:
        files = [
            {"file": file.path.name, "bytes": file.stamp[0], "sha256": file.sha256} for file in release.files.values()
        ]
        return {"release": release.label, "synthetic": release.synthetic, "files": files}

    return Step("release", describe, code=(), settings=release.identity)


def reading(release: Release, make: Callable[..., Json]) -> Callable[..., Json]:
    """`make` for a step that reads the release's files: its result counts only if they did not change meanwhile."""

    def guarded(work: Work, **settings: Any) -> Json:
        try:
            return make(work, release, **settings)
        finally:
            release.require_unchanged()

    return guarded


def save_cohort(work: Work, cohort: Cohort) -> Json:
    work.save("cohort", cohort.cases)
    work.save("attrition", cohort.attrition)
    by_era = cohort.cases.groupby("era")["outcome"].agg(cases="size", positives="sum")
    return {
        "cases": len(cohort.cases),
        "positives": cohort.cases["outcome"].sum(),
        "attrition": cohort.attrition.to_dict("records"),
        "eras": by_era.reindex(checks.ERAS, fill_value=0).reset_index().to_dict("records"),
    }


def save_columns(work: Work, name: str, table: pd.DataFrame) -> Json:
    work.save(name, table)
    return {"cases": len(table), "columns": list(table.columns[1:])}


def save_measurements(work: Work, table: pd.DataFrame, signals: list[Signal], rejected: pd.DataFrame) -> Json:
    work.save("measurements", table)
    write_json(work.folder / "signals.json", signals)
    return {"measurements": len(table), "signals": len(signals), "rejected": rejected.to_dict("records")}


def window_check(window_hours: int) -> Check:
    return Check(
        "inside_window",
        "Every measurement lies inside the prediction window.",
        lambda work: checks.outside_the_window(work.saved("measurements"), window_hours),
        blocking=True,
    )
