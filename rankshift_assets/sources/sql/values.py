"""Converts the values that a database driver returns into Arrow columns.

A column's type is inferred from all its values, because SQLite declares none. Neither the order of the values nor their
division into batches changes the type.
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
"""The Arrow types for numbers, from narrowest to widest. The first two keep every digit of an identifier."""
BINARY = (bytes, bytearray, memoryview)
PLAIN = {str: pa.string(), bool: pa.bool_(), float: pa.float64(), dt.date: pa.date32(), dt.timedelta: pa.duration("us")}


def _is_whole(number: int | Decimal) -> bool:
    return isinstance(number, int) or (number.is_finite() and number == number.to_integral_value())


def _numbers(values: Sequence[Any], types: set[type]) -> pa.Array:
    """Return ints, decimals and floats as an array of exact integers if possible, and otherwise of floats."""
    are_ints = types == {int}
    are_whole = are_ints or (float not in types and all(_is_whole(value) for value in values if value is not None))
    if are_whole:
        integers = values if are_ints else [None if value is None else int(value) for value in values]
        for arrow_type in NUMBERS[:-1]:
            with contextlib.suppress(OverflowError, pa.ArrowInvalid):
                return pa.array(integers, arrow_type)
    return pa.array([None if value is None else float(value) for value in values], pa.float64())


def _timestamps(values: Sequence[dt.datetime | None]) -> pa.Array:
    """Return datetimes as an array, in UTC if they have a zone, since a driver's zone only reflects the connection."""
    has_zone = next(filter(None, values)).tzinfo is not None
    return pa.array(values, pa.timestamp("us", "UTC" if has_zone else None))


def _bits_as_number(value: Any) -> Any:
    """Return a value of one byte as its number, because MySQL returns BIT(1) as a byte. Other values are unchanged."""
    return value[0] if isinstance(value, BINARY) and len(value) == 1 else value


def _mixed_as_text(values: Sequence[Any], types: set[type]) -> pa.Array:
    """Return values of mixed types as text, spelt as Arrow's cast spells them, so that batching changes nothing."""
    parts = []
    for python_type in types:
        of_type = [value if type(value) is python_type else None for value in values]
        parts.append(as_column(of_type).cast(pa.string()))
    return pa.compute.coalesce(*parts)


def as_column(values: Sequence[Any]) -> pa.Array:
    """Return a driver's values as Arrow numbers, booleans, dates, timestamps or durations, or else as text."""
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
    (python_type,) = types
    if python_type in PLAIN:
        return pa.array(values, PLAIN[python_type])
    if issubclass(python_type, dt.datetime):
        return _timestamps(values)
    to_text = python_type.hex if python_type in BINARY else str
    return pa.array([None if value is None else to_text(value) for value in values], pa.string())


def common_type(batch_types: Iterable[pa.DataType]) -> pa.DataType:
    """Return the Arrow type that can hold all of a column's batches: their shared type, the widest number, or text."""
    distinct = set(batch_types) - {pa.null()}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else pa.null()
    return max(distinct, key=NUMBERS.index) if distinct <= set(NUMBERS) else pa.string()
