"""Profiles a table's columns for `rankshift init`, and guesses which are the outcome and the time."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.cells import dates, kinds, numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.words import drop_missing
from rankshift_assets.sources.starter import quoted

Kind = Literal["yes or no", "number", "date", "category", "text", "empty", "unreadable"]
NONE = "None"
"""How Python writes a missing value.

It is taken as missing among numbers or yes and no, but as a category among words.
"""
DEATH = r"death|dead|died|mortal|expir|deceas|fatal"
ALIVE = r"\b(no|not|non)\b|non-?fatal|alive|surviv"
CENSORED = r"cnsr|censor"
OUTCOME_WORDS = (
    rf"^({DEATH}|mortality|outcome|label|target|y)$",
    rf"{DEATH}|outcome|label|target",
    r"cnsr|censor|event|status|readmi|injur|severity|disposition|discharge|class$|result",
)
"""Patterns for the name of an outcome's column, from the most likely to the least."""
TIME_WORDS = (r"admit|admi[s ]|adm$|index|enrol|rand|visit", r"year|date|month|period|batch|wave|cycle", "time")
"""Patterns for the name of the column that dates a case, from the most likely to the least."""
AFTERWARDS = rf"{DEATH}|disch|birth|\bdob\b|\bdod\b|\bend\b|follow|out$"
"""Matches the names of dates that do not mark the time of prediction, such as those of discharge, death or birth."""
FOLLOW_UP_WORDS = r"^(time|futime|days|months|years|t)$|follow|surv|time to|days to|permth"
HORIZONS = (1, 2, 3, 5, 7, 10, 12, 14, 24, 28, 30, 36, 48, 60, 90, 120, 180, 365, 730, 1095, 1825, 3650)
"""The round numbers from which a time horizon is proposed, in whatever unit the follow-up has."""
MAX_LEVELS = 12
COMMON_SHARE = 0.05
"""The share of the cases that a value of a graded outcome, such as stage 3, needs to be proposed as the positive class.

The two commonest values qualify in any case.
"""


@dataclass(frozen=True)
class ColumnProfile:
    """A column of a table, with the kind of data that it seems to hold and its parsed values."""

    column: RawColumn
    kind: Kind
    values: pd.Series
    fault: str = ""
    """Why the column could not be parsed. Empty if it could."""
    missing: str = ""
    """A word that the column uses for missing values, which the study file must list under `missing`. Empty if none."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def words(self) -> str:
        """Return the column's name in lower case, with spaces for underscores and between camelCase words."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", self.name).lower()

    @property
    def is_unique(self) -> bool:
        return len(self.column.values) == len(self.column.codes)

    @property
    def levels(self) -> pd.Series:
        """Return the number of cases with each value, for the values that are common enough to identify no patient."""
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
    is_periods = column.is_text and column.text.str.fullmatch(dates.PERIOD, case=False).all()
    if is_periods or dates.looks_like_dates(column):
        this_year = dt.date.today().year
        date_type = dates.settle(column, day_first=None, years=(this_year - 30, this_year))
        return ColumnProfile(column, "date", dates.dates(column, date_type).dt.tz_localize(None))
    values = kinds.read(column, kinds.settle(column))
    if pd.api.types.is_numeric_dtype(values):
        return ColumnProfile(column, "number", values)
    is_free_text = len(column.values) > kinds.FEW_CATEGORIES and 2 * len(column.values) > values.count()
    return ColumnProfile(column, "text" if is_free_text else "category", values)


def _holds_numbers_or_yes_and_no(column: RawColumn) -> bool:
    yes, no = kinds.yes_or_no(column)
    return numbers.looks_numeric(column) or bool((yes | no).all())


def _kind_of_unparsed(column: RawColumn) -> Kind:
    if dates.looks_like_dates(column):
        return "date"
    return "unreadable" if numbers.looks_numeric(column) else "text"


def profile_column(column: RawColumn) -> ColumnProfile:
    """Guess what kind of data a column holds, and parse it. An error in parsing is kept as the profile's `fault`."""
    if column.is_text:
        without_none = drop_missing(column, [NONE])
        has_none = len(without_none.values) < len(column.values)
        if has_none and _holds_numbers_or_yes_and_no(without_none):
            return replace(profile_column(without_none), missing=NONE)
    try:
        return _read(column)
    except InputError as error:
        _, _, cause = str(error).removeprefix(column.place).partition(": ")
        return ColumnProfile(column, _kind_of_unparsed(column), pd.Series(), fault=cause)


@dataclass(frozen=True)
class OutcomeProposal:
    """The outcome that `rankshift init` proposes for a table."""

    key: str
    """The proposed value of the study key `outcome`, as YAML."""
    columns: list[str]
    positive: pd.Series
    time: pd.Series
    """Each case's time, from which eras are proposed. It is missing for cases too recent to be well followed up."""
    question: str = ""
    """A question that the user must answer to complete the outcome. Empty if the proposal is complete."""


