"""Tables and their cells, which keep full-precision numbers for CSV files and format them only for a reader."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.ranking import BoundedScore, Spread
from rankshift_assets.analysis.selection.regret import Regret
from rankshift_assets.engine.results import Json

PERCENT = ".1%"
CHANGE = "+z.1%"
UNDEFINED = "n/a"
NUMBER = r"[-+]?[0-9][0-9,]*(\.[0-9]+)?([eE][-+]?[0-9]+)?%?"
ESTIMATE = re.compile(rf"{NUMBER}( \({NUMBER} to {NUMBER}\))?")
"""Matches a formatted number, with or without an interval, such as "-0.02 (-0.05 to 0.01)"."""


@dataclass(frozen=True)
class Number:
    """A table cell that holds an estimate, the bounds of its interval if it has one, and how to format them."""

    estimate: float
    form: str = ".3f"
    """The format specification, as Python's `format` takes it."""
    low: float = math.nan
    high: float = math.nan
    instead: str = UNDEFINED
    """The text that is shown if the estimate is undefined, so that no reader sees "nan"."""

    @classmethod
    def of(cls, value: Interval | BoundedScore | Spread | Regret | None, form: str = ".3f") -> "Number":
        """Return the cell for any of the analyses' estimates with bounds. None gives an undefined number."""
        match value:
            case Interval(estimate=estimate) | BoundedScore(mean=estimate) | Spread(median=estimate):
                return cls(estimate, form, value.low, value.high)
            case Regret():
                return cls(value.estimate, form, value.lower, value.upper)
        return cls(math.nan)

    @property
    def has_bounds(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def __str__(self) -> str:
        if not math.isfinite(self.estimate):
            return self.instead
        # The option "z" drops the minus sign of a number that rounds to zero.
        form = re.sub(r"^(\+?)z?", r"\1z", self.form)
        bounds = f" ({self.low:{form}} to {self.high:{form}})" if self.has_bounds else ""
        return f"{self.estimate:{form}}{bounds}"


@dataclass(frozen=True)
class Named:
    """A table cell that holds a name in two forms: `key` for CSV files, and `text` for a reader."""

    key: str
    text: str
    marked: bool = False
    """Whether the cell names the recommended algorithm, which the report highlights."""

    def __str__(self) -> str:
        return self.text


def _csv_value(cell: Any) -> Any:
    if isinstance(cell, Number):
        return cell.estimate
    return cell.key if isinstance(cell, Named) else cell


def _formatted(cell: Any) -> str:
    if cell is None:
        return ""
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def _no_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. A signed number is left as it is."""
    is_formula = isinstance(cell, str) and re.match(r"\s*[-+=@]|[\t\r]", cell) and not ESTIMATE.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


@dataclass(frozen=True)
class Table:
    """A table for a reader. Each row maps column headings to cells, and a row may leave out columns."""

    title: str
    rows: list[Json]
    note: str = ""
    csv_labels: dict[str, str] = field(default_factory=dict)
    """Further columns of the CSV file, each with one text for all rows. That file has no title and no note, so these
    carry what a reader of it must not miss."""
    is_folded: bool = False
    """Whether report.html shows only the table's title until the reader opens the table."""

    @property
    def header(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    @property
    def text(self) -> list[list[str]]:
        """The rows as formatted text, each with one entry for every column of `header`."""
        header = self.header
        return [[_formatted(row.get(column)) for column in header] for row in self.rows]

    @property
    def words(self) -> str:
        """All the text that a reader sees in the table, in one string."""
        return " ".join([self.title, *self.header, *map(" ".join, self.text), self.note])

    def write_csv(self, path: Path, *, synthetic: bool) -> None:
        """Write the table as CSV at full precision, with the bounds of each interval in columns of their own.

        If the data are `synthetic`, a last column says so in every row.
        """
        rows = []
        for row in self.rows:
            flat = {}
            for column, cell in row.items():
                flat[column] = _csv_value(cell)
                if isinstance(cell, Number) and cell.has_bounds:
                    flat |= {f"{column} low": cell.low, f"{column} high": cell.high}
            rows.append({_no_formula(column): _no_formula(cell) for column, cell in flat.items()})
        frame = pd.DataFrame(rows, dtype=object).assign(**self.csv_labels)
        if synthetic:
            frame["Data"] = "synthetic"
        frame.to_csv(path, index=False, encoding="utf-8-sig")
