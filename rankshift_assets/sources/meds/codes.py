"""Selects the MEDS codes that become predictors. Only the training era is looked at, and never the outcome."""

from dataclasses import dataclass, field

import duckdb
import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.cells.kinds import MAX_CATEGORIES
from rankshift_assets.sources.window import AT_DAYS_END, date_only_signals

BIRTH = "MEDS_BIRTH"
"""The start of the code of a subject's birth event, which gives the age and is no predictor itself."""
DEATH = "MEDS_DEATH"
"""The start of the code of a subject's death event, which is never a predictor."""
MIN_TRAINING_CASES = 20
"""The smallest number of training cases at which rare MEDS codes are barred from being predictors.

A code is rare if fewer than `SMALLEST_COUNT` training subjects have it. Codes' names are exported with a model, so a
rare one could identify a patient. With fewer training cases than this, no model can be trained anyway.
"""
MAX_STATIC_SHARE = 0.2
"""The share of the `max_codes` places for predictors that is reserved for MEDS codes without a time, such as sex.

Places that such codes do not fill go to the codes of timed events.
"""

IS_PREDICTOR = f"NOT starts_with(code, '{BIRTH}') AND NOT starts_with(code, '{DEATH}')"
OF_COHORT = f"FROM shards WHERE key IN (SELECT key FROM cases) AND {IS_PREDICTOR}"
UNTIMED_EVENTS = f"""
SELECT code, sum(untimed)::BIGINT AS rows FROM (
    SELECT code, count(time) AS timed, count(*) - timed AS untimed,
        min(value) FILTER (time IS NULL) < max(value) FILTER (time IS NULL) AS varies
    {OF_COHORT} GROUP BY code, key
)
GROUP BY code HAVING rows > 0 AND (sum(timed) > 0 OR count_if(varies) > 0.05 * count(*)) ORDER BY code
"""
DATED = f"""
CREATE OR REPLACE TEMP VIEW dated AS SELECT * REPLACE (
    if(time::TIME = '00:00' AND code IN (SELECT code FROM whole_days), {AT_DAYS_END}, time) AS time
) FROM shards
"""
KNOWN = f"""
CREATE OR REPLACE TEMP VIEW known AS
SELECT case_id, key, era, code, stem, value, word, time IS NULL AS is_static FROM dated JOIN cases USING (key)
WHERE {IS_PREDICTOR}
    AND coalesce(time, prediction_time) BETWEEN prediction_time - to_hours({{hours}}) AND prediction_time
"""
COUNTED = """
SELECT code, is_static, min(stem) AS stem, count(DISTINCT case_id) AS cases, count(DISTINCT key) AS subjects,
    count(value) > 0 AS has_numbers, coalesce(min(value) < max(value), false) AS varies,
    count(DISTINCT word) FILTER (is_static) AS words
FROM known WHERE era = 'train' GROUP BY code, is_static ORDER BY cases DESC, code, is_static
"""


@dataclass(frozen=True)
class SelectedCodes:
    """The MEDS codes that become predictors, by kind.

    A timed code's rows have a time, and a static code's have none.
    """

    signals: list[str]
    """The timed codes that have numeric values."""
    events: list[str]
    """The timed codes without numeric values. Each gives a predictor that says whether it occurs in the window."""
    numbers: list[str]
    """The static codes that have numeric values."""
    categories: list[str]
    """The static codes that have text values, which are taken as categories."""
    flags: list[str]
    """The other static codes. Each gives a predictor that says whether the subject has the code."""
    whole_days: list[str] = field(default_factory=list)
    """The codes whose timestamps at midnight really give only a date.

    Such an event counts as known at the day's end.
    """
    modifiers: list[str] = field(default_factory=list)
    """The columns, such as a unit, whose values are appended to the code."""


def open_windows(connection: duckdb.DuckDBPyConnection, window_hours: int, whole_days: list[str]) -> None:
    """Create the DuckDB view `known`, with each case's static facts and its events in its prediction window.

    Also create the view `dated` of all rows. For the codes in `whole_days`, a time of midnight means only a date, so
    both views move it to the end of that day.
    """
    connection.execute("CREATE OR REPLACE TEMP TABLE whole_days AS SELECT unnest(?::VARCHAR[]) AS code", [whole_days])
    connection.execute(DATED)
    connection.execute(KNOWN.format(hours=window_hours))


