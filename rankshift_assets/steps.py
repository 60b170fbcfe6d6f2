"""A step: one piece of work, named by a fingerprint of its inputs, settings and code."""

import ast
import functools
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
from pydantic_core import to_jsonable_python

PACKAGE = Path(__file__).parent

Json = dict[str, Any]
Connect = Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]]


def plain(value: Any) -> Any:
    """`value` as JSON types; an undefined number becomes null."""
    return json.loads(
        json.dumps(to_jsonable_python(value, fallback=lambda number: number.tolist())), parse_constant=lambda _: None
    )


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(plain(value), indent=1) + "\n")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True).encode()).hexdigest()[:24]


@functools.cache
def code_version(*paths: str) -> str:
    """A digest of files and folders, relative to the package. Comments and layout of Python code do not count."""
    if len(paths) != 1:
        return digest([code_version(path) for path in paths])
    path = PACKAGE / paths[0]
    if path.is_dir():
        members = (member for member in sorted(path.iterdir()) if not member.name.startswith((".", "__pycache__")))
        return digest([code_version(str(member)) for member in members])
    text = path.read_text(encoding="utf-8")
    return digest(ast.dump(ast.parse(text)) if path.suffix == ".py" else text)


@dataclass(frozen=True)
class Entry:
    """The stored result of a step: a folder of files that never change, and the record of how they were made."""

    path: Path
    manifest: Json

    @property
    def summary(self) -> Json:
        return self.manifest["summary"]

    def frame(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.path / f"{name}.parquet")

    def json(self, name: str) -> Any:
        return json.loads((self.path / f"{name}.json").read_text())


@dataclass(frozen=True)
class Work:
    """What a step may touch: its inputs, the folder it writes to, and a DuckDB engine."""

    inputs: Mapping[str, Entry]
    folder: Path
    engine: Connect

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self.engine() as connection:
            # It would be drawn over the run's own.
            connection.execute("SET enable_progress_bar = false")
            yield connection

    def save(self, name: str, frame: pd.DataFrame) -> None:
        frame.to_parquet(self.folder / f"{name}.parquet", index=False)

    def saved(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.folder / f"{name}.parquet")

    def all(self, prefix: str) -> list[Entry]:
        return [entry for name, entry in self.inputs.items() if name.startswith(prefix)]

    @property
    def cohort(self) -> pd.DataFrame:
        return self.inputs["cohort"].frame("cohort")


@dataclass(frozen=True)
class Check:
    """`find` lists the problems in a step's output. With any, a blocking check keeps it out of the store."""

    name: str
    description: str
    find: Callable[[Work], list[str]]
    blocking: bool = False


@dataclass(eq=False)
class Step:
    """`make(work, **settings)` writes the files and returns a summary, which holds aggregates only.

    An asset is one step or several: a split for each design, a trial after a trial, a fit for each seed.
    """

    asset: str
    make: Callable[..., Json]
    code: tuple[str, ...]
    inputs: Mapping[str, "Step"] = field(default_factory=dict, repr=False)
    settings: Json = field(default_factory=dict)
    part: str = ""
    checks: tuple[Check, ...] = ()

    def __post_init__(self) -> None:
        self.code_version = code_version(*self.code)
        inputs = {name: step.fingerprint for name, step in self.inputs.items()}
        self.fingerprint: str = digest([self.asset, self.part, self.code_version, self.settings, inputs])

    @property
    def title(self) -> str:
        return f"{self.asset} ({self.part})" if self.part else self.asset
