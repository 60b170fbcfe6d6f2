"""Checks of a validation's table: whether it has shrunk since the last run, and whether scores arrive and vary."""

from typing import Self

import numpy as np
import pandas as pd

from rankshift_assets.analysis.monitoring.stream import Time, published_time
from rankshift_assets.engine.results import Result

LEAST_KEPT = 0.95
"""A table that keeps a smaller share of its rows has shrunk. A window of time that rolls on varies by less."""
FEWEST_LOST_SCORES = 50
"""A model is said to have stopped scoring only if, at its usual rate, it would have scored at least this many cases in
the final period in which scores are scarce."""
LATEST_SCORES = 50
"""A model's scores can count as stuck only at a value that over half of this many of its latest scores have."""
STUCK_SHARE = 0.1
"""Scores are stuck at one value while all other values together are under this share of their usual frequency."""


class TableSize(Result):
    """The extent of the table on which a model was validated, by which the next run can tell whether it shrank."""

    rows: int
    most_rows: int
    """The most rows that the table has had in this run or in an earlier one."""
    judged_until: Time | None

    @classmethod
    def following(cls, earlier: "TableSize | None", rows: int, judged_until: Time | None) -> Self:
        """Return the record of a table's present size. Its `most_rows` also counts the size in the `earlier` run."""
        most_rows = max(rows, earlier.most_rows) if earlier else rows
        return cls(rows=rows, most_rows=most_rows, judged_until=judged_until)

    def has_shrunk_from(self, earlier: "TableSize") -> bool:
        """Return whether the table has clearly fewer rows than it had, or has lost its latest cases."""
        if self.rows < LEAST_KEPT * earlier.rows:
            return True
        if self.rows >= earlier.rows or self.judged_until is None or earlier.judged_until is None:
            return False
        if isinstance(self.judged_until, str) or isinstance(earlier.judged_until, str):
            return str(self.judged_until) < str(earlier.judged_until)
        return self.judged_until < earlier.judged_until

    @property
    def was_once_larger(self) -> bool:
        return self.rows < LEAST_KEPT * self.most_rows


def scores_stopped_at(time: pd.Series, has_score: pd.Series) -> Time | None:
    """Return the time from which the cases have scores under half as often as is usual, or None if they still do.

    A model that has always scored only some of the cases has not stopped.
    """
    by_time = has_score.groupby(time).agg(["sum", "size"])[::-1]
    expected = np.cumsum(by_time["size"].to_numpy()) * has_score.mean()
    shortfall = expected / 2 - np.cumsum(by_time["sum"].to_numpy())
    start = int(shortfall.argmax())
    if shortfall[start] <= 0 or expected[start] < FEWEST_LOST_SCORES:
        return None
    return published_time(by_time.index[start])


def scores_stuck_at(cases: pd.DataFrame) -> pd.Timestamp | float | None:
    """Return the exact time from which nearly all cases have one and the same score, or None if the scores still vary.

    `cases` has `risk`, and maybe `time` and `encounter_id`. A value that has always been common, as 0 is among points,
    counts as stuck only after so many cases or encounters that 50 of them should have had another value.
    """
    if "time" not in cases or len(cases) < LATEST_SCORES:
        return None
    time = cases["time"]
    latest_counts = cases["risk"][time.nlargest(LATEST_SCORES).index].value_counts()
    if latest_counts.max() <= LATEST_SCORES / 2:
        return None
    is_other = cases["risk"] != latest_counts.idxmax()
    if not is_other.any():
        return time.min()
    by_time = is_other.groupby(time).agg(["sum", "size"])[::-1]
    shortfall = (STUCK_SHARE * is_other.mean() * by_time["size"] - by_time["sum"]).cumsum()
    if shortfall.max() <= 0:
        return None
    since = shortfall.idxmax()
    is_stuck = time >= since
    stuck_cases = cases["encounter_id"][is_stuck].nunique() if "encounter_id" in cases else is_stuck.sum()
    return since if stuck_cases * is_other[~is_stuck].mean() >= FEWEST_LOST_SCORES else None
