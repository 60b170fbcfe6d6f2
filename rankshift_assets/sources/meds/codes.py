"""Selecting the codes that become predictors, from the training era alone and without the outcome."""

from dataclasses import dataclass, field

import duckdb
import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.cells.kinds import MAX_CATEGORIES
from rankshift_assets.sources.window import AT_DAYS_END, date_only_signals

BIRTH = "MEDS_BIRTH"
DEATH = "MEDS_DEATH"
"""Each may be a whole code, or its beginning."""
MIN_TRAINING_CASES = 20
"""A code's name is exported, so it needs this many training subjects, unless there are too few cases for a model."""
MAX_STATIC_SHARE = 0.2
"""The share of the places that static codes may take ahead of all others."""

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
    signals: list[str]
    """The timed codes that have numbers."""
    events: list[str]
    """The timed codes without numbers. Each is in the window or not."""
    numbers: list[str]
    """The static codes that have numbers. `categories` and `flags` are static too."""
    categories: list[str]
    flags: list[str]
    whole_days: list[str] = field(default_factory=list)
    """The timed codes whose rows at midnight have no time of day."""
    modifiers: list[str] = field(default_factory=list)
    """The columns that are a part of the code."""


def open_windows(connection: duckdb.DuckDBPyConnection, window_hours: int, whole_days: list[str]) -> None:
    """Make the view `known`: each case's static facts, and its events up to and including its prediction time.

    It is cut from the view `dated`, in which a row with no time of day lies at its day's end.
    """
    connection.execute("CREATE OR REPLACE TEMP TABLE whole_days AS SELECT unnest(?::VARCHAR[]) AS code", [whole_days])
    connection.execute(DATED)
    connection.execute(KNOWN.format(hours=window_hours))


def untimed_event_counts(connection: duckdb.DuckDBPyConnection) -> pd.Series:
    """Count the untimed rows of each code that is no static fact: it is timed elsewhere, or its number varies."""
    return connection.sql(UNTIMED_EVENTS).df().set_index("code")["rows"]


def _date_only_codes(connection: duckdb.DuckDBPyConnection) -> list[str]:
    """Return the codes without a time of day; or none if nothing has one, since MEDS then allows the label's day."""
    clocks = f"SELECT time FROM ({OF_COHORT}) UNION ALL SELECT prediction_time FROM cases"
    if not connection.sql(f"FROM ({clocks}) WHERE time::TIME <> '00:00' LIMIT 1").fetchall():
        return []
    rows = f"SELECT code AS signal, time, time::TIME = '00:00' AS midnight {OF_COHORT}"
    return sorted(date_only_signals(connection, rows).index)


def _most_frequent(counted: pd.DataFrame, training_cases: int, most: int) -> pd.DataFrame:
    """Return the commonest codes, static ones first. One that is only there or not counts by the rarer of the two."""
    cases = counted["cases"]
    reach = cases.where(counted["varies"] | (counted["words"] > 1), np.minimum(cases, training_cases - cases))
    counted = counted.assign(reach=reach).sort_values("reach", ascending=False, kind="stable")
    ahead = counted["is_static"] & (counted["is_static"].cumsum() <= MAX_STATIC_SHARE * most)
    return pd.concat([counted[ahead], counted[~ahead]]).head(most)


def select_codes(
    connection: duckdb.DuckDBPyConnection, cohort: pd.DataFrame, window_hours: int, listed: list[str] | None, most: int
) -> SelectedCodes:
    """Open the windows, and return the codes to use. A listed code stands for itself with any modifiers."""
    whole_days = _date_only_codes(connection)
    open_windows(connection, window_hours, whole_days)
    counted = connection.sql(COUNTED).df()
    counted = counted[~(counted["is_static"] & counted["code"].isin(untimed_event_counts(connection).index))]
    if unseen := [code for code in listed or () if code not in {*counted["code"], *counted["stem"]}]:
        lines = (f"codes: no case of the training era has '{code}' in its window." for code in unseen)
        raise InputError("\n".join(lines))
    if (training_cases := (cohort["era"] == "train").sum()) >= MIN_TRAINING_CASES:
        counted = counted[counted["subjects"] >= SMALLEST_COUNT]
    if listed is not None:
        counted = counted[counted["code"].isin(listed) | counted["stem"].isin(listed)]
    else:
        counted = _most_frequent(counted, training_cases, most)
    counted = counted.sort_values("code")
    timed = counted[~counted["is_static"]]
    if not timed["has_numbers"].any():
        raise InputError(
            f"No chosen code has a number in the windows of {SMALLEST_COUNT} subjects of the training era. Check that"
            " the labels' subjects and times are those of the data, and 'window_hours', 'codes' and 'eras'."
        )
    numbered = timed["has_numbers"]
    static = counted[counted["is_static"]]
    worded = ~static["has_numbers"] & static["words"].between(1, MAX_CATEGORIES)
    return SelectedCodes(
        signals=list(timed["code"][numbered]),
        events=list(timed["code"][~numbered]),
        numbers=list(static["code"][static["has_numbers"]]),
        categories=list(static["code"][worded]),
        flags=list(static["code"][~static["has_numbers"] & ~worded]),
        whole_days=list(timed["code"][timed["code"].isin(whole_days)]),
    )
