"""The algorithms that the optional designs pick: repeated random splits, a random split of the past, rolling splits."""

from collections import Counter

import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws, Interval, paired_difference
from rankshift_assets.analysis.selection.ranking import leaders
from rankshift_assets.analysis.selection.regret import PairwiseGaps, Regret
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.metrics import sign
from rankshift_assets.schemas import TEMPORAL, DesignId, DesignKind, names_of_kind

PAST_RANDOM = "past_random"


class TimesPicked(Result):
    """In how many of the random splits an algorithm came first on the validation cases, and on the test cases."""

    algorithm: str
    picked: int
    won_on_test: int
    splits: int


class PastRandomPick(Result):
    """The algorithm that a random split of the earlier eras picks, and how it does in the test era."""

    pick: str
    cost: Interval
    """How much better the temporal design's pick scores in the test era than this design's pick."""
    regret: Regret


class RollingPick(Result):
    """The algorithms that came first on one rolling split's validation cases and on its test cases."""

    design: str
    pick: str | None
    """The best algorithm on the validation cases, or None if imported predictions give this split no such cases."""
    test_winner: str


class ExtraDesigns(Result):
    """The algorithms chosen by repeated random splits, by a random split of the earlier eras, and by rolling splits.

    These designs are optional, and the field of one that the study did not run is None.
    """

    random_repeats: list[TimesPicked] | None = omitted_if_none()
    past_random: PastRandomPick | None = omitted_if_none()
    rolling: list[RollingPick] | None = omitted_if_none()


def _first(scores: pd.DataFrame, design: str, metric: str) -> str:
    return leaders(scores, design, metric)[0]


def _times_picked(picking: pd.DataFrame, test: pd.DataFrame, metric: str, splits: list[str]) -> list[TimesPicked]:
    picked = Counter(_first(picking, design, metric) for design in splits)
    won = Counter(_first(test, design, metric) for design in splits)
    most_picked_first = sorted(test["algorithm"].unique(), key=lambda name: (-picked[name], name))
    return [
        TimesPicked(algorithm=name, picked=picked[name], won_on_test=won[name], splits=len(splits))
        for name in most_picked_first
    ]


def _past_random_pick(picking: pd.DataFrame, resampled: BootstrapDraws, metric: str) -> PastRandomPick:
    temporal = resampled[TEMPORAL][metric].times(sign(metric))
    past_random = resampled[PAST_RANDOM][metric].times(sign(metric))
    pick = _first(picking, PAST_RANDOM, metric)
    cost = paired_difference(temporal, _first(picking, TEMPORAL, metric), past_random, pick)
    return PastRandomPick(pick=pick, cost=cost, regret=PairwiseGaps.of(pick, past_random).regret())


def extra_designs(
    picking: pd.DataFrame, test: pd.DataFrame, resampled: BootstrapDraws, metric: str, designs: list[DesignId]
) -> ExtraDesigns:
    """Return what the repeated random splits, the random split of the past and the rolling splits picked.

    `picking` is the table of the scores by which the designs pick, and `test` is the table of the test scores.
    """
    can_pick = set(picking["design"])
    random_splits = [design for design in names_of_kind(designs, DesignKind.RANDOM) if design in can_pick]
    rolling = []
    for design in names_of_kind(designs, DesignKind.ROLLING):
        pick = _first(picking, design, metric) if design in can_pick else None
        rolling.append(RollingPick(design=design, pick=pick, test_winner=_first(test, design, metric)))
    return ExtraDesigns(
        random_repeats=_times_picked(picking, test, metric, random_splits) if len(random_splits) > 1 else None,
        past_random=_past_random_pick(picking, resampled, metric) if PAST_RANDOM in resampled else None,
        rolling=rolling or None,
    )
