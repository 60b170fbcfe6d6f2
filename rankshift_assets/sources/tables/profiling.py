"""Profiles of a table's columns for `init`, and the likely outcome and time among them. No patient's value is shown."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.cells import dates, kinds, numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.words import drop_missing
from rankshift_assets.sources.starter import quoted

Kind = Literal["yes or no", "number", "date", "category", "text", "empty", "unreadable"]
NONE = "None"
"""Python's missing value. Beside words, as for a drug, it is a category."""
DEATH = r"death|dead|died|mortal|expir|deceas|fatal"
ALIVE = r"\b(no|not|non)\b|non-?fatal|alive|surviv"
CENSORED = r"cnsr|censor"
OUTCOME_WORDS = (
    rf"^({DEATH}|mortality|outcome|label|target|y)$",
    rf"{DEATH}|outcome|label|target",
    r"cnsr|censor|event|status|readmi|injur|severity|disposition|discharge|class$|result",
)
TIME_WORDS = (r"admit|admi[s ]|adm$|index|enrol|rand|visit", r"year|date|month|period|batch|wave|cycle", "time")
AFTERWARDS = rf"{DEATH}|disch|birth|\bdob\b|\bdod\b|\bend\b|follow|out$"
FOLLOW_UP_WORDS = r"^(time|futime|days|months|years|t)$|follow|surv|time to|days to|permth"
HORIZONS = (1, 2, 3, 5, 7, 10, 12, 14, 24, 28, 30, 36, 48, 60, 90, 120, 180, 365, 730, 1095, 1825, 3650)
MAX_LEVELS = 12
COMMON_SHARE = 0.05


@dataclass(frozen=True)
class ColumnProfile:
    column: RawColumn
    kind: Kind
    values: pd.Series
    fault: str = ""
    missing: str = ""
    """A word that it has for missing, and that the study must list."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def words(self) -> str:
        """Return its name in lower case, with spaces for underscores and between camelCase words."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", self.name).lower()

    @property
    def is_unique(self) -> bool:
        return len(self.column.values) == len(self.column.codes)

    @property
    def levels(self) -> pd.Series:
        """Return the count of each value that may be named."""
        counts = self.column.counts.groupby(self.column.text).sum()
        return counts[counts >= SMALLEST_COUNT]


def _read(column: RawColumn) -> ColumnProfile:
    if column.values.empty:
        return ColumnProfile(column, "empty", pd.Series())
    yes, no = kinds.yes_or_no(column)
    if yes.any() and no.any() and (yes | no).all():
        return ColumnProfile(column, "yes or no", column.by_row(yes.astype(float)))
    if (first_years := dates.first_years(column)) is not None:
        return ColumnProfile(column, "date", first_years)
    if dates.looks_like_dates(column) or (column.is_text and column.text.str.fullmatch(dates.PERIOD, case=False).all()):
        this_year = dt.date.today().year
        return ColumnProfile(
            column,
            "date",
            dates.dates(column, dates.settle(column, None, (this_year - 30, this_year))).dt.tz_localize(None),
        )
    values = kinds.read(column, kinds.settle(column))
    if pd.api.types.is_numeric_dtype(values):
        return ColumnProfile(column, "number", values)
    is_free = len(column.values) > kinds.FEW_CATEGORIES and 2 * len(column.values) > values.count()
    return ColumnProfile(column, "text" if is_free else "category", values)


def profile_column(column: RawColumn) -> ColumnProfile:
    if (
        column.is_text
        and (without := drop_missing(column, [NONE])).values.size < column.values.size
        and (numbers.looks_numeric(without) or np.logical_or(*kinds.yes_or_no(without)).all())
    ):
        return replace(profile_column(without), missing=NONE)
    try:
        return _read(column)
    except InputError as error:
        kind: Kind = (
            "date" if dates.looks_like_dates(column) else "unreadable" if numbers.looks_numeric(column) else "text"
        )
        return ColumnProfile(
            column, kind, pd.Series(), " ".join(str(error).removeprefix(column.place).split(": ", 1)[1:])
        )


@dataclass(frozen=True)
class OutcomeProposal:
    key: str
    """The value of `outcome`, as YAML."""
    columns: list[str]
    positive: pd.Series
    time: pd.Series
    """The times of the cases that the eras should cover."""
    question: str = ""
    """What the user must fill in."""


