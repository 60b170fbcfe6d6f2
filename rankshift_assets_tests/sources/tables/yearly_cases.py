"""A table of 400 cases that are dated by year, with readings of creatinine."""

import numpy as np
import pandas as pd

from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

CASES = made_up_cases(400)
ROWS = pd.DataFrame({"id": np.repeat(CASES["id"], 4), "what": "creatinine", "at": np.tile([0.5, 6, 15, 23], 400)})
ROWS["value"] = np.random.default_rng(0).uniform(0.5, 3, len(ROWS)).round(2)
LONG = {"path": "long.csv", "signal": "what", "value": "value", "hour": "at", "window_hours": 24}


def features(folder, cases=CASES, rows=None, long=LONG, **source):
    if rows is not None:
        rows.to_csv(folder / "long.csv", index=False)
        source["measurements"] = long
    return Local(write_study(folder, cases, source)).features()
