"""Detects a change of unit during a study: a time at which all values of a predictor or signal jump by one factor."""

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
"""The fewest successive cases in each of the two stretches that are compared on either side of a time."""
STRETCHES = 100
"""The divisor that sets how many successive values are compared before and after a possible change of unit.

With 100, each side has a hundredth of all the values, but never fewer than `STRETCH_CASES`.
"""
FEWEST_CASES = 20
"""The fewest cases that must lie on each side of a time for a change of unit to be looked for there."""
FEWEST_VALUES = 5
"""The fewest distinct values on each side of a change of unit. Fewer values suggest codes or scores."""
LEAST_FACTOR = 1.5
"""The smallest factor that counts as a change of unit. Haemoglobin in g/dL is 1.6 times its value in mmol/L."""
SPREADS_APART = 3
"""The size of a jump, in standard deviations of the log values, that suggests a change of unit."""
PLAIN_FACTOR = 5
"""The factor by which a variable's median must jump to suggest a change of unit, however widely its values vary."""
STANDARD_ERRORS = 6
"""The least size of a jump, in standard errors of the difference, that is not put down to chance."""
SPREAD_RATIO = 2.5
"""A jump is no change of unit if the spread of the log values also changes by this factor or more."""
MOST_SAMPLED_CASES = 20_000
"""The most cases whose measurements are searched for a change of unit."""


@dataclass(frozen=True)
class UnitChange:
    """A sudden jump in a variable's values that looks like a change of unit."""

    time: pd.Timestamp | float
    """The estimated first time with the new unit."""
    before: float
    """The median of the non-zero values before the jump, since any earlier jump, to two significant digits."""
    after: float
    """The median of the non-zero values after the jump, until any jump back, to two significant digits.

    The ratio of the two medians is not always the conversion factor, as Celsius and Fahrenheit show.
    """

    @property
    def in_words(self) -> str:
        when = f"{self.time:%Y-%m-%d}" if isinstance(self.time, pd.Timestamp) else f"{self.time:.12g}"
        return f"steps from a median of about {self.before:.12g} to about {self.after:.12g} around {when}"


def _spread(logs: np.ndarray) -> float:
    """Return a standard deviation estimated from the interquartile range, so that outliers do not affect it."""
    low, high = np.quantile(logs, [0.25, 0.75])
    return float(high - low) / 1.349


def _largest_step(logs: np.ndarray, bounds: np.ndarray, stretch: int) -> tuple[int, int, int] | None:
    """Return the start, middle and end positions of the two adjacent stretches of `logs` whose means differ most.

    Each stretch has at least about `stretch` values. `bounds` holds the positions at which the time changes, with 0 and
    the length; stretches begin and end only there. Return None if there are too few values.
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
    """Return whether two samples of log values look like one distribution in two units: equally wide, but far apart."""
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
    """Return whether the log values keep to the two `levels`, before and after a jump, over most of the time.

    A typical run of `stretch` values must have its median within one standard deviation of either level. A number that
    belongs to the date rather than to the case, such as an interest rate, fails this test.
    """
    stretches = np.array_split(logs, max(len(logs) // stretch, 1))
    distances = [np.abs(np.median(part) - levels).min() for part in stretches]
    return len(stretches) < 3 or bool(np.median(distances) <= np.median([_spread(part) for part in stretches]))


def _median_of_side(values: np.ndarray, level: float, other_level: float) -> float:
    """Return the median, to two significant digits, of the `values` on one side of a jump, which start at the jump.

    The levels are the median log values next to the jump, on this side and on the other. If the values return to the
    other level, as when a unit was changed back, those after the return are left out.
    """
    leaning = (np.log(np.abs(values)) - (level + other_level) / 2) * np.sign(level - other_level)
    end = int(np.cumsum(leaning).argmax()) + 1
    if len(values) - end >= FEWEST_CASES:
        values = values[:end]
    return float(f"{np.median(values):.2g}")


def find_unit_change(values: pd.Series, time: pd.Series) -> UnitChange | None:
    """Return the largest sudden jump of the values over time, if it looks like a change of unit, or else None.

    Gradual drift does not count.
    """
    nonzero = pd.DataFrame({"value": values, "time": time})[values != 0]
    known = nonzero.dropna().sort_values("time", kind="stable")
    logs = np.log(known["value"].abs().to_numpy(float))
    bounds = np.append(np.flatnonzero(~known["time"].duplicated()), len(known))
    stretch = max(STRETCH_CASES, len(logs) // STRETCHES)
    step = _largest_step(logs, bounds, stretch)
    if step is None:
        return None
    start, middle, end = step
    before = logs[start:middle]
    after = logs[middle:end]
    levels = np.array([np.median(before), np.median(after)])
    if not (_is_rescaling(before, after) and _is_otherwise_steady(logs, levels, stretch)):
        return None
    in_order = known["value"].to_numpy(float)
    median_before = _median_of_side(in_order[:middle][::-1], levels[0], levels[1])
    median_after = _median_of_side(in_order[middle:], levels[1], levels[0])
    return UnitChange(known["time"].iloc[middle], median_before, median_after)


def refuse_unit_change(subject: str, values: pd.Series, time: pd.Series, hint: str) -> None:
    """Raise an `InputError` if the values seem to change their unit at some time.

    In the message, `subject` names the variable and `hint` says how to convert it.
    """
    if change := find_unit_change(values, time):
        raise InputError(
            f"{subject} {change.in_words}, as if its unit had changed. If it did, {hint}. If the step is real, list it"
            " under 'same_unit'."
        )


def is_vouched(name: str, same_unit: Sequence[str]) -> bool:
    """Return whether the study lists this column or signal under `same_unit`, ignoring letter case and spaces."""
    return column_key(name) in map(column_key, same_unit)


def refuse_signals_that_change_unit(
    connection: duckdb.DuckDBPyConnection, measurements: Path, cohort: pd.DataFrame, same_unit: Sequence[str]
) -> None:
    """Raise an `InputError` that names each signal whose unit seems to change, except those listed in `same_unit`.

    Each case counts by its median reading. A large cohort is sampled evenly over time.
    """
    if "time" not in cohort:
        return
    stride = len(cohort) // MOST_SAMPLED_CASES + 1
    connection.register("sampled", cohort[["case_id", "time"]].sort_values("time", kind="stable")[::stride])
    medians = connection.sql(
        f"SELECT signal, case_id, time, median(value) AS value FROM {file_literal(measurements)}"
        " JOIN sampled USING (case_id) GROUP BY ALL ORDER BY signal, case_id"
    ).df()
    errors = ErrorCollector()
    hint = "convert the readings to one unit, or make each unit a signal of its own"
    for name, rows in medians.groupby("signal"):
        if not is_vouched(name, same_unit):
            with errors.noted():
                refuse_unit_change(f"measurements: the signal '{name}'", rows["value"], rows["time"], hint)
    errors.refuse()
