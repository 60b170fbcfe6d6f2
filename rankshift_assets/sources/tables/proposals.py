"""Which columns are likely to be the outcome and the time, by their names and by what they hold."""

import re
from dataclasses import dataclass

import pandas as pd

from rankshift_assets.sources.starter import quoted
from rankshift_assets.sources.tables.survey import ColumnProfile

DEATH = r"death|dead|died|mortal|expire|deceas|fatal"
OUTCOME_WORDS = (
    rf"^({DEATH}|mortality|outcome|label|target|y)$",
    rf"{DEATH}|outcome|label|target",
    r"event|status|readmi|injur|severity|disposition|discharge|class$|result",
)
TIME_WORDS = (r"admit|admi[s ]|adm$|index|enrol|rand|visit", r"year|date|month|period|batch|wave|cycle", "time")
AFTERWARDS = rf"{DEATH}|disch|birth|\bdob\b|\bdod\b|\bend\b|follow|out$"
FOLLOW_UP_WORDS = r"^(time|futime|days|months|years|t)$|follow|surv|time to|days to|permth"
HORIZONS = (1, 2, 3, 5, 7, 10, 12, 14, 24, 28, 30, 36, 48, 60, 90, 120, 180, 365, 730, 1095, 1825, 3650)
MOST_LEVELS, COMMON_SHARE = 12, 0.05


@dataclass(frozen=True)
class Proposal:
    key: str
    """The value of `outcome`, as YAML."""
    columns: list[str]
    positive: pd.Series
    time: pd.Series
    """Of the cases that the eras should cover."""


def _rank(seen: ColumnProfile, patterns: tuple[str, ...]) -> int:
    return next((at for at, pattern in enumerate(patterns) if re.search(pattern, seen.words)), len(patterns))


def likely_times(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """The likeliest first. A date that most cases lack, or that comes with the outcome, is not the case's time."""

    def may_be(seen: ColumnProfile) -> bool:
        is_known = (seen.column.codes >= 0).mean() > 0.5 and len(seen.column.values) >= 3
        is_number = seen.kind == "number" and re.search(r"year|yr\b|period|batch|wave|cycle", seen.words)
        return is_known and (seen.kind == "date" or bool(is_number))

    def order(seen: ColumnProfile) -> tuple[bool, bool, int]:
        return bool(re.search(AFTERWARDS, seen.words)), seen.kind != "date", _rank(seen, TIME_WORDS)

    return sorted(filter(may_be, columns), key=order)


def likely_outcomes(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """The likeliest first: by name, then yes or no before levels, then the one that most cases have."""

    def may_be(seen: ColumnProfile) -> bool:
        has_levels = seen.kind in ("number", "category") and len(seen.column.values) <= MOST_LEVELS
        is_named = _rank(seen, OUTCOME_WORDS) < len(OUTCOME_WORDS) or any(seen.levels.index.str.contains(DEATH, False))
        return seen.kind == "yes or no" or (has_levels and is_named and len(seen.levels) >= 2)

    def order(seen: ColumnProfile) -> tuple[int, bool, int]:
        return _rank(seen, OUTCOME_WORDS), seen.kind != "yes or no", -seen.values.count()

    return sorted(filter(may_be, columns), key=order)


def _from_levels(seen: ColumnProfile, time: pd.Series) -> Proposal:
    """Positive is a word for death; or else the highest common grade; or else the rarest word."""
    levels = seen.levels
    if seen.kind == "number":
        grades = seen.values.groupby(seen.column.by_row(seen.column.text)).first()[levels.index].sort_values()
        top = grades[levels >= min(COMMON_SHARE * levels.sum(), levels.nlargest(2).min())].index[-1]
        positive, negative = [top], list(grades.index[grades < grades[top]])
    else:
        deaths = list(levels.index[levels.index.str.contains(DEATH, case=False)])
        positive = deaths if 0 < len(deaths) < len(levels) else [levels.idxmin()]
        negative = list(levels.index.difference(positive))
    sides = (f"[{', '.join(map(quoted, side))}]" for side in (positive, negative))
    key = "{{column: {}, positive: {}, negative: {}}}".format(quoted(seen.name), *sides)
    return Proposal(key, [seen.name], seen.column.by_row(seen.column.text).isin(positive), time)


def _with_horizon(event: ColumnProfile, follow_up: ColumnProfile, time: pd.Series) -> Proposal | None:
    """The longest round horizon that three cases in four were followed to. The eras end while nine in ten were."""
    reached = follow_up.values[event.values == 0].quantile(0.25)
    if not (horizons := [horizon for horizon in HORIZONS if horizon <= reached]):
        return None
    horizon = horizons[-1]
    if time.notna().any():
        followed = (follow_up.values >= horizon) | (event.values == 1)
        well_followed = followed.groupby(time.rank(pct=True) // 0.05).transform("mean") >= 0.9
        time = time.where(time <= time[well_followed].max()) if well_followed.any() else time
    key = f"{{event: {quoted(event.name)}, follow_up: {quoted(follow_up.name)}, horizon: {horizon}}}"
    return Proposal(key, [event.name, follow_up.name], (event.values == 1) & (follow_up.values <= horizon), time)


def propose_outcome(seen: ColumnProfile, columns: list[ColumnProfile], time: pd.Series) -> Proposal:
    if seen.kind != "yes or no":
        return _from_levels(seen, time)
    for other in columns:
        is_follow_up = other.kind == "number" and re.search(FOLLOW_UP_WORDS, other.words)
        if is_follow_up and (proposal := _with_horizon(seen, other, time)):
            return proposal
    return Proposal(quoted(seen.name), [seen.name], seen.values == 1, time)
