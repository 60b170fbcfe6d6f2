"""How many cases each split has, and whether they are enough."""

import math

import pandas as pd
from pydantic import Field

from rankshift_assets.designs.interface import SPLITS
from rankshift_assets.engine.results import Real, Result, omitted_if_none
from rankshift_assets.errors import InputError
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.censoring import prevalence

FEWEST_OF_A_CLASS = SMALLEST_COUNT
"""The fewest positives, and the fewest negatives, that a split may have. Split sizes are published unmasked."""


class SplitSize(Result):
    design: str
    split: str
    cases: int
    positives: int
    prevalence: Real = math.nan
    """Weighted for censoring."""
    period: str | None = omitted_if_none()
    censored: int = Field(default=0, exclude=True)
    """It is not stored, as it may be a small count."""

    @classmethod
    def of(cls, cases: pd.DataFrame, design: str, split: str, period: str | None = None) -> "SplitSize":
        return cls(
            design=design,
            split=split,
            cases=len(cases),
            positives=cases["outcome"].sum(),
            prevalence=prevalence(cases),
            period=period,
            censored=(cases["weight"] == 0).sum(),
        )

    @property
    def negatives(self) -> int:
        return self.cases - self.positives - self.censored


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
    rows = splits.merge(cohort.drop(columns=["weight", "returning"]))
    sizes = []
    for split in SPLITS:
        cases = rows[rows["split"] == split]
        sizes.append(
            SplitSize.of(cases, design, split, period_in_words(cases) if len(cases) and "time" in cases else None)
        )
    return sizes


def require_new_patients(splits: pd.DataFrame, cohort: pd.DataFrame, design: str) -> None:
    """The rankings and the stopping of a fit keep to new patients, so those must be enough by themselves."""
    cure = "That is among new patients, on whom the rankings rest. Widen 'eras' or add cases."
    require_both_classes(split_sizes(splits[~splits["returning"] | (splits["split"] == "train")], cohort, design), cure)


def too_thin(sizes: list[SplitSize]) -> list[str]:
    return [
        f"{size.design} {size.split} has {size.positives} positives and {size.negatives} negatives"
        if size.cases
        else f"{size.design} {size.split} is empty"
        for size in sizes
        if min(size.positives, size.negatives) < FEWEST_OF_A_CLASS
    ]


def require_both_classes(sizes: list[SplitSize], cure: str = "Widen 'eras' or add cases.") -> None:
    if thin := too_thin(sizes):
        raise InputError(
            f"Every split needs at least {FEWEST_OF_A_CLASS} positives and {FEWEST_OF_A_CLASS} negatives, but"
            f" {'; '.join(thin)}. {cure}"
        )
