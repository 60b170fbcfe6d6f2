"""The study key `source.extra_columns`: a file or a query of the user's own, with one row for each ICU stay."""

from typing import Self

from pydantic import model_validator

from rankshift_assets.sources.config import ConfigModel, NameList, UserPath, column_key
from rankshift_assets.sources.expressions import tables_of
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.sql.queries import Sql
from rankshift_assets.sources.tables.config import MissingKey

KEY = "source.extra_columns"
STAY_ID = "stay_id"
MY_TABLE = "my_table"
"""The name under which a query sees the file in `path`, if the study gives both."""
HAS_ROW = "in_extra_columns"
"""The name of the built-in column that says whether the user's table has a row for a stay."""


def codes_for(listed: list[str] | dict[str, list[str]], name: str) -> list[str]:
    """Return the values that the key `missing` or `not_missing` lists for all columns, or for the column `name`."""
    if isinstance(listed, list):
        return listed
    return [code for column, codes in listed.items() if column_key(column) == column_key(name) for code in codes]


def vouching(names: list[str], window_hours: int) -> str:
    """Return a sentence for the report: the study's author vouches that the columns `names` were known in time.

    These are columns that the user supplied, so rankshift cannot check that they were recorded by hour `window_hours`.
    """
    subjects = [repr(name) for name in dict.fromkeys(names) if column_key(name) != HAS_ROW]
    if HAS_ROW in map(column_key, names):
        subjects.append("the list of stays")
    *others, last = subjects
    listed = f"{', '.join(others)} and {last}" if others else last
    return (
        f"The study's author vouches that {listed} used only what was known by hour {window_hours}, as rankshift"
        " cannot tell when those values were recorded."
    )


class ExtraColumns(ConfigModel):
    """Where the user's own columns come from, how they are read, and which of them are predictors."""

    path: UserPath | None = None
    sql: Sql | None = None
    """A SQL query on MIMIC-IV's tables, whose result holds the user's columns.

    If `path` is given too, the query can read that file as `my_table`, and the study uses only the query's result.
    """
    predictors: NameList = []
    categorical: NameList = []
    missing: MissingKey = []
    not_missing: MissingKey = []
    format: FileFormat = FileFormat()

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if self.path is None and self.sql is None:
            raise ValueError("give 'path', a file with the column stay_id, or 'sql', a query that returns that column")
        tables = tables_of(self.sql) if self.sql else frozenset()
        if self.path and tables and MY_TABLE not in tables:
            raise ValueError(f"give either 'path' or 'sql'; or have the query read the file, as the table {MY_TABLE}")
        if MY_TABLE in tables and not self.path:
            raise ValueError(f"the query reads {MY_TABLE}, so name that file under 'path'")
        return self

    def is_categorical(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.categorical)

    def in_words(self) -> str:
        """Return sentences for the report's methods on where the columns came from, and which were predictors."""
        text = f"Further columns came from {'a query' if self.sql else 'a file'} of the study's own."
        if self.predictors:
            text += f" Of these, the predictors were {', '.join(map(repr, self.predictors))}."
        return text

    def for_reading(self, names: list[str]) -> Self:
        """Return these settings without `path` and `predictors`, and with only `names` left under `categorical`.

        The copy goes into a reader's cache key, so that moving the file or listing other columns does not discard the
        reader's stored result.
        """
        categorical = [name for name in names if self.is_categorical(name)]
        return self.model_copy(update={"path": None, "predictors": [], "categorical": categorical})
