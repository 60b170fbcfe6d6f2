"""A model's scores and outcomes in the order of time, as monitoring reads them, with no event counted twice."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

Time = float | str
"""A published time: a day as YYYY-MM-DD, or a number where the table's times are numbers."""

MICROSECONDS_AN_HOUR = 3_600_000_000


def published_time(time: np.datetime64 | pd.Timestamp | float) -> Time:
    """Return a date and time as its day, and a numeric time as a number."""
    if isinstance(time, np.datetime64 | pd.Timestamp):
        return f"{pd.Timestamp(time):%Y-%m-%d}"
    return float(time)


def start_of_day(time: np.datetime64 | float) -> np.datetime64 | float:
    """Return the midnight at which the day of a date and time begins. A numeric time is returned as it is."""
    return time.astype("datetime64[D]").astype(time.dtype) if isinstance(time, np.datetime64) else time


@dataclass(frozen=True)
class Stream:
    """Cases with a known outcome, in the order of time. Each array has one entry for each case."""

    score: np.ndarray
    """The model's risks or, if `is_probability` is false, points that are higher where the outcome is likelier."""
    outcome: np.ndarray
    weight: np.ndarray
    """The inverse probability of censoring weights, by which these cases stand in for the censored ones."""
    patient: np.ndarray
    """A whole number for each patient. Intervals treat the cases of one patient as a cluster."""
    time: np.ndarray | None
    is_probability: bool

    @classmethod
    def of(cls, cases: pd.DataFrame, *, is_probability: bool = True) -> Self:
        """Return the uncensored cases of a table with `risk`, `outcome`, `weight`, `patient_id` and maybe `time`."""
        known = np.flatnonzero(cases["weight"].to_numpy() > 0)
        time = None
        if "time" in cases:
            time = cases["time"].to_numpy()
            known = known[np.argsort(time[known], kind="stable")]
            time = time[known]
        return cls(
            score=cases["risk"].to_numpy(float)[known],
            outcome=cases["outcome"].to_numpy(float)[known],
            weight=cases["weight"].to_numpy(float)[known],
            patient=pd.factorize(cases["patient_id"])[0][known],
            time=time,
            is_probability=is_probability,
        )

    def __len__(self) -> int:
        return len(self.score)

    def between(self, start: int, end: int) -> "Stream":
        """Return the cases from position `start` up to, and not including, position `end`."""
        return Stream(
            score=self.score[start:end],
            outcome=self.outcome[start:end],
            weight=self.weight[start:end],
            patient=self.patient[start:end],
            time=None if self.time is None else self.time[start:end],
            is_probability=self.is_probability,
        )

    @property
    def rarer_class(self) -> int:
        """The number of cases with the outcome, or of cases without it if those are fewer."""
        positives = int(self.outcome.sum())
        return min(positives, len(self) - positives)


def scores_with_new_outcomes(log: pd.DataFrame, horizon_hours: float | None) -> pd.DataFrame:
    """Return the rows of a log of repeated scores whose outcomes do not repeat those of earlier rows.

    The log has `encounter_id` and maybe `time`. Without a horizon the outcome is the encounter's, so only its first
    score is returned. With a horizon, its first score is returned, and then each next score that is at least
    `horizon_hours` later, so that no two rows can share an event. The choice never depends on what happened later.
    """
    encounter = pd.factorize(log["encounter_id"])[0]
    if "time" not in log or log.empty:
        return log.drop_duplicates("encounter_id")
    time = log["time"].to_numpy()
    order = np.lexsort([time, encounter])
    encounter = encounter[order]
    chosen = np.flatnonzero(np.diff(encounter, prepend=-1))
    if horizon_hours is None:
        return log.iloc[np.sort(order[chosen])]
    horizon: np.timedelta64 | float = horizon_hours
    if np.issubdtype(time.dtype, np.datetime64):
        horizon = np.timedelta64(round(horizon_hours * MICROSECONDS_AN_HOUR), "us")
    # Encounter and rank of time are packed into one sorted number, so that one search serves all encounters.
    distinct_times, time_rank = np.unique(time[order], return_inverse=True)
    rank_after_horizon = np.searchsorted(distinct_times, distinct_times + horizon)
    offset = encounter.astype(np.int64) * (len(distinct_times) + 1)
    packed = offset + time_rank
    is_chosen = np.zeros(len(log), bool)
    while len(chosen):
        is_chosen[order[chosen]] = True
        following = np.searchsorted(packed, offset[chosen] + rank_after_horizon[time_rank[chosen]])
        following = np.maximum(following, chosen + 1)
        is_in_log = following < len(log)
        following = following[is_in_log]
        chosen = following[encounter[following] == encounter[chosen[is_in_log]]]
    return log[is_chosen]
