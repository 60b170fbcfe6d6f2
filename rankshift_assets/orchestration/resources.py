"""Where a step runs."""

from collections.abc import Sequence
from pathlib import Path

import dagster as dg
import pyarrow
from dagster_duckdb import DuckDBResource
from threadpoolctl import get_cached_controller

from rankshift_assets.engine.step import Step
from rankshift_assets.engine.store import Store
from rankshift_assets.orchestration.names import Names
from rankshift_assets.orchestration.reading import StudyTables, store_io_manager
from rankshift_assets.pipeline import cluster
from rankshift_assets.pipeline.project import Project


class Workers(dg.ConfigurableResource):
    """Trials and fits run in the step's own process or, given a scheduler's address, on a Dask cluster."""

    address: str | None = None

    def make(self, snapshot: Path, store: Store, steps: Sequence[Step], run_id: str) -> None:
        """Without a cluster it leaves the steps to its caller."""
        if self.address and (lacking := [step for step in steps if not store.find(step)]):
            cluster.make_on_cluster(self.address, snapshot, store, lacking, run_id)


def resources(project: Project) -> dict[str, dg.ResourceDefinition]:
    """The study's resources. Their config schemas are empty, so that a run's config can redirect none of them."""
    names, study, out = Names(project.study), project.study.model_dump_json(), str(project.folder.out)
    engine = {"database": ":memory:", "connection_config": project.engine}

    def tables(context: dg.InitResourceContext) -> StudyTables:
        made = StudyTables(**engine, study=study, out=out)
        made.setup_for_execution(context)
        return made

    return {
        names.engine: dg.ResourceDefinition(lambda _: DuckDBResource(**engine), config_schema={}),
        names.workers: dg.ResourceDefinition(lambda _: Workers(address=project.study.compute.cluster), {}),
        names.tables: dg.ResourceDefinition(tables, config_schema={}),
        names.io_manager: store_io_manager(project),
    }


def confine_this_process() -> None:
    """Keep the libraries to one thread unless a step asks for more."""
    get_cached_controller().limit(limits=1)
    pyarrow.set_cpu_count(1)
