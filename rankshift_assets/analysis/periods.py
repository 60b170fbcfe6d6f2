"""An era cut into periods that are each large enough to score."""

import pandas as pd

MOST_PERIODS = 3
FEWEST_IN_A_PERIOD = 50
"""Of each class, where an era is cut at all."""


def rarer_class(outcome: pd.Series) -> int:
    return int(min(outcome.sum(), len(outcome) - outcome.sum()))


def periods_of(cases: pd.DataFrame) -> list[pd.DataFrame]:
    """In order, and as equal in size as they can be without cutting a time in two."""
    middle = cases["period" if "period" in cases else "time"].rank() - 0.5
    for count in range(MOST_PERIODS, 1, -1):
        periods = [period for _, period in cases.groupby(middle * count // len(cases))]
        if all(rarer_class(period["outcome"]) >= FEWEST_IN_A_PERIOD for period in periods):
            return periods
    return [cases]
