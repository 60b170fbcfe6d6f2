"""Cases whose outcomes are still arriving.

Deaths are often recorded sooner than survivals. So a recent case is pending even if its own outcome is known: to
count it would make the outcome look more common than it is.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import xlogy

TOO_RECENT = "too_recent"
OUTCOME_MISSING = "outcome_missing"
"""The keys of a cohort's counts of pending cases."""
LEAST_DEVIANCE = 10.0
"""How much better a higher share of unknown outcomes from some time on must fit than a steady share."""


def _log_likelihood(unknown: np.ndarray, cases: np.ndarray) -> np.ndarray:
    return xlogy(unknown, unknown / cases) + xlogy(cases - unknown, 1 - unknown / cases)


def still_arriving(time: pd.Series, unknown: pd.Series) -> pd.Series:
    """Return which cases lie in the last stretch of time, in which unknown outcomes are clearly more common.

    Its start is the change point of a binomial share. The search is repeated on what lies before, since the share
    can rise gradually. Outcomes that are lost at a steady rate start no such stretch.
    """
    by_time = unknown.groupby(time).agg(["sum", "size"]).cumsum()
    lost = by_time["sum"].to_numpy(float)
    cases = by_time["size"].to_numpy(float)
    end = len(by_time)
    while end > 1:
        early = (lost[: end - 1], cases[: end - 1])
        late = (lost[end - 1] - lost[: end - 1], cases[end - 1] - cases[: end - 1])
        gain = _log_likelihood(*early) + _log_likelihood(*late) - _log_likelihood(lost[end - 1], cases[end - 1])
        gain[late[0] / late[1] <= early[0] / early[1]] = 0
        if 2 * gain.max() < LEAST_DEVIANCE:
            break
        end = int(gain.argmax()) + 1
    return time > by_time.index[end - 1] if end else pd.Series(False, time.index)


def within_delay(time: pd.Series, delay: float, latest: pd.Timestamp | float) -> pd.Series:
    """Return which cases began less than `delay` before `latest`: in days, or in the times' own unit."""
    waited = latest - time
    return (waited / pd.Timedelta(days=1) if pd.api.types.is_timedelta64_dtype(waited) else waited) < delay


@dataclass(frozen=True)
class PendingRule:
    outcome_delay: float | None

    def too_recent(self, cases: pd.DataFrame, recorded: pd.Series) -> pd.Series:
        """Return which cases are too recent to judge. The table is taken as made at its latest case's time."""
        if "time" not in cases or cases.empty:
            return pd.Series(False, cases.index)
        time = cases["time"]
        recent = pd.Series(False, cases.index)
        if "follow_up" in cases:
            followed = recorded & ~cases["censored"] & (cases["follow_up"] == cases["follow_up"].max())
            recent = time > time[followed & (cases["outcome"] == 0)].max()
        elif self.outcome_delay:
            recent = within_delay(time, self.outcome_delay, time.max())
        return recent | still_arriving(time[~recent], ~recorded[~recent]).reindex(cases.index, fill_value=False)
