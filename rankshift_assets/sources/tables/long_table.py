"""The long table of measurements, read once and a part at a time into typed Parquet."""

import difflib
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from rankshift_assets.engine.results import Result, write_json
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import dates, identifiers, numbers
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable, TableFile
from rankshift_assets.sources.config import MAX_SIGNALS
from rankshift_assets.sources.files.opening import Origin
from rankshift_assets.sources.tables.rules import MissingCodes
from rankshift_assets.sources.window import DAYS_END

MAX_ROWS, MAX_IDS = 2_000_000_000, 20_000_000
FEW_SIGNALS = 10
TIME_OF_DAY = r"\d:\d\d|00\.00|12\.00\.|0000$"
"""The ways to write a time of midnight, as against a bare date."""
LOCAL_MIDNIGHT = r"(?i)[ T]0?0:00(?::00[.0]*)? ?[^:\dP]|12:00(?::00[.0]*)? ?AM"


@dataclass(frozen=True)
class LongTableLayout:
    id: str
    signal: str
    value: str
    hour: str | None
    timestamp: str | None
    signals: list[str] | None
    missing: MissingCodes
    day_first: bool | None
    years: dates.Years | None


class ExtractSummary(Result):
    """What the extract holds. A row's `signal` is a position in `signals`, and its `key` one in `ids.parquet`."""

    rows: int
    signals: list[str]
    bounds: int
    has_zone: bool


def suggestion(name: str, signals: Iterable[str]) -> str:
    """Suggest the closest signal. Never a list or a number: if 'signal' names the wrong column, those are patients'."""
    spellings = {signal.casefold(): signal for signal in signals if not signal.isdigit()}
    close = difflib.get_close_matches(name.casefold(), spellings, n=1)
    return f"Did you mean '{spellings[close[0]]}'?" if close else "Check its spelling, and the column under 'signal'."


def _numbered(names: pd.Series, seen: pd.Index) -> tuple[pd.Index, pd.Series]:
    """Return `seen` with the new names appended, and each name's position there."""
    given, before = pa.chunked_array(pa.array(names, pa.large_string())), pa.chunked_array(pa.array(seen))
    encoded = pa.chunked_array([*before.chunks, *given.chunks], pa.large_string()).dictionary_encode().combine_chunks()
    return pd.Index(encoded.dictionary.to_pandas()), encoded.indices[len(seen) :].to_pandas()


@dataclass
class _LongTableParser:
    layout: LongTableLayout
    ids: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    signals: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    passed_over: set[str] = field(default_factory=set)
    zones: set[bool] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)

    def _wanted_rows(self, part: RawTable) -> RawTable:
        """Return the rows of the listed signals. 'Na' is sodium here, and not a missing value."""
        column = part[self.layout.signal]
        column.refuse_rows(column.codes < 0, "the signal has no name.")
        if self.layout.signals is None:
            return part
        wanted = column.text.str.lower().isin([name.lower() for name in self.layout.signals])
        self.passed_over.update(column.text[~wanted][: max(20 * MAX_SIGNALS - len(self.passed_over), 0)])
        return part.take(np.flatnonzero(column.by_row(wanted)))

    def _signal(self, column: RawColumn) -> pd.Series:
        names, wanted = column.text, self.layout.signals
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

    def _time(self, part: RawTable) -> tuple[pd.Series, pd.Series | bool]:
        """Return each row's time, and whether that is given as midnight. A bare date is put at the day's end."""
        if self.layout.hour:
            return numbers.hours(part[self.layout.hour]), False
        column = part[self.layout.timestamp or ""]
        instants = dates.dates(column, self.layout.day_first, self.layout.years)
        self.zones |= {dates.has_zone(instants)} if len(column.values) else set()
        if len(self.zones) > 1:
            column.refuse_all("times with a time zone stand beside times without one. Give all a zone, or none.")
        is_zoned, instants = dates.has_zone(instants), instants.dt.tz_localize(None)
        midnight = instants == instants.dt.normalize()
        if pd.api.types.is_datetime64_any_dtype(column.values):
            local = column.values.dt.tz_localize(None)
            return instants, column.by_row(local == local.dt.normalize(), False) | midnight
        if is_zoned:
            return instants, column.by_row(column.text.str.contains(LOCAL_MIDNIGHT), False) | midnight
        message = "a month, a quarter or a week, so the reading may be from after the prediction. Give its day."
        column.refuse(column.text.str.upper().str.fullmatch(dates.PERIOD), message)
        is_bare = midnight & ~column.by_row(column.text.str.contains(TIME_OF_DAY), False)
        return instants.mask(is_bare, instants + DAYS_END), midnight & ~is_bare

    def _value(self, column: RawColumn) -> pd.Series:
        hint = "If it means unknown, list it under 'missing'; 'signals' leaves out the signals that are not numbers."
        values = numbers.numbers(column, hint, bounds=True)
        self.counts["bounds"] += numbers.count_bounds(column)
        return values

    def typed(self, part: RawTable) -> pd.DataFrame:
        errors, rows = ErrorCollector(), pd.DataFrame()
        with errors.noted():
            part = self._wanted_rows(part)
            rows["signal"] = self._signal(part[self.layout.signal])
        with errors.noted():
            rows["key"] = self._key(part[self.layout.id])
        with errors.noted():
            rows["time"], rows["midnight"] = self._time(part)
        with errors.noted():
            rows["value"] = self._value(part[self.layout.value])
        errors.refuse()
        is_first = not self.counts["rows"]
        if is_first and self.layout.signals is None and len(self.signals) > FEW_SIGNALS:
            signals_of_each = rows.groupby("key")["signal"].agg(["min", "max"])
            if signals_of_each["min"].equals(signals_of_each["max"]) and 10 * len(self.signals) > len(self.ids):
                part[self.layout.signal].refuse_all("each id has one signal of its own. Is this an identifier?")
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
            bounds=self.counts["bounds"],
            has_zone=True in self.zones,
        )


def _opened(origin: Origin, layout: LongTableLayout) -> TableFile:
    when, missing = layout.hour or layout.timestamp or "", layout.missing
    wanted = {
        layout.id: missing.of(layout.id, named_only=True),
        when: missing.of(when, named_only=bool(layout.hour)),
        layout.value: missing.of(layout.value),
        layout.signal: None,
    }
    return TableFile(origin, wanted, MAX_ROWS)


def validate_first_batch(origin: Origin, layout: LongTableLayout) -> None:
    for part in itertools.islice(_opened(origin, layout).parts(), 1):
        _LongTableParser(layout).typed(part)


def extract(
    origin: Origin, layout: LongTableLayout, folder: Path, *, needs_every_signal: bool = True
) -> ExtractSummary:
    file, scan = _opened(origin, layout), _LongTableParser(layout)
    time = pa.float64() if layout.hour else pa.timestamp("us")
    schema = pa.schema(
        {"signal": pa.int32(), "key": pa.int32(), "time": time, "midnight": pa.bool_(), "value": pa.float64()}
    )
    with pyarrow.parquet.ParquetWriter(
        folder / "rows.parquet", schema, use_dictionary=False, write_statistics=False
    ) as writer:
        for part in file.parts():
            writer.write_table(pa.Table.from_pandas(scan.typed(part), schema, preserve_index=False), 125_000)
    if needs_every_signal:
        scan.require_signals(file.place)
    found = scan.finished()
    pd.DataFrame({"id": scan.ids}).to_parquet(folder / "ids.parquet")
    write_json(folder / "extracted.json", found)
    return found
