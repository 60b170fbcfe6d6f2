"""A step is one piece of work whose result is stored. It is identified by its inputs, settings and version."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import duckdb
import pandas as pd

from rankshift_assets.engine.records import Manifest
from rankshift_assets.engine.results import Result, digest
from rankshift_assets.engine.versioned import Versioned

R = TypeVar("R", bound=Result)
Connect = Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]]


@dataclass(frozen=True)
class Entry(Generic[R]):
    """The stored output of a step: a folder of files that never change, and the manifest of how they were made."""

    path: Path
    manifest: Manifest
    result_type: type[R]

    @functools.cached_property
    def result(self) -> R:
        return self.result_type.model_validate(self.manifest.summary)

    @property
    def fingerprint(self) -> str:
        return self.manifest.fingerprint

    @property
    def run_id(self) -> str:
        return self.manifest.run_id

    @property
    def problems(self) -> dict[str, list[str]]:
        """The problems that each of the step's checks found, by the check's name."""
        return self.manifest.checks

    def frame(self, name: str) -> pd.DataFrame:
        """Read the step's file `<name>.parquet`."""
        return pd.read_parquet(self.path / f"{name}.parquet")

    def json(self, name: str) -> Any:
        """Read the step's file `<name>.json`."""
        return json.loads((self.path / f"{name}.json").read_text())


@dataclass(frozen=True)
class Workspace:
    """All that a step may use while it runs: its stored inputs, as `work[step]`, an output folder, and DuckDB."""

    inputs: Mapping["Step", Entry]
    folder: Path
    engine: Connect

    def __getitem__(self, step: "Step[R]") -> Entry[R]:
        return self.inputs[step]

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self.engine() as connection:
            # DuckDB would draw its progress bar over that of the run.
            connection.execute("SET enable_progress_bar = false")
            yield connection

    def save(self, name: str, frame: pd.DataFrame) -> None:
        """Write `<name>.parquet` to the step's output folder."""
        frame.to_parquet(self.folder / f"{name}.parquet", index=False)

    def saved(self, name: str) -> pd.DataFrame:
        """Read back a table that this step has just written with `save`."""
        return pd.read_parquet(self.folder / f"{name}.parquet")


@dataclass(frozen=True)
class Check:
    """A test of a step's output. `find` returns a sentence for each problem, and an empty list if all is well."""

    name: str
    description: str
    find: Callable[[Workspace], list[str]]
    blocking: bool = False
    """Whether a problem stops the run and keeps the output out of the store. Otherwise it is a warning."""
    applies: bool = True
    """Whether the check makes sense for this study. If not, it is neither run nor shown as passed."""


def _is_input(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(isinstance(member, Step) for member in value)
    return isinstance(value, Step)


class Step(Versioned, Generic[R]):
    """One piece of work. Fields that hold a step, or a tuple of steps, are its inputs. The others are its settings.

    A step has two digests. Its `identity` covers its own settings and version and those of every step upstream, and
    is known before anything runs. Its fingerprint, which the store computes, names its folder. The two differ for a
    step that is `keyed_on_content`, and for the steps after it.
    """

    keywords_only = True
    result_type: ClassVar[type[Result]]
    keyed_on_content: ClassVar[bool] = False
    """Whether the fingerprint covers what the inputs contain, rather than how they were made.

    Such a step is reused when an input is made again, in another way, with the same output.
    """

    def __post_init__(self) -> None:
        # The inputs already have their identities cached. Asking later would recurse through a thousand trials.
        _ = self.identity

    @property
    def asset(self) -> str:
        """The key of the asset that the step belongs to. An asset may have several steps, such as a fit per seed."""
        raise NotImplementedError

    @property
    def part(self) -> str:
        """A label, such as a seed, that tells this step from other steps with the same `asset` name.

        Empty by default.
        """
        return ""

    def make(self, work: Workspace) -> R:
        """Write the step's files, and return its result. Results are shown and shared, so they hold no patient row."""
        raise NotImplementedError

    def checks(self) -> tuple[Check, ...]:
        """Return the checks that are run on the step's output before it is stored."""
        return ()

    def content(self, work: Workspace, result: R) -> str | None:
        """Return a digest of this step's output, for the fingerprints of later steps that are `keyed_on_content`."""
        return None

    def key_of(self, upstream: "Step", entry: Entry) -> str | None:
        """Return a hash of the part of the input step `upstream`'s output that this step uses.

        `entry` is that output. If this step is `keyed_on_content`, its stored result is reused while the hash stays the
        same. By default the hash covers the whole output.
        """
        return entry.manifest.content

    @property
    def title(self) -> str:
        return f"{self.asset} ({self.part})" if self.part else self.asset

    def _setting_fields(self) -> dict[str, Any]:
        return {name: value for name, value in self._fields().items() if value is not None and not _is_input(value)}

    @functools.cached_property
    def inputs(self) -> dict[str, "Step"]:
        """The steps that this one reads, by the name of the field that holds them."""
        inputs = {}
        for name, value in self._fields().items():
            if isinstance(value, Step):
                inputs[name] = value
            elif _is_input(value):
                inputs |= {f"{name}: {step.title}": step for step in value}
        return inputs

    @property
    def own_inputs(self) -> dict[str, "Step"]:
        """The input steps that are listed in this step's record of provenance, by name.

        By default these are all its inputs. A step that compares sensitivity analyses leaves their steps out, because
        each analysis is published with a record of its own.
        """
        return self.inputs

    @functools.cached_property
    def code_version(self) -> str:
        return digest(self.code())

    @functools.cached_property
    def recipe(self) -> str:
        """A hash of the step's name, code version and settings. Unlike `identity`, it ignores the steps upstream."""
        return digest([self.asset, self.part, self.code_version, self.settings()])

    @functools.cached_property
    def identity(self) -> str:
        return digest([self.recipe, {name: step.identity for name, step in self.inputs.items()}])


def ancestry(roots: Iterable[Step], *, own_only: bool = False) -> list[Step]:
    """Return `roots` and every step upstream of them, each once, ordered so that a step follows its inputs.

    With `own_only`, only each step's `own_inputs` are followed.
    """
    ordered: dict[Step, None] = {}
    stack = list(roots)[::-1]
    while stack:
        inputs = stack[-1].own_inputs if own_only else stack[-1].inputs
        unseen = [step for step in inputs.values() if step not in ordered]
        if unseen:
            stack += unseen[::-1]
        else:
            ordered[stack.pop()] = None
    return list(ordered)
