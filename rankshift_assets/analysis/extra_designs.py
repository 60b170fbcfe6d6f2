"""What the optional designs found."""

import re
from collections import Counter

import pandas as pd

from rankshift_assets.analysis.metrics import sign
from rankshift_assets.analysis.ranking import leaders
from rankshift_assets.analysis.regret import Regret, Standing
from rankshift_assets.analysis.resampling import Interval, Resampled, lead
from rankshift_assets.engine.results import Result, unwritten_if_none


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
    pick: str
    test_winner: str


class ExtraDesigns(Result):
    random_repeats: list[TimesPicked] | None = unwritten_if_none()
    past_random: PastRandomPick | None = unwritten_if_none()
    rolling: list[RollingPick] | None = unwritten_if_none()


def numbered(designs: pd.Series, kind: str) -> list[str]:
    """The names such as rolling_1 and rolling_2, in order."""
    names = [name for name in designs.unique() if re.fullmatch(rf"{kind}_\d+", name)]
    return sorted(names, key=lambda name: int(name.rpartition("_")[2]))


def of_the_users_own(designs: pd.Series) -> list[str]:
    """Those in predictions made elsewhere that have a name with no meaning here, such as `external`."""
    known = r"random|temporal|past_random|(random|rolling|forward|site)_\d+"
    return sorted(name for name in designs.unique() if not re.fullmatch(known, name))


def extra_designs(picking: pd.DataFrame, test: pd.DataFrame, resampled: Resampled, metric: str) -> ExtraDesigns:
    def pick(table: pd.DataFrame, design: str) -> str:
        return leaders(table, design, metric)[0]

    times_picked = past_pick = None
    if repeats := numbered(test["design"], "random"):
        picked, won = (Counter(pick(table, design) for design in ["random", *repeats]) for table in (picking, test))
        times_picked = [
            TimesPicked(algorithm=name, picked=picked[name], won_on_test=won[name], splits=1 + len(repeats))
            for name in sorted(test["algorithm"].unique(), key=lambda name: (-picked[name], name))
        ]
    if "past_random" in resampled:
        future, past = (resampled[design][metric].times(sign(metric)) for design in ("temporal", "past_random"))
        chosen = pick(picking, "past_random")
        cost = lead(future, pick(picking, "temporal"), past, chosen)
        past_pick = PastRandomPick(pick=chosen, cost=cost, regret=Standing.of(chosen, past).regret())
    rolling = [
        RollingPick(design=design, pick=pick(picking, design), test_winner=pick(test, design))
        for design in numbered(test["design"], "rolling")
    ]
    return ExtraDesigns(random_repeats=times_picked, past_random=past_pick, rolling=rolling or None)
