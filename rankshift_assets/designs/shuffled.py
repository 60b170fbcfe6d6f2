"""The designs that deal patients at random."""

import numpy as np
import pandas as pd

from rankshift_assets.designs.interface import SPLITS, Design, DesignInTime
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS
from rankshift_assets.schemas import DesignId, DesignKind

RANDOM_SHARES = (0.70, 0.15, 0.15)
TRAINED_SHARE = RANDOM_SHARES[0] / sum(RANDOM_SHARES[:2])
"""Of the cases that a model is given, where none is kept to test it. The others decide when it stops."""


def generator(seed: int, number: int, kind: str) -> np.random.Generator:
    return np.random.default_rng([seed, number, *kind.encode()])


def _patients(cohort: pd.DataFrame) -> pd.DataFrame:
    patients = cohort.assign(censored=cohort["weight"] == 0).groupby("patient_id")
    return patients.agg(
        cases=("outcome", "size"), positives=("outcome", "sum"), censored=("censored", "sum"), era=("era", "first")
    )


def places_in_line(cohort: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Each case's place, from 0 to 1, in a random order of the patients.

    Patients with a positive case, those with a censored one and the others are each spread evenly over that range, so
    any stretch of it is a stratified sample.
    """
    patients = _patients(cohort)
    patients = patients.iloc[rng.permutation(len(patients))]
    stratum = patients["cases"].groupby(np.select([patients["positives"] > 0, patients["censored"] > 0], [1, 2]))
    return cohort["patient_id"].map((stratum.cumsum() - patients["cases"] / 2) / stratum.transform("sum"))


def at_random(cohort: pd.DataFrame, shares: tuple[float, ...], rng: np.random.Generator) -> pd.Series:
    """Each case's split, dealt by patient and stratified by having a positive case, a censored one, or neither."""
    side = np.searchsorted(np.cumsum(shares)[:-1] / sum(shares), places_in_line(cohort, rng))
    return pd.Series(np.take(SPLITS, side), cohort.index)


def drawn_share(cases: pd.DataFrame, size: float, rng: np.random.Generator) -> pd.Series:
    """Whether each case is in a stratified sample of patients that holds about `size` cases.

    The sample is larger where it would otherwise have too few new cases of a class to be a split.
    """
    place = places_in_line(cases, rng)
    counts = (cases["weight"] > 0) & ~cases["returning"]
    enough = [own.nsmallest(FEWEST_OF_A_CLASS).max() for _, own in place[counts].groupby(cases["outcome"])]
    return place <= max([size / len(cases), *enough])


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


class Subsample(Design):
    """A random split with only a share of its training patients, for the learning curve.

    It is tested on all whom that split held out. It stops on further patients of the training split, whose number
    shrinks with the share, as it does in a short past.
    """

    version = 1

    split_seed: int
    number: int
    of_split: int
    share: float

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.SUBSAMPLE, fold=self.number, repeat=self.of_split)

    def sides(self, cohort: pd.DataFrame) -> pd.Series:
        rng = generator(self.split_seed, self.number, "subsample")
        training = cohort[Random(self.split_seed, self.of_split).sides(cohort) == "train"]
        stops = drawn_share(training, self.share * RANDOM_SHARES[1] * len(cohort), rng)
        trains = drawn_share(training[~stops], self.share * len(training), rng)
        sides = pd.Series("test", cohort.index)
        sides[training.index] = None
        sides[stops.index[stops]] = "validation"
        sides[trains.index[trains]] = "train"
        return sides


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
