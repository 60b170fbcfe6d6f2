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
    """Assign each site to one of `count` folds of similar size, and return the fold numbers, from 1, by site.

    The sites are taken from the largest down, and each joins the fold that is smallest so far. A site's size is its
    share of the positives plus its share of the negatives. The seed breaks ties.
    """
    class_counts = pd.crosstab(cohort["site"], cohort["outcome"])
    if len(class_counts) < count:
        hint = (
            f"Ask for at most {len(class_counts)}."
            if len(class_counts) > 1
            else "Check 'source.site', or leave this key out."
        )
        raise InputError(
            f"designs.sites: {count} folds need {count} sites, and the cohort has {len(class_counts)}. {hint}"
        )
    sizes = (class_counts / class_counts.sum()).sum(axis=1)
    sizes = sizes.iloc[generator(seed, 0, "sites").permutation(len(class_counts))]
    fold_sizes = np.zeros(count)
    folds = {}
    for site, size in sizes.sort_values(ascending=False, kind="stable").items():
        smallest = int(fold_sizes.argmin())
        fold_sizes[smallest] += size
        folds[site] = smallest + 1
    return pd.Series(folds)


class Site(Design):
    """The design that tests on fold `number` of `count` folds of sites, with the cases of all eras.

    The other sites' patients are split at random into training and validation. A test patient's cases at other sites
    are left out. So is a case with no site, because it may come from a test site.
    """

    version = 1
    holds_out_sites = True

    split_seed: int
    number: int
    count: int

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.SITE, fold=self.number)

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        fold = cohort["site"].map(folds_of_sites(cohort, self.count, self.split_seed))
        tested = fold == self.number
        others = cohort[fold.notna() & ~cohort["patient_id"].isin(cohort["patient_id"][tested])]
        splits = at_random(others, RANDOM_SHARES[:2], generator(self.split_seed, self.number, "site"))
        return splits.astype("str").reindex(cohort.index).mask(tested, "test")

    def weights(self, cohort: pd.DataFrame, splits: pd.Series) -> pd.Series:
        """Return censoring weights, estimated separately for the test sites and the others, as follow-up differs."""
        test = reweighted(cohort[splits == "test"])
        development = reweighted(cohort[splits.isin(["train", "validation"])])
        return pd.concat([test["weight"], development["weight"]])

    def split(self, cohort: pd.DataFrame) -> pd.DataFrame:
        splits = super().split(cohort)
        hint = "Ask for another number of folds in 'designs.sites', or leave that key out."
        require_both_classes(split_sizes(splits, cohort, self.name), hint)
        return splits
