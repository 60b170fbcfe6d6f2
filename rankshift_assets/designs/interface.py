"""What a design is."""

from dataclasses import field
from typing import ClassVar

import pandas as pd

from rankshift_assets import schemas
from rankshift_assets.engine.versioned import Versioned
from rankshift_assets.schemas import DesignId
from rankshift_assets.sources.censoring import has_horizon, reweighted
from rankshift_assets.sources.returning import ReturningRule

SPLITS = ("train", "validation", "test")
FORWARD = (("train", "validation"), ("validation", "test"), ("train", "test"))


class Design(Versioned):
    libraries = ("numpy", "pandas")
    order: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Pairs of splits, of which the first must end before the second begins. A blocking check holds them to it."""
    holds_out_sites: ClassVar[bool] = False
    """Whether no site of its test split may be in another. A blocking check holds it to that."""

    @property
    def id(self) -> DesignId:
        raise NotImplementedError

    @property
    def name(self) -> str:
        return self.id.name

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        """Each case's split, or nothing for a case that the design does not use. Row order must not matter."""
        raise NotImplementedError

    def weights(self, cohort: pd.DataFrame, sides: pd.Series) -> pd.Series:
        """Each case's censoring weight. By default a test case keeps that of its era, and enters no other case's."""
        if not has_horizon(cohort):
            return cohort["weight"]
        seen = reweighted(cohort[sides.isin(["train", "validation"])])
        return pd.concat([seen["weight"], cohort["weight"][sides == "test"]])

    def split(self, cohort: pd.DataFrame) -> pd.DataFrame:
        """The table of splits, for the cases that the design uses.

        A case is returning if its patient has a case in an earlier era, or in an earlier split of this design.
        """
        sides = self.sides(cohort)
        patient = cohort["patient_id"]
        returning = cohort["returning"]
        for early, late in self.order:
            returning = returning | ((sides == late) & patient.isin(patient[sides == early]))
        weight = self.weights(cohort, sides)
        rows = cohort[["case_id"]].assign(**self.id.columns, split=sides, weight=weight, returning=returning)
        return schemas.SPLITS.conform(rows[sides.notna()].reset_index(drop=True))


class DesignInTime(Design):
    """It tests on later cases, which may be of patients that it has learnt from."""

    returning: ReturningRule = field(default=ReturningRule(), kw_only=True)
