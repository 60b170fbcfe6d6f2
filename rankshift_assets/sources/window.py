"""Keeps the rows of a long table of measurements that lie in each case's prediction window.

DuckDB streams the rows, so they need not fit in memory.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from rankshift_assets.sources.interface import Signal

STATISTICS = ("first", "last", "min", "max", "mean")
REASONS = ("case not in the cohort", "no time", "outside the window", "no number", "outside the limits")
"""Why a measurement may be left out. The SQL in `PLACED` gives a reason as its index in this tuple."""
Limits = Mapping[str, tuple[float | None, float | None]]
"""The lowest and highest plausible value of each signal, by name. None means no limit."""

PLACED = """
CREATE OR REPLACE TEMP VIEW placed AS
SELECT windows.position, signals.rank, events.value, least({hour}, {last}) AS hour,
    CASE
        WHEN events.key NOT IN (SELECT key FROM windows) THEN 0
        WHEN events.time IS NULL THEN 1
        WHEN windows.position IS NULL THEN 2
        WHEN events.value IS NULL THEN 3
        WHEN events.value NOT BETWEEN signals.low AND signals.high THEN 4
    END AS reason
FROM events JOIN signals USING (signal)
LEFT JOIN windows ON events.key = windows.key AND {hour} >= 0 AND {hour} {until} {hours}
"""
"""SQL for a view of each measurement with its case, its hour in the window, and any reason for leaving it out."""
KEPT = "SELECT position, rank, hour, value FROM placed WHERE reason IS NULL OR {or_else} ORDER BY ALL"
ROWS_PER_GROUP = 250_000

DAYS_END = pd.Timedelta(days=1) - pd.Timedelta(microseconds=1)
"""The time from midnight to the last microsecond of the same day."""
AT_DAYS_END = f"time + to_microseconds({DAYS_END // pd.Timedelta(microseconds=1)})"
"""SQL that moves a `time` at midnight to the last instant of that day.

A reading with no time of day may have been taken at any time of the day, so it is known for sure only at the day's end.
"""
MIN_MIDNIGHT_READINGS = 10
"""The fewest readings at midnight from which a signal that also has other times is taken to include bare dates."""
DATE_ONLY_SIGNALS = f"""
SELECT signal, sum(rows) FILTER (midnight) AS at_midnight, coalesce(max(rows) FILTER (NOT midnight), 0) AS next_most
FROM (
    SELECT signal, midnight, if(midnight, NULL, date_trunc('minute', time)::TIME), count(*) AS rows
    FROM ({{rows}}) WHERE time IS NOT NULL GROUP BY ALL
)
GROUP BY signal HAVING next_most = 0 OR (at_midnight >= {MIN_MIDNIGHT_READINGS} AND at_midnight > 2 * next_most)
"""


@dataclass(frozen=True)
class Windows:
    """The prediction window of each case: the span of time whose measurements may be used."""

    cases: pd.DataFrame
    """A row for each case, with `case_id`, the `key` that its measurements carry, and the window's `start` time.

    `start` is absent if the measurements' times are already hours since the start.
    """
    hours: int
    includes_end: bool
    """Whether a measurement at exactly the end of the window is used."""
    keeps_blanks: bool = False
    """Whether a row without a number is written too, with a missing value."""


@dataclass(frozen=True)
class WindowedRows:
    """The signals that have rows in the prediction windows, and counts of the rows left out by signal and reason."""

    signals: list[Signal]
    """The signals that have a reading inside at least one case's window. No other signal becomes a predictor."""
    rejected: pd.DataFrame


def date_only_signals(connection: duckdb.DuckDBPyConnection, rows: str) -> pd.Series:
    """Return the signals whose times seem to be bare dates, as the number of readings at midnight by signal.

    Such a signal has far more readings at midnight than at any other minute of the day. `rows` is an SQL query with the
    columns `signal`, `time` and `midnight`.
    """
    return connection.sql(DATE_ONLY_SIGNALS.format(rows=rows)).df().set_index("signal")["at_midnight"]


def _write(kept: pa.RecordBatchReader, case_id: pd.Series, signals: list[str], target: Path) -> None:
    """Write measurements to Parquet, turning each row's `position` into its case id and its `rank` into its signal."""
    ids = pa.array(case_id.to_list())
    names = pa.array(signals, pa.string())
    schema = pa.schema(
        {
            "case_id": ids.type,
            "hour": pa.float64(),
            "signal": pa.dictionary(pa.int16(), pa.string()),
            "value": pa.float64(),
        }
    )
    with pyarrow.parquet.ParquetWriter(target, schema, use_dictionary=["signal"], write_statistics=["case_id"]) as file:
        for rows in kept:
            signal = pa.DictionaryArray.from_arrays(rows["rank"], names)
            columns = [ids.take(rows["position"]), rows["hour"], signal, rows["value"]]
            file.write(pa.record_batch(columns, schema=schema))


def cut_to_windows(
    connection: duckdb.DuckDBPyConnection, windows: Windows, names: list[str], limits: Limits, target: Path
) -> WindowedRows:
    """Write the measurements that lie inside the windows and the limits to the Parquet file `target`, sorted by case.

    The connection must have a view `events` with the columns `key`, `time`, `value` and `signal`, where `signal` is an
    index into `names`. A row that lies in the windows of several cases is written for each of them.
    """
    sorted_names = sorted(names)
    signal_limits = [limits.get(name, (None, None)) for name in names]
    signals = pd.DataFrame(signal_limits, columns=["low", "high"], dtype=float).fillna({"low": -np.inf, "high": np.inf})
    tables = {
        "signals": signals.assign(
            signal=range(len(names)), rank=pd.Index(sorted_names).get_indexer(names).astype("int16")
        ),
        "windows": windows.cases.assign(position=np.arange(len(windows.cases), dtype=np.int32)),
    }
    for name, frame in tables.items():
        connection.register("frame", frame)
        connection.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS FROM frame")
    since_start = "(epoch_us(events.time) - epoch_us(windows.start)) / 1e6 / 3600"
    connection.execute(
        PLACED.format(
            hour=since_start if "start" in windows.cases else "events.time",
            hours=windows.hours,
            until="<=" if windows.includes_end else "<",
            # A row at the very end belongs to the last hour.
            last=f"nextafter({windows.hours}::DOUBLE, 0)",
        )
    )
    counts = connection.sql("SELECT rank AS signal, reason, count(*) AS rows FROM placed GROUP BY ALL").df()
    counts["signal"] = np.array(sorted_names, object)[counts["signal"]]
    is_kept_blank = f"reason = {REASONS.index('no number')}" if windows.keeps_blanks else "false"
    kept_rows = connection.sql(KEPT.format(or_else=is_kept_blank))
    _write(kept_rows.to_arrow_reader(ROWS_PER_GROUP), windows.cases["case_id"], sorted_names, target)
    rejected = counts.dropna().sort_values(["signal", "reason"], ignore_index=True)
    kept = sorted(counts["signal"][counts["reason"].isna()])
    return WindowedRows(
        [Signal(name=name, statistics=STATISTICS, flag="measured") for name in kept],
        rejected.assign(reason=[REASONS[index] for index in rejected["reason"]]),
    )
