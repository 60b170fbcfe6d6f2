"""Stays that are scored before their window is over."""

import numpy as np
import pandas as pd

from rankshift_assets.sources.interface import ReadContext
from rankshift_assets.sources.mimic.extract import open_extract


def has_open_window(context: ReadContext, window_hours: int) -> np.ndarray:
    """Return which of the cohort's stays have not ended, and have nothing charted from the window's last hour on.

    Each patient's dates are shifted, so only a stay's own chart tells how far it has come.
    """
    with context.connect() as connection:
        open_extract(connection, context.extract)
        latest = connection.sql("SELECT stay_id, max(charttime) AS charted FROM chartevents GROUP BY stay_id").df()
    stays = context.cohort
    charted = stays["case_id"].map(latest.set_index("stay_id")["charted"])
    has_reached_last_hour = charted >= stays["intime"] + pd.Timedelta(hours=window_hours - 1)
    return (stays["hours_in_icu"].isna() & ~has_reached_last_hour).to_numpy()
