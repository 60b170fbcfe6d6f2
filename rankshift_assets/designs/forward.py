"""Forward validation: several periods of time, each of which tests models that were trained on all earlier cases."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rankshift_assets.designs.interface import TEST_LAST, DesignInTime
from rankshift_assets.designs.shuffled import RANDOM_SHARES, TRAINED_SHARE, at_random, drawn_share, generator
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS
from rankshift_assets.schemas import DesignId, DesignKind
from rankshift_assets.sources.censoring import can_be_scored, censoring_weights, reweighted
from rankshift_assets.sources.returning import ReturningRule

MOST_PERIODS = 4
"""The most test periods that are placed before the test era."""
LEAST_PAST = 1 / 3
"""The least training data that the first test period must have before it, as a share of the training era's size.

With less, the period would show which algorithm copes with few cases, and not which one holds up over time.
"""
FEWEST_IN_A_PERIOD = 2 * FEWEST_OF_A_CLASS
"""The fewest positives, and the fewest negatives, in a test period.

The limit is twice that of other splits, because patients who helped to choose the algorithm are left out later.
"""
FEWEST_IN_THE_PAST = math.ceil((FEWEST_OF_A_CLASS + 1) * sum(RANDOM_SHARES[:2]) / RANDOM_SHARES[1])
"""The fewest positives, and the fewest negatives, before the first test period.

With this many, the validation split that is drawn from those cases usually has enough of both classes.
"""


def dealt_anew(splits: pd.DataFrame, cohort: pd.DataFrame, split_seed: int, seed: int) -> pd.DataFrame:
    """Return the table `splits` with its non-test patients divided afresh, at random, into training and validation.

    The test cases stay the same, and each training `seed` gives another division. The variation between seeds then
    includes the luck of that division (Bouthillier et al. 2021).
    """
    details = cohort.set_index("case_id")[["patient_id", "outcome", "era"]]
    past = splits[splits["split"] != "test"].join(details, "case_id")
    rng = generator(split_seed, seed, f"past of {splits['design'].iloc[0]}")
    redrawn = at_random(past, RANDOM_SHARES[:2], rng)
    return splits.assign(split=redrawn.reindex(splits.index, fill_value="test"))


def _splits_of_period(
    cohort: pd.DataFrame, starts: list[Any], number: int, seed: int, returning: ReturningRule
) -> pd.Series:
    """Return each case's split when period `number`, counted from 1, is tested. `starts` has each period's start.

    A case whose time is known only roughly is used only if it lies wholly before the period or wholly inside it.
    """
    start = starts[number - 1]
    latest_time = cohort["time_end" if "time_end" in cohort else "time"]
    before_test_era = cohort["era"] != "test"
    in_past = before_test_era & (latest_time < start)
    in_period = before_test_era & (cohort["time"] >= start) & ~returning.excluded(cohort, cohort[in_past])
    if number < len(starts):
        in_period &= latest_time < starts[number]
    splits = at_random(cohort[in_past], RANDOM_SHARES[:2], generator(seed, number, "forward"))
    return splits.astype("str").reindex(cohort.index).mask(in_period, "test")


def _is_enough(splits: pd.Series, cohort: pd.DataFrame) -> bool:
    """Return whether each of the three splits has enough positives, negatives and follow-up."""
    fewest = {"train": FEWEST_OF_A_CLASS, "validation": FEWEST_OF_A_CLASS, "test": FEWEST_IN_A_PERIOD}
    return all(can_be_scored(cohort[splits == split], count) for split, count in fewest.items())


def _candidate_starts(cohort: pd.DataFrame) -> Iterator[list[Any]]:
    """Yield ways to cut the time before the test era into test periods, each as a list of the periods' start times.

    The ways that test the most cases come first. Among those, the way with the most periods comes first.
    """
    early = cohort[cohort["era"] != "test"]
    by_time = early.assign(known=early["weight"] > 0).groupby("period" if "period" in early else "time")
    counts = by_time.agg(size=("outcome", "size"), positives=("outcome", "sum"), known=("known", "sum"))
    before = counts.cumsum() - counts
    total = counts["size"].sum()
    long_enough = before["size"] >= LEAST_PAST * total * (early["era"] == "train").mean()
    rarer_class = np.minimum(before["positives"], before["known"] - before["positives"])
    cases_before = before["size"][long_enough & (rarer_class >= FEWEST_IN_THE_PAST)]
    test_era_size = len(cohort) - len(early)
    if cases_before.empty or not test_era_size:
        return
    for first_past_size in np.linspace(cases_before.iloc[0], total, MOST_PERIODS, endpoint=False):
        periods_of_test_era_size = round((total - first_past_size) / test_era_size)
        most_periods = min(max(periods_of_test_era_size, 1), MOST_PERIODS)
        for periods in range(most_periods, 0, -1):
            past_sizes = np.linspace(first_past_size, total, periods, endpoint=False)
            nearest_times = [(cases_before - size).abs().idxmin() for size in past_sizes]
            yield list(dict.fromkeys(nearest_times))


def period_starts(cohort: pd.DataFrame, seed: int, returning: ReturningRule) -> list[Any]:
    """Return the start time of each test period before the test era, or an empty list if there are too few cases.

    Each period has about as many cases as the test era. Cases with the same time stay in the same period.
    """
    for starts in _candidate_starts(cohort):
        numbers = range(1, len(starts) + 1)
        if all(_is_enough(_splits_of_period(cohort, starts, number, seed, returning), cohort) for number in numbers):
            return starts
    return []


class Forward(DesignInTime):
    """The design that tests on period `number` before the test era, and learns from all cases before that period.

    The earlier cases are split at random into training and validation, so that no period is spent on validation alone.
    """

    version = 1
    order = TEST_LAST

    split_seed: int
    number: int

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.FORWARD, fold=self.number)

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        starts = period_starts(cohort, self.split_seed, self.returning)
        return _splits_of_period(cohort, starts, self.number, self.split_seed, self.returning)

    def weights(self, cohort: pd.DataFrame, splits: pd.Series) -> pd.Series:
        """Return censoring weights, estimated separately for the test period and for the cases before it."""
        past = cohort[splits.isin(["train", "validation"])]
        return pd.concat([reweighted(past)["weight"], censoring_weights(cohort[splits == "test"])])


class ForwardLatest(DesignInTime):
    """The design that tests on the test era, and learns from both the training era and the validation era.

    Its models are trained as an exported model is, on all the cases that are available. The temporal design's models do
    not learn from the validation era, so their training data are fewer and older.
    """

    version = 1
    order = TEST_LAST

    split_seed: int

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.FORWARD_LATEST)

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        past = cohort[cohort["era"] != "test"]
        validates = drawn_share(past, (1 - TRAINED_SHARE) * len(past), generator(self.split_seed, 0, self.name))
        return validates.map({True: "validation", False: "train"}).reindex(cohort.index, fill_value="test")
