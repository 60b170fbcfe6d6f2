"""Builds the designs (the ways of splitting the cohort) that a study's settings ask for."""

import itertools
import math

from rankshift_assets.config.study import Study
from rankshift_assets.designs.forward import Forward, ForwardLatest
from rankshift_assets.designs.in_time import Rolling, Temporal, TwoEras
from rankshift_assets.designs.interface import Design
from rankshift_assets.designs.shuffled import PastRandom, Random, Subsample
from rankshift_assets.designs.sites import Site

SUBSAMPLE_SHARES = (1 / 8, 1 / 4, 1 / 2)
"""The shares of a random split's training patients on which the learning curve's models are trained."""
SEEDS_PER_SUBSAMPLE = 3
"""The number of training seeds in a study's budget for which the learning curve gets one subsample of each size.

The count is rounded up: if this is 3, a budget of 10 seeds gives 4 subsamples of each size.
"""


def forward_designs_of(study: Study, periods: int) -> list[Design]:
    """Return a split for each of `periods` test periods before the test era, with training on all earlier cases.

    All of them use the hyperparameters that were tuned on the first. The list is empty if the study has no eras, or
    turns `designs.forward` off.
    """
    if not (study.designs.forward and study.has_eras):
        return []
    return [Forward(study.designs.split_seed, number, returning=study.returning) for number in range(1, periods + 1)]


def latest_design_of(study: Study) -> Design | None:
    """Return the forward-validation design that tests on the test era, or None if the study has no such designs."""
    if not (study.designs.forward and study.has_eras):
        return None
    return ForwardLatest(study.designs.split_seed, returning=study.returning)


def further_random_splits(study: Study) -> list[Design]:
    """Return extra random splits, which show how much the choice of the best algorithm varies from split to split.

    Each algorithm is fitted once on each, with hyperparameters from the main random split's search. There are enough to
    bring all the study's random splits to 2 * seeds - 1. The list is empty if the study has no eras, or turns
    `designs.further_splits` off.
    """
    if not (study.designs.further_splits and study.has_eras):
        return []
    numbers = range(study.designs.random_repeats + 1, 2 * study.budget.seeds - 1)
    return [Random(study.designs.split_seed, number) for number in numbers]


def subsamples_of(study: Study) -> list[Design]:
    """Return the designs of the learning curve, each of which trains on a share of one random split's patients.

    The subsamples are drawn from the untuned random splits in turn. A tuned split is used only if there is no other,
    because its validation patients chose its hyperparameters, which flatters its full-size models.
    """
    if not study.designs.learning_curve:
        return []
    untuned = [design.id.repeat for design in further_random_splits(study)]
    split_numbers = itertools.cycle(untuned or range(study.designs.random_repeats + 1))
    shares = SUBSAMPLE_SHARES * math.ceil(study.budget.seeds / SEEDS_PER_SUBSAMPLE)
    return [
        Subsample(study.designs.split_seed, number, next(split_numbers), share)
        for number, share in enumerate(shares, start=1)
    ]


def designs_of(study: Study) -> list[Design]:
    """Return the study's designs that each get a hyperparameter search of their own."""
    config = study.designs
    seed = config.split_seed
    returning = study.returning
    designs: list[Design] = [Random(seed)]
    if study.has_eras:
        if study.eras.validation:
            designs.append(Temporal(returning=returning))
        else:
            designs.append(TwoEras(seed, returning=returning))
    designs += [Random(seed, number) for number in range(1, config.random_repeats + 1)]
    if config.past_random:
        designs.append(PastRandom(seed, returning=returning))
    designs += [Rolling(number, config.rolling, returning=returning) for number in range(1, config.rolling + 1)]
    designs += [Site(seed, number, config.sites) for number in range(1, config.sites + 1)]
    return designs
