"""Parses the table of measurements, long or wide, a part at a time, into a Parquet file with one row per reading."""

import difflib
import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from rankshift_assets.engine.results import Result, write_json
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import codes, dates, identifiers, numbers, zones
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.cells.schema import Schema, SettledColumn
from rankshift_assets.sources.cells.table import RawTable, TableFile
from rankshift_assets.sources.config import MAX_SIGNALS, column_key
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.files.opening import Origin
from rankshift_assets.sources.tables.rules import MissingCodes
from rankshift_assets.sources.window import DAYS_END

MAX_ROWS = 2_000_000_000
MAX_IDS = 20_000_000
FEW_SIGNALS = 10
"""A column with more signal names than this is checked for holding identifiers by mistake."""
LONG_VALUE_HINT = "If it means unknown, list it under 'missing'; 'signals' leaves out the signals that are not numbers."
HOUR_COLUMNS = {"time": pa.float64()}
"""The name and Arrow type of the parsed measurements' time column, if times are given in hours or minutes."""
TIMESTAMP_COLUMNS = {
    "time": pa.timestamp("us"),
    "midnight": pa.bool_(),
    "day": pa.timestamp("us"),
    "day_end": pa.timestamp("us"),
}
"""The names and Arrow types of the time columns of the parsed measurements, if the table gives timestamps.

`midnight` is true for a time of exactly midnight. Such a time, and a date without a time of day, also have their
calendar `day` and its last instant, `day_end`. The `time` of a date without a time of day is `day_end`.
"""


@dataclass(frozen=True)
class LongTableLayout:
    """The columns and the format of a table of measurements.

    A long table names its `signal` and `value` columns. In a wide table those are None, and each of `signals` is a
    column.
    """

    id: str
    signal: str | None
    value: str | None
    time: str
    unit: Literal["hour", "minute", "timestamp"]
    signals: list[str] | None
    missing: MissingCodes
    day_first: bool | None
    years: dates.Years | None
    format: FileFormat
    time_zone: str | None = None
    not_missing: MissingCodes = field(default_factory=lambda: MissingCodes([], {}))

    @property
    def value_columns(self) -> list[str]:
        return [self.value] if self.value else self.signals or []


class ExtractSummary(Result):
    """The counts, signal names and column types of a table of measurements that was parsed into `rows.parquet`.

    In that file, a row's `signal` is a position in `signals`, and its `key` is a row number in `ids.parquet`.
    """

    rows: int
    signals: list[str]
    has_other_signals: bool
    """Whether the table also has signals that the study does not list, which were skipped."""
    bounds: int
    """The number of readings that were written as a bound, such as <0.01."""
    has_zone: bool
    has_clock: bool
    """Whether any reading has a time of day."""
    has_local_times: bool
    """Whether any timestamp is written with an offset from UTC, and so shows when the local midnight is."""
    columns: list[SettledColumn]


def suggestion(name: str, signals: Iterable[str]) -> str:
    """Return a sentence for an error message that suggests the one of `signals` that is closest to `name`.

    It never lists the signals or suggests a number: if the study names the wrong column, they are patients' data.
    """
    spellings = {signal.casefold(): signal for signal in signals if not signal.isdigit()}
    close = difflib.get_close_matches(name.casefold(), spellings, n=1)
    return f"Did you mean '{spellings[close[0]]}'?" if close else "Check its spelling, and the column under 'signal'."


def _extend_numbering(names: pd.Series, seen: pd.Index) -> tuple[pd.Index, pd.Series]:
    """Append the names that are new to the index `seen`. Return that index, and the position of each name in it."""
    given = pa.chunked_array(pa.array(names, pa.large_string()))
    before = pa.chunked_array(pa.array(seen))
    encoded = pa.chunked_array([*before.chunks, *given.chunks], pa.large_string()).dictionary_encode().combine_chunks()
    return pd.Index(encoded.dictionary.to_pandas()), encoded.indices[len(seen) :].to_pandas()


