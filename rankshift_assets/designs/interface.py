"""What a design is."""

from typing import ClassVar

import pandas as pd

from rankshift_assets.engine.versioned import Versioned

SPLITS = ("train", "validation", "test")
FORWARD = (("train", "validation"), ("validation", "test"))


class Design(Versioned):
    libraries = ("numpy", "pandas")
    order: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Pairs of splits, of which the first must end before the second begins. A blocking check holds them to it."""
    holds_out_sites: ClassVar[bool] = False
    """Whether no site of its test split may be in another. A blocking check holds it to that."""

    @property
    def name(self) -> str:
        raise NotImplementedError

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        """Each case's split, or nothing for a case that the design does not use. Row order must not matter."""
        raise NotImplementedError

    def split(self, cohort: pd.DataFrame) -> pd.DataFrame:
        """case_id, design and split, for the cases that the design uses."""
        rows = pd.DataFrame({"case_id": cohort["case_id"], "design": self.name, "split": self.sides(cohort)})
        return rows.dropna().reset_index(drop=True)