def _rank(profile: ColumnProfile, patterns: tuple[str, ...]) -> int:
    """Return the position of the first pattern that matches the column's name, or `len(patterns)` if none does."""
    for position, pattern in enumerate(patterns):
        if re.search(pattern, profile.words):
            return position
    return len(patterns)


def likely_times(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the columns that could date the cases, best first. Dates of discharge, death and the like come last."""

    def is_candidate(profile: ColumnProfile) -> bool:
        is_mostly_filled = (profile.column.codes >= 0).mean() > 0.5 and len(profile.column.values) >= 3
        is_numbered_period = profile.kind == "number" and re.search(r"year|yr\b|period|batch|wave|cycle", profile.words)
        return is_mostly_filled and (profile.kind == "date" or bool(is_numbered_period))

    def order(profile: ColumnProfile) -> tuple[bool, bool, int]:
        return bool(re.search(AFTERWARDS, profile.words)), profile.kind != "date", _rank(profile, TIME_WORDS)

    return sorted(filter(is_candidate, columns), key=order)


def likely_outcomes(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the columns that could be the outcome, best first: by name, then binary first, then by completeness."""

    def is_candidate(profile: ColumnProfile) -> bool:
        has_levels = profile.kind in ("number", "category") and len(profile.column.values) <= MAX_LEVELS
        has_word_for_death = any(profile.levels.index.str.contains(DEATH, case=False))
        is_named = _rank(profile, OUTCOME_WORDS) < len(OUTCOME_WORDS) or has_word_for_death
        return profile.kind == "yes or no" or (has_levels and is_named and len(profile.levels) >= 2)

    def order(profile: ColumnProfile) -> tuple[int, bool, int]:
        return _rank(profile, OUTCOME_WORDS), profile.kind != "yes or no", -profile.values.count()

    return sorted(filter(is_candidate, columns), key=order)


def _yaml_list(values: list[str]) -> str:
    return f"[{', '.join(map(quoted, values))}]"


def _from_levels(profile: ColumnProfile, time: pd.Series) -> OutcomeProposal:
    """Propose which of a column's values are positive and negative outcomes, or ask the user if that is unclear.

    Among numbers, the highest common grade is positive. Among words, those for death are.
    """
    levels = profile.levels
    if profile.kind == "number" and not re.search(CENSORED, profile.words):
        grades = profile.values.groupby(profile.column.by_row(profile.column.text)).first()[levels.index].sort_values()
        is_common = levels >= min(COMMON_SHARE * levels.sum(), levels.nlargest(2).min())
        top = grades[is_common].index[-1]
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
    key = f"{{column: {quoted(profile.name)}, positive: {_yaml_list(positive)}, negative: {_yaml_list(negative)}}}"
    is_positive = profile.column.by_row(profile.column.text).isin(positive)
    return OutcomeProposal(key, [profile.name], is_positive, time, question)


def _with_horizon(event: ColumnProfile, follow_up: ColumnProfile, time: pd.Series) -> OutcomeProposal | None:
    """Propose an outcome with the longest round horizon that 75% of the cases without the event were followed for.

    The proposal's times end at the last period in which 90% of the cases have a known outcome at that horizon. None is
    returned if the follow-up is shorter than every horizon.
    """
    reached = follow_up.values[event.values == 0].quantile(0.25)
    horizons = [horizon for horizon in HORIZONS if horizon <= reached]
    if not horizons:
        return None
    horizon = horizons[-1]
    if time.notna().any():
        followed = (follow_up.values >= horizon) | (event.values == 1)
        twentieth = time.rank(pct=True) // 0.05
        well_followed = followed.groupby(twentieth).transform("mean") >= 0.9
        if well_followed.any():
            time = time.where(time <= time[well_followed].max())
    key = f"{{event: {quoted(event.name)}, follow_up: {quoted(follow_up.name)}, horizon: {horizon}}}"
    is_positive = (event.values == 1) & (follow_up.values <= horizon)
    return OutcomeProposal(key, [event.name, follow_up.name], is_positive, time)


def propose_outcome(profile: ColumnProfile, columns: list[ColumnProfile], time: pd.Series) -> OutcomeProposal:
    """Propose an outcome from the column `profile`, with a time horizon if one of `columns` looks like a follow-up."""
    # In a column such as CNSR, 1 means censored and is not an event, so its values must be listed.
    if profile.kind != "yes or no" or re.search(CENSORED, profile.words):
        return _from_levels(profile, time)
    for other in columns:
        if other.kind == "number" and re.search(FOLLOW_UP_WORDS, other.words):
            proposal = _with_horizon(profile, other, time)
            if proposal:
                return proposal
    return OutcomeProposal(quoted(profile.name), [profile.name], profile.values == 1, time)
