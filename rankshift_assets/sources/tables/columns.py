"""The cohort's other columns: what deserves a warning in them, and their bands as subgroups."""

import itertools

import numpy as np
import pandas as pd

from rankshift_assets.sources.cells import numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.kinds import FEW_CATEGORIES
from rankshift_assets.sources.checks import codes_for_missing

MAX_UNBANDED = 10


def warnings_about(column: RawColumn, read: pd.Series) -> list[str]:
    name = column.name
    if not pd.api.types.is_numeric_dtype(read):
        count = read.nunique()
        too_many = count > FEW_CATEGORIES and 2 * count > read.count()
        return [f"'{name}' has {count:,} categories among {read.count():,} cases; is it free text?"] if too_many else []
    warnings = [
        f"'{name}' often has {code}, far from its other values; if that means unknown, list it under 'missing'"
        for code in codes_for_missing(read.value_counts())
    ]
    if count := numbers.count_bounds(column):
        warnings.append(f"{count:,} values of '{name}' are bounds, written with < or >, and were read as their number")
    return warnings


def as_subgroup(column: pd.Series) -> pd.Series:
    """A number with many values is cut at its quartiles."""
    if not pd.api.types.is_numeric_dtype(column):
        return column
    if column.nunique() <= MAX_UNBANDED:
        return column.map("{:g}".format, na_action="ignore").astype("str")
    cuts = sorted({float(f"{cut:.4g}") for cut in column.quantile([0.25, 0.5, 0.75])})
    labels = [
        f"under {cuts[0]:g}",
        *(f"{low:g} to under {high:g}" for low, high in itertools.pairwise(cuts)),
        f"{cuts[-1]:g} or more",
    ]
    return pd.cut(column, [-np.inf, *cuts, np.inf], right=False, labels=labels)
