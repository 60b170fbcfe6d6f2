"""The study keys that hold queries, and what a source asks to have run."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from rankshift_assets.sources.config import ConfigModel
from rankshift_assets.sources.files.format import FileFormat

MAX_LENGTH = 100_000
MAX_TABLES = 100
OPENING = re.compile(r"(?:\s|\(|--[^\n]*|/\*.*?\*/)*+(?:SELECT|WITH|FROM|TABLE|VALUES|UNPIVOT|PIVOT)\b", re.I | re.S)
LEADING_SEMICOLON = re.compile(r"\A((?:\s|--[^\n]*|/\*.*?\*/)*+);", re.S)
"""Users of SQL Server write one before WITH."""


def _require_query(sql: str) -> str:
    sql = LEADING_SEMICOLON.sub(r"\1", sql)
    if not OPENING.match(sql):
        raise ValueError("give one query, which begins with SELECT or WITH")
    return sql.strip()


def _require_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(
            "give the bare name of an environment variable, such as HOSPITAL_DB. The URL belongs in that variable,"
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
    """The environment variable that holds its URL."""
    timeout_minutes: float
    time_zone: str | None = None


@dataclass(frozen=True)
class FileTables:
    paths: dict[str, Path]
    format: FileFormat
    time_zone: str | None = None


@dataclass(frozen=True)
class Queries:
    sql: dict[str, str]
    """By the name that the result has in the release: `cases` or `measurements`."""
    on: Database | FileTables
    has_ids: bool

    def sorts(self, name: str) -> bool:
        """Return whether a result's order means nothing. Cases without an id are known by their row."""
        return self.has_ids or name != "cases"


def study_key(name: str) -> str:
    """Return where the query of this name stands in a study file."""
    return f"source.{name}.sql"
