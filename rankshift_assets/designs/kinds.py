"""From a study's `designs` to the designs that are tuned, fitted and ranked."""

from rankshift_assets.designs.forward import Forward
from rankshift_assets.designs.in_time import Rolling, Temporal
from rankshift_assets.designs.interface import Design
from rankshift_assets.designs.shuffled import PastRandom, Random
from rankshift_assets.designs.sites import Site
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.study.keys import DesignKeys


def wants_forward(keys: DesignKeys) -> bool:
    """Several rolling splits are pooled in their place."""
    return keys.forward and keys.rolling < 2


def forward_designs_of(keys: DesignKeys, periods: int) -> list[Design]:
    """They share one tuning, that of the first."""
    return [Forward(keys.split_seed, number) for number in range(1, periods + 1)] if wants_forward(keys) else []


def designs_of(keys: DesignKeys) -> list[Design]:
    """Those that are each tuned afresh."""
    designs = [Random(keys.split_seed), Temporal()]
    designs += [Random(keys.split_seed, number) for number in range(1, keys.random_repeats + 1)]
    if keys.past_random:
        designs.append(PastRandom(keys.split_seed))
    designs += [Rolling(number, keys.rolling) for number in range(1, keys.rolling + 1)]
    designs += [Site(keys.split_seed, number, keys.sites) for number in range(1, keys.sites + 1)]
    return designs


def design_named(name: str, keys: DesignKeys) -> Design:
    known = {design.name: design for design in designs_of(keys)}
    if name not in known:
        raise InputError(f"The study has no design '{name}'. {nearest(name, known)}")
    return known[name]
