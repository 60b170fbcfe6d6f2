"""The study keys that hold SQL queries, and a description of the queries that a source needs to have run."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from rankshift_assets.sources.checksums import Checksums, SourceFile
from rankshift_assets.sources.config import ConfigModel
from rankshift_assets.sources.files.format import FileFormat

MAX_LENGTH = 100_000
MAX_TABLES = 100
OPENING = re.compile(r"(?:\s|\(|--[^\n]*|/\*.*?\*/)*+(?:SELECT|WITH|FROM|TABLE|VALUES|UNPIVOT|PIVOT)\b", re.I | re.S)
"""Matches the beginning of a query, such as SELECT or WITH, after any comments and parentheses."""
LEADING_SEMICOLON = re.compile(r"\A((?:\s|--[^\n]*|/\*.*?\*/)*+);", re.S)
"""Matches a semicolon before a query, which users of SQL Server write before WITH."""


def _require_query(sql: str) -> str:
    sql = LEADING_SEMICOLON.sub(r"\1", sql)
    if not OPENING.match(sql):
        raise ValueError("give one query, which begins with SELECT or WITH")
    return sql.strip()


def _require_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(
            "give the bare name of an environment variable, such as HOSPITAL_URL. The URL belongs in that variable,"
            " since it may hold a password"
        )
    return name


Sql = Annotated[str, Field(max_length=MAX_LENGTH), AfterValidator(_require_query)]
VariableName = Annotated[str, AfterValidator(_require_variable)]
TableName = Annotated[str, Field(pattern=r"^\w{1,64}$")]


class Query(ConfigModel):
    sql: Sql


@dataclass(frozen=True)
class Database:
    variable: str
    """The name of the environment variable that holds the database's URL."""
    timeout_minutes: float
    time_zone: str | None = None


@dataclass(frozen=True)
class FileView:
    """A table of a release that DuckDB reads straight from its files, because the columns' types are known."""

    sql: str
    """The query that reads the files."""
    files: dict[str, SourceFile]
    """The files, by their paths within the release."""
    schemas: tuple[str, ...]
    """The names of further SQL schemas in which the table appears, so that a query may write `<schema>.<table>`."""


@dataclass(frozen=True)
class FileTables:
    """The files that a query reads as its tables, by table name, and how they are parsed."""

    paths: dict[str, Path]
    format: FileFormat
    time_zone: str | None = None
    find_views: Callable[[Checksums], dict[str, FileView]] | None = field(default=None, compare=False)
    """A function that returns, by name, the MIMIC-IV tables that the queries may read besides `paths`, or None."""
    views_in: Path | None = None
    """The folder in which `find_views` looks for tables, or None.

    Functions cannot be compared, so this field decides whether two `FileTables` stand for the same files.
    """
    hint: str = "A query sees only the files that 'tables' names."
    """The sentence that an error adds if a query asks for any other table or file."""


@dataclass(frozen=True)
class Queries:
    """A source's queries, with the database or the files that they run on."""

    sql: dict[str, str]
    """The text of each query, keyed by the table that it gives: `cases`, `measurements` or `extra_columns`."""
    on: Database | FileTables
    has_ids: bool

    def sorts(self, name: str) -> bool:
        """Return whether the rows from the query `name`, such as "cases", may be sorted before they are stored.

        Only cases without a column of ids may not, because their row numbers serve as their ids.
        """
        return self.has_ids or name != "cases"


def study_key(name: str) -> str:
    """Return the study file's key for the named query, such as `source.cases.sql`, for use in error messages."""
    return f"source.{name}.sql"
