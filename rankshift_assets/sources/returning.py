"""The rule for patients who have cases both in a model's training data and in a later era.

A later case is left out if it is so close to an earlier one that a single event could be the outcome of both.
"""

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
    """Return whether each `later` time may lie within `delay` of the `earlier` time. For dates, `delay` is in days.

    Times that are given only as whole numbers, days or months may lie anywhere in that unit, so the doubt counts as
    being within the delay.
    """
    if not delay:
        return later <= earlier
    if not pd.api.types.is_datetime64_any_dtype(later):
        has_fractions = (later % 1).any()
        return later - earlier <= (delay if has_fractions else math.ceil(delay))
    are_whole_days = (later == later.dt.normalize()).all()
    if are_whole_days:
        delay = math.ceil(delay)
        if later.dt.is_month_start.all():
            earlier = earlier + pd.offsets.MonthEnd(0)
    return (later - earlier) / pd.Timedelta(days=1) <= delay


@dataclass(frozen=True)
class ReturningRule:
    """Decides which later cases are left out when their patient also has a case in an earlier era or split."""

    keep: bool = True
    """Whether a case may stay in the study although its patient has a case in an earlier era or split.

    Even if so, a case within `outcome_delay` of the earlier one is left out.
    """
    outcome_delay: float | None = None
    """How long after a case its outcome is known: in days if times are dates, otherwise in the times' unit."""

    def needs_delay(self, cases: pd.DataFrame) -> bool:
        """Return whether the study must give an `outcome_delay` and has not.

        It must if patients' later cases are kept and the outcome is an event within a time horizon, since one event
        could then be the outcome of two cases.
        """
        return self.keep and self.outcome_delay is None and has_horizon(cases)

    def excluded(self, later: pd.DataFrame, earlier: pd.DataFrame) -> pd.Series:
        """Return whether each `later` case must be left out because its patient is among the `earlier` cases."""
        returns = later["patient_id"].isin(earlier["patient_id"])
        if not self.keep or self.needs_delay(later) or not returns.any():
            return returns
        last_time_by_patient = earlier.groupby("patient_id")["time"].max()
        last_earlier_time = last_time_by_patient.reindex(later["patient_id"]).set_axis(later.index)
        return returns & _within(self.outcome_delay or 0, last_earlier_time, later["time"])


def _require_follow_up(cases: pd.DataFrame) -> None:
    """Raise an `InputError` if too few cases of some era are followed to the horizon for censoring weights to work."""
    if not has_horizon(cases):
        return
    for era, era_cases in cases.groupby("era"):
        followed = share_followed(era_cases)
        if followed < LEAST_FOLLOWED:
            raise InputError(
                f"source.outcome.horizon: in the {era} era only {followed:.0%} of the cases would be followed to the"
                f" horizon, and weighting for censoring needs {LEAST_FOLLOWED:.0%}. Shorten 'horizon', or end the"
                " eras sooner."
            )


def study_cohort(cohort: Cohort, rule: ReturningRule) -> Cohort:
    """Return the cohort without the cases that `rule` excludes, and with the columns `returning` and `weight`."""
    cases = cohort.cases
    era_index = cases["era"].map({era: position for position, era in enumerate(ERAS)})
    returning = era_index > era_index.groupby(cases["patient_id"]).transform("min")
    if returning.any():
        if rule.needs_delay(cases):
            raise InputError(
                "analysis.outcome_delay is missing. Some patients have cases in several eras, and one event could be"
                " the outcome of two. Give the horizon there, in days where 'time' is a date and otherwise in the unit"
                " of 'time'; or set 'designs.returning_patients: drop'."
            )
        excluded = pd.concat(rule.excluded(cases[era_index == era], cases[era_index < era]) for era in range(len(ERAS)))
        *earlier, last = AttritionRow.rows_of(cohort.attrition)
        attrition = Attrition(last.step, cases, earlier, cohort.excluded)
        label = "Not within the outcome's delay of the patient's case in an earlier era"
        attrition.keep(label if rule.keep else "In the patient's earliest era", ~excluded)
        cohort = replace(cohort, attrition=attrition.table, excluded=attrition.excluded)
        cases = attrition.cases
    cases = cases.assign(returning=returning, weight=1.0).reset_index(drop=True)
    _require_follow_up(cases)
    return replace(cohort, cases=reweighted(cases))


class StudyCohort(Reader[Cohort]):
    """Wraps a source's cohort reader, to apply the study's rule for returning patients and add censoring weights."""

    version = 2

    source: Reader[Cohort]
    returning: ReturningRule

    def read(self, context: ReadContext) -> Cohort:
        return study_cohort(self.source.read(context), self.returning)

    def checks(self) -> tuple[Check, ...]:
        return self.source.checks()
