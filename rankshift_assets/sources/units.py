"""A change of unit in mid-study: at one time, all the values of a predictor or a signal step to a multiple."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.config import column_key

STRETCH_CASES = 50
STRETCHES = 100
"""The values on either side of a time are compared in stretches of 50 cases, or of a hundredth of all if more."""
FEWEST_CASES = 20
FEWEST_VALUES = 5
LEAST_FACTOR = 1.5
"""Haemoglobin in g/dL is 1.6 times that in mmol/L."""
SPREADS_APART = 3
PLAIN_FACTOR = 5
"""A step must be three standard deviations, or else a factor of 5, as where a widely spread test changes by 10."""
STANDARD_ERRORS = 6
SPREAD_RATIO = 2.5
MOST_SAMPLED_CASES = 20_000


@dataclass(frozen=True)
class UnitChange:
    time: pd.Timestamp | float
    """The first time with the new unit."""
    before: float
    after: float
    """The medians on either side, to two digits. Their ratio is no conversion where a unit has another zero."""

    @property
    def in_words(self) -> str:
        when = f"on {self.time:%Y-%m-%d}" if isinstance(self.time, pd.Timestamp) else f"at {self.time:.12g}"
        return f"steps from a median of about {self.before:.12g} to about {self.after:.12g} {when}"


def _spread(logs: np.ndarray) -> float:
    """Return the standard deviation that the quartiles imply, which outliers do not move."""
    low, high = np.quantile(logs, [0.25, 0.75])
    return float(high - low) / 1.349


def _largest_step(logs: np.ndarray, bounds: np.ndarray, stretch: int) -> tuple[int, int, int] | None:
    """Return the start, middle and end of the two adjacent stretches whose means differ most.

    `bounds` are the positions at which the time changes, with both ends. No stretch parts the cases of one time.
    """
    middles = bounds[(bounds >= FEWEST_CASES) & (bounds <= len(logs) - FEWEST_CASES)]
    if not len(middles):
        return None
    starts = bounds[np.searchsorted(bounds, np.maximum(middles - stretch, 0), "right") - 1]
    ends = bounds[np.searchsorted(bounds, np.minimum(middles + stretch, len(logs)))]
    sums = np.append(0, np.cumsum(logs))
    before = (sums[middles] - sums[starts]) / (middles - starts)
    after = (sums[ends] - sums[middles]) / (ends - middles)
    best = np.abs(after - before).argmax()
    return starts[best], middles[best], ends[best]


def _is_rescaling(before: np.ndarray, after: np.ndarray) -> bool:
    """Return whether two samples of logarithms have one shape, and clearly lie far apart."""
    if min(len(np.unique(before)), len(np.unique(after))) < FEWEST_VALUES:
        return False
    narrow, wide = sorted([_spread(before), _spread(after)])
    if wide >= SPREAD_RATIO * narrow:
        return False
    spread = (narrow + wide) / 2
    by_chance = STANDARD_ERRORS * spread * np.sqrt(1 / len(before) + 1 / len(after))
    far = min(SPREADS_APART * spread, np.log(PLAIN_FACTOR))
    return bool(abs(np.median(after) - np.median(before)) >= max(np.log(LEAST_FACTOR), far, by_chance))


def _is_otherwise_steady(logs: np.ndarray, levels: np.ndarray, stretch: int) -> bool:
    """Return whether the usual stretch lies at one of the two `levels`, to within its own spread.

    That fails for a number that belongs to the date and not to the case, such as an interest rate.
    """
    stretches = np.array_split(logs, max(len(logs) // stretch, 1))
    distances = [np.abs(np.median(part) - levels).min() for part in stretches]
    return len(stretches) < 3 or bool(np.median(distances) <= np.median([_spread(part) for part in stretches]))


def find_unit_change(values: pd.Series, time: pd.Series) -> UnitChange | None:
    """Return the largest abrupt step of the values by a common factor, if they have one. Gradual change is none."""
    known = pd.DataFrame({"value": values, "time": time})[values != 0].dropna().sort_values("time", kind="stable")
    logs = np.log(known["value"].abs().to_numpy(float))
    bounds = np.append(np.flatnonzero(~known["time"].duplicated()), len(known))
    stretch = max(STRETCH_CASES, len(logs) // STRETCHES)
    if (step := _largest_step(logs, bounds, stretch)) is None:
        return None
    start, middle, end = step
    before = logs[start:middle]
    after = logs[middle:end]
    levels = np.array([np.median(before), np.median(after)])
    if not (_is_rescaling(before, after) and _is_otherwise_steady(logs, levels, stretch)):
        return None
    medians = (known["value"].iloc[side].median() for side in (slice(start, middle), slice(middle, end)))
    return UnitChange(known["time"].iloc[middle], *(float(f"{median:.2g}") for median in medians))


def refuse_unit_change(subject: str, values: pd.Series, time: pd.Series, cure: str) -> None:
    if change := find_unit_change(values, time):
        raise InputError(
            f"{subject} {change.in_words}, as if its unit had changed. If it did, {cure}. If the step is real, list it"
            " under 'same_unit'."
        )


def is_vouched(name: str, same_unit: Sequence[str]) -> bool:
    return column_key(name) in map(column_key, same_unit)


def refuse_signals_that_change_unit(
    connection: duckdb.DuckDBPyConnection, measurements: Path, cohort: pd.DataFrame, same_unit: Sequence[str]
) -> None:
    """Refuse each signal whose cases' medians change their unit. A large cohort is sampled evenly in time."""
    if "time" not in cohort:
        return
    every = len(cohort) // MOST_SAMPLED_CASES + 1
    connection.register("sampled", cohort[["case_id", "time"]].sort_values("time", kind="stable")[::every])
    medians = connection.sql(
        f"SELECT signal, case_id, time, median(value) AS value FROM {file_literal(measurements)}"
        " JOIN sampled USING (case_id) GROUP BY ALL ORDER BY signal, case_id"
    ).df()
    errors = ErrorCollector()
    cure = "convert the readings to one unit, or make each unit a signal of its own"
    for name, rows in medians.groupby("signal"):
        if not is_vouched(name, same_unit):
            with errors.noted():
                refuse_unit_change(f"measurements: the signal '{name}'", rows["value"], rows["time"], cure)
    errors.refuse()
