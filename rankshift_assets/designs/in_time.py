"""The designs that train on the past and test on what came later."""

from typing import ClassVar

import pandas as pd

from rankshift_assets.designs.interface import ALL_IN_ORDER, SPLITS, TEST_LAST, DesignInTime
from rankshift_assets.designs.shuffled import generator, with_validation
from rankshift_assets.errors import InputError
from rankshift_assets.schemas import DesignId, DesignKind
from rankshift_assets.sources.censoring import LEAST_FOLLOWED, censoring_weights, reweighted, share_followed

MOST_NATURAL_PERIODS = 24
"""With up to this many distinct times, each time is a period of a rolling design. More times are grouped in blocks."""


class Temporal(DesignInTime):
    """The design that trains on the training era, validates on the validation era and tests on the test era."""

    version = 1
    order: ClassVar[tuple[tuple[str, str], ...]] = ALL_IN_ORDER

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.TEMPORAL)

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        return cohort["era"]


class TwoEras(Temporal):
    """The temporal design of a study with no validation era.

    The training era's patients are split at random into training and validation, in the ratio 70 to 15.
    """

    version = 1
    order = TEST_LAST

    split_seed: int

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        return with_validation(cohort, cohort["era"], generator(self.split_seed, 0, "two eras"))


def _periods(cohort: pd.DataFrame, needed: int) -> pd.Series:
    """Return the number of each case's period of time, from 1. Raise an error if there are fewer than `needed`.

    The periods are the source's own periods, or else the distinct times. If those are many, they are grouped into
    `needed` blocks of about equal size.
    """
    period = cohort["period" if "period" in cohort else "time"]
    if period.nunique() > MOST_NATURAL_PERIODS:
        period = (period.rank(method="min") - 1) * needed // len(period)
    if period.nunique() < needed:
        raise InputError(
            f"designs.rolling: {needed - 2} forward splits need {needed} periods of time, and the cohort has"
            f" {period.nunique()}. Ask for fewer."
        )
    return period.rank(method="dense")


class Rolling(DesignInTime):
    """Split `number` of `count` rolling-origin splits.

    The design tests on one period of time, validates on the period before, and trains on all earlier periods. The last
    split tests on the last period.
    """

    version = 1
    order = ALL_IN_ORDER

    number: int
    count: int

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.ROLLING, fold=self.number)

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        period = _periods(cohort, self.count + 2)
        test_period = period.max() - self.count + self.number
        # The stage is 0 for training, 1 for validation, 2 for test, and higher for the unused later periods.
        stage = (period - test_period + 2).clip(lower=0)
        excluded = pd.concat(self.returning.excluded(cohort[stage == later], cohort[stage < later]) for later in (1, 2))
        kept = stage.drop(excluded.index[excluded])
        return kept.map(dict(enumerate(SPLITS))).reindex(cohort.index)

    def weights(self, cohort: pd.DataFrame, splits: pd.Series) -> pd.Series:
        """Return censoring weights that are estimated within each split alone."""
        periods = [cohort[splits == split] for split in ("validation", "test")]
        if min(map(share_followed, periods)) < LEAST_FOLLOWED:
            raise InputError(
                f"designs.rolling: under {LEAST_FOLLOWED:.0%} of a period of {self.name} would be followed to the"
                " horizon. Shorten 'horizon', end the eras sooner, or leave this key out."
            )
        training = reweighted(cohort[splits == "train"])
        return pd.concat([training["weight"], *map(censoring_weights, periods)])
