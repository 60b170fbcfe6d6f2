"""What the optional designs found."""

from collections import Counter

import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws, Interval, paired_difference
from rankshift_assets.analysis.selection.ranking import leaders
from rankshift_assets.analysis.selection.regret import PairwiseGaps, Regret
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.metrics import sign
from rankshift_assets.schemas import TEMPORAL, DesignId, DesignKind, names_of_kind


class TimesPicked(Result):
    algorithm: str
    picked: int
    won_on_test: int
    splits: int


class PastRandomPick(Result):
    pick: str
    cost: Interval
    regret: Regret


class RollingPick(Result):
    design: str
    pick: str | None
    """None for predictions made elsewhere in which this split, unlike the others, has no validation rows."""
    test_winner: str


class ExtraDesigns(Result):
    random_repeats: list[TimesPicked] | None = omitted_if_none()
    past_random: PastRandomPick | None = omitted_if_none()
    rolling: list[RollingPick] | None = omitted_if_none()


def extra_designs(
    picking: pd.DataFrame, test: pd.DataFrame, resampled: BootstrapDraws, metric: str, designs: list[DesignId]
) -> ExtraDesigns:
    """Return what the further random splits, the random split of the past and the rolling splits picked."""

    def pick(table: pd.DataFrame, design: str) -> str:
        return leaders(table, design, metric)[0]

    can_pick = set(picking["design"])
    repeats = [design for design in names_of_kind(designs, DesignKind.RANDOM) if design in can_pick]
    times_picked = past_pick = None
    if len(repeats) > 1:
        picked, won = (Counter(pick(table, design) for design in repeats) for table in (picking, test))
        times_picked = [
            TimesPicked(algorithm=name, picked=picked[name], won_on_test=won[name], splits=len(repeats))
            for name in sorted(test["algorithm"].unique(), key=lambda name: (-picked[name], name))
        ]
    if "past_random" in resampled:
        future, past = (resampled[design][metric].times(sign(metric)) for design in (TEMPORAL, "past_random"))
        chosen = pick(picking, "past_random")
        cost = paired_difference(future, pick(picking, TEMPORAL), past, chosen)
        past_pick = PastRandomPick(pick=chosen, cost=cost, regret=PairwiseGaps.of(chosen, past).regret())
    rolling = [
        RollingPick(
            design=design, pick=pick(picking, design) if design in can_pick else None, test_winner=pick(test, design)
        )
        for design in names_of_kind(designs, DesignKind.ROLLING)
    ]
    return ExtraDesigns(random_repeats=times_picked, past_random=past_pick, rolling=rolling or None)
