"""The three ways to define an outcome: a column of yes and no, lists of values, or an event within a horizon."""

import difflib
import functools
import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import Discriminator, Field, Tag, model_validator

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import kinds, numbers, words
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.config import ConfigModel, Word, Words

HINT = "For other words set 'positive', or write 'outcome' as {column, positive: [...], negative: [...]}."
SIGNIFICANCE_LEVEL = 0.001
"""The p-value of Fisher's exact test."""


@dataclass(frozen=True)
class BlankFollowUp:
    """Which cases have no follow-up, and so would leave; and each case's event, at any time."""

    column: str
    blank: pd.Series
    event: pd.Series

    def require_no_difference(self, cases: pd.Series) -> None:
        """Refuse a cohort whose cases without a follow-up clearly differ from the others in having the event."""
        counts = pd.crosstab(self.blank[cases], self.event[cases]).reindex(columns=[0, 1], fill_value=0)
        if len(counts) < 2:
            return
        from scipy.stats import fisher_exact

        staying, leaving = counts[1] / counts.sum(axis=1)
        if fisher_exact(counts).pvalue < SIGNIFICANCE_LEVEL:
            raise InputError(
                f"source.outcome.follow_up: '{self.column}' is blank for cases that had the event"
                f" {'more' if leaving > staying else 'less'} often than the others, so leaving them out would make the"
                f" outcome look {'rarer' if leaving > staying else 'more common'} than it is. Fill it in, as under"
                " 'derive'. If they do not belong in the study, an 'include' rule settles it:"
                f" has a follow-up time: {self.column} IS NOT NULL"
            )


@dataclass(frozen=True)
class Outcomes:
    """Each case's outcome: 1, 0 or missing. A case may be `recorded` and still have none."""

    value: pd.Series
    recorded: pd.Series
    warnings: list[str]
    censoring: dict[str, pd.Series] = field(default_factory=dict)
    """`follow_up` and `censored`, for an outcome with a horizon."""
    untimed: BlankFollowUp | None = None


def _lenient_positives(column: RawColumn, positive: str | None) -> pd.Series:
    return column.by_row(kinds.yes_or_no(column, positive)[0], False)


def _is_misspelling(word: str, value: str) -> bool:
    """Return whether two values differ in a few letters. Grades that differ in a number are not misspelt."""
    is_close = difflib.SequenceMatcher(None, word.casefold(), value.casefold()).ratio() >= 0.8
    return is_close and re.findall(r"\d+|\b[IV]+\b", word) == re.findall(r"\d+|\b[IV]+\b", value)


class BinaryOutcome(ConfigModel):
    column: str
    positive: str | None

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def description(self) -> str:
        return f"The outcome was '{self.column}'."

    def positives(self, table: RawTable) -> pd.Series:
        """Return which rows are positive. It refuses no value, so that excluded rows can be counted too."""
        return _lenient_positives(table[self.column], self.positive)

    def read(self, table: RawTable) -> Outcomes:
        value = kinds.outcomes(table[self.column], self.positive, HINT)
        return Outcomes(value, value.notna(), [])


