"""A small study with a user's own algorithm, whose fits can be counted and made to fail."""

import pandas as pd

from rankshift_assets_tests.helpers import ROOT

WATCHED = {"name": "watched", "class": "rankshift_assets_tests.training.own_models.Watched", "reads": []}
KEYS = {"algorithms": ["lightgbm", WATCHED], "folder": str(ROOT)}
"""The keyword arguments of `write_study` for this study."""


def predictions(out):
    """Return the published predictions of the study whose results are under `out`."""
    return pd.read_parquet(out / "small/current/predictions.parquet")
