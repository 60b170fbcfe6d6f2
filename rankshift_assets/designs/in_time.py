"""The designs that train on the past and test on what came later."""

import pandas as pd

from rankshift_assets.designs.interface import FORWARD, SPLITS, Design
from rankshift_assets.errors import InputError

MOST_NATURAL_PERIODS = 24


class Temporal(Design):
    """The study's eras."""

    version = 1
    order = FORWARD

    @property
    def name(self) -> str:
        return "temporal"

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        return cohort["era"]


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


class Rolling(Design):
    """One of `count` forward splits. It tests on a period, validates on the one before, and trains on all earlier."""

    version = 1
    order = FORWARD

    number: int
    count: int

    @property
    def name(self) -> str:
        return f"rolling_{self.number}"

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        period = _periods(cohort, self.count + 2)
        tested = period.max() - self.count + self.number
        side = (period - tested + 2).clip(lower=0)
        # A patient stays on the earliest of their sides.
        side = side.where(side == side.groupby(cohort["patient_id"]).transform("min"))
        return side.map(dict(enumerate(SPLITS)))