def _is_midnight(times: pd.Series) -> pd.Series:
    return times == times.dt.normalize()


def _timestamps(parsed: pd.DataFrame, time_zone: str | None) -> pd.DataFrame:
    """Convert the result of `dates.parse` to the columns of `TIMESTAMP_COLUMNS`.

    A time counts as midnight if it is midnight in the hospital's `time_zone`, as it is written, or in UTC.
    """
    instant = parsed["instant"].dt.tz_localize(None)
    has_clock = parsed["has_clock"]
    clocks = [parsed["local"], instant]
    time_zone = time_zone if dates.has_zone(parsed["instant"]) else None
    if time_zone:
        clocks.insert(0, parsed["instant"].dt.tz_convert(time_zone).dt.tz_localize(None))
    day = parsed["local"].where(~has_clock)
    for clock in clocks:
        day = day.fillna(clock.where(_is_midnight(clock)))
    day_end = zones.end_of_day(day, time_zone) if time_zone else instant.where(day.notna()) + DAYS_END
    time = instant.where(has_clock, day_end)
    return pd.DataFrame({"time": time, "midnight": has_clock & day.notna(), "day": day, "day_end": day_end})


@dataclass
class _LongTableParser:
    """Parses the parts of a table of measurements in turn, numbering its ids and signals as they appear."""

    layout: LongTableLayout
    file: TableFile
    schema: Schema
    is_training: bool
    ids: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    signals: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    skipped_signals: set[str] = field(default_factory=set)
    columns_with_marks: set[str] = field(default_factory=set)
    """The numeric columns in which a point or a comma has appeared so far."""
    has_zone: bool | None = None
    """Whether the timestamps have a time zone, or None until a timestamp has been read."""
    has_clock: bool = False
    has_local_times: bool = False
    row_count: int = 0
    bound_count: int = 0

    def _wanted_rows(self, part: RawTable, column: RawColumn) -> RawTable:
        """Return the rows of `part` whose signal, given in `column`, is among those that the study lists."""
        column.refuse_rows(column.codes < 0, "the signal has no name.")
        if self.layout.signals is None:
            return part
        wanted = column.text.str.lower().isin([name.lower() for name in self.layout.signals])
        room = max(20 * MAX_SIGNALS - len(self.skipped_signals), 0)
        self.skipped_signals.update(column.text[~wanted][:room])
        return part if wanted.all() else part.take(np.flatnonzero(column.by_row(wanted)))

    def _signal_positions(self, column: RawColumn) -> pd.Series:
        names = column.text
        wanted = self.layout.signals
        if wanted is not None:
            listed_spelling = {name.lower(): name for name in wanted}
            names = names.where(names.isin(wanted), names.str.lower().map(listed_spelling))
        self.signals, positions = _extend_numbering(names, self.signals)
        if len(self.signals) > MAX_SIGNALS:
            raise InputError(f"{column.place}: over {MAX_SIGNALS} signals, the limit. Choose some under 'signals'.")
        if wanted is None:
            message = "differs from another signal only in letter case. Spell them alike, or list them under 'signals'."
            column.refuse(names.isin(self.signals[self.signals.str.casefold().duplicated()]), message)
        return column.by_row(positions)

    def _id_positions(self, column: RawColumn) -> pd.Series:
        self.ids, positions = _extend_numbering(identifiers.validated_id_text(column), self.ids)
        if len(self.ids) > MAX_IDS:
            raise InputError(f"{column.place}: over {MAX_IDS:,} different ids, the limit. Check 'id'.")
        return column.by_row(positions)

    def _settle_dates(self, column: RawColumn) -> ColumnType:
        """Infer the timestamps' format, reading on in the file until it shows whether the day comes first."""
        settle = functools.partial(dates.settle, day_first=self.layout.day_first, years=self.layout.years)
        column_type = settle(column)
        if column_type.order or not dates.needs_order(column):
            return column_type
        for part in self.file.parts():
            type_of_part = settle(part[column.name])
            if type_of_part.order:
                return type_of_part
        return column_type

    def _number_type(self, column: RawColumn) -> ColumnType:
        """Return the format, such as the decimal mark, in which to parse a numeric column of the current batch of rows.

        In training, the format is revised if this batch is the first to show a decimal comma or point. An InputError is
        raised if the mark contradicts that of earlier rows.
        """
        column_type = self.schema.type_of(column, numbers.settle)
        if not (self.is_training and column.is_text):
            return column_type
        other_mark = numbers.OTHER_MARK[column_type.decimal or "."]
        if not column_type.grouped and column.text.str.contains(other_mark, regex=False).any():
            revised = numbers.settle(column)
            if revised.decimal != column_type.decimal and column.name in self.columns_with_marks:
                column.refuse_all("the decimal mark differs from that of earlier rows. Set 'format.decimal'.")
            self.schema.put(column.name, revised)
            column_type = revised
        if column.name not in self.columns_with_marks and column.text.str.contains("[.,]").any():
            self.columns_with_marks.add(column.name)
        return column_type

    def _time(self, column: RawColumn) -> dict[str, pd.Series]:
        """Return each row's time, as the columns of `HOUR_COLUMNS` or of `TIMESTAMP_COLUMNS`."""
        if self.layout.unit != "timestamp":
            per_hour = 60 if self.layout.unit == "minute" else 1
            return {"time": numbers.hours(column, self._number_type(column), per_hour)}
        parsed = dates.parse(column, self.schema.type_of(column, self._settle_dates))
        if len(parsed):
            has_zone = dates.has_zone(parsed["instant"])
            if self.has_zone is not None and has_zone != self.has_zone:
                column.refuse_all(dates.MIXED_ZONES)
            self.has_zone = has_zone
        message = "a month, a quarter or a week, so the reading may be from after the prediction. Give its day."
        column.refuse(parsed["is_period"], message)
        self.has_clock |= bool(parsed["has_clock"].any())
        self.has_local_times |= bool((parsed["local"] != parsed["instant"].dt.tz_localize(None)).any())
        times = _timestamps(parsed, self.layout.time_zone)
        by_row = {}
        for name in TIMESTAMP_COLUMNS:
            by_row[name] = column.by_row(times[name], fill=False if name == "midnight" else None)
        return by_row

    def _value(self, column: RawColumn) -> pd.Series:
        hint = numbers.HINT
        if self.layout.value:
            hint = LONG_VALUE_HINT
        values = numbers.numbers(column, hint, bounds=True, column_type=self._number_type(column))
        if self.is_training:
            codes.refuse_labelled_codes(column, self.layout.not_missing.of(column.name))
        self.bound_count += numbers.count_bounds(column)
        return values

    def _refuse_ids_as_signals(self, rows: pd.DataFrame, column: RawColumn) -> None:
        """Raise an InputError if the first rows read suggest that the column of signals holds identifiers."""
        if self.row_count or self.layout.signals is not None or len(self.signals) <= FEW_SIGNALS:
            return
        signal_by_id = rows.groupby("key")["signal"].agg(["min", "max"])
        has_one_signal_per_id = signal_by_id["min"].equals(signal_by_id["max"])
        if has_one_signal_per_id and 10 * len(self.signals) > len(self.ids):
            column.refuse_all("each id has one signal of its own. Is this an identifier?")

    def parse(self, part: RawTable) -> pd.DataFrame:
        """Return one part of the table as the extract's rows: `signal`, `key`, the time columns and `value`."""
        layout = self.layout
        errors = ErrorCollector()
        rows = pd.DataFrame()
        if layout.signal:
            with errors.noted():
                part = self._wanted_rows(part, part[layout.signal])
                rows["signal"] = self._signal_positions(part[layout.signal])
        with errors.noted():
            rows["key"] = self._id_positions(part[layout.id])
        with errors.noted():
            rows = rows.assign(**self._time(part[layout.time]))
        values = errors.read_all(layout.value_columns, lambda name: self._value(part[name]))
        errors.refuse()
        if layout.signal and layout.value:
            rows["value"] = values[layout.value]
            self._refuse_ids_as_signals(rows, part[layout.signal])
        else:
            self.signals = pd.Index(list(values), dtype="str")
            # An empty cell of a wide table is not a reading, so it gets no row.
            readings = []
            for position, signal_values in enumerate(values.values()):
                readings.append(rows.assign(signal=position, value=signal_values)[signal_values.notna()])
            rows = pd.concat(readings)
        self.row_count += len(rows)
        return rows

    def require_signals(self, place: str) -> None:
        """Raise an InputError if a signal that the study lists has not appeared in the file named `place`."""
        if absent := [name for name in self.layout.signals or () if name not in self.signals]:
            lines = (f"signals: {place} has no '{name}'. {suggestion(name, self.skipped_signals)}" for name in absent)
            raise InputError("\n".join(lines))

    def summary(self) -> ExtractSummary:
        return ExtractSummary(
            rows=self.row_count,
            signals=list(self.signals),
            has_other_signals=bool(self.skipped_signals),
            bounds=self.bound_count,
            has_zone=bool(self.has_zone),
            has_clock=self.has_clock,
            has_local_times=self.has_local_times,
            columns=self.schema.columns,
        )


