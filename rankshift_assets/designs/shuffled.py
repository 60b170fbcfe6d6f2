"""The designs that assign patients to splits at random, and the stratified sampling that they use."""

import numpy as np
import pandas as pd

from rankshift_assets.designs.interface import SPLITS, TEST_LAST, Design, DesignInTime
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS
from rankshift_assets.schemas import DesignId, DesignKind

RANDOM_SHARES = (0.70, 0.15, 0.15)
"""The shares of the cases that a random split gives to training, validation and test."""
TRAINED_SHARE = RANDOM_SHARES[0] / sum(RANDOM_SHARES[:2])
"""The share of the cases that is trained on where there is no test split. The rest serve for early stopping."""


def generator(seed: int, number: int, kind: str) -> np.random.Generator:
    """Return a random generator whose stream depends on the study's seed, and on a design's number and kind."""
    return np.random.default_rng([seed, number, *kind.encode()])


def _patients(cohort: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each patient, with the numbers of cases, positive cases and censored cases, and the era."""
    patients = cohort.assign(censored=cohort["weight"] == 0).groupby("patient_id")
    return patients.agg(
        cases=("outcome", "size"), positives=("outcome", "sum"), censored=("censored", "sum"), era=("era", "first")
    )


def _stratified_positions(cohort: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Return each case's position, from 0 to 1, in a random order of the patients.

    There are three strata: patients with a positive case, patients with a censored case, and the others. Each stratum
    is spread evenly from 0 to 1, so the cases in any interval are a stratified sample.
    """
    patient_of_case, patients = pd.factorize(cohort["patient_id"], sort=True)
    cases = np.bincount(patient_of_case)
    has_positive = np.bincount(patient_of_case, cohort["outcome"].to_numpy(float)) > 0
    has_censored = np.bincount(patient_of_case, cohort["weight"].to_numpy(float) == 0) > 0
    shuffled = rng.permutation(len(patients))
    position = np.empty(len(patients))
    for in_stratum in (has_positive, has_censored & ~has_positive, ~has_censored & ~has_positive):
        members = shuffled[in_stratum[shuffled]]
        position[members] = (cases[members].cumsum() - cases[members] / 2) / cases[members].sum()
    return pd.Series(position[patient_of_case], cohort.index)


def at_random(cohort: pd.DataFrame, shares: tuple[float, ...], rng: np.random.Generator) -> pd.Series:
    """Return each case's split, drawn at random. `shares` are the relative sizes of train, validation and perhaps test.

    A patient's cases stay together. The draw is stratified by whether a patient has a positive or a censored case.
    """
    boundaries = np.cumsum(shares)[:-1] / sum(shares)
    split_index = np.searchsorted(boundaries, _stratified_positions(cohort, rng))
    return pd.Series(np.take(SPLITS, split_index), cohort.index)


def drawn_share(cases: pd.DataFrame, size: float, rng: np.random.Generator) -> pd.Series:
    """Return whether each case is in a stratified random sample of patients that holds about `size` cases.

    The sample is enlarged if needed, until it has `FEWEST_OF_A_CLASS` positives and as many negatives among the
    uncensored cases of patients who are not returning.
    """
    position = _stratified_positions(cases, rng)
    is_counted = (cases["weight"] > 0) & ~cases["returning"]
    by_class = position[is_counted].groupby(cases["outcome"])
    ends_with_enough = [positions.nsmallest(FEWEST_OF_A_CLASS).max() for _, positions in by_class]
    return position <= max([size / len(cases), *ends_with_enough])


def with_validation(cohort: pd.DataFrame, splits: pd.Series, rng: np.random.Generator) -> pd.Series:
    """Return each case's split. If `splits` has no validation cases, some are drawn from the training cases."""
    if (splits == "validation").any():
        return splits
    is_training = splits == "train"
    return splits.mask(is_training, at_random(cohort[is_training], RANDOM_SHARES[:2], rng))


class Random(Design):
    """A random split of the patients of all eras: 70% for training, 15% for validation and 15% for test.

    `number` is 0 for the study's main random split. Higher numbers repeat the split with other draws.
    """

    version = 2

    split_seed: int = 0
    number: int = 0

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.RANDOM, repeat=self.number)

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        return at_random(cohort, RANDOM_SHARES, generator(self.split_seed, self.number, "random"))


class Subsample(Design):
    """A random split that keeps only `share` of its training patients. It gives one point of a learning curve.

    The test cases are the validation and test cases of the full random split, whose number is `of_split`. The cases for
    early stopping are drawn from the full split's training patients, and their number shrinks with `share`, as it would
    in a smaller data set.
    """

    version = 1

    split_seed: int
    number: int
    of_split: int
    share: float

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.SUBSAMPLE, fold=self.number, repeat=self.of_split)

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        rng = generator(self.split_seed, self.number, "subsample")
        training = cohort[Random(self.split_seed, self.of_split).assign_splits(cohort) == "train"]
        validates = drawn_share(training, self.share * RANDOM_SHARES[1] * len(cohort), rng)
        trains = drawn_share(training[~validates], self.share * len(training), rng)
        splits = pd.Series("test", cohort.index)
        splits[training.index] = None
        splits[validates.index[validates]] = "validation"
        splits[trains.index[trains]] = "train"
        return splits


class PastRandom(DesignInTime):
    """The design that tests on the test era, and splits all earlier patients at random into training and validation."""

    version = 1
    order = TEST_LAST

    split_seed: int = 0

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.PAST_RANDOM)

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        past = cohort[cohort["era"] != "test"]
        splits = at_random(past, RANDOM_SHARES[:2], generator(self.split_seed, 0, "past_random"))
        return splits.reindex(cohort.index, fill_value="test")


class Placebo(Design):
    """A temporal design with the eras shuffled among the patients, to show what chance alone does without any drift.

    Eras are exchanged only among patients with equal numbers of cases, positive cases and censored cases, so each era
    keeps its size and prevalence. Only the cases of a patient's first era are used.
    """

    version = 2

    split_seed: int
    number: int

    @property
    def id(self) -> DesignId:
        return DesignId.of(DesignKind.PLACEBO, repeat=self.number)

    def assign_splits(self, cohort: pd.DataFrame) -> pd.Series:
        rng = generator(self.split_seed, self.number, "placebo")
        first_era_cases = cohort[~cohort["returning"]]
        eras_by_stratum = _patients(first_era_cases).groupby(["cases", "positives", "censored"])["era"]
        shuffled_era = eras_by_stratum.transform(lambda eras: rng.permutation(eras.to_numpy()))
        splits = first_era_cases["patient_id"].map(shuffled_era).reindex(cohort.index)
        return with_validation(cohort, splits, rng)
