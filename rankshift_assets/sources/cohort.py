"""A study's cohort of cases, and its attrition: how many cases were left after each inclusion rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from rankshift_assets.engine.results import Result, frame_of
from rankshift_assets.errors import InputError


@dataclass(frozen=True)
class Cohort:
    """The cases that a data source gives to a study, with the counts and warnings from selecting them."""

    cases: pd.DataFrame
    """One row for each case, sorted by case_id. The columns include patient_id, outcome, time, era and perhaps site."""
    attrition: pd.DataFrame
    """The numbers of cases and of positive cases that were left after each inclusion rule."""
    counts: dict[str, int] = field(default_factory=dict)
    """Further counts that the source made, by name, such as the number of cases whose outcome is not yet known."""
    warnings: list[str] = field(default_factory=list)


class AttritionRow(Result):
    """The numbers of cases and of positive cases that were left after the inclusion rule named `step`."""

    step: str
    cases: int
    positives: int


class Attrition:
    """Applies inclusion rules to a table of cases one after another, and counts the cases left after each rule."""

    def __init__(self, step: str, cases: pd.DataFrame, earlier: Sequence[AttritionRow] = ()) -> None:
        """Start from `cases`, counted under the label `step`. `earlier` holds the counts of rules already applied."""
        self.cases = cases
        self._rows = list(earlier)
        self.keep(step, pd.Series(True, cases.index))

    def keep(self, step: str, passes: pd.Series) -> None:
        """Keep the cases for which `passes` is true, and count them under the label `step`. A missing value fails."""
        self.cases = self.cases[passes.loc[self.cases.index].fillna(False).astype(bool)]
        self._rows.append(AttritionRow(step=step, cases=len(self.cases), positives=int(self.cases["outcome"].sum())))

    @property
    def table(self) -> pd.DataFrame:
        return frame_of(self._rows)

    def cohort(self, columns: list[str], warnings: Sequence[str] = ()) -> Cohort:
        """Return the remaining cases as a cohort with the given columns. Raise an `InputError` if no case remains."""
        if self.cases.empty:
            emptying_rule = next(row.step for row in self._rows if not row.cases)
            raise InputError(
                f"No case is left after the rule '{emptying_rule}'. Check 'eras' and the source's settings."
            )
        cases = self.cases[columns].astype({"outcome": "int64"}).sort_values("case_id", ignore_index=True)
        return Cohort(cases, self.table, warnings=list(warnings))
