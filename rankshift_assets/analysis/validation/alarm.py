"""A sequential alarm on calibration: two Shiryaev-Roberts charts, one for each direction.

For each case in the order of prediction, with risk p, outcome y, the odds ratio A to detect and the tolerance d:

    p0 = expit(logit p + log d)      L = A^y / (1 - p0 + A p0)      R = (R + 1) L, from R = 0

The second chart has 1/A and 1/d. While the true odds are within d of the model's, E[L] <= 1, so the charts' mean grows
by at most 1 a case in expectation. By Doob's inequality it reaches N / level within N cases with a chance of at most
`level`, however often it is looked at.
"""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from rankshift_assets.analysis.clinical.calibration import RISK_CLIP
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.engine.results import Result
from rankshift_assets.sources.pending import still_arriving

MOST_CENSORED = 0.01
"""The share of censored cases that may be passed over. It moves the odds far less than the tolerance does."""
WITNESSES = 200
LEAST_STILL_THERE = 0.8

NotMonitored = Literal["no_time", "censored", "incomplete"]


class Alarm(Result):
    time: float | str
    """The day, or the time as a number, of the case that raised it."""
    direction: Literal["too_low", "too_high"]
    """Of the risks."""

    @property
    def in_words(self) -> str:
        if isinstance(self.time, str):
            when = f"on {self.time}"
        else:
            when = f"{'in' if self.time in range(1900, 2300) else 'at the time'} {self.time:.12g}"
        return f"the alarm was raised {when}, for risks that are {self.direction.replace('_', ' ')}"


class RaisedAlarm(Result):
    """An alarm as it is kept from run to run. It is private, since `witnesses` are hashes of cases that led to it."""

    alarm: Alarm
    monitor: MonitorConfig
    witnesses: list[int]


def log_chart(risk: np.ndarray, outcome: np.ndarray, odds_ratio: float, tolerance: float) -> np.ndarray:
    """Return log R after each case. R sums, over each case as the start of a change, the product of L since."""
    null = expit(logit(risk.clip(RISK_CLIP, 1 - RISK_CLIP)) + np.log(tolerance))
    total = np.cumsum(outcome * np.log(odds_ratio) - np.log1p((odds_ratio - 1) * null))
    return total + np.logaddexp.accumulate(-np.append(0, total[:-1]))


def first_alarm(risk: np.ndarray, outcome: np.ndarray, monitor: MonitorConfig) -> tuple[int, bool] | None:
    """Return the position of the case that raises the alarm, and whether the risks are too low."""
    low = log_chart(risk, outcome, monitor.odds_ratio, monitor.tolerance)
    high = log_chart(risk, outcome, 1 / monitor.odds_ratio, 1 / monitor.tolerance)
    (crossed,) = np.nonzero(np.logaddexp(low, high) - np.log(2) >= np.log(monitor.cases / monitor.level))
    return (int(crossed[0]), bool(low[crossed[0]] > high[crossed[0]])) if len(crossed) else None


def stream_of(cases: pd.DataFrame) -> pd.DataFrame | NotMonitored:
    """Return the cases that enter the charts, in order, or why none can. Ties are ordered by a hash of the id."""
    if "time" not in cases:
        return "no_time"
    if (censored := cases["weight"] == 0).any():
        settled = ~still_arriving(cases["time"], censored)
        if censored[settled].mean() > MOST_CENSORED:
            return "censored"
        cases = cases[settled & ~censored]
    tie_break = pd.util.hash_array(cases["case_id"].astype("str").to_numpy(object))
    return cases.iloc[np.lexsort([tie_break, cases["time"].to_numpy()])]


def _hashes(stream: pd.DataFrame) -> np.ndarray:
    time = stream["time"]
    time = time.dt.as_unit("us") if pd.api.types.is_datetime64_any_dtype(time) else time.astype(float)
    told_by = {"time": time, "risk": stream["risk"].round(4), "outcome": stream["outcome"]}
    return pd.util.hash_pandas_object(pd.DataFrame(told_by), index=False).to_numpy()


def still_stands(earlier: RaisedAlarm | None, cases: pd.DataFrame, monitor: MonitorConfig) -> bool:
    """Return whether an earlier alarm is of these cases: the settings are the same, and its cases are still there."""
    if earlier is None or earlier.monitor != monitor or "time" not in cases:
        return False
    return bool(np.isin(np.array(earlier.witnesses, np.uint64), _hashes(cases)).mean() >= LEAST_STILL_THERE)


def watch(stream: pd.DataFrame, monitor: MonitorConfig) -> RaisedAlarm | None:
    if stream.empty or not (found := first_alarm(stream["risk"].to_numpy(), stream["outcome"].to_numpy(), monitor)):
        return None
    at, too_low = found
    time = stream["time"].iloc[at]
    alarm = Alarm(
        time=f"{time:%Y-%m-%d}" if isinstance(time, pd.Timestamp) else float(time),
        direction="too_low" if too_low else "too_high",
    )
    return RaisedAlarm(alarm=alarm, monitor=monitor, witnesses=_hashes(stream.iloc[: at + 1][-WITNESSES:]).tolist())
