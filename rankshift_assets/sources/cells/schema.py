"""The types that training settles for a table's columns, by which new cases are then read."""

from collections.abc import Callable, Iterable
from typing import Literal

from rankshift_assets.engine.results import Result
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.config import column_key

TableName = Literal["cases", "measurements"]


class SettledColumn(Result):
    table: TableName
    name: str
    expression: str
    """The expression that reads it so. Empty where the column serves as it is."""
    type: ColumnType

    @property
    def in_words(self) -> str:
        kind = self.type
        details = {
            "decimal comma": kind.kind == "number" and kind.decimal == ",",
            "grouped thousands": kind.grouped,
            "blank is 0": kind.blank_is_zero,
            kind.order: kind.order,
            "with a time zone": kind.has_zone,
            "a dash is a value": kind.dash,
        }
        return ", ".join([kind.kind, *(str(words) for words, holds in details.items() if holds)])


class Schema:
    """One table's settled columns. A column is settled when it is first read, and keeps that type."""

    def __init__(self, table: TableName, settled: Iterable[SettledColumn] = ()) -> None:
        self._table = table
        self._columns = {(column_key(each.name), each.expression): each for each in settled if each.table == table}

    @property
    def columns(self) -> list[SettledColumn]:
        return list(self._columns.values())

    def put(self, name: str, kind: ColumnType, expression: str = "") -> None:
        column = SettledColumn(table=self._table, name=name, expression=expression, type=kind)
        self._columns[column_key(name), expression] = column

    def type_of(self, column: RawColumn, settle: Callable[[RawColumn], ColumnType], expression: str = "") -> ColumnType:
        if (key := (column_key(column.name), expression)) not in self._columns:
            self.put(column.name, settle(column), expression)
        return self._columns[key].type

    def dashes(self) -> dict[str, bool]:
        """Return, by `column_key`, whether a dash is a value, for the columns in which that is settled."""
        found: dict[str, bool] = {}
        for (key, _), column in self._columns.items():
            if column.type.dash is not None:
                found[key] = found.get(key, False) or column.type.dash
        return found
