"""Is the algorithm that the random design picks worse on later patients?"""

from collections import Counter

import pandas as pd

from rankshift_assets.evaluation.metrics import sign
from rankshift_assets.evaluation.ranking import MAIN_DESIGNS, leaders
from rankshift_assets.evaluation.regret import Standing, decide, standings
from rankshift_assets.evaluation.resampling import Estimates, Resampled, interval
from rankshift_assets.steps import Json


def _lead(ahead: Estimates, one: str, behind: Estimates, other: str) -> Json:
    first, second = ahead.algorithms.index(one), behind.algorithms.index(other)
    return interval(ahead.value[first] - behind.value[second], ahead.draws[:, first] - behind.draws[:, second])


def judge(picking: pd.DataFrame, test: pd.DataFrame, resampled: Resampled, metric: str, margin: float) -> Json:
    """`picking` holds the scores that the picks are made on.

    Both picks are judged as fitted under the temporal design: the random design's models trained on later patients.
    """
    tied = {design: leaders(picking, design, metric) for design in MAIN_DESIGNS}
    picks = {design: names[0] for design, names in tied.items()}
    winners = {design: leaders(test, design, metric) for design in MAIN_DESIGNS}
    future = resampled["temporal"][metric].times(sign(metric))
    regret = Standing.of(picks["random"], future).regret()
    return {
        "result": decide(regret, margin),
        "metric": metric,
        "margin": margin,
        "within_margin": regret["upper"] < margin,
        "validation_picks": picks,
        "tied_picks": {design: names for design, names in tied.items() if len(names) > 1},
        "test_winners": {design: names[0] for design, names in winners.items()},
        "tied_winners": {design: names for design, names in winners.items() if len(names) > 1},
        "cost": _lead(future, picks["temporal"], future, picks["random"]),
        "regret": regret,
    }


def best_sets(resampled: Resampled, metric: str) -> Json:
    rows = [
        {"design": design} | row
        for design in MAIN_DESIGNS
        for row in standings(resampled[design][metric].times(sign(metric)))
    ]
    members = {
        design: [row["algorithm"] for row in rows if row["design"] == design and row["in_best_set"]]
        for design in MAIN_DESIGNS
    }
    return {"best_set": members, "standings": rows}


def _numbered(test: pd.DataFrame, kind: str) -> list[str]:
    names = test["design"][test["design"].str.fullmatch(rf"{kind}_\d+")].unique()
    return sorted(names, key=lambda name: int(name.rpartition("_")[2]))


def extra_designs(picking: pd.DataFrame, test: pd.DataFrame, resampled: Resampled, metric: str) -> Json:
    def pick(table: pd.DataFrame, design: str) -> str:
        return leaders(table, design, metric)[0]

    found: Json = {}
    if repeats := _numbered(test, "random"):
        picked, won = (Counter(pick(table, design) for design in ["random", *repeats]) for table in (picking, test))
        found["random_repeats"] = [
            {"algorithm": name, "picked": picked[name], "won_on_test": won[name], "splits": 1 + len(repeats)}
            for name in sorted(test["algorithm"].unique(), key=lambda name: (-picked[name], name))
        ]
    if "past_random" in resampled:
        future, past = (resampled[design][metric].times(sign(metric)) for design in ("temporal", "past_random"))
        chosen = pick(picking, "past_random")
        found["past_random"] = {
            "pick": chosen,
            "cost": _lead(future, pick(picking, "temporal"), past, chosen),
            "regret": Standing.of(chosen, past).regret(),
        }
    if rolling := _numbered(test, "rolling"):
        found["rolling"] = [
            {"design": design, "pick": pick(picking, design), "test_winner": pick(test, design)} for design in rolling
        ]
    return found
