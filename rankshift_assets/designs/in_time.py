"""The designs that train on the past and test on what came later."""

from typing import ClassVar

import pandas as pd

from rankshift_assets.designs.interface import FORWARD, SPLITS, DesignInTime
from rankshift_assets.designs.shuffled import generator, with_validation
from rankshift_assets.errors import InputError
from rankshift_assets.schemas import DesignId, DesignKind
from rankshift_assets.sources.censoring import LEAST_FOLLOWED, censoring_weights, reweighted, share_followed

MOST_NATURAL_PERIODS = 24


class Temporal(DesignInTime):
    """The study's eras."""

    version = 1
    order: ClassVar[tuple[tuple[str, str], ...]] = FORWARD

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.TEMPORAL)

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        return cohort["era"]


class TwoEras(Temporal):
    """The temporal design of a study with no validation era. Its first era is split 70 to 15 at random."""

    version = 1
    order = (("train", "test"), ("validation", "test"))

    split_seed: int

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        return with_validation(cohort, cohort["era"], generator(self.split_seed, 0, "two eras"))


def _periods(cohort: pd.DataFrame, needed: int) -> pd.Series:
    """The source's own periods, or the distinct times where they are few, or else blocks of equal size."""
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
    """One of `count` forward splits. It tests on a period, validates on the one before, and trains on all earlier."""

    version = 1
    order = FORWARD

    number: int
    count: int

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.ROLLING, fold=self.number)

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        period = _periods(cohort, self.count + 2)
        tested = period.max() - self.count + self.number
        side = (period - tested + 2).clip(lower=0)
        leaves = pd.concat(self.returning.excluded(cohort[side == at], cohort[side < at]) for at in (1, 2))
        return side.drop(leaves.index[leaves]).map(dict(enumerate(SPLITS))).reindex(cohort.index)

    def weights(self, cohort: pd.DataFrame, sides: pd.Series) -> pd.Series:
        periods = [cohort[sides == split] for split in ("validation", "test")]
        if min(map(share_followed, periods)) < LEAST_FOLLOWED:
            raise InputError(
                f"designs.rolling: under {LEAST_FOLLOWED:.0%} of a period of {self.name} would be followed to the"
                " horizon. Shorten 'horizon', end the eras sooner, or leave this key out."
            )
        return pd.concat([reweighted(cohort[sides == "train"])["weight"], *map(censoring_weights, periods)])
