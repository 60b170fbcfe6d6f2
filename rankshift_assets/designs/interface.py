"""The base classes of the designs. A design is one way of splitting the cohort into training, validation and test."""

from dataclasses import field
from typing import ClassVar

import pandas as pd

from rankshift_assets import schemas
from rankshift_assets.engine.versioned import Versioned
from rankshift_assets.schemas import DesignId
from rankshift_assets.sources.censoring import has_horizon, reweighted
from rankshift_assets.sources.returning import ReturningRule

SPLITS = ("train", "validation", "test")
ALL_IN_ORDER = (("train", "validation"), ("validation", "test"), ("train", "test"))
"""The `Design.order` of a design that trains, validates and tests on three successive spans of time."""
TEST_LAST = (("train", "test"), ("validation", "test"))
"""The `Design.order` of a design that tests on the latest cases, and mixes training and validation cases in time."""


class Design(Versioned):
    """One way of splitting the cohort into training, validation and test cases.

    A subclass defines `id` and `assign_splits`.
    """

    libraries = ("numpy", "pandas")
    order: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Pairs of splits (earlier, later), where the earlier split must end before the later one begins.

    A run stops if the design's splits break this order.
    """
    holds_out_sites: ClassVar[bool] = False
    """Whether the test split's sites must be absent from the other splits. A run stops if they are not."""

    @property
    def id(self) -> DesignId:
        raise NotImplementedError

    @property
    def name(self) -> str:
        return self.id.name

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        """Return "train", "validation" or "test" for each case, or a missing value for a case that is not used.

        The result must not depend on the order of the cohort's rows.
        """
        raise NotImplementedError

    def weights(self, cohort: pd.DataFrame, splits: pd.Series) -> pd.Series:
        """Return the censoring weight of each case, given each case's split.

        By default a test case keeps its weight from the cohort. The training and validation cases get weights that
        are estimated without the test cases, so that no test outcome reaches the training.
        """
        if not has_horizon(cohort):
            return cohort["weight"]
        development = reweighted(cohort[splits.isin(["train", "validation"])])
        return pd.concat([development["weight"], cohort["weight"][splits == "test"]])

    def split(self, cohort: pd.DataFrame) -> pd.DataFrame:
        """Return a table of each used case's id, split ("train", "validation" or "test") and censoring weight.

        The table also names this design. Its column `returning` is true if the case's patient has a case in an earlier
        era, or in a split that comes earlier in time.
        """
        splits = self.assign_splits(cohort)
        patient = cohort["patient_id"]
        returning = cohort["returning"]
        for earlier, later in self.order:
            returning = returning | ((splits == later) & patient.isin(patient[splits == earlier]))
        weight = self.weights(cohort, splits)
        rows = cohort[["case_id"]].assign(**self.id.columns, split=splits, weight=weight, returning=returning)
        return schemas.SPLITS.conform(rows[splits.notna()].reset_index(drop=True))


class DesignInTime(Design):
    """A design whose test cases are later than its training cases, so that one patient may have cases in both."""

    returning: ReturningRule = field(default=ReturningRule(), kw_only=True)
    """The rule that says which validation and test cases are left out because their patient has an earlier case."""
