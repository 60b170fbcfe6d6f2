"""Which codes become predictors. The choice sees the training era alone, and no outcome."""

import math
from dataclasses import dataclass

import duckdb
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells.kinds import MAX_CATEGORIES

BIRTH, DEATH = "MEDS_BIRTH", "MEDS_DEATH"
FEWEST_CASES, FEWEST_SHARE = 10, 0.05
"""A code needs so many training cases or, in a small cohort, this share of them."""

KNOWN = f"""
CREATE OR REPLACE TEMP VIEW known AS
SELECT case_id, era, code, value, word, time IS NULL AS is_static FROM shards JOIN cases USING (key)
WHERE code NOT IN ('{BIRTH}', '{DEATH}')
    AND coalesce(time, prediction_time) BETWEEN prediction_time - to_hours({{hours}}) AND prediction_time
"""
COUNTED = """
SELECT code, is_static, count(DISTINCT case_id) AS cases, count(value) > 0 AS has_numbers,
    count(DISTINCT word) FILTER (is_static) AS words
FROM known WHERE era = 'train' GROUP BY ALL ORDER BY cases DESC, code, is_static
"""


@dataclass(frozen=True)
class Chosen:
    signals: list[str]
    """Timed, with numbers."""
    events: list[str]
    """Timed, with none. Each is there in the window or not."""
    numbers: list[str]
    """This and the next two are static."""
    categories: list[str]
    flags: list[str]


def open_windows(engine: duckdb.DuckDBPyConnection, cohort: pd.DataFrame, window_hours: int) -> None:
    """Makes the view `known`: each case's static facts, and its events up to and including its prediction time."""
    engine.register("cases", cohort[["case_id", "era", "prediction_time"]].assign(key=cohort["patient_id"]))
    engine.execute(KNOWN.format(hours=window_hours))


def choose(engine: duckdb.DuckDBPyConnection, cohort: pd.DataFrame, listed: list[str] | None, most: int) -> Chosen:
    counted = engine.sql(COUNTED).df()
    if listed is not None:
        if unseen := [code for code in listed if code not in set(counted["code"])]:
            raise InputError(
                "\n".join(f"codes: no case of the training era has '{code}' in its window." for code in unseen)
            )
        counted = counted[counted["code"].isin(listed)]
    else:
        fewest = min(FEWEST_CASES, math.ceil(FEWEST_SHARE * (cohort["era"] == "train").sum()))
        counted = counted[counted["cases"] >= fewest].head(most)
    counted = counted.sort_values("code")
    timed = counted[~counted["is_static"]]
    if not timed["has_numbers"].any():
        raise InputError(
            "No chosen code has a number in the windows of the training era. Check that the labels' subjects and times"
            " are those of the data, and 'window_hours', 'codes' and 'eras'."
        )
    numbered, static = timed["has_numbers"], counted[counted["is_static"]]
    worded = ~static["has_numbers"] & static["words"].between(1, MAX_CATEGORIES)
    kinds = static["has_numbers"], worded, ~static["has_numbers"] & ~worded
    return Chosen(
        list(timed["code"][numbered]), list(timed["code"][~numbered]), *(list(static["code"][kind]) for kind in kinds)
    )