def untimed_event_counts(connection: duckdb.DuckDBPyConnection) -> pd.Series:
    """Return, by code, the number of rows that lack a time although the code is not a static fact.

    A code is not static if it has a time in other rows, or if its value varies within more than 5% of its subjects.
    """
    return connection.sql(UNTIMED_EVENTS).df().set_index("code")["rows"]


def _date_only_codes(connection: duckdb.DuckDBPyConnection) -> list[str]:
    """Return the codes whose times are bare dates, with no time of day.

    If no event and no label has a time of day, return none, because MEDS then allows the events of the label's own day.
    """
    clocks = f"SELECT time FROM ({OF_COHORT}) UNION ALL SELECT prediction_time FROM cases"
    if not connection.sql(f"FROM ({clocks}) WHERE time::TIME <> '00:00' LIMIT 1").fetchall():
        return []
    rows = f"SELECT code AS signal, time, time::TIME = '00:00' AS midnight {OF_COHORT}"
    return sorted(date_only_signals(connection, rows).index)


def _most_frequent(counts: pd.DataFrame, training_cases: int, most: int) -> pd.DataFrame:
    """Return the rows of `counts` for the `most` commonest codes, with a share of the places kept for static codes.

    A code whose value never varies tells only whether it is present. Such a code counts by the cases that have it or
    the cases that lack it, whichever are fewer.
    """
    cases = counts["cases"]
    has_several_values = counts["varies"] | (counts["words"] > 1)
    informative_cases = cases.where(has_several_values, np.minimum(cases, training_cases - cases))
    counts = counts.assign(informative_cases=informative_cases)
    counts = counts.sort_values("informative_cases", ascending=False, kind="stable")
    has_priority = counts["is_static"] & (counts["is_static"].cumsum() <= MAX_STATIC_SHARE * most)
    return pd.concat([counts[has_priority], counts[~has_priority]]).head(most)


def _require_listed_codes(listed: list[str], counts: pd.DataFrame) -> None:
    """Raise an `InputError` if a code that the study lists does not occur in the training cases' windows."""
    occurring = {*counts["code"], *counts["stem"]}
    absent = [code for code in listed if code not in occurring]
    if absent:
        lines = [f"codes: no case of the training era has '{code}' in its window." for code in absent]
        raise InputError("\n".join(lines))


def select_codes(
    connection: duckdb.DuckDBPyConnection, cohort: pd.DataFrame, window_hours: int, listed: list[str] | None, most: int
) -> SelectedCodes:
    """Return the codes to use as predictors: the `listed` ones, or else the `most` commonest in the training era.

    A listed code also selects its variants with modifiers. The views of `open_windows` are created on the way.
    """
    whole_days = _date_only_codes(connection)
    open_windows(connection, window_hours, whole_days)
    counts = connection.sql(COUNTED).df()
    lacks_its_time = counts["is_static"] & counts["code"].isin(untimed_event_counts(connection).index)
    counts = counts[~lacks_its_time]
    _require_listed_codes(listed or [], counts)
    training_cases = (cohort["era"] == "train").sum()
    if training_cases >= MIN_TRAINING_CASES:
        counts = counts[counts["subjects"] >= SMALLEST_COUNT]
    if listed is not None:
        counts = counts[counts["code"].isin(listed) | counts["stem"].isin(listed)]
    else:
        counts = _most_frequent(counts, training_cases, most)
    counts = counts.sort_values("code")
    timed = counts[~counts["is_static"]]
    if not timed["has_numbers"].any():
        raise InputError(
            f"No chosen code has a number in the windows of {SMALLEST_COUNT} subjects of the training era. Check that"
            " the labels' subjects and times are those of the data, and 'window_hours', 'codes' and 'eras'."
        )
    static = counts[counts["is_static"]]
    is_category = ~static["has_numbers"] & static["words"].between(1, MAX_CATEGORIES)
    return SelectedCodes(
        signals=list(timed["code"][timed["has_numbers"]]),
        events=list(timed["code"][~timed["has_numbers"]]),
        numbers=list(static["code"][static["has_numbers"]]),
        categories=list(static["code"][is_category]),
        flags=list(static["code"][~static["has_numbers"] & ~is_category]),
        whole_days=list(timed["code"][timed["code"].isin(whole_days)]),
    )
