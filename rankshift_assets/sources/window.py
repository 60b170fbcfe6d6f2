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
from rankshift_assets.sources.windowing.queries import query_template

STATISTICS = ("first", "last", "min", "max", "mean")
REASONS = ("case not in the cohort", "no time", "outside the window", "no number", "outside the limits")
"""Why a measurement may be left out. The query `placed.sql` gives a reason as its index in this tuple."""
Limits = Mapping[str, tuple[float | None, float | None]]
"""The lowest and highest plausible value of each signal, by name. None means no limit."""

ROWS_PER_GROUP = 50_000

DAYS_END = pd.Timedelta(days=1) - pd.Timedelta(microseconds=1)
"""The time from midnight to the last microsecond of the same day."""
AT_DAYS_END = f"time + to_microseconds({DAYS_END // pd.Timedelta(microseconds=1)})"
"""SQL that moves a `time` at midnight to the last instant of that day.

A reading with no time of day may have been taken at any time of the day, so it is known for sure only at the day's end.
"""
MIN_MIDNIGHT_READINGS = 10
"""The fewest readings at midnight from which a signal that also has other times is taken to include bare dates."""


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
    query = query_template("date_only_signals").format(rows=rows, fewest=MIN_MIDNIGHT_READINGS)
    return connection.sql(query).df().set_index("signal")["at_midnight"]


def _write(kept: pa.RecordBatchReader, case_id: pd.Series, signals: list[str], target: Path) -> None:
    """Write measurements to Parquet, turning each row's `cell` into its case id and its signal.

    A cell is the position in `case_id` times the number of signals, plus the position in `signals`.
    """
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
    with pyarrow.parquet.ParquetWriter(
        target, schema, use_dictionary=["signal"], write_statistics=["case_id"], compression="lz4"
    ) as file:
        for rows in kept:
            position, rank = np.divmod(rows["cell"].to_numpy(), len(signals))
            signal = pa.DictionaryArray.from_arrays(rank.astype(np.int16), names)
            columns = [ids.take(position), rows["hour"], signal, rows["value"]]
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
        query_template("placed").format(
            hour=since_start if "start" in windows.cases else "events.time",
            hours=windows.hours,
            until="<=" if windows.includes_end else "<",
        )
    )
    counts = connection.sql("SELECT rank AS signal, reason, count(*) AS rows FROM placed GROUP BY ALL").df()
    counts["signal"] = np.array(sorted_names, object)[counts["signal"]]
    is_kept_blank = f"reason = {REASONS.index('no number')}" if windows.keeps_blanks else "false"
    kept_rows = connection.sql(query_template("kept").format(signals=len(names), or_else=is_kept_blank))
    _write(kept_rows.to_arrow_reader(ROWS_PER_GROUP), windows.cases["case_id"], sorted_names, target)
    rejected = counts.dropna().sort_values(["signal", "reason"], ignore_index=True)
    kept = sorted(counts["signal"][counts["reason"].isna()])
    return WindowedRows(
        [Signal(name=name, statistics=STATISTICS, flag="measured") for name in kept],
        rejected.assign(reason=[REASONS[index] for index in rejected["reason"]]),
    )
