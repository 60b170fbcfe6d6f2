"""Cuts an era into periods that are each large enough to be scored."""

from typing import Literal

import pandas as pd

from rankshift_assets.sources.censoring import can_be_scored, reweighted

MOST_PERIODS = 3
FEWEST_IN_A_PERIOD = 50
"""The fewest positives, and the fewest negatives, that each period must have for an era to be cut into periods."""
FEWEST_COMPARED = 20
"""The fewest positives, and the fewest negatives, on which a model's scores are compared over time."""
FEWEST_TO_STOP_ON = 5
"""The fewest positives, and the fewest negatives, that a refitted model needs for early stopping."""
NotMade = Literal[
    "small_test_era", "small_training_era", "no_delay", "training_outcomes_unknown", "few_new_outcomes", "fit_failed"
]
"""The reasons for which the analysis of shift, or the backtest of updating, can be left out of a study."""


def periods_of(cases: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the cases cut into periods of about equal size, each with its own censoring weights.

    Cases of the same time stay in the same period. Too few cases to cut are returned as one period.
    """
    time = cases["period"] if "period" in cases else cases["time"]
    position = time.rank() - 0.5
    for count in range(MOST_PERIODS, 1, -1):
        periods = [period for _, period in cases.groupby(position * count // len(cases))]
        if all(can_be_scored(period, FEWEST_IN_A_PERIOD) for period in periods):
            return [reweighted(period) for period in periods]
    return [reweighted(cases)]
