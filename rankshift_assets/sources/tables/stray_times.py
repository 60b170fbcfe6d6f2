"""Refuses times that lie far from all the others, such as the code 9999-12-31 or a mistyped year.

A validation takes the table's latest time for the day on which the data were extracted. One stray time would therefore
make recent cases look old enough for their outcomes to be known.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.cells.column import RawColumn

SPREADS = 10
"""A time is stray only if it is over this many interquartile ranges beyond the nearer quartile of the times."""
YEARS_LATE = 5
"""A late time is stray only if it is also over this many years after the upper quartile."""
YEARS_EARLY = 30
"""An early time is stray only if it is also over this many years before the lower quartile."""
LEAST_GAP_DAYS = 30
"""The shortest gap before the last few cases that can mark those cases as stray."""
FEWEST_CASES = 100
"""With fewer cases than this, a long gap before the last few cases may well be chance."""
DAYS_A_YEAR = 365.25
ADVICE = "If it means unknown, list it under 'missing'; or else correct it."


def _far_from_the_rest(time: pd.Series, year: float) -> pd.Series:
    """Return which numeric times are far outside the quartiles. `year` is a year in their unit, or 0 if unknown."""
    lower, upper = time.quantile([0.25, 0.75])
    reach = SPREADS * (upper - lower)
    if not reach and not year:
        return pd.Series(False, time.index)
    return (time > upper + max(reach, YEARS_LATE * year)) | (time < lower - max(reach, YEARS_EARLY * year))


def _after_a_long_gap(days: pd.Series, outcome_delay: float) -> pd.Series:
    """Return whether each case is one of the last few, and is cut off from the rest by a suspiciously long gap.

    `days` holds the cases' times in days. The gap must exceed `outcome_delay`, `LEAST_GAP_DAYS`, and `SPREADS` times
    the longest gap among the earlier cases.
    """
    is_stray = pd.Series(False, days.index)
    if days.count() < FEWEST_CASES:
        return is_stray
    ordered = np.sort(days.dropna())
    gaps = np.diff(ordered)
    longest_usual_gap = gaps[: -SMALLEST_COUNT + 1].max()
    long_gaps = np.flatnonzero(gaps > max(outcome_delay, LEAST_GAP_DAYS, SPREADS * longest_usual_gap))
    return days > ordered[long_gaps[0]] if len(long_gaps) else is_stray


def refuse_stray_times(
    column: RawColumn, time: pd.Series, outcome_delay: float | None, confirmed_months: Sequence[str]
) -> None:
    """Raise an InputError that names the first row whose time is far from the others, unless its month is confirmed."""
    message = f"a time that is far from all the others, and would pass for the day of the extract. {ADVICE}"
    if not pd.api.types.is_datetime64_any_dtype(time):
        are_years = 1900 <= time.median() <= 2300
        column.refuse_rows(_far_from_the_rest(time, year=1 if are_years else 0), message)
        return
    days = (time - time.min()) / pd.Timedelta(days=1)
    is_stray = _far_from_the_rest(days, DAYS_A_YEAR)
    if outcome_delay:
        is_stray |= _after_a_long_gap(days, outcome_delay)
    months = time[is_stray].dt.to_period("M").astype("str")
    column.refuse_rows(
        ~months.isin(confirmed_months), f"{message} If it is right, list its month under 'months_confirmed'."
    )
