"""A cohort and its attrition: the cases that each of its rules left."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from rankshift_assets.engine.results import Result, frame_of
from rankshift_assets.errors import InputError


@dataclass(frozen=True)
class Cohort:
    """A source's cases, with case_id, patient_id, outcome, time, era and perhaps site, sorted by case_id."""

    cases: pd.DataFrame
    attrition: pd.DataFrame
    counts: dict[str, int] = field(default_factory=dict)
    """Whatever else the source counted."""
    warnings: list[str] = field(default_factory=list)


class AttritionRow(Result):
    step: str
    cases: int
    positives: int


class Attrition:
    """Applies one rule after another, and counts what each leaves."""

    def __init__(self, step: str, cases: pd.DataFrame, earlier: Sequence[AttritionRow] = ()) -> None:
        self.cases = cases
        self._rows = list(earlier)
        self.keep(step, pd.Series(True, cases.index))

    def keep(self, step: str, passes: pd.Series) -> None:
        self.cases = self.cases[passes.loc[self.cases.index].fillna(False).astype(bool)]
        self._rows.append(AttritionRow(step=step, cases=len(self.cases), positives=int(self.cases["outcome"].sum())))

    @property
    def table(self) -> pd.DataFrame:
        return frame_of(self._rows)

    def cohort(self, columns: list[str], warnings: Sequence[str] = ()) -> Cohort:
        if self.cases.empty:
            last = next(row.step for row in self._rows if not row.cases)
            raise InputError(f"No case is left after the rule '{last}'. Check 'eras' and the source's settings.")
        cases = self.cases[columns].astype({"outcome": "int64"}).sort_values("case_id", ignore_index=True)
        return Cohort(cases, self.table, warnings=list(warnings))
