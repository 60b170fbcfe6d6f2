"""The periods by which a validation is reported."""

import numpy as np
import pandas as pd

from rankshift_assets.analysis.shift.periods import FEWEST_IN_A_PERIOD
from rankshift_assets.config.study import PeriodLength
from rankshift_assets.errors import InputError

FREQUENCIES: dict[PeriodLength, str] = {"week": "W", "month": "M", "quarter": "Q", "year": "Y"}
MOST_BY_DEFAULT = 24
MOST_PERIODS = 600


def _most(events: int) -> int:
    return int(np.clip(events // FEWEST_IN_A_PERIOD, 2, MOST_BY_DEFAULT))


def _of_dates(time: pd.Series, by: PeriodLength | None, events: int) -> pd.Series:
    if by is None:
        fitting = (each for each in FREQUENCIES if time.dt.to_period(FREQUENCIES[each]).nunique() <= _most(events))
        by = next(fitting, "year")
    periods = time.dt.to_period(FREQUENCIES[by]).astype("category")
    return periods.cat.rename_categories(
        lambda each: f"week of {each.start_time:%Y-%m-%d}" if by == "week" else str(each).replace("Q", " Q")
    )


def _of_numbers(time: pd.Series, by: PeriodLength | None, events: int) -> pd.Series:
    are_years = time.between(1900, 2300).all()
    if by and not (by == "year" and are_years):
        raise InputError(f"analysis.by: the times are numbers, and cannot be told by {by}. Leave it out.")
    widths = (digit * 10**power for power in range(19) for digit in (1, 2, 5))
    width = 1 if by or are_years else next(each for each in widths if (time // each).nunique() <= _most(events))
    starts = (time // width * width).astype("category")
    return starts.cat.rename_categories(
        lambda start: f"{start:.0f}" if width == 1 else f"{start:.0f} to under {start + width:.0f}"
    )


def periods_by(time: pd.Series, by: PeriodLength | None, events: int) -> pd.Series:
    """Return each case's period as an ordered category. By default they are the shortest that have enough events."""
    periods = (_of_dates if pd.api.types.is_datetime64_any_dtype(time) else _of_numbers)(time, by, events)
    if (count := len(periods.cat.categories)) > MOST_PERIODS:
        raise InputError(f"analysis.by: {count:,} periods are past the limit of {MOST_PERIODS}. Choose longer ones.")
    return periods
