"""Rows of a long table, cut to each case's window. DuckDB streams them, so they need not fit in memory."""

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
Limits = Mapping[str, tuple[float | None, float | None]]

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
KEPT = "SELECT position, rank, hour, value FROM placed WHERE reason IS NULL ORDER BY ALL"
ROWS_PER_GROUP = 250_000

DAYS_END = pd.Timedelta(days=1) - pd.Timedelta(microseconds=1)
AT_DAYS_END = f"time + to_microseconds({DAYS_END // pd.Timedelta(microseconds=1)})"
"""A reading with no time of day may have been taken at any time of it, so it counts at the day's last instant."""
MIN_MIDNIGHT_READINGS = 10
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
    """The cases' windows: `case_id`, the `key` of its rows, and `start` unless the rows' times are in hours."""

    cases: pd.DataFrame
    hours: int
    includes_end: bool


@dataclass(frozen=True)
class WindowedRows:
    signals: list[Signal]
    """The signals with a row that is kept. One that is only measured outside the window must add no column."""
    rejected: pd.DataFrame


def date_only_signals(connection: duckdb.DuckDBPyConnection, rows: str) -> pd.Series:
    """Return the readings at midnight of each signal that has far more then than at any other minute of the day.

    Those are dates that were stored as timestamps. The query `rows` gives `signal`, `time` and `midnight`.
    """
    return connection.sql(DATE_ONLY_SIGNALS.format(rows=rows)).df().set_index("signal")["at_midnight"]


def _write(kept: pa.RecordBatchReader, case_id: pd.Series, signals: list[str], target: Path) -> None:
    ids = pa.array(case_id.to_list())
    names = pa.array(signals, pa.string())
    kinds = {"case_id": ids.type, "hour": pa.float64(), "signal": pa.dictionary(pa.int16(), pa.string())}
    schema = pa.schema(kinds | {"value": pa.float64()})
    with pyarrow.parquet.ParquetWriter(target, schema, use_dictionary=["signal"], write_statistics=["case_id"]) as file:
        for rows in kept:
            signal = pa.DictionaryArray.from_arrays(rows["rank"], names)
            file.write(
                pa.record_batch([ids.take(rows["position"]), rows["hour"], signal, rows["value"]], schema=schema)
            )


def cut_to_windows(
    connection: duckdb.DuckDBPyConnection, windows: Windows, names: list[str], limits: Limits, target: Path
) -> WindowedRows:
    """Write the rows that count, a case's together, from the view `events`.

    It has `key`, `time`, `value`, and `signal` as a position in `names`. A row counts in every window that holds it.
    """
    in_order = sorted(names)
    ends = [limits.get(name, (None, None)) for name in names]
    signals = pd.DataFrame(ends, columns=["low", "high"], dtype=float).fillna({"low": -np.inf, "high": np.inf})
    tables = {
        "signals": signals.assign(signal=range(len(names)), rank=pd.Index(in_order).get_indexer(names).astype("int16")),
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
    counts["signal"] = np.array(in_order, object)[counts["signal"]]
    _write(connection.sql(KEPT).to_arrow_reader(ROWS_PER_GROUP), windows.cases["case_id"], in_order, target)
    rejected = counts.dropna().sort_values(["signal", "reason"], ignore_index=True)
    kept = sorted(counts["signal"][counts["reason"].isna()])
    return WindowedRows(
        [Signal(name=name, statistics=STATISTICS, flag="measured") for name in kept],
        rejected.assign(reason=[REASONS[at] for at in rejected["reason"]]),
    )