def _rank(profile: ColumnProfile, patterns: tuple[str, ...]) -> int:
    return next((at for at, pattern in enumerate(patterns) if re.search(pattern, profile.words)), len(patterns))


def likely_times(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the candidates for `time`, best first. A date that most cases lack, or of the outcome, is a poor one."""

    def may_be(profile: ColumnProfile) -> bool:
        is_known = (profile.column.codes >= 0).mean() > 0.5 and len(profile.column.values) >= 3
        is_number = profile.kind == "number" and re.search(r"year|yr\b|period|batch|wave|cycle", profile.words)
        return is_known and (profile.kind == "date" or bool(is_number))

    def order(profile: ColumnProfile) -> tuple[bool, bool, int]:
        return bool(re.search(AFTERWARDS, profile.words)), profile.kind != "date", _rank(profile, TIME_WORDS)

    return sorted(filter(may_be, columns), key=order)


def likely_outcomes(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the candidates for `outcome`, best first: by name, then binary before levels, then by completeness."""

    def may_be(profile: ColumnProfile) -> bool:
        has_levels = profile.kind in ("number", "category") and len(profile.column.values) <= MAX_LEVELS
        is_named = _rank(profile, OUTCOME_WORDS) < len(OUTCOME_WORDS) or any(
            profile.levels.index.str.contains(DEATH, False)
        )
        return profile.kind == "yes or no" or (has_levels and is_named and len(profile.levels) >= 2)

    def order(profile: ColumnProfile) -> tuple[int, bool, int]:
        return _rank(profile, OUTCOME_WORDS), profile.kind != "yes or no", -profile.values.count()

    return sorted(filter(may_be, columns), key=order)


def _from_levels(profile: ColumnProfile, time: pd.Series) -> OutcomeProposal:
    """Propose an outcome from levels. Positive is a word for death, or the highest common grade; or else it asks."""
    levels = profile.levels
    if profile.kind == "number" and not re.search(CENSORED, profile.words):
        grades = profile.values.groupby(profile.column.by_row(profile.column.text)).first()[levels.index].sort_values()
        top = grades[levels >= min(COMMON_SHARE * levels.sum(), levels.nlargest(2).min())].index[-1]
        positive = [top]
        negative = list(grades.index[grades < grades[top]])
    else:
        names = levels.index
        positive = [name for name in names if re.search(DEATH, name, re.I) and not re.search(ALIVE, name, re.I)]
        negative = list(names.difference(positive))
    question = ""
    if not positive or not negative:
        question = f"Which of {', '.join(map(quoted, levels.index))} are positive, and which negative?"
        positive = []
        negative = []
    sides = (f"[{', '.join(map(quoted, side))}]" for side in (positive, negative))
    key = "{{column: {}, positive: {}, negative: {}}}".format(quoted(profile.name), *sides)
    is_positive = profile.column.by_row(profile.column.text).isin(positive)
    return OutcomeProposal(key, [profile.name], is_positive, time, question)


def _with_horizon(event: ColumnProfile, follow_up: ColumnProfile, time: pd.Series) -> OutcomeProposal | None:
    """Propose the longest round horizon that three cases in four reached. The eras end while nine in ten did."""
    reached = follow_up.values[event.values == 0].quantile(0.25)
    if not (horizons := [horizon for horizon in HORIZONS if horizon <= reached]):
        return None
    horizon = horizons[-1]
    if time.notna().any():
        followed = (follow_up.values >= horizon) | (event.values == 1)
        well_followed = followed.groupby(time.rank(pct=True) // 0.05).transform("mean") >= 0.9
        time = time.where(time <= time[well_followed].max()) if well_followed.any() else time
    key = f"{{event: {quoted(event.name)}, follow_up: {quoted(follow_up.name)}, horizon: {horizon}}}"
    return OutcomeProposal(key, [event.name, follow_up.name], (event.values == 1) & (follow_up.values <= horizon), time)


def propose_outcome(profile: ColumnProfile, columns: list[ColumnProfile], time: pd.Series) -> OutcomeProposal:
    # Where a column marks the censored, its 1 is no event.
    if profile.kind != "yes or no" or re.search(CENSORED, profile.words):
        return _from_levels(profile, time)
    for other in columns:
        is_follow_up = other.kind == "number" and re.search(FOLLOW_UP_WORDS, other.words)
        if is_follow_up and (proposal := _with_horizon(profile, other, time)):
            return proposal
    return OutcomeProposal(quoted(profile.name), [profile.name], profile.values == 1, time)
