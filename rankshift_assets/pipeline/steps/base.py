"""What an asset declares. The graph, the store, the UI, lineage and publishing all read it from here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from rankshift_assets.engine.lineage import chain, describe
from rankshift_assets.engine.results import Json, to_json
from rankshift_assets.engine.step import R, Step
from rankshift_assets.engine.store import Store
from rankshift_assets.schemas import TableSchema


@dataclass(frozen=True)
class Plot:
    """A figure for the UI. `draw` returns a Matplotlib figure."""

    name: str
    draw: Callable[[], Any]


class StudyStep(Step[R]):
    """A step of an asset. Where an asset has several, the last one gives its description and metadata."""

    libraries: ClassVar[tuple[str, ...]] = ("numpy", "pandas")

    key: ClassVar[str]
    """The asset's key, or its first word."""
    about: ClassVar[str]
    """Its description in the UI."""
    group: ClassVar[str] = "results"
    kind: ClassVar[str]
    """The icon in the UI."""
    table: ClassVar[str | None] = None
    """The Parquet file that holds its rows. The UI shows its schema, and a user's asset gets it as a data frame."""
    schema: ClassVar[TableSchema] = TableSchema(())
    """The columns of that file that do not depend on the study."""
    published: ClassVar[tuple[str, ...]] = ()
    """The files that are copied to the study's results."""
    facts: ClassVar[tuple[str, ...]] = ()
    """The fields of its result that lineage shows."""
    traced: ClassVar[bool] = False
    """Whether the UI shows its whole lineage."""
    inputs_check: ClassVar[tuple[str, str] | None] = None
    """The name and description of a check that fails where an input is missing or outdated."""

    @property
    def asset(self) -> str:
        return self.key

    @property
    def description(self) -> str:
        return self.about

    @property
    def partition(self) -> str | None:
        """The seed that it belongs to, if its asset is partitioned."""
        return None

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        """Return its metadata in the UI: numbers, text, lists of rows, the report's tables, and plots."""
        return to_json(store.get(self).result)

    def load(self, store: Store, steps: Sequence[Self]) -> Any:
        """Return what a user's asset gets: the table, or else the result as JSON."""
        if files := table_files(store, steps):
            return pd.concat(map(pd.read_parquet, files), ignore_index=True)
        return to_json(store.get(self).result)


def table_files(store: Store, steps: Sequence[StudyStep]) -> list[Path]:
    return [store.get(step).path / f"{step.table}.parquet" for step in steps if step.table]


def _asset_classes() -> list[Any]:
    """Return all subclasses of StudyStep, since results may hold assets that today's study does not have."""
    kinds: list[Any] = [StudyStep]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return kinds


def lineage_of(roots: list[Json], manifests: list[Json]) -> Json:
    return describe(roots, manifests, {kind.key: kind.facts for kind in _asset_classes() if kind.facts})


def short_lineage(described: Json) -> list[Json]:
    return chain(described, {kind.key: kind.about for kind in _asset_classes()[::-1] if "about" in vars(kind)})
