"""The IO manager and the DuckDB resource through which a user's own Dagster assets read a study's assets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg
import duckdb
import pandas as pd

from rankshift_assets.engine.results import to_json
from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import InputError
from rankshift_assets.features.hourly import Hourly
from rankshift_assets.orchestration.failures import as_dagster_failures
from rankshift_assets.orchestration.names import DagsterNames
from rankshift_assets.orchestration.views.steps import StoredAsset
from rankshift_assets.pipeline.graph import Graph, graph_of_run
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.steps.base import table_files
from rankshift_assets.pipeline.steps.features import HourlyStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.report.results import selection_as_json


def _graph(project: Project, run: dg.DagsterRun | None) -> Graph:
    """Return the study's steps as they were when the run began or, outside a run, as they are now."""
    with as_dagster_failures():
        if run is None:
            return Graph(project.as_last_queried().snapshot())
        return graph_of_run(project.snapshot_to_read(run.run_id))


def _value_of(asset: StoredAsset) -> Any:
    """Return an asset as the input of a user's asset: its main table or tensor, or else its result as a dictionary."""
    step = asset.steps[-1]
    entry = asset.store.get(step)
    if isinstance(step, HourlyStep):
        if entry.result.not_made:
            raise InputError(entry.result.not_made)
        return Hourly.read(entry.path / "hourly.npz")
    if isinstance(step, VerdictStep):
        return selection_as_json(entry.result, asset.graph.report.recommendation_in_words(asset.store.get))
    if files := table_files(asset.store, asset.steps):
        return pd.concat(map(pd.read_parquet, files), ignore_index=True)
    return to_json(entry.result)


class StoreIOManager(dg.IOManager):
    """Loads a study's assets from the study's store. An asset that is outdated is refused, never loaded."""

    def __init__(self, project: Project, run: dg.DagsterRun | None) -> None:
        self.project = project
        self.run = run

    def handle_output(self, context: dg.OutputContext, obj: None) -> None:
        """Do nothing, because an asset's steps have already written their files to the store."""

    def load_input(self, context: dg.InputContext) -> Any:
        asset = "/".join(context.asset_key.path[1:])
        graph = _graph(self.project, self.run)
        steps = graph.assets.get(asset)
        if not steps:
            raise dg.Failure(f"The study as it stands makes no '{asset}'.")
        if context.has_asset_partitions:
            steps = [step for step in steps if step.partition in context.asset_partition_keys]
        with as_dagster_failures():
            return _value_of(StoredAsset(steps, self.project.folder.store, graph.analysis_of(steps[-1])))


@dataclass(frozen=True)
class StudyTables:
    """A resource for SQL on a study's tables, with the same `get_connection` as Dagster's `DuckDBResource`."""

    project: Project
    run: dg.DagsterRun | None

    @contextmanager
    def get_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Open DuckDB in memory, with a view of each table that is stored and up to date, named after its asset."""
        store = self.project.folder.store
        with self.project.connect() as connection:
            for asset, steps in _graph(self.project, self.run).assets.items():
                if "/" not in asset and steps[-1].table and all(map(store.find, steps)):
                    files = ", ".join(map(file_literal, table_files(store, steps)))
                    connection.execute(
                        f"CREATE VIEW {asset} AS FROM read_parquet([{files}], hive_partitioning = false)"
                    )
            yield connection


def reading_resources(project: Project) -> dict[str, dg.ResourceDefinition]:
    """Return the study's IO manager and DuckDB resource, by resource key.

    Their config schemas are empty, so that whoever launches a run cannot point them at other files.
    """

    @dg.io_manager(config_schema={}, description="Reads the study's assets from its store.")
    def store(context: dg.InitResourceContext) -> StoreIOManager:
        return StoreIOManager(project, context.run)

    @dg.resource(config_schema={}, description="The study's tables, as views in DuckDB.")
    def tables(context: dg.InitResourceContext) -> StudyTables:
        return StudyTables(project, context.run)

    names = DagsterNames(project.study)
    return {names.io_manager: store, names.tables: tables}
