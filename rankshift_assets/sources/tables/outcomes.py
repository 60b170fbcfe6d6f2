"""The ways to define an outcome: a column of yes and no, lists of values, a follow-up time, or the event's time."""

import difflib
import functools
import math
import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import Discriminator, Field, Tag, model_validator

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import dates, kinds, numbers, words
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.config import ConfigModel, Word, Words
from rankshift_assets.sources.tables.event_times import EventClock

HINT = "For other words set 'positive', or write 'outcome' as {column, positive: [...], negative: [...]}."
HOLDS_TIMES = (
    "the column holds times, and an outcome is 1 or 0. To validate a model against the time of the event, name the"
    " column with --event-time in place of --outcome (in a study file, source.outcome.event_time). To train on it, turn"
    " it into yes or no under 'derive'."
)
SIGNIFICANCE_LEVEL = 0.001
"""The p-value below which cases with a blank follow-up are taken to differ from the others in their event rate."""


@dataclass(frozen=True)
class BlankFollowUp:
    """Which cases have a blank follow-up time and would be left out, and whether each case ever had the event."""

    column: str
    blank: pd.Series
    event: pd.Series

    def require_no_difference(self, is_analysed: pd.Series) -> None:
        """Raise an InputError if, by Fisher's exact test, the event rate differs with and without a follow-up time.

        Only the cases that the mask `is_analysed` selects are compared.
        """
        counts = pd.crosstab(self.blank[is_analysed], self.event[is_analysed]).reindex(columns=[0, 1], fill_value=0)
        if len(counts) < 2:
            return
        from scipy.stats import fisher_exact

        rate_with_follow_up, rate_without = counts[1] / counts.sum(axis=1)
        is_more_frequent = rate_without > rate_with_follow_up
        if fisher_exact(counts).pvalue < SIGNIFICANCE_LEVEL:
            raise InputError(
                f"source.outcome.follow_up: '{self.column}' is blank for cases that had the event"
                f" {'more' if is_more_frequent else 'less'} often than the others, so leaving them out would make the"
                f" outcome look {'rarer' if is_more_frequent else 'more common'} than it is. Fill it in, as under"
                " 'derive'. If they do not belong in the study, an 'include' rule settles it:"
                f" has a follow-up time: {self.column} IS NOT NULL"
            )


@dataclass(frozen=True)
class Outcomes:
    """The outcomes that were read from a table of cases."""

    value: pd.Series
    """Each case's outcome: 1, 0 or NaN."""
    recorded: pd.Series
    """Whether each case's outcome is filled in, and not blank.

    A filled cell still gives NaN in `value` if the study lists its content as neither positive nor negative.
    """
    warnings: list[str]
    censoring: dict[str, pd.Series] = field(default_factory=dict)
    """The cohort's columns `follow_up` and `censored` if the outcome has a time horizon, and otherwise empty."""
    blank_follow_up: BlankFollowUp | None = None
    lead_hours: pd.Series | None = None
    """The hours from each score to its event, or NaN without an event, if the outcome is given by the event's time."""


def _lenient_positives(column: RawColumn, positive: str | None) -> pd.Series:
    """Return which rows have a positive outcome. A missing or unrecognised value counts as not positive."""
    is_positive, _ = kinds.yes_or_no(column, positive)
    return column.by_row(is_positive, False)


def _is_misspelling(word: str, value: str) -> bool:
    """Return whether two texts differ in only a few letters. Texts with different numbers, such as grades, do not."""
    is_close = difflib.SequenceMatcher(None, word.casefold(), value.casefold()).ratio() >= 0.8
    return is_close and re.findall(r"\d+|\b[IV]+\b", word) == re.findall(r"\d+|\b[IV]+\b", value)


class BinaryOutcome(ConfigModel):
    """An outcome in one column of two values. `positive` names the positive value, unless that is 1, yes or true."""

    column: str
    positive: str | None

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def description(self) -> str:
        if self.positive:
            return f"The outcome was the value {self.positive} in the column '{self.column}'."
        return f"The outcome was read from the column '{self.column}'."

    @property
    def in_brief(self) -> str:
        return f"'{self.column}' = {self.positive}" if self.positive else f"'{self.column}'"

    def positives(self, table: RawTable) -> pd.Series:
        """Return which rows are positive, without refusing any value, so that excluded rows can be counted too."""
        return _lenient_positives(table[self.column], self.positive)

    def read(self, table: RawTable) -> Outcomes:
        column = table[self.column]
        is_yes, is_no = kinds.yes_or_no(column)
        if self.positive is None and not (is_yes | is_no).any() and dates.looks_like_dates(column):
            column.refuse_all(HOLDS_TIMES)
        value = kinds.outcomes(column, self.positive, HINT)
        return Outcomes(value, value.notna(), [])