def _parser(origin: Origin, layout: LongTableLayout, trained: Schema | None) -> _LongTableParser:
    missing = layout.missing
    wanted: dict[str, list[str] | None] = {
        layout.id: missing.of(layout.id, named_only=True),
        layout.time: missing.of(layout.time, named_only=layout.unit != "timestamp"),
    }
    for name in layout.value_columns:
        wanted[name] = missing.of(name)
    if layout.signal:
        # No signal's name is taken for missing, because 'Na' is sodium.
        wanted[layout.signal] = None
    # Every column but the id is a number or a time, in which a dash is missing.
    dashes = {column_key(name): False for name in wanted}
    file = TableFile(origin, wanted, MAX_ROWS, layout.format, dashes, layout.time_zone)
    return _LongTableParser(layout, file, trained or Schema("measurements"), is_training=trained is None)


def validate_first_batch(origin: Origin, layout: LongTableLayout) -> None:
    """Parse only the first part of the table of measurements, to raise an InputError early if it has a fault."""
    parser = _parser(origin, layout, None)
    for part in itertools.islice(parser.file.parts(), 1):
        parser.parse(part)


def extract(origin: Origin, layout: LongTableLayout, folder: Path, trained: Schema | None = None) -> ExtractSummary:
    """Parse the table of measurements, and write `rows.parquet`, `ids.parquet` and `extracted.json` to `folder`.

    For new cases, `trained` holds the column types from training, and the table may lack any signal.
    """
    parser = _parser(origin, layout, trained)
    times = TIMESTAMP_COLUMNS if layout.unit == "timestamp" else HOUR_COLUMNS
    schema = pa.schema({"signal": pa.int32(), "key": pa.int32(), **times, "value": pa.float64()})
    with pyarrow.parquet.ParquetWriter(
        folder / "rows.parquet", schema, use_dictionary=["signal"], write_statistics=False, compression="lz4"
    ) as writer:
        for part in parser.file.parts():
            rows = pa.Table.from_pandas(parser.parse(part), schema, preserve_index=False)
            writer.write_table(rows, row_group_size=125_000)
    if parser.is_training:
        if parser.ids.empty and not parser.skipped_signals:
            raise InputError(f"{parser.file.place} has no rows below its header.")
        parser.require_signals(parser.file.place)
    summary = parser.summary()
    pd.DataFrame({"id": parser.ids}).to_parquet(folder / "ids.parquet")
    write_json(folder / "extracted.json", summary)
    return summary
