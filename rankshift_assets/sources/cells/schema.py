"""The column types that were inferred from a table in training, which are reused to parse new cases."""

from collections.abc import Callable, Iterable
from typing import Literal

from rankshift_assets.engine.results import Result
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.config import column_key

TableName = Literal["cases", "measurements"]


class SettledColumn(Result):
    """The type that was inferred for one column of a table, and with which new cases are parsed."""

    table: TableName
    name: str
    expression: str
    """The study's SQL expression, such as `age >= 18`, for whose input the column is parsed in this type.

    It is empty if the type is for the column's direct use, as a predictor for example.
    """
    type: ColumnType

    @property
    def in_words(self) -> str:
        """Return the column's type for a reader, such as "number, decimal comma"."""
        details: list[str] = [self.type.kind]
        if self.type.kind == "number" and self.type.decimal == ",":
            details.append("decimal comma")
        if self.type.grouped:
            details.append("grouped thousands")
        if self.type.blank_is_zero:
            details.append("blank is 0")
        if self.type.order:
            details.append(self.type.order)
        if self.type.has_zone:
            details.append("with a time zone")
        if self.type.dash:
            details.append("a dash is a value")
        return ", ".join(details)


class Schema:
    """The types of one table's columns. A column's type is inferred when it is first read, and then kept."""

    def __init__(self, table: TableName, settled: Iterable[SettledColumn] = ()) -> None:
        self._table = table
        self._columns = {
            (column_key(column.name), column.expression): column for column in settled if column.table == table
        }

    @property
    def columns(self) -> list[SettledColumn]:
        return list(self._columns.values())

    def put(self, name: str, column_type: ColumnType, expression: str = "") -> None:
        """Record a column's type, replacing any that was recorded for the same column and expression."""
        column = SettledColumn(table=self._table, name=name, expression=expression, type=column_type)
        self._columns[column_key(name), expression] = column

    def type_of(self, column: RawColumn, settle: Callable[[RawColumn], ColumnType], expression: str = "") -> ColumnType:
        """Return the column's recorded type. If there is none, infer it with `settle` and record it."""
        if (key := (column_key(column.name), expression)) not in self._columns:
            self.put(column.name, settle(column), expression)
        return self._columns[key].type

    def dashes(self) -> dict[str, bool]:
        """Return, by normalised column name, whether a cell that holds only "-" is a real value and not a missing one.

        Columns whose recorded types do not say are left out.
        """
        is_value: dict[str, bool] = {}
        for (key, _), column in self._columns.items():
            if column.type.dash is not None:
                is_value[key] = is_value.get(key, False) or column.type.dash
        return is_value
