"""Finds the cases that are too recent to evaluate, because their outcomes are still being recorded.

Deaths are often recorded sooner than survivals. So a recent case is left out even if its own outcome is known, since
counting it would make the outcome look more common than it is.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

TOO_RECENT = "too_recent"
"""The key in `Cohort.counts` for the number of cases that are too recent to evaluate."""
OUTCOME_MISSING = "outcome_missing"
"""The key in `Cohort.counts` for the number of older cases that have no recorded outcome."""
OUTCOME_OVERDUE = "outcome_overdue"
"""The key in `Cohort.counts` for the pending cases whose outcomes are overdue. It is set only if there are any."""
AFTER_EVENT = "scores_after_event"
"""The key in `Cohort.counts` for the number of a deployed model's scores that were excluded as made too late.

Such a score was made at or after the event that it should have predicted.
"""
LEAST_DEVIANCE = 10.0
"""The drop in deviance that is needed to conclude that the share of unknown outcomes rises at some time."""


def _log_likelihood(unknown: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """Return the highest binomial log likelihood of `unknown` outcomes among `cases`, without its constant term."""
    share = unknown / cases
    return scipy.special.xlogy(unknown, share) + scipy.special.xlogy(cases - unknown, 1 - share)


def still_arriving(time: pd.Series, unknown: pd.Series) -> pd.Series:
    """Return whether each case lies in a final stretch of time in which unknown outcomes are clearly more common.

    The stretch starts at the most likely change point in the share of unknown outcomes. The search is then repeated on
    the earlier cases, because the share can rise gradually. A steady rate of missing outcomes marks no case.
    """
    if not unknown.any():
        return pd.Series(False, time.index)
    by_time = unknown.groupby(time).agg(["sum", "size"]).cumsum()
    unknown_so_far = by_time["sum"].to_numpy(float)
    cases_so_far = by_time["size"].to_numpy(float)
    last = len(by_time) - 1
    while last > 0:
        unknown_before = unknown_so_far[:last]
        cases_before = cases_so_far[:last]
        unknown_after = unknown_so_far[last] - unknown_before
        cases_after = cases_so_far[last] - cases_before
        with_change = _log_likelihood(unknown_before, cases_before) + _log_likelihood(unknown_after, cases_after)
        gain = with_change - _log_likelihood(unknown_so_far[last], cases_so_far[last])
        gain[unknown_after / cases_after <= unknown_before / cases_before] = 0
        if 2 * gain.max() < LEAST_DEVIANCE:
            break
        last = int(gain.argmax())
    return time > by_time.index[last]


def within_delay(time: pd.Series, delay: float, latest: pd.Timestamp | float) -> pd.Series:
    """Return whether each time is less than `delay` before `latest`. For dates, `delay` is in days."""
    waited = latest - time
    if pd.api.types.is_timedelta64_dtype(waited):
        waited = waited / pd.Timedelta(days=1)
    return waited < delay


@dataclass(frozen=True)
class PendingRule:
    """The rule that decides which cases are too recent to evaluate, because their outcomes may still be arriving."""

    outcome_delay: float | None
    """How long after a case its outcome is known, if the study says: in days for dates, otherwise in the times' unit.
    """

    def too_recent(
        self,
        cases: pd.DataFrame,
        recorded: pd.Series,
        horizon_hours: float | None = None,
        extracted: pd.Timestamp | float | None = None,
    ) -> pd.Series:
        """Return whether each case is too recent to evaluate. `recorded` says whether the case has an outcome.

        A score is also too recent if its `horizon_hours` had not passed when the data were `extracted`. By default the
        data are taken to have been extracted at the time of the latest case.
        """
        if "time" not in cases or cases.empty:
            return pd.Series(False, cases.index)
        time = cases["time"]
        recent = pd.Series(False, cases.index)
        if "follow_up" in cases:
            followed = recorded & ~cases["censored"] & (cases["follow_up"] == cases["follow_up"].max())
            latest_complete_negative = time[followed & (cases["outcome"] == 0)].max()
            recent = time > latest_complete_negative
        elif self.outcome_delay or horizon_hours:
            delay = max(self.outcome_delay or 0, (horizon_hours or 0) / 24)
            recent = within_delay(time, delay, time.max() if extracted is None else extracted)
        if recorded.all():
            return recent
        counted = cases[~recent]
        if "encounter_id" in cases:
            # An encounter's blank outcome repeats in all its scores, and counts once, at the time of its first score.
            counted = counted.loc[counted.groupby("encounter_id", sort=False)["time"].idxmin()]
        is_arriving = still_arriving(counted["time"], ~recorded[counted.index])
        return recent | (time >= counted["time"][is_arriving].min())

    def overdue(self, cases: pd.DataFrame, recorded: pd.Series, is_pending: pd.Series) -> int:
        """Count the pending cases that are older than `outcome_delay` and still have no `recorded` outcome.

        `is_pending` marks the cases left out as too recent. Return 0 unless over half of those that are older than the
        delay lack an outcome.
        """
        if self.outcome_delay is None or "time" not in cases or recorded.all():
            return 0
        is_due = is_pending & ~within_delay(cases["time"], self.outcome_delay, cases["time"].max())
        overdue = int((is_due & ~recorded).sum())
        return overdue if overdue > is_due.sum() / 2 else 0
