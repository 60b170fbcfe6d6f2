"""The table of measurements, long or wide, read once and a part at a time into long, typed Parquet."""

import difflib
import functools
import itertools
from collections import Counter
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
HOURS = {"time": pa.float64()}
TIMESTAMPS = {
    "time": pa.timestamp("us"),
    "midnight": pa.bool_(),
    "day": pa.timestamp("us"),
    "day_end": pa.timestamp("us"),
}
"""A bare date, or a time at `midnight`, has its calendar `day` and that day's end. A bare date's `time` is that end."""


@dataclass(frozen=True)
class LongTableLayout:
    """A long table has `signal` and `value`. In a wide one, each of `signals` is a column."""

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
    """What the extract holds. A row's `signal` is a position in `signals`, and its `key` one in `ids.parquet`."""

    rows: int
    signals: list[str]
    has_other_signals: bool
    bounds: int
    has_zone: bool
    has_clock: bool
    """Whether any reading has a time of day."""
    has_local_times: bool
    """Whether any time is written in another zone than UTC, and so shows where the local midnight is."""
    columns: list[SettledColumn]


def suggestion(name: str, signals: Iterable[str]) -> str:
    """Suggest the closest signal. Never a list or a number: if 'signal' names the wrong column, those are patients'."""
    spellings = {signal.casefold(): signal for signal in signals if not signal.isdigit()}
    close = difflib.get_close_matches(name.casefold(), spellings, n=1)
    return f"Did you mean '{spellings[close[0]]}'?" if close else "Check its spelling, and the column under 'signal'."


def _numbered(names: pd.Series, seen: pd.Index) -> tuple[pd.Index, pd.Series]:
    """Return `seen` with the new names appended, and each name's position there."""
    given = pa.chunked_array(pa.array(names, pa.large_string()))
    before = pa.chunked_array(pa.array(seen))
    encoded = pa.chunked_array([*before.chunks, *given.chunks], pa.large_string()).dictionary_encode().combine_chunks()
    return pd.Index(encoded.dictionary.to_pandas()), encoded.indices[len(seen) :].to_pandas()


def _is_midnight(times: pd.Series) -> pd.Series:
    return times == times.dt.normalize()