class ListedOutcome(ConfigModel):
    column: str
    positive: Annotated[Words, Field(min_length=1)]
    negative: Annotated[Words, Field(min_length=1)]

    @model_validator(mode="after")
    def _validate_disjoint(self) -> Self:
        positive, negative = (
            set(words.folded(pd.Series(each, dtype="str"))) for each in (self.positive, self.negative)
        )
        if both := positive & negative:
            raise ValueError(f"'{min(both)}' is both positive and negative")
        return self

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def description(self) -> str:
        return (
            f"The outcome was a '{self.column}' of {' or '.join(self.positive)}, against {' or '.join(self.negative)};"
            " cases with another value were left out."
        )

    def positives(self, table: RawTable) -> pd.Series:
        return table[self.column].by_row(words.is_listed(table[self.column], self.positive), False)

    def read(self, table: RawTable) -> Outcomes:
        column = table[self.column]
        unseen = [word for word in (*self.positive, *self.negative) if not words.is_listed(column, [word]).any()]
        for side, listed in (("positive", self.positive), ("negative", self.negative)):
            if set(listed) <= set(unseen):
                column.refuse_all(f"no case has a value that 'outcome.{side}' lists.")
        unlisted = ~words.is_listed(column, [*self.positive, *self.negative])
        for word in unseen:
            message = f"nearly '{word}', which 'outcome' lists and no case has. Correct it there, or take it out."
            column.refuse(unlisted & column.words.map(functools.partial(_is_misspelling, word)).astype(bool), message)
        positive = self.positives(table)
        negative = column.by_row(words.is_listed(column, self.negative), False)
        warnings = [f"no case has '{word}', which 'outcome' lists; is it spelt so in the file?" for word in unseen]
        return Outcomes(positive.astype(float).where(positive | negative), column.codes >= 0, warnings)


class TimeToEventOutcome(ConfigModel):
    event: str
    follow_up: str
    horizon: Annotated[float, Field(gt=0)]
    positive: Word | None = None
    competing: str | None = None

    @property
    def columns(self) -> list[str]:
        return [self.event, self.follow_up, *filter(None, [self.competing])]

    @property
    def description(self) -> str:
        competing = f" A case with '{self.competing}' first, a competing event, was negative." if self.competing else ""
        return f"The outcome was '{self.event}' at a '{self.follow_up}' of at most {self.horizon:g}.{competing}"

    def _follow_up(self, table: RawTable) -> pd.Series:
        column = table[self.follow_up]
        if numbers.is_duration(column):
            column.refuse_all("a duration, so the unit of 'horizon' is unclear. 'derive' sees it in hours.")
        return numbers.numbers(column)

    def positives(self, table: RawTable) -> pd.Series:
        in_time = table[self.follow_up].by_row(numbers.coerce_numbers(table[self.follow_up])) <= self.horizon
        return _lenient_positives(table[self.event], self.positive) & in_time

    def read(self, table: RawTable) -> Outcomes:
        errors = ErrorCollector()
        with errors.noted():
            hint = "For other words set 'positive', or recode it under 'derive'."
            event = kinds.outcomes(table[self.event], self.positive, hint)
        with errors.noted():
            time = self._follow_up(table)
            table[self.follow_up].refuse_rows(time < 0, f"a negative follow-up. {numbers.HINT}")
        ruled_out = pd.Series(False, table.rows)
        if self.competing:
            with errors.noted():
                ruled_out = kinds.outcomes(table[self.competing], None, "Recode it as yes or no under 'derive'.") == 1
        errors.refuse()
        happened = (event == 1) & (time <= self.horizon)
        recorded = event.notna() & time.notna()
        censored = ~happened & ~ruled_out & (time < self.horizon)
        return Outcomes(
            happened.astype(float).where(recorded),
            recorded,
            warnings=[],
            censoring={"follow_up": time.clip(upper=self.horizon), "censored": censored},
            untimed=BlankFollowUp(self.follow_up, time.isna(), event),
        )


def _variant(value: Any) -> str:
    if isinstance(value, dict):
        return "<horizon>" if value.keys() & {"event", "follow_up", "horizon"} else "<listed>"
    return (
        "<horizon>"
        if isinstance(value, TimeToEventOutcome)
        else "<listed>"
        if isinstance(value, ListedOutcome)
        else "<column>"
    )


OutcomeKey = Annotated[
    Annotated[str, Tag("<column>")]
    | Annotated[ListedOutcome, Tag("<listed>")]
    | Annotated[TimeToEventOutcome, Tag("<horizon>")],
    Discriminator(_variant),
]
Outcome = BinaryOutcome | ListedOutcome | TimeToEventOutcome
