"""A driver's rows as Arrow columns.

A column's type follows from all its values, since SQLite declares none. Neither their order nor their division into
batches changes it.
"""

import contextlib
import datetime as dt
from collections.abc import Iterable, Sequence
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute

NUMBERS = (pa.int64(), pa.decimal128(38, 0), pa.float64())
"""Each holds all that the one before it does. Whole numbers stay exact, as identifiers may need every digit."""
BINARY = (bytes, bytearray, memoryview)
PLAIN = {str: pa.string(), bool: pa.bool_(), float: pa.float64(), dt.date: pa.date32(), dt.timedelta: pa.duration("us")}


def _is_whole(number: int | Decimal) -> bool:
    return isinstance(number, int) or (number.is_finite() and number == number.to_integral_value())


def _numbers(values: Sequence[Any], types: set[type]) -> pa.Array:
    if types == {int} or (float not in types and all(_is_whole(each) for each in values if each is not None)):
        whole = values if types == {int} else [None if each is None else int(each) for each in values]
        for kind in NUMBERS[:-1]:
            with contextlib.suppress(OverflowError, pa.ArrowInvalid):
                return pa.array(whole, kind)
    return pa.array([None if each is None else float(each) for each in values], pa.float64())


def _timestamps(values: Sequence[dt.datetime | None]) -> pa.Array:
    """Move times with a zone to UTC: the zone that a driver gives is the connection's, and no part of the data."""
    has_zone = next(filter(None, values)).tzinfo is not None
    return pa.array(values, pa.timestamp("us", "UTC" if has_zone else None))


def _bits_as_number(value: Any) -> Any:
    """Return a single byte as its number, since MySQL's BIT(1) arrives so."""
    return value[0] if isinstance(value, BINARY) and len(value) == 1 else value


def _mixed_as_text(values: Sequence[Any], types: set[type]) -> pa.Array:
    """Spell each value as it is spelt where a batch of its type alone joins a column of text."""
    parts = [as_column([each if type(each) is kind else None for each in values]).cast(pa.string()) for kind in types]
    return pa.compute.coalesce(*parts)


def as_column(values: Sequence[Any]) -> pa.Array:
    """Return numbers, truth values, dates, times and durations as such, and all else as text."""
    types = set(map(type, values)) - {NoneType}
    if not types.isdisjoint(BINARY):
        values = list(map(_bits_as_number, values))
        types = set(map(type, values)) - {NoneType}
    if not types:
        return pa.nulls(len(values))
    if types <= {int, float, Decimal} and types != {float}:
        return _numbers(values, types)
    if len(types) > 1:
        return _mixed_as_text(values, types)
    (kind,) = types
    if kind in PLAIN:
        return pa.array(values, PLAIN[kind])
    if issubclass(kind, dt.datetime):
        return _timestamps(values)
    spell = kind.hex if kind in BINARY else str
    return pa.array([None if each is None else spell(each) for each in values], pa.string())


def common_type(kinds: Iterable[pa.DataType]) -> pa.DataType:
    """Return the type of a column whose batches have these."""
    found = set(kinds) - {pa.null()}
    if len(found) <= 1:
        return found.pop() if found else pa.null()
    return max(found, key=NUMBERS.index) if found <= set(NUMBERS) else pa.string()
