"""The periods before the test era, each judged by models that were trained on all that came before it.

With the temporal design, which judges the test era, they make the evidence that the answer pools.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from rankshift_assets.designs.interface import Design
from rankshift_assets.designs.shuffled import RANDOM_SHARES, at_random, generator
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS

MOST_PERIODS = 4
LEAST_PAST = 1 / 3
"""Of the training era's cases. Models with a shorter past would show who needs few cases, and not who holds."""
# Some of a period's patients helped to pick, and will be left out.
FEWEST_IN_A_PERIOD = 2 * FEWEST_OF_A_CLASS
# The validation split, which is the smaller part of the past, then has enough.
FEWEST_IN_THE_PAST = math.ceil((FEWEST_OF_A_CLASS + 1) * sum(RANDOM_SHARES[:2]) / RANDOM_SHARES[1])


def _past_and_period(cohort: pd.DataFrame, starts: list[Any], number: int) -> tuple[pd.Series, pd.Series]:
    """A case whose time is known only roughly must lie wholly on one side. A patient stays on the earlier one."""
    last, early = cohort["time_end" if "time_end" in cohort else "time"], cohort["era"] != "test"
    past = early & (last < starts[number - 1])
    period = early & (cohort["time"] >= starts[number - 1]) & ~cohort["patient_id"].isin(cohort["patient_id"][past])
    return past, period & (last < starts[number]) if number < len(starts) else period


def _has(outcome: pd.Series, fewest: int) -> bool:
    return bool(min(outcome.sum(), (1 - outcome).sum()) >= fewest)


def _is_enough(cohort: pd.DataFrame, starts: list[Any], number: int) -> bool:
    past, period = _past_and_period(cohort, starts, number)
    patients = cohort[past].groupby("patient_id")["outcome"].max()
    return _has(patients, FEWEST_IN_THE_PAST) and _has(cohort["outcome"][period], FEWEST_IN_A_PERIOD)


def period_starts(cohort: pd.DataFrame) -> list[Any]:
    """When each period begins. They are about as large as the test era, and a time is never cut in two."""
    early = cohort[cohort["era"] != "test"]
    times = early["period" if "period" in early else "time"]
    counts = early["outcome"].groupby(times).agg(cases="size", positives="sum")
    before = counts.cumsum() - counts
    long_enough = before["cases"] >= LEAST_PAST * counts["cases"].sum() * (early["era"] == "train").mean()
    fewest = np.minimum(before["positives"], before["cases"] - before["positives"])
    before = before["cases"][long_enough & (fewest >= FEWEST_IN_THE_PAST)]
    if before.empty or len(early) == len(cohort):
        return []
    first, total = before.iloc[0], counts["cases"].sum()
    for count in range(min(max(round((total - first) / (len(cohort) - len(early))), 1), MOST_PERIODS), 0, -1):
        wanted = np.linspace(first, total, count, endpoint=False)
        starts = list(dict.fromkeys((before - cases).abs().idxmin() for cases in wanted))
        if all(_is_enough(cohort, starts, number) for number in range(1, len(starts) + 1)):
            return starts
    return []


class Forward(Design):
    """Tests on one period. Its past is split at random into training and validation, so that no period is used up."""

    version = 1
    order = (("train", "test"), ("validation", "test"))

    split_seed: int
    number: int

    @property
    def name(self) -> str:
        return f"forward_{self.number}"

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        past, period = _past_and_period(cohort, period_starts(cohort), self.number)
        sides = at_random(cohort[past], RANDOM_SHARES[:2], generator(self.split_seed, self.number, "forward"))
        return sides.reindex(cohort.index).mask(period, "test")
