"""From a study's `designs` to the designs that are tuned, fitted and ranked."""

import itertools
import math

from rankshift_assets.config.study import Study
from rankshift_assets.designs.forward import Forward, ForwardLatest
from rankshift_assets.designs.in_time import Rolling, Temporal, TwoEras
from rankshift_assets.designs.interface import Design
from rankshift_assets.designs.shuffled import PastRandom, Random, Subsample
from rankshift_assets.designs.sites import Site

SUBSAMPLE_SHARES = (1 / 8, 1 / 4, 1 / 2)
"""Of a random split's training patients."""
SEEDS_PER_SUBSAMPLE = 3
"""A study has one subsample of each share for every so many seeds, or part of them."""


def forward_designs_of(study: Study, periods: int) -> list[Design]:
    """The designs of the periods before the test era. They share one tuning, that of the first."""
    numbers = range(1, periods + 1) if study.designs.forward and study.has_eras else ()
    return [Forward(study.designs.split_seed, number, returning=study.returning) for number in numbers]


def latest_design_of(study: Study) -> Design | None:
    """The forward design of the test era, if the study has forward designs."""
    if not (study.designs.forward and study.has_eras):
        return None
    return ForwardLatest(study.designs.split_seed, returning=study.returning)


def further_random_splits(study: Study) -> list[Design]:
    """The random splits that only show how the pick varies. Each is fitted once, with a trial of the first's search.

    With the study's own and its `random_repeats`, they are one less than twice the seeds.
    """
    numbers = range(study.designs.random_repeats + 1, 2 * study.budget.seeds - 1) if study.has_eras else ()
    return [Random(study.designs.split_seed, number) for number in numbers]


def subsamples_of(study: Study) -> list[Design]:
    """The designs of the learning curve. Each is fitted once.

    They take turns among the further random splits. A split that was tuned serves only if there is no other, because
    its validation patients chose its hyperparameters and so flatter its full-size models.
    """
    splits = [design.id.repeat for design in further_random_splits(study)] or range(study.designs.random_repeats + 1)
    shares = SUBSAMPLE_SHARES * math.ceil(study.budget.seeds / SEEDS_PER_SUBSAMPLE)
    return [
        Subsample(study.designs.split_seed, number, split, share)
        for number, share, split in zip(itertools.count(1), shares, itertools.cycle(splits), strict=False)
    ]


def designs_of(study: Study) -> list[Design]:
    """The designs that are each tuned afresh."""
    keys = study.designs
    returning = study.returning
    designs: list[Design] = [Random(keys.split_seed)]
    if study.has_eras:
        designs.append(
            Temporal(returning=returning) if study.eras.validation else TwoEras(keys.split_seed, returning=returning)
        )
    designs += [Random(keys.split_seed, number) for number in range(1, keys.random_repeats + 1)]
    if keys.past_random:
        designs.append(PastRandom(keys.split_seed, returning=returning))
    designs += [Rolling(number, keys.rolling, returning=returning) for number in range(1, keys.rolling + 1)]
    designs += [Site(keys.split_seed, number, keys.sites) for number in range(1, keys.sites + 1)]
    return designs
