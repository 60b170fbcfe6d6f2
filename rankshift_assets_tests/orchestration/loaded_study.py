"""A study as Dagster's UI has loaded it, for tests that press the UI's buttons without a browser."""

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from rankshift_assets.config.loading import load_study
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.runs import all_seeds
from rankshift_assets.pipeline.project import Project


class Loaded:
    """A study as the UI has it after a reload, with its runs in this process."""

    def __init__(self, folder, instance):
        study = folder / "study.yaml"
        self.project = Project(load_study(study), folder / "out", study)
        self.instance = instance
        self.defs = definitions([self.project])

    def materialise(self, assets=None):
        """Run the named assets, or else the whole job, on all seeds."""
        if assets is None:
            assets = list(self.project.blueprint.assets)
        has_seeds = any(asset.startswith("fit/") for asset in assets)
        return dg.materialize(
            self.defs.assets,
            selection=[f"small/{asset}" for asset in assets],
            resources=self.defs.resources,
            instance=self.instance,
            tags=all_seeds(self.project.study) if has_seeds else None,
        )

    def unsynced(self, seed=None):
        """Return the assets that "Materialize unsynced" would select or, given a seed, its outdated fits."""
        graph = self.defs.resolve_asset_graph()
        resolver = CachingStaleStatusResolver(self.instance, graph, LoadingContextForTest(self.instance))
        keys = [key for key in graph.materializable_asset_keys if seed is None or graph.get(key).is_partitioned]
        keys = [key for key in keys if key.path[-1] != "export"]  # The job's button leaves it out.
        return {"/".join(key.path[1:]) for key in keys if resolver.get_status(key, seed) != StaleStatus.FRESH}

    def red(self):
        """The assets whose latest run, or that of a seed, failed before it made them, and the checks that failed."""
        red = set()
        for run in self.instance.get_runs(ascending=True):
            for event in (entry.dagster_event for entry in self.instance.all_logs(run.run_id) if entry.dagster_event):
                if event.event_type == dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED and run.is_failure:
                    red.add((event.asset_key.to_user_string(), event.event_specific_data.partition))
                elif event.event_type == dg.DagsterEventType.ASSET_MATERIALIZATION:
                    red -= {(event.asset_key.to_user_string(), seed) for seed in (None, event.partition)}
                elif event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION:
                    check = event.event_specific_data
                    if check.passed:
                        red.discard((check.check_name, None))
                    else:
                        red.add((check.check_name, None))
        return {name for name, _ in red}

    def events(self, asset):
        """Return the metadata of each materialisation of an asset, by its time in milliseconds, oldest first."""
        records = self.instance.fetch_materializations(dg.AssetKey(["small", asset]), 9, ascending=True).records
        return {
            int(record.timestamp * 1000): {
                name: entry.value for name, entry in record.asset_materialization.metadata.items()
            }
            for record in records
        }


def contents(folder):
    """Return the bytes of each file in a folder of results, by relative path. The DuckDB file is left out."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".duckdb")
    return {path.relative_to(folder): path.read_bytes() for path in files}
