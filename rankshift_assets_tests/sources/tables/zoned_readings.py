"""Cases and readings with a time zone, of which half the readings are only dates."""

import pandas as pd

from rankshift_assets_tests.helpers import made_up_cases

NEW_YORK = "America/New_York"
LONG = {"signal": "what", "value": "value", "timestamp": "taken", "before": "at", "window_hours": 48}
KNOWN = 1
ON_THE_DAY = 9


def half_dates(zone, count=40):
    """Cases that look back from 10:00. Each has a timed reading, and one with only that day's date. In UTC."""
    days = pd.Series(pd.date_range("2015-01-01", periods=count, freq="9D"))

    def in_utc(local):
        return local.dt.tz_localize(zone).dt.tz_convert("UTC")

    cases = made_up_cases(count).assign(at=in_utc(days + pd.Timedelta(hours=10)))
    timed = in_utc(days + pd.Timedelta(hours=4) + pd.to_timedelta(7 * days.index + 1, "min"))
    rows = pd.concat(
        pd.DataFrame({"id": cases["id"], "what": "lactate", "taken": taken, "value": value})
        for taken, value in ((timed, KNOWN), (in_utc(days), ON_THE_DAY))
    )
    return cases, rows
