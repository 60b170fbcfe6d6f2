"""What a study says of its table of cases: its codes for missing, its derived columns and its inclusion rules."""

from collections.abc import Iterable
from dataclasses import dataclass

from rankshift_assets.sources import expressions
from rankshift_assets.sources.cells import dates
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.files.format import FileFormat

MAX_CASES = 2_000_000
Pairs = list[tuple[str, str]]


@dataclass(frozen=True)
class MissingCodes:
    everywhere: list[str]
    by_column: dict[str, list[str]]
    """The further codes of single columns, by `column_key`."""

    def of(self, name: str, *, named_only: bool = False) -> list[str]:
        return [*([] if named_only else self.everywhere), *self.by_column.get(column_key(name), [])]


def dependencies(names: Iterable[str], derive: Pairs) -> tuple[list[str], Pairs]:
    """Return the file's columns that `names` come from, and the derivations on the way. Each sees those before it."""
    needed = dict.fromkeys(names)
    used = Pairs()
    for name, expression in reversed(derive):
        if met := [each for each in needed if column_key(each) == column_key(name)]:
            needed = dict.fromkeys([*(each for each in needed if each not in met), *expressions.columns_of(expression)])
            used.insert(0, (name, expression))
    return list(needed), used


@dataclass(frozen=True)
class TableRules:
    id: str | None
    patient: str | None
    missing: MissingCodes
    derive: Pairs
    include: Pairs
    as_text: list[str]
    """The keys of the columns that expressions see as text, whatever they hold."""
    day_first: bool | None
    years: dates.Years | None
    time: str | None
    """The column whose two-digit years the eras settle. A date of birth could lie in either century."""
    format: FileFormat
    time_zone: str | None = None

    def is_identifier(self, name: str) -> bool:
        return column_key(name) in map(column_key, filter(None, (self.id, self.patient)))
