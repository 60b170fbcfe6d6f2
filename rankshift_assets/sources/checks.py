"""What must hold of a source's data, and what deserves a warning."""

import pandas as pd

from rankshift_assets.engine.results import Result
from rankshift_assets.keys.eras import ERAS

SHARP_CHANGE = 0.25


def outside_the_window(measurements: pd.DataFrame, window_hours: int) -> list[str]:
    outside = int((~measurements["hour"].between(0, window_hours, inclusive="left")).sum())
    return [f"{outside} measurements lie outside hours 0 to {window_hours}"] if outside else []


class WildValues(Result):
    name: str
    usual: str
    wild: str
    count: int


def wild_values(columns: dict[str, pd.Series]) -> list[WildValues]:
    """Numbers that lie beyond the middle 98% of their column by more than three times its width."""
    found = []
    for name, column in columns.items():
        if pd.api.types.is_numeric_dtype(column):
            low, high = column.quantile([0.01, 0.99])
            wild = column[(column < low - 3 * (high - low)) | (column > high + 3 * (high - low))]
            if high > low and len(wild):
                usual, seen = f"{low:.4g} to {high:.4g}", f"{wild.min():.4g} to {wild.max():.4g}"
                found.append(WildValues(name=name, usual=usual, wild=seen, count=len(wild)))
    return found


def coverage_by_era(present: pd.DataFrame, era: pd.Series) -> pd.DataFrame:
    """For each column of true and false, the share of each era's cases that have it."""
    shares = present.groupby(era.to_numpy()).mean()
    return shares.loc[[name for name in ERAS if name in shares.index]].T


def coverage_changes(coverage: pd.DataFrame) -> list[str]:
    sharp = coverage[coverage.max(axis=1) - coverage.min(axis=1) >= SHARP_CHANGE]
    return [
        f"coverage of '{name}' changes between eras: " + ", ".join(f"{era} {share:.0%}" for era, share in row.items())
        for name, row in sharp.iterrows()
    ]
