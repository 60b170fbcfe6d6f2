"""From a study's `designs` to the designs that are tuned, fitted and ranked."""

from rankshift_assets.config.study import Study
from rankshift_assets.designs.forward import Forward
from rankshift_assets.designs.in_time import Rolling, Temporal, TwoEras
from rankshift_assets.designs.interface import Design
from rankshift_assets.designs.shuffled import PastRandom, Random
from rankshift_assets.designs.sites import Site


def forward_designs_of(study: Study, periods: int) -> list[Design]:
    """The designs of the forward periods. They share one tuning, that of the first."""
    numbers = range(1, periods + 1) if study.designs.forward and study.has_eras else ()
    return [Forward(study.designs.split_seed, number, returning=study.returning) for number in numbers]


def further_random_splits(study: Study) -> list[Design]:
    """The random splits that only show how the pick varies. Each is fitted once, with the first one's tuning.

    With the study's own and its `random_repeats`, they are one less than twice the seeds.
    """
    numbers = range(study.designs.random_repeats + 1, 2 * study.budget.seeds - 1) if study.has_eras else ()
    return [Random(study.designs.split_seed, number) for number in numbers]


def designs_of(study: Study) -> list[Design]:
    """The designs that are each tuned afresh."""
    keys, returning = study.designs, study.returning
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
