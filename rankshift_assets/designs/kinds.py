"""From a study's `designs` to the designs that are tuned, fitted and ranked."""

from rankshift_assets.designs.in_time import Rolling, Temporal
from rankshift_assets.designs.interface import Design
from rankshift_assets.designs.shuffled import PastRandom, Random
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.study.keys import DesignKeys


def designs_of(keys: DesignKeys) -> list[Design]:
    designs = [Random(keys.split_seed), Temporal()]
    designs += [Random(keys.split_seed, number) for number in range(1, keys.random_repeats + 1)]
    if keys.past_random:
        designs.append(PastRandom(keys.split_seed))
    designs += [Rolling(number, keys.rolling) for number in range(1, keys.rolling + 1)]
    return designs


def design_named(name: str, keys: DesignKeys) -> Design:
    known = {design.name: design for design in designs_of(keys)}
    if name not in known:
        raise InputError(f"The study has no design '{name}'. {nearest(name, known)}")
    return known[name]
