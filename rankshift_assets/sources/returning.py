"""Patients who come back after a model has learnt from them. One outcome event must not lie on both sides."""

import math
from dataclasses import dataclass, replace

import pandas as pd

from rankshift_assets.engine.step import Check
from rankshift_assets.errors import InputError
from rankshift_assets.sources.censoring import LEAST_FOLLOWED, has_horizon, reweighted, share_followed
from rankshift_assets.sources.cohort import Attrition, AttritionRow, Cohort
from rankshift_assets.sources.eras import ERAS
from rankshift_assets.sources.interface import ReadContext, Reader


def _within(delay: float, earlier: pd.Series, later: pd.Series) -> pd.Series:
    """Return whether `later` may lie within `delay` of `earlier`.

    A whole number or a month stands for all of itself.
    """
    if not delay:
        return later <= earlier
    if not pd.api.types.is_datetime64_any_dtype(later):
        return later - earlier <= (delay if (later % 1).any() else math.ceil(delay))
    if (later == later.dt.normalize()).all():
        earlier = earlier + pd.offsets.MonthEnd(0) if later.dt.is_month_start.all() else earlier
        delay = math.ceil(delay)
    return (later - earlier) / pd.Timedelta(days=1) <= delay


@dataclass(frozen=True)
class ReturningRule:
    keep: bool = True
    outcome_delay: float | None = None

    def needs_delay(self, cases: pd.DataFrame) -> bool:
        return self.keep and self.outcome_delay is None and has_horizon(cases)

    def excluded(self, later: pd.DataFrame, earlier: pd.DataFrame) -> pd.Series:
        """Return which `later` cases leave: those that may share an event with `earlier` ones, or are not kept."""
        returns = later["patient_id"].isin(earlier["patient_id"])
        if not self.keep or self.needs_delay(later) or not returns.any():
            return returns
        last = earlier.groupby("patient_id")["time"].max().reindex(later["patient_id"]).set_axis(later.index)
        return returns & _within(self.outcome_delay or 0, last, later["time"])


def _require_follow_up(cases: pd.DataFrame) -> None:
    for era, own in cases.groupby("era"):
        if (followed := share_followed(own)) < LEAST_FOLLOWED:
            raise InputError(
                f"source.outcome.horizon: in the {era} era only {followed:.0%} of the cases would be followed to the"
                f" horizon, and weighting for censoring needs {LEAST_FOLLOWED:.0%}. Shorten 'horizon', or end the"
                " eras sooner."
            )


def study_cohort(cohort: Cohort, rule: ReturningRule) -> Cohort:
    """Return the cohort without the cases that `rule` excludes, and with the columns `returning` and `weight`."""
    cases = cohort.cases
    order = cohort.cases["era"].map(ERAS.index)
    returning = order > order.groupby(cases["patient_id"]).transform("min")
    if returning.any():
        if rule.needs_delay(cases):
            raise InputError(
                "analysis.outcome_delay is missing. Some patients have cases in several eras, and one event could be"
                " the outcome of two. Give the horizon there, in days where 'time' is a date and otherwise in the unit"
                " of 'time'; or set 'designs.returning_patients: drop'."
            )
        leaves = pd.concat(rule.excluded(cases[order == at], cases[order < at]) for at in range(len(ERAS)))
        *earlier, last = AttritionRow.rows_of(cohort.attrition)
        attrition = Attrition(last.step, cases, earlier)
        label = "Not within the outcome's delay of the patient's case in an earlier era"
        attrition.keep(label if rule.keep else "In the patient's earliest era", ~leaves)
        cohort = replace(cohort, attrition=attrition.table)
        cases = attrition.cases
    cases = cases.assign(returning=returning, weight=1.0).reset_index(drop=True)
    _require_follow_up(cases)
    return replace(cohort, cases=reweighted(cases))


class StudyCohort(Reader[Cohort]):
    """Any source's cohort, under the study's rule for returning patients and weighted for censoring."""

    version = 1

    source: Reader[Cohort]
    returning: ReturningRule

    def read(self, context: ReadContext) -> Cohort:
        return study_cohort(self.source.read(context), self.returning)

    def checks(self) -> tuple[Check, ...]:
        return self.source.checks()
