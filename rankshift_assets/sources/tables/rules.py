"""A study's rules for reading its table of cases: codes for missing values, derived columns and inclusion rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from rankshift_assets.sources import expressions
from rankshift_assets.sources.cells import dates
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.files.format import FileFormat

MAX_CASES = 2_000_000
MAX_SCORES = 20_000_000
"""The most rows that are read from a table in which a deployed model scores each encounter many times.

The limit is higher than for a table of cases, since nothing is trained on such a table.
"""
Pairs = list[tuple[str, str]]
"""Named SQL expressions as (name, expression), in the order of the study file."""


@dataclass(frozen=True)
class MissingCodes:
    """The values that a study lists under `missing` or `not_missing`, for all columns and for single ones."""

    everywhere: list[str]
    by_column: dict[str, list[str]]
    """The codes that apply to one column only, keyed by the column's `column_key`."""

    def of(self, name: str, *, named_only: bool = False) -> list[str]:
        """Return the codes that apply to a column. With `named_only`, those listed for all columns are left out."""
        for_column = self.by_column.get(column_key(name), [])
        if named_only:
            return list(for_column)
        return self.everywhere + for_column


class Dependencies(NamedTuple):
    """What must be read and computed to obtain some columns of a study."""

    file_columns: list[str]
    derivations: Pairs


def dependencies(names: Iterable[str], derive: Pairs) -> Dependencies:
    """Return the columns of the file, and the entries of `derive`, that are needed to obtain the columns `names`.

    A derived column may use those that are listed before it.
    """
    needed = dict.fromkeys(names)
    derivations = Pairs()
    for name, expression in reversed(derive):
        others = [column for column in needed if column_key(column) != column_key(name)]
        if len(others) < len(needed):
            needed = dict.fromkeys([*others, *expressions.columns_of(expression)])
            derivations.insert(0, (name, expression))
    return Dependencies(list(needed), derivations)


@dataclass(frozen=True)
class TableRules:
    """The settings of a study that decide how its table of cases is parsed, and which rows are included."""

    id: str | None
    patient: str | None
    missing: MissingCodes
    derive: Pairs
    include: Pairs
    as_text: list[str]
    """The normalised names of the columns that the study lists as categorical and that its SQL expressions read.

    The expressions see these columns as text, even if they hold numbers.
    """
    day_first: bool | None
    years: dates.Years | None
    time: str | None
    """The name of the column of the cases' times, by which they are assigned to eras, or None.

    In this column alone, a two-digit year gets the century that is nearest to the study's years.
    """
    format: FileFormat
    time_zone: str | None = None
    encounter: str | None = None
    """The column that says which rows are scores of one encounter, if the table is a log of repeated scores."""

    def is_identifier(self, name: str) -> bool:
        """Return whether the named column holds the id of the case, of the patient or of the encounter."""
        id_columns = (self.id, self.patient, self.encounter)
        return any(column_key(name) == column_key(column) for column in id_columns if column)
