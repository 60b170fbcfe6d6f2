"""An era cut into periods that are each large enough to score."""

from typing import Literal

import pandas as pd

from rankshift_assets.sources.censoring import can_be_scored, reweighted

MOST_PERIODS = 3
FEWEST_IN_A_PERIOD = 50
"""Of each class, where an era is cut at all."""
FEWEST_COMPARED = 20
FEWEST_TO_STOP_ON = 5
NotMade = Literal[
    "small_test_era", "small_training_era", "no_delay", "training_outcomes_unknown", "few_new_outcomes", "fit_failed"
]
"""Why the recommended algorithm was not followed through the periods."""


def periods_of(cases: pd.DataFrame) -> list[pd.DataFrame]:
    """Cut the cases into periods of about equal size, each with its own censoring weights. No time is cut in two."""
    middle = cases["period" if "period" in cases else "time"].rank() - 0.5
    for count in range(MOST_PERIODS, 1, -1):
        periods = [period for _, period in cases.groupby(middle * count // len(cases))]
        if all(can_be_scored(period, FEWEST_IN_A_PERIOD) for period in periods):
            return list(map(reweighted, periods))
    return [reweighted(cases)]
