"""How a user's own assets read a study's: as arguments, through an IO manager, or with SQL, through DuckDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import duckdb
from dagster_duckdb import DuckDBResource
from pydantic import PrivateAttr

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.engine.store import MissingInputs
from rankshift_assets.pipeline.assets.base import table_files
from rankshift_assets.pipeline.graph import Graph, graph_of_run
from rankshift_assets.pipeline.project import Project
from rankshift_assets.study.keys import Study


def _graph(project: Project, run: dg.DagsterRun | None) -> Graph:
    """All that one run reads comes from one snapshot. Outside a run it is the study as it stands."""
    if run is None:
        return Graph(project.snapshot())
    return graph_of_run(project.snapshot_of_run(run.run_id))


class StoreIOManager(dg.IOManager):
    def __init__(self, project: Project, run: dg.DagsterRun | None) -> None:
        self.project, self.run = project, run

    def handle_output(self, context: dg.OutputContext, obj: None) -> None:
        """The store has written it by now, whole or not at all."""

    def load_input(self, context: dg.InputContext) -> Any:
        asset = "/".join(context.asset_key.path[1:])
        if not (steps := _graph(self.project, self.run).assets.get(asset)):
            raise dg.Failure(f"The study as it stands makes no '{asset}'.")
        if context.has_asset_partitions:
            steps = [step for step in steps if step.partition in context.asset_partition_keys]
        try:
            return steps[-1].load(self.project.folder.store, steps)
        except MissingInputs as error:
            raise dg.Failure(str(error)) from None


def store_io_manager(project: Project) -> dg.IOManagerDefinition:
    return dg.IOManagerDefinition(
        lambda context: StoreIOManager(project, context.run),
        config_schema={},
        description="Reads the study's assets from its store.",
    )


class StudyTables(DuckDBResource):
    """DuckDB in memory, with a view of each of the study's tables that is stored and up to date, named by its asset."""

    study: str
    out: str
    _run: dg.DagsterRun | None = PrivateAttr(None)

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        self._run = context.run

    @contextmanager
    def get_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        project = Project(Study.model_validate_json(self.study), Path(self.out))
        store = project.folder.store
        with super().get_connection() as connection:
            for asset, steps in _graph(project, self._run).assets.items():
                if "/" not in asset and steps[-1].table and all(map(store.find, steps)):
                    files = ", ".join(map(file_literal, table_files(store, steps)))
                    connection.execute(
                        f"CREATE VIEW {asset} AS FROM read_parquet([{files}], hive_partitioning = false)"
                    )
            yield connection
