"""The designs that test on whole sites which took no part in training or tuning."""

import numpy as np
import pandas as pd

from rankshift_assets.designs.interface import Design
from rankshift_assets.designs.shuffled import RANDOM_SHARES, at_random, generator
from rankshift_assets.designs.sizes import require_both_classes, split_sizes
from rankshift_assets.errors import InputError
from rankshift_assets.schemas import DesignId, DesignKind
from rankshift_assets.sources.censoring import reweighted


def folds_of_sites(cohort: pd.DataFrame, count: int, seed: int) -> pd.Series:
    """Each site's fold, from 1. The largest site goes first, each to the fold that is then the smallest.

    A site's size is its share of the positives plus its share of the negatives. The seed orders those of equal size.
    """
    classes = pd.crosstab(cohort["site"], cohort["outcome"])
    if len(classes) < count:
        cure = f"Ask for at most {len(classes)}." if len(classes) > 1 else "Check 'source.site', or leave this key out."
        raise InputError(f"designs.sites: {count} folds need {count} sites, and the cohort has {len(classes)}. {cure}")
    sizes = (classes / classes.sum()).sum(axis=1).iloc[generator(seed, 0, "sites").permutation(len(classes))]
    filled = np.zeros(count)
    folds = {}
    for site, size in sizes.sort_values(ascending=False, kind="stable").items():
        smallest = int(filled.argmin())
        filled[smallest] += size
        folds[site] = smallest + 1
    return pd.Series(folds)


class Site(Design):
    """Tests on one of `count` folds of sites, in all eras. The other sites' patients are dealt at random.

    A tested patient's cases at other sites are not used. Nor is a case without a site, which may be a tested site's.
    """

    version = 1
    holds_out_sites = True

    split_seed: int
    number: int
    count: int

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.SITE, fold=self.number)

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        fold = cohort["site"].map(folds_of_sites(cohort, self.count, self.split_seed))
        tested = fold == self.number
        others = cohort[fold.notna() & ~cohort["patient_id"].isin(cohort["patient_id"][tested])]
        sides = at_random(others, RANDOM_SHARES[:2], generator(self.split_seed, self.number, "site"))
        return sides.astype("str").reindex(cohort.index).mask(tested, "test")

    def weights(self, cohort: pd.DataFrame, sides: pd.Series) -> pd.Series:
        """Sites differ in their follow-up, so the tested ones and the others each have their own weights."""
        parts = (cohort[sides == "test"], cohort[sides.isin(["train", "validation"])])
        return pd.concat(reweighted(part)["weight"] for part in parts)

    def split(self, cohort: pd.DataFrame) -> pd.DataFrame:
        splits = super().split(cohort)
        cure = "Ask for another number of folds in 'designs.sites', or leave that key out."
        require_both_classes(split_sizes(splits, cohort, self.name), cure)
        return splits