class ListedOutcome(ConfigModel):
    """An outcome given by lists of a column's positive and negative values. Cases with another value are left out."""

    column: str
    positive: Annotated[Words, Field(min_length=1)]
    negative: Annotated[Words, Field(min_length=1)]

    @model_validator(mode="after")
    def _validate_disjoint(self) -> Self:
        positive = set(words.folded(pd.Series(self.positive, dtype="str")))
        negative = set(words.folded(pd.Series(self.negative, dtype="str")))
        if both := positive & negative:
            raise ValueError(f"'{min(both)}' is both positive and negative")
        return self

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def description(self) -> str:
        return (
            f"The outcome was the value {' or '.join(self.positive)} in the column '{self.column}', as opposed to"
            f" {' or '.join(self.negative)}. Cases with another value were excluded."
        )

    @property
    def in_brief(self) -> str:
        return f"'{self.column}' = {' or '.join(self.positive)}"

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
            is_misspelt = column.words.map(functools.partial(_is_misspelling, word)).astype(bool)
            column.refuse(unlisted & is_misspelt, message)
        positive = self.positives(table)
        negative = column.by_row(words.is_listed(column, self.negative), False)
        warnings = [f"no case has '{word}', which 'outcome' lists; is it spelt so in the file?" for word in unseen]
        return Outcomes(positive.astype(float).where(positive | negative), column.codes >= 0, warnings)


class TimeToEventOutcome(ConfigModel):
    """An outcome that is positive if the event happened at a follow-up time of at most `horizon`.

    A case with a shorter follow-up and no event is censored, unless it had the `competing` event.
    """

    event: str
    follow_up: str
    horizon: Annotated[float, Field(gt=0)]
    positive: Word | None = None
    competing: str | None = None

    @property
    def columns(self) -> list[str]:
        columns = [self.event, self.follow_up]
        if self.competing:
            columns.append(self.competing)
        return columns

    @property
    def description(self) -> str:
        text = (
            f"The outcome was the event '{self.event}' within a horizon of {self.horizon:g}, in the unit of the"
            f" follow-up time '{self.follow_up}'."
        )
        if self.competing:
            text += f" A case that first had the competing event '{self.competing}' counted as not having the outcome."
        return text

    @property
    def in_brief(self) -> str:
        return f"'{self.event}' by follow-up time {self.horizon:g}"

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
        competed = pd.Series(False, table.rows)
        if self.competing:
            with errors.noted():
                competed = kinds.outcomes(table[self.competing], None, "Recode it as yes or no under 'derive'.") == 1
        errors.refuse()
        happened = (event == 1) & (time <= self.horizon)
        recorded = event.notna() & time.notna()
        censored = ~happened & ~competed & (time < self.horizon)
        return Outcomes(
            happened.astype(float).where(recorded),
            recorded,
            warnings=[],
            censoring={"follow_up": time.clip(upper=self.horizon), "censored": censored},
            blank_follow_up=BlankFollowUp(self.follow_up, time.isna(), event),
        )


class EventTimeKey(ConfigModel):
    """The study file's keys for an outcome that is given by a column with the time of the event, or blank for none."""

    event_time: str
    horizon_hours: Annotated[float, Field(gt=0, le=1_000_000)] | None = None
    """The hours after a prediction within which the event must occur for the outcome to be positive.

    With None, an event at any later time counts.
    """


@dataclass(frozen=True)
class EventTimeOutcome:
    """An outcome that is positive if the event came after the score, and at most `horizon_hours` after it."""

    clock: EventClock
    horizon_hours: float | None

    @property
    def columns(self) -> list[str]:
        clock = self.clock
        return [name for name in (clock.event_time, clock.time, clock.encounter, clock.patient) if name]

    @property
    def description(self) -> str:
        when = "after it" if self.horizon_hours is None else f"within the next {self.horizon_hours:g} hours"
        return (
            f"A score was positive if the event in '{self.clock.event_time}' came {when}. Scores made at or after the"
            " event were excluded."
        )

    @property
    def in_brief(self) -> str:
        within = "" if self.horizon_hours is None else f" within {self.horizon_hours:g} hours"
        return f"the event '{self.clock.event_time}'{within}"

    def positives(self, table: RawTable) -> pd.Series:
        return self.read(table).value == 1

    def read(self, table: RawTable) -> Outcomes:
        lead_hours = self.clock.lead_hours(table)
        is_positive = lead_hours.between(0, self.horizon_hours or math.inf, inclusive="right")
        return Outcomes(is_positive.astype(float), pd.Series(True, table.rows), [], lead_hours=lead_hours)


def _outcome_key_tag(value: Any) -> str:
    if isinstance(value, EventTimeKey) or (isinstance(value, dict) and value.keys() & {"event_time", "horizon_hours"}):
        return "<event time>"
    if isinstance(value, dict):
        return "<horizon>" if value.keys() & {"event", "follow_up", "horizon"} else "<listed>"
    if isinstance(value, TimeToEventOutcome):
        return "<horizon>"
    if isinstance(value, ListedOutcome):
        return "<listed>"
    return "<column>"


OutcomeKey = Annotated[
    Annotated[str, Tag("<column>")]
    | Annotated[ListedOutcome, Tag("<listed>")]
    | Annotated[TimeToEventOutcome, Tag("<horizon>")]
    | Annotated[EventTimeKey, Tag("<event time>")],
    Discriminator(_outcome_key_tag),
]
Outcome = BinaryOutcome | ListedOutcome | TimeToEventOutcome | EventTimeOutcome
