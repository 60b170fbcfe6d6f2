"""Warnings about stays for which a rule or a column of the user's is unknown, and about eras in which they gather.

The report repeats these warnings, so they give no exact count.
"""

import pandas as pd

from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.checks import coverage_by_era, coverage_changes

SHARP_RATIO = 1.5
"""A warning is given if a column is other than 0 this many times as often in one era as in another."""
SIGNIFICANCE_LEVEL = 0.001


def roughly(count: int) -> str:
    """Return a positive count in words that reveal no small count, even by subtraction: "about 120"."""
    return f"fewer than {SMALLEST_COUNT}" if count < SMALLEST_COUNT else f"about {round(int(count), -1):,}"


def known_share_changes(columns: pd.DataFrame, era: pd.Series) -> list[str]:
    """Return a warning for each column whose share of known values differs sharply between eras."""
    return coverage_changes(coverage_by_era(columns.notna(), era))


def nonzero_share_changes(columns: pd.DataFrame, era: pd.Series) -> list[str]:
    """Return a warning for each flag or amount that is far more often 0 in one era than in another.

    This finds the stays that a query gave a 0 because the table that it read does not cover them.
    """
    from scipy.stats import fisher_exact

    warnings = []
    for name, column in columns.select_dtypes(["number", "bool"]).items():
        counts = (column.dropna() != 0).astype(int).groupby(era).agg(["sum", "size"])
        if len(counts) < 2:
            continue
        share = counts["sum"] / counts["size"]
        extremes = counts.loc[[share.idxmin(), share.idxmax()]]
        table = [extremes["sum"], extremes["size"] - extremes["sum"]]
        if share.max() >= SHARP_RATIO * share.min() and fisher_exact(table).pvalue < SIGNIFICANCE_LEVEL:
            warnings.append(
                f"far fewer stays have a '{name}' other than 0 in the {share.idxmin()} era than in the"
                f" {share.idxmax()} era, which may show only what was recorded"
            )
    return warnings
