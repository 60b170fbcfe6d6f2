"""A study's cohort of cases, with the cases that each inclusion rule left and left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from rankshift_assets.engine.results import Result, frame_of
from rankshift_assets.errors import InputError

EXCLUDED_COLUMNS = ["case_id", "rule", "rule_number", "era", "outcome"]
"""The columns of a table of excluded cases.

`rule` is the label of the first rule that a case failed, and `rule_number` is that rule's position in the attrition
table. The era and the outcome are missing where they are not known.
"""


@dataclass(frozen=True)
class Cohort:
    """The cases that a data source gives to a study, with the counts and warnings from selecting them."""

    cases: pd.DataFrame
    """One row for each case, sorted by case_id. The columns include patient_id, outcome, time, era and perhaps site."""
    attrition: pd.DataFrame
    """The numbers of cases and of positive cases that were left after each inclusion rule."""
    excluded: pd.DataFrame
    """One row for each case that a rule left out, with `EXCLUDED_COLUMNS` and any columns that describe the case."""
    counts: dict[str, int] = field(default_factory=dict)
    """Further counts that the source made, by name, such as the number of cases whose outcome is not yet known."""
    warnings: list[str] = field(default_factory=list)


class AttritionRow(Result):
    """The numbers of cases and of positive cases that were left after the inclusion rule named `step`."""

    step: str
    cases: int
    positives: int


class Attrition:
    """Applies inclusion rules to a table of cases one after another, for a study's flow chart.

    It counts the cases that remain after each rule, and records which cases each rule excluded.
    """

    def __init__(
        self, step: str, cases: pd.DataFrame, earlier: Sequence[AttritionRow] = (), excluded: pd.DataFrame | None = None
    ) -> None:
        """Start from `cases`, counted under the label `step`.

        `earlier` holds the counts of rules that were already applied, and `excluded` the cases that they left out.
        """
        self.cases = cases
        self._rows = list(earlier)
        self._excluded = [] if excluded is None or excluded.empty else [excluded]
        self.keep(step, pd.Series(True, cases.index))

    def keep(self, step: str, passes: pd.Series) -> None:
        """Keep the cases for which `passes` is true, and count them under the label `step`. A missing value fails."""
        is_kept = passes.loc[self.cases.index].fillna(False).astype(bool)
        leaving = self.cases.filter(EXCLUDED_COLUMNS)[~is_kept].assign(rule=step, rule_number=len(self._rows))
        self._excluded.append(leaving)
        self.cases = self.cases[is_kept]
        self._rows.append(AttritionRow(step=step, cases=len(self.cases), positives=int(self.cases["outcome"].sum())))

    @property
    def table(self) -> pd.DataFrame:
        return frame_of(self._rows)

    @property
    def excluded(self) -> pd.DataFrame:
        """A table with a row for each case that was excluded, in the order of the rules.

        The columns include the case's id, the first rule that it failed, and its era and outcome where known.
        """
        excluded = pd.concat(self._excluded, ignore_index=True)
        if excluded["case_id"].dtype == object:
            # The ids of the included cases are whole numbers, and those of some excluded cases are not.
            excluded["case_id"] = excluded["case_id"].astype("str")
        return excluded.astype({"rule": "str", "era": "str", "outcome": float})

    def cohort(self, columns: list[str], warnings: Sequence[str] = ()) -> Cohort:
        """Return the remaining cases as a cohort with the given columns. Raise an `InputError` if no case remains."""
        if self.cases.empty:
            emptying_rule = next(row.step for row in self._rows if not row.cases)
            raise InputError(
                f"No case is left after the rule '{emptying_rule}'. Check 'eras' and the source's settings."
            )
        cases = self.cases[columns].astype({"outcome": "int64"}).sort_values("case_id", ignore_index=True)
        return Cohort(cases, self.table, self.excluded, warnings=list(warnings))
