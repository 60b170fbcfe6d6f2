"""How many cases each split has, and whether they are enough."""

import pandas as pd

from rankshift_assets.designs.interface import SPLITS
from rankshift_assets.engine.results import Result, unwritten_if_none
from rankshift_assets.errors import InputError

FEWEST_OF_A_CLASS = 10


class SplitSize(Result):
    design: str
    split: str
    cases: int
    positives: int
    period: str | None = unwritten_if_none()


def _coarsely(time: pd.Timestamp | float) -> str:
    if isinstance(time, pd.Timestamp):
        return f"{time:%Y-%m}"
    return f"{time // 1:.0f}" if abs(time) >= 100 else f"{time:.3g}"


def period_in_words(cases: pd.DataFrame) -> str:
    """From when to when. The exact first and last times are two patients', and are not given."""
    first = _coarsely(cases["time"].min())
    last = _coarsely(cases["time_end" if "time_end" in cases else "time"].max())
    return first if first == last else f"{first} to {last}"


def split_sizes(splits: pd.DataFrame, cohort: pd.DataFrame, design: str) -> list[SplitSize]:
    sizes = []
    for split in SPLITS:
        cases = cohort[cohort["case_id"].isin(splits["case_id"][splits["split"] == split])]
        period = period_in_words(cases) if len(cases) else None
        sizes.append(
            SplitSize(design=design, split=split, cases=len(cases), positives=cases["outcome"].sum(), period=period)
        )
    return sizes


def too_thin(sizes: list[SplitSize]) -> list[str]:
    return [
        f"{size.design} {size.split} has {size.positives} positives and {size.cases - size.positives} negatives"
        if size.cases
        else f"{size.design} {size.split} is empty"
        for size in sizes
        if min(size.positives, size.cases - size.positives) < FEWEST_OF_A_CLASS
    ]


def require_both_classes(sizes: list[SplitSize], cure: str = "Widen 'eras' or add cases.") -> None:
    if thin := too_thin(sizes):
        raise InputError(
            f"Every split needs at least {FEWEST_OF_A_CLASS} positives and {FEWEST_OF_A_CLASS} negatives, but"
            f" {'; '.join(thin)}. {cure}"
        )
