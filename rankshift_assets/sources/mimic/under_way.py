"""Detects the ICU stays that are being scored before their prediction window has ended."""

import numpy as np
import pandas as pd

from rankshift_assets.sources.interface import ReadContext
from rankshift_assets.sources.mimic.extract import open_extract


def has_open_window(context: ReadContext, window_hours: int) -> np.ndarray:
    """Return whether each stay's prediction window seems not to have ended yet.

    That is so if the patient is still in the ICU, and nothing is charted in or after the window's last hour. MIMIC-IV
    shifts each patient's dates, so the clock cannot tell how far a stay has come.
    """
    with context.connect() as connection:
        open_extract(connection, context.extract)
        latest = connection.sql("SELECT stay_id, max(charttime) AS charted FROM chartevents GROUP BY stay_id").df()
    stays = context.cohort
    charted = stays["case_id"].map(latest.set_index("stay_id")["charted"])
    has_reached_last_hour = charted >= stays["intime"] + pd.Timedelta(hours=window_hours - 1)
    return (stays["hours_in_icu"].isna() & ~has_reached_last_hour).to_numpy()
