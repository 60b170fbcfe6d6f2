"""The periods on which the answer rests, each judged by models that were trained on all that came before it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rankshift_assets.designs.interface import DesignInTime
from rankshift_assets.designs.shuffled import RANDOM_SHARES, TRAINED_SHARE, at_random, drawn_share, generator
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS
from rankshift_assets.schemas import DesignId, DesignKind
from rankshift_assets.sources.censoring import can_be_scored, censoring_weights, reweighted
from rankshift_assets.sources.returning import ReturningRule

MOST_PERIODS = 4
LEAST_PAST = 1 / 3
"""Of the training era's cases. Models with a shorter past would show who needs few cases, and not who holds."""
# Some of a period's patients helped to pick, and will be left out.
FEWEST_IN_A_PERIOD = 2 * FEWEST_OF_A_CLASS
# The validation split, which is the smaller part of the past, then usually has enough.
FEWEST_IN_THE_PAST = math.ceil((FEWEST_OF_A_CLASS + 1) * sum(RANDOM_SHARES[:2]) / RANDOM_SHARES[1])


def dealt_anew(splits: pd.DataFrame, cohort: pd.DataFrame, split_seed: int, seed: int) -> pd.DataFrame:
    """A forward period's splits, with its past divided anew into training and validation for this seed.

    The noise between seeds then holds the luck of that division too (Bouthillier et al. 2021).
    """
    past = splits[splits["split"] != "test"].join(
        cohort.set_index("case_id")[["patient_id", "outcome", "era"]], "case_id"
    )
    sides = at_random(past, RANDOM_SHARES[:2], generator(split_seed, seed, f"past of {splits['design'].iloc[0]}"))
    return splits.assign(split=sides.reindex(splits.index, fill_value="test"))


def _sides(cohort: pd.DataFrame, starts: list[Any], number: int, seed: int, returning: ReturningRule) -> pd.Series:
    """A case whose time is known only roughly must lie wholly on one side."""
    last = cohort["time_end" if "time_end" in cohort else "time"]
    early = cohort["era"] != "test"
    past = early & (last < starts[number - 1])
    period = early & (cohort["time"] >= starts[number - 1]) & ~returning.excluded(cohort, cohort[past])
    if number < len(starts):
        period &= last < starts[number]
    sides = at_random(cohort[past], RANDOM_SHARES[:2], generator(seed, number, "forward"))
    return sides.astype("str").reindex(cohort.index).mask(period, "test")


def _is_enough(sides: pd.Series, cohort: pd.DataFrame) -> bool:
    fewest = {"train": FEWEST_OF_A_CLASS, "validation": FEWEST_OF_A_CLASS, "test": FEWEST_IN_A_PERIOD}
    return all(can_be_scored(cohort[sides == split], count) for split, count in fewest.items())


def _ways_to_cut(cohort: pd.DataFrame) -> Iterator[list[Any]]:
    """The starts of the periods: those that judge most cases first, and of those the finest."""
    early = cohort[cohort["era"] != "test"]
    by_time = early.assign(known=early["weight"] > 0).groupby("period" if "period" in early else "time")
    counts = by_time.agg(size=("outcome", "size"), positives=("outcome", "sum"), known=("known", "sum"))
    before = counts.cumsum() - counts
    total = counts["size"].sum()
    long_enough = before["size"] >= LEAST_PAST * total * (early["era"] == "train").mean()
    rarer_class = np.minimum(before["positives"], before["known"] - before["positives"])
    cases_before = before["size"][long_enough & (rarer_class >= FEWEST_IN_THE_PAST)]
    if cases_before.empty or len(early) == len(cohort):
        return
    for first in np.linspace(cases_before.iloc[0], total, MOST_PERIODS, endpoint=False):
        like_the_test_era = round((total - first) / (len(cohort) - len(early)))
        for count in range(min(max(like_the_test_era, 1), MOST_PERIODS), 0, -1):
            wanted = np.linspace(first, total, count, endpoint=False)
            yield list(dict.fromkeys((cases_before - cases).abs().idxmin() for cases in wanted))


def period_starts(cohort: pd.DataFrame, seed: int, returning: ReturningRule) -> list[Any]:
    """When each period begins. They are about as large as the test era, and a time is never cut in two."""
    for starts in _ways_to_cut(cohort):
        numbers = range(1, len(starts) + 1)
        if all(_is_enough(_sides(cohort, starts, number, seed, returning), cohort) for number in numbers):
            return starts
    return []


class Forward(DesignInTime):
    """Tests on one period. Its past is split at random into training and validation, so that no period is used up."""

    version = 1
    order = (("train", "test"), ("validation", "test"))

    split_seed: int
    number: int

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.FORWARD, fold=self.number)

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        starts = period_starts(cohort, self.split_seed, self.returning)
        return _sides(cohort, starts, self.number, self.split_seed, self.returning)

    def weights(self, cohort: pd.DataFrame, sides: pd.Series) -> pd.Series:
        """The period's censoring never enters the weights of its past."""
        past = cohort[sides.isin(["train", "validation"])]
        return pd.concat([reweighted(past)["weight"], censoring_weights(cohort[sides == "test"])])


class ForwardLatest(DesignInTime):
    """Tests on the test era, after training on both earlier eras as `export` trains on all three.

    The temporal design does not learn from the validation era, so its models are smaller and older than an export.
    """

    version = 1
    order = Forward.order

    split_seed: int

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.FORWARD_LATEST)

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        past = cohort[cohort["era"] != "test"]
        stops = drawn_share(past, (1 - TRAINED_SHARE) * len(past), generator(self.split_seed, 0, self.name))
        return stops.map({True: "validation", False: "train"}).reindex(cohort.index, fill_value="test")
