"""The designs that deal patients at random."""

import numpy as np
import pandas as pd

from rankshift_assets.designs.interface import SPLITS, Design, DesignInTime
from rankshift_assets.schemas import DesignId, DesignKind

RANDOM_SHARES = (0.70, 0.15, 0.15)


def generator(seed: int, number: int, kind: str) -> np.random.Generator:
    return np.random.default_rng([seed, number, *kind.encode()])


def _patients(cohort: pd.DataFrame) -> pd.DataFrame:
    patients = cohort.assign(censored=cohort["weight"] == 0).groupby("patient_id")
    return patients.agg(
        cases=("outcome", "size"), positives=("outcome", "sum"), censored=("censored", "sum"), era=("era", "first")
    )


def at_random(cohort: pd.DataFrame, shares: tuple[float, ...], rng: np.random.Generator) -> pd.Series:
    """Each case's split, dealt by patient and stratified by having a positive case, a censored one, or neither."""
    patients = _patients(cohort)
    patients = patients.iloc[rng.permutation(len(patients))]
    stratum = patients["cases"].groupby(np.select([patients["positives"] > 0, patients["censored"] > 0], [1, 2]))
    position = (stratum.cumsum() - patients["cases"] / 2) / stratum.transform("sum")
    side = np.searchsorted(np.cumsum(shares)[:-1] / sum(shares), position)
    return cohort["patient_id"].map(pd.Series(np.take(SPLITS, side), patients.index))


def with_validation(cohort: pd.DataFrame, sides: pd.Series, rng: np.random.Generator) -> pd.Series:
    """The sides, with validation cases drawn from those that train if there are none."""
    if (sides == "validation").any():
        return sides
    return sides.mask(sides == "train", at_random(cohort[sides == "train"], RANDOM_SHARES[:2], rng))


class Random(Design):
    """70/15/15 of all eras. Number 0 is the study's own, and the others repeat it with other draws."""

    version = 2

    split_seed: int = 0
    number: int = 0

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.RANDOM, repeat=self.number)

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        return at_random(cohort, RANDOM_SHARES, generator(self.split_seed, self.number, "random"))


class PastRandom(DesignInTime):
    """A random split of the earlier eras, tested on the test era."""

    version = 1
    order = (("train", "test"), ("validation", "test"))

    split_seed: int = 0

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.PAST_RANDOM)

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        past = cohort[cohort["era"] != "test"]
        sides = at_random(past, RANDOM_SHARES[:2], generator(self.split_seed, 0, "past_random"))
        return sides.reindex(cohort.index, fill_value="test")


class Placebo(Design):
    """Eras are dealt anew among patients with equal counts of cases, positives and censored cases.

    Only the cases of a patient's first era take part.
    """

    version = 2

    split_seed: int
    number: int

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.PLACEBO, repeat=self.number)

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        rng = generator(self.split_seed, self.number, "placebo")
        new = cohort[~cohort["returning"]]
        alike = _patients(new).groupby(["cases", "positives", "censored"])["era"]
        dealt = alike.transform(lambda eras: rng.permutation(eras.to_numpy()))
        return with_validation(cohort, new["patient_id"].map(dealt).reindex(cohort.index), rng)
