"""A step: one piece of work, known by its inputs, its settings and its version."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import duckdb
import pandas as pd

from rankshift_assets.engine.results import Json, Result, digest
from rankshift_assets.engine.versioned import Versioned

R = TypeVar("R", bound=Result)
Connect = Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]]


@dataclass(frozen=True)
class Entry(Generic[R]):
    """The stored result of a step: a folder of files that never change, and the record of how they were made."""

    path: Path
    manifest: Json
    result_type: type[R]

    @functools.cached_property
    def result(self) -> R:
        return self.result_type.model_validate(self.manifest["summary"])

    @property
    def fingerprint(self) -> str:
        return self.manifest["fingerprint"]

    @property
    def run_id(self) -> str:
        return self.manifest["run_id"]

    @property
    def problems(self) -> dict[str, list[str]]:
        """What each check found."""
        return self.manifest["checks"]

    def frame(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.path / f"{name}.parquet")

    def json(self, name: str) -> Any:
        return json.loads((self.path / f"{name}.json").read_text())


@dataclass(frozen=True)
class Workspace:
    """What a step may touch: its inputs, as `work[step]`, the folder that it writes to, and a DuckDB engine."""

    inputs: Mapping["Step", Entry]
    folder: Path
    engine: Connect

    def __getitem__(self, step: "Step[R]") -> Entry[R]:
        return self.inputs[step]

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


@dataclass(frozen=True)
class Check:
    """`find` lists the problems in a step's output. With any, a blocking check keeps it out of the store."""

    name: str
    description: str
    find: Callable[[Workspace], list[str]]
    blocking: bool = False
    applies: bool = True
    """A check that does not apply is neither run nor shown as passed."""


def _is_input(value: Any) -> bool:
    return isinstance(value, Step) or (isinstance(value, tuple) and all(isinstance(each, Step) for each in value))


class Step(Versioned, Generic[R]):
    """Fields that hold a step, or a tuple of steps, are its inputs. The others are its settings.

    A step has two names. Its `identity` covers all that lies upstream, and is known before anything runs. Its
    fingerprint, which the store works out, is the same but for this: a step that is `keyed_on_content` takes an input
    by what that input holds. So work upstream that is redone to the same output stops there.
    """

    keywords_only = True
    result_type: ClassVar[type[Result]]
    keyed_on_content: ClassVar[bool] = False

    def __post_init__(self) -> None:
        # Inputs are built first, so asking now keeps a chain of a thousand trials from recursing.
        _ = self.identity

    @property
    def asset(self) -> str:
        """The key of the step's asset, which may have several steps: a split for each design, a fit for each seed."""
        raise NotImplementedError

    @property
    def part(self) -> str:
        """What tells this step from the others of its asset."""
        return ""

    def make(self, work: Workspace) -> R:
        """Write the step's files, and return its result, which is shown and shared, and so holds aggregates only."""
        raise NotImplementedError

    def checks(self) -> tuple[Check, ...]:
        return ()

    def content(self, work: Workspace, result: R) -> str | None:
        """Return a digest of all that a step keyed on content may read of this one."""
        return None

    def key_of(self, upstream: "Step", entry: Entry) -> str:
        """Return a digest of all that this step reads of an input that it takes by content."""
        return entry.manifest["content"]

    @property
    def title(self) -> str:
        return f"{self.asset} ({self.part})" if self.part else self.asset

    def _own_fields(self) -> dict[str, Any]:
        return {name: value for name, value in self._fields().items() if value is not None and not _is_input(value)}

    @functools.cached_property
    def inputs(self) -> dict[str, "Step"]:
        found = {}
        for name, value in self._fields().items():
            if isinstance(value, Step):
                found[name] = value
            elif _is_input(value):
                found |= {f"{name}: {step.title}": step for step in value}
        return found

    @functools.cached_property
    def code_version(self) -> str:
        return digest(self.code())

    @functools.cached_property
    def recipe(self) -> str:
        """A digest of all but the inputs."""
        return digest([self.asset, self.part, self.code_version, self.settings()])

    @functools.cached_property
    def identity(self) -> str:
        return digest([self.recipe, {name: step.identity for name, step in self.inputs.items()}])


def ancestry(roots: Iterable[Step]) -> list[Step]:
    """Return `roots` and all that they are made from, each once, inputs first."""
    ordered: dict[Step, None] = {}
    waiting = list(roots)[::-1]
    while waiting:
        if unseen := [step for step in waiting[-1].inputs.values() if step not in ordered]:
            waiting += unseen[::-1]
        else:
            ordered[waiting.pop()] = None
    return list(ordered)