def _timestamps(parsed: pd.DataFrame, time_zone: str | None) -> pd.DataFrame:
    """Return the columns of `TIMESTAMPS` for times as `dates.parse` gives them.

    A midnight is one in the hospital's zone, as the time is written, or in UTC.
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
    layout: LongTableLayout
    file: TableFile
    schema: Schema
    is_training: bool
    ids: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    signals: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    passed_over: set[str] = field(default_factory=set)
    with_marks: set[str] = field(default_factory=set)
    zones: set[bool] = field(default_factory=set)
    has_clock: bool = False
    has_local_times: bool = False
    counts: Counter[str] = field(default_factory=Counter)

    def _wanted_rows(self, part: RawTable, column: RawColumn) -> RawTable:
        """Return the rows of the listed signals. 'Na' is sodium here, and not a missing value."""
        column.refuse_rows(column.codes < 0, "the signal has no name.")
        if self.layout.signals is None:
            return part
        wanted = column.text.str.lower().isin([name.lower() for name in self.layout.signals])
        self.passed_over.update(column.text[~wanted][: max(20 * MAX_SIGNALS - len(self.passed_over), 0)])
        return part if wanted.all() else part.take(np.flatnonzero(column.by_row(wanted)))

    def _signal(self, column: RawColumn) -> pd.Series:
        names = column.text
        wanted = self.layout.signals
        if wanted is not None:
            names = names.where(names.isin(wanted), names.str.lower().map({name.lower(): name for name in wanted}))
        self.signals, positions = _numbered(names, self.signals)
        if len(self.signals) > MAX_SIGNALS:
            raise InputError(f"{column.place}: over {MAX_SIGNALS} signals, the limit. Choose some under 'signals'.")
        if wanted is None:
            message = "differs from another signal only in letter case. Spell them alike, or list them under 'signals'."
            column.refuse(names.isin(self.signals[self.signals.str.casefold().duplicated()]), message)
        return column.by_row(positions)

    def _key(self, column: RawColumn) -> pd.Series:
        self.ids, positions = _numbered(identifiers.validated_id_text(column), self.ids)
        if len(self.ids) > MAX_IDS:
            raise InputError(f"{column.place}: over {MAX_IDS:,} different ids, the limit. Check 'id'.")
        return column.by_row(positions)

    def _settle_dates(self, column: RawColumn) -> ColumnType:
        """Return the format of the timestamps, by the first part of the file that tells the day from the month."""
        settle = functools.partial(dates.settle, day_first=self.layout.day_first, years=self.layout.years)
        kind = settle(column)
        if kind.order or not dates.needs_order(column):
            return kind
        return next((found for part in self.file.parts() if (found := settle(part[column.name])).order), kind)

    def _number_type(self, column: RawColumn) -> ColumnType:
        """Return a column's type. In training, a later part may be the first to show how numbers are written."""
        kind = self.schema.type_of(column, numbers.settle)
        if not (self.is_training and column.is_text):
            return kind
        if not kind.grouped and column.text.str.contains(numbers.OTHER_MARK[kind.decimal or "."], regex=False).any():
            shown = numbers.settle(column)
            if shown.decimal != kind.decimal and column.name in self.with_marks:
                column.refuse_all("the decimal mark differs from that of earlier rows. Set 'format.decimal'.")
            self.schema.put(column.name, kind := shown)
        if column.name not in self.with_marks and column.text.str.contains("[.,]").any():
            self.with_marks.add(column.name)
        return kind

    def _time(self, column: RawColumn) -> dict[str, pd.Series]:
        """Return each row's time, as the columns of `HOURS` or of `TIMESTAMPS`."""
        if self.layout.unit != "timestamp":
            per_hour = 60 if self.layout.unit == "minute" else 1
            return {"time": numbers.hours(column, self._number_type(column), per_hour)}
        parsed = dates.parse(column, self.schema.type_of(column, self._settle_dates))
        self.zones |= {dates.has_zone(parsed["instant"])} if len(parsed) else set()
        if len(self.zones) > 1:
            column.refuse_all("times with a time zone stand beside times without one. Give all a zone, or none.")
        message = "a month, a quarter or a week, so the reading may be from after the prediction. Give its day."
        column.refuse(parsed["is_period"], message)
        self.has_clock |= bool(parsed["has_clock"].any())
        self.has_local_times |= bool((parsed["local"] != parsed["instant"].dt.tz_localize(None)).any())
        times = _timestamps(parsed, self.layout.time_zone)
        return {name: column.by_row(times[name], False if name == "midnight" else None) for name in TIMESTAMPS}

    def _value(self, column: RawColumn) -> pd.Series:
        hint = "If it means unknown, list it under 'missing'; 'signals' leaves out the signals that are not numbers."
        cure = hint if self.layout.value else numbers.HINT
        values = numbers.numbers(column, cure, bounds=True, column_type=self._number_type(column))
        if self.is_training:
            codes.refuse_labelled_codes(column, self.layout.not_missing.of(column.name))
        self.counts["bounds"] += numbers.count_bounds(column)
        return values

    def _refuse_ids_as_signals(self, rows: pd.DataFrame, column: RawColumn) -> None:
        if not self.counts["rows"] and self.layout.signals is None and len(self.signals) > FEW_SIGNALS:
            signals_of_each = rows.groupby("key")["signal"].agg(["min", "max"])
            if signals_of_each["min"].equals(signals_of_each["max"]) and 10 * len(self.signals) > len(self.ids):
                column.refuse_all("each id has one signal of its own. Is this an identifier?")

    def typed(self, part: RawTable) -> pd.DataFrame:
        layout = self.layout
        errors = ErrorCollector()
        rows = pd.DataFrame()
        if layout.signal:
            with errors.noted():
                part = self._wanted_rows(part, part[layout.signal])
                rows["signal"] = self._signal(part[layout.signal])
        with errors.noted():
            rows["key"] = self._key(part[layout.id])
        with errors.noted():
            rows = rows.assign(**self._time(part[layout.time]))
        values = errors.each(layout.value_columns, lambda name: self._value(part[name]))
        errors.refuse()
        if layout.signal and layout.value:
            rows["value"] = values[layout.value]
            self._refuse_ids_as_signals(rows, part[layout.signal])
        else:
            # An empty cell of a wide table is no reading.
            self.signals = pd.Index(list(values), dtype="str")
            rows = pd.concat(rows.assign(signal=at, value=own)[own.notna()] for at, own in enumerate(values.values()))
        self.counts["rows"] += len(rows)
        return rows

    def require_signals(self, place: str) -> None:
        if absent := [name for name in self.layout.signals or () if name not in self.signals]:
            lines = (f"signals: {place} has no '{name}'. {suggestion(name, self.passed_over)}" for name in absent)
            raise InputError("\n".join(lines))

    def finished(self) -> ExtractSummary:
        return ExtractSummary(
            rows=self.counts["rows"],
            signals=list(self.signals),
            has_other_signals=bool(self.passed_over),
            bounds=self.counts["bounds"],
            has_zone=True in self.zones,
            has_clock=self.has_clock,
            has_local_times=self.has_local_times,
            columns=self.schema.columns,
        )


def _parser(origin: Origin, layout: LongTableLayout, trained: Schema | None) -> _LongTableParser:
    missing = layout.missing
    wanted: dict[str, list[str] | None] = {
        layout.id: missing.of(layout.id, named_only=True),
        layout.time: missing.of(layout.time, named_only=layout.unit != "timestamp"),
        **{name: missing.of(name) for name in layout.value_columns},
        **({layout.signal: None} if layout.signal else {}),
    }
    # Every column but the id is a number or a time, in which a dash is missing.
    dashes = {column_key(name): False for name in wanted}
    file = TableFile(origin, wanted, MAX_ROWS, layout.format, dashes, layout.time_zone)
    return _LongTableParser(layout, file, trained or Schema("measurements"), is_training=trained is None)


def validate_first_batch(origin: Origin, layout: LongTableLayout) -> None:
    parser = _parser(origin, layout, None)
    for part in itertools.islice(parser.file.parts(), 1):
        parser.typed(part)


def extract(origin: Origin, layout: LongTableLayout, folder: Path, trained: Schema | None = None) -> ExtractSummary:
    """Write the typed rows to `folder`. New cases are read by the `trained` schema, and may lack any signal."""
    parser = _parser(origin, layout, trained)
    times = TIMESTAMPS if layout.unit == "timestamp" else HOURS
    schema = pa.schema({"signal": pa.int32(), "key": pa.int32(), **times, "value": pa.float64()})
    with pyarrow.parquet.ParquetWriter(
        folder / "rows.parquet", schema, use_dictionary=False, write_statistics=False
    ) as writer:
        for part in parser.file.parts():
            writer.write_table(pa.Table.from_pandas(parser.typed(part), schema, preserve_index=False), 125_000)
    if parser.is_training:
        if parser.ids.empty and not parser.passed_over:
            raise InputError(f"{parser.file.place} has no rows below its header.")
        parser.require_signals(parser.file.place)
    found = parser.finished()
    pd.DataFrame({"id": parser.ids}).to_parquet(folder / "ids.parquet")
    write_json(folder / "extracted.json", found)
    return found
