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
"""The fewest positive cases, and the fewest negative cases, that a training, validation or test split may have.

It equals the smallest count that may be shown, because reports give the splits' exact counts.
"""


class SplitSize(Result):
    """The numbers of cases and of positive cases in one split (train, validation or test) of one design."""

    design: str
    split: str
    cases: int
    positives: int
    prevalence: Real = math.nan
    """The share of the cases that have the outcome, weighted for censoring."""
    period: str | None = omitted_if_none()
    """The span of time that the cases cover, in words, such as "2008 to 2016"."""
    censored: int = Field(default=0, exclude=True)
    """The number of censored cases. The number is never stored, because it may be small enough to identify patients."""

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
        """The number of cases that are known not to have the outcome. Censored cases do not count."""
        return self.cases - self.positives - self.censored


def _coarsely(time: pd.Timestamp | float) -> str:
    """Return a time as text that is too coarse to identify a patient: a month, or a rounded number."""
    if isinstance(time, pd.Timestamp):
        return f"{time:%Y-%m}"
    return f"{time // 1:.0f}" if abs(time) >= 100 else f"{time:.3g}"


def period_in_words(cases: pd.DataFrame) -> str:
    """Return the span of time that the cases cover, such as "2008-01 to 2016-12".

    The ends are rounded, because the exact first and last times each belong to one patient.
    """
    first = _coarsely(cases["time"].min())
    last = _coarsely(cases["time_end" if "time_end" in cases else "time"].max())
    return first if first == last else f"{first} to {last}"


def split_sizes(splits: pd.DataFrame, cohort: pd.DataFrame, design: str) -> list[SplitSize]:
    """Return the sizes of one design's training, validation and test splits."""
    rows = splits.merge(cohort.drop(columns=["weight", "returning"]))
    sizes = []
    for split in SPLITS:
        cases = rows[rows["split"] == split]
        period = period_in_words(cases) if len(cases) and "time" in cases else None
        sizes.append(SplitSize.of(cases, design, split, period))
    return sizes


def require_new_patients(splits: pd.DataFrame, cohort: pd.DataFrame, design: str) -> None:
    """Raise an `InputError` if validation or test has too few positives or negatives without the returning patients.

    The rankings and early stopping use only patients who have no earlier case, so those patients must suffice.
    """
    counted = splits[~splits["returning"] | (splits["split"] == "train")]
    hint = "That is among new patients, on whom the rankings rest. Widen 'eras' or add cases."
    require_both_classes(split_sizes(counted, cohort, design), hint)


def too_thin(sizes: list[SplitSize]) -> list[str]:
    """Return a message for each split that has fewer than `FEWEST_OF_A_CLASS` positives or negatives."""
    problems = []
    for size in sizes:
        if not size.cases:
            problems.append(f"{size.design} {size.split} is empty")
        elif min(size.positives, size.negatives) < FEWEST_OF_A_CLASS:
            problems.append(f"{size.design} {size.split} has {size.positives} positives and {size.negatives} negatives")
    return problems


def require_both_classes(sizes: list[SplitSize], hint: str = "Widen 'eras' or add cases.") -> None:
    """Raise an `InputError` that ends with `hint` if any split has too few positives or too few negatives."""
    if problems := too_thin(sizes):
        raise InputError(
            f"Every split needs at least {FEWEST_OF_A_CLASS} positives and {FEWEST_OF_A_CLASS} negatives, but"
            f" {'; '.join(problems)}. {hint}"
        )
