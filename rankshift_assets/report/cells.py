"""Tables whose numbers stay numbers until they are shown, and their export."""

import math
import re
from dataclasses import dataclass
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
"""A `Number` as text."""


@dataclass(frozen=True)
class Number:
    """An estimate with its format and bounds. `instead` is shown where it is undefined, so no reader sees "nan"."""

    estimate: float
    form: str = ".3f"
    low: float = math.nan
    high: float = math.nan
    instead: str = UNDEFINED

    @classmethod
    def of(cls, found: Interval | BoundedScore | Spread | Regret | None, form: str = ".3f") -> "Number":
        match found:
            case Interval(estimate=middle) | BoundedScore(mean=middle) | Spread(median=middle):
                return cls(middle, form, found.low, found.high)
            case Regret():
                return cls(found.estimate, form, found.lower, found.upper)
        return cls(math.nan)

    @property
    def has_bounds(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def __str__(self) -> str:
        if not math.isfinite(self.estimate):
            return self.instead
        form = re.sub(r"^(\+?)z?", r"\1z", self.form)  # What rounds to zero has no minus sign.
        bounds = f" ({self.low:{form}} to {self.high:{form}})" if self.has_bounds else ""
        return f"{self.estimate:{form}}{bounds}"


@dataclass(frozen=True)
class Named:
    """A cell that is `key` in a CSV file and `text` for a reader. The recommended algorithm's is `marked`."""

    key: str
    text: str
    marked: bool = False

    def __str__(self) -> str:
        return self.text


def _stored(cell: Any) -> Any:
    return cell.estimate if isinstance(cell, Number) else cell.key if isinstance(cell, Named) else cell


def _shown(cell: Any) -> str:
    return f"{cell:,}" if isinstance(cell, int) else "" if cell is None else str(cell)


def _no_formula(cell: Any) -> Any:
    """Escape text that a spreadsheet would run as a formula. A number with its sign is none."""
    is_formula = isinstance(cell, str) and re.match(r"\s*[-+=@]|[\t\r]", cell) and not ESTIMATE.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Json]
    note: str = ""

    @property
    def header(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    @property
    def text(self) -> list[list[str]]:
        header = self.header
        return [[_shown(row.get(column)) for column in header] for row in self.rows]

    def write_csv(self, path: Path, *, synthetic: bool) -> None:
        """Write the table at full precision, with the bounds in columns of their own."""
        rows = []
        for row in self.rows:
            flat = {}
            for column, cell in row.items():
                flat[column] = _stored(cell)
                if isinstance(cell, Number) and cell.has_bounds:
                    flat |= {f"{column} low": cell.low, f"{column} high": cell.high}
            rows.append({_no_formula(column): _no_formula(cell) for column, cell in flat.items()})
        frame = pd.DataFrame(rows, dtype=object)
        (frame.assign(Data="synthetic") if synthetic else frame).to_csv(path, index=False, encoding="utf-8-sig")
