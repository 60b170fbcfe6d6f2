"""Compares a study's assets as they are today with what Dagster has recorded of them, to tell which are outdated."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import dagster as dg

from rankshift_assets.engine.results import digest
from rankshift_assets.engine.store import Store
from rankshift_assets.orchestration.names import SOURCE, DagsterNames
from rankshift_assets.orchestration.runs import seed_partitions
from rankshift_assets.pipeline.graph import Graph, with_ancestors
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.pool import runs_in_a_worker
from rankshift_assets.pipeline.steps.base import StudyStep

DATA_VERSION = "dagster/data_version"
CODE_VERSION = "dagster/code_version"
INPUT_VERSION = "dagster/input_data_version"
INPUT_EVENT = "dagster/input_event_pointer"
FOLLOW_THE_SOURCE = ("release", "extra_columns", "ranking", "report", "release_comparison")
"""The names of the assets that are declared to depend directly on the asset that observes the source's files. When
those files change, Dagster marks only direct dependants as unsynced. So the list holds the main results as well as the
first asset, and a run of these assets also makes everything between them."""


def version(steps: list[StudyStep]) -> str:
    """Return a digest of an asset's steps and of everything upstream, for use as a Dagster data or code version.

    Only the first seed's steps count, so that adding a seed to a study outdates no existing fit.
    """
    return digest([step.identity for step in steps if step.partition == steps[0].partition])


def upstream(graph: Graph, steps: list[StudyStep]) -> list[str]:
    """Return the names of the other assets that an asset's steps read directly. The steps are those of `graph`."""
    assets = {graph.asset_of(input_step) for step in steps for input_step in step.inputs.values()}
    return sorted(assets - {graph.asset_of(steps[0])})


def needs_no_training(step: StudyStep) -> bool:
    """Return whether the step and all its inputs can be made without training a model, as the cohort can."""
    return not any(map(runs_in_a_worker, with_ancestors([step])))


def all_steps(steps_by_asset: dict[str, list[StudyStep]]) -> list[StudyStep]:
    """Return the steps of several assets as one list."""
    return [step for steps in steps_by_asset.values() for step in steps]


def tags_of(record: dg.EventLogRecord | None) -> dict[str, str]:
    """Return the tags of a recorded materialisation or observation. Without a record there are no tags."""
    if record is None:
        return {}
    event = record.asset_materialization or record.asset_observation
    return dict(event.tags or {}) if event else {}


def latest_observation(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.EventLogRecord | None:
    return next(iter(instance.fetch_observations(key, limit=1).records), None)


def materializations(instance: dg.DagsterInstance, key: dg.AssetKey, *, page_size: int) -> Iterator[dg.EventLogRecord]:
    """Yield all recorded materialisations of an asset, the latest first."""
    cursor = None
    while True:
        page = instance.fetch_materializations(key, limit=page_size, cursor=cursor)
        yield from page.records
        if not page.has_more:
            return
        cursor = page.cursor


@dataclass(frozen=True)
class LatestEvents:
    """An asset's latest materialisation in Dagster, and the id of the latest run that was to make the asset."""

    materialization: dg.EventLogRecord | None = None
    run_id: str | None = None


@dataclass(frozen=True)
class AssetHistory:
    """Dagster's records of one study's assets, seen against the study's steps for one data release (`graph`)."""

    project: Project
    graph: Graph
    instance: dg.DagsterInstance
    _event_addresses: dict[str, str] = field(default_factory=dict)

    @property
    def store(self) -> Store:
        return self.project.folder.store

    @property
    def names(self) -> DagsterNames:
        return DagsterNames(self.project.study)

    def _declared_inputs(self, asset: str) -> list[str]:
        blueprint = self.project.blueprint
        return upstream(blueprint, blueprint.assets[asset])

    def _follows_the_source(self, asset: str) -> bool:
        return self.project.blueprint.assets[asset][-1].asset in FOLLOW_THE_SOURCE

    def _latest(self, asset: str, seed: str | None = None) -> dg.EventLogRecord | None:
        partitions = None if seed is None else [seed]
        records_filter = dg.AssetRecordsFilter(self.names.asset(asset), asset_partitions=partitions)
        return next(iter(self.instance.fetch_materializations(records_filter, limit=1).records), None)

    def _event_of_this_version(self, asset: str) -> dg.EventLogRecord | None:
        """Return Dagster's latest record of the asset being made from this study's present data, settings and code.

        The result is None if the asset has never been made from them.
        """
        data_version = version(self.graph.assets[asset])
        for record in materializations(self.instance, self.names.asset(asset), page_size=3):
            if tags_of(record).get(DATA_VERSION) == data_version:
                return record
        return None

    def _provenance_tags(self, asset: str, data_version: str, record: dg.EventLogRecord | None) -> dict[str, str]:
        """Return the Dagster tags that name `asset` as an input: its data version, and the id of its event `record`."""
        key = self.names.asset(asset).to_user_string()
        return {
            f"{INPUT_VERSION}/{key}": data_version,
            f"{INPUT_EVENT}/{key}": str(record.storage_id) if record else "NULL",
        }

    def version_tags(self, asset: str) -> dict[str, str]:
        """Return the tags that an up-to-date materialisation of the asset has: its data, code and source versions."""
        tags = {
            DATA_VERSION: version(self.graph.assets.get(asset, [])),
            CODE_VERSION: version(self.project.blueprint.assets[asset]),
        }
        if self._follows_the_source(asset):
            tags[f"{INPUT_VERSION}/{self.names.asset(SOURCE).to_user_string()}"] = self.graph.release.fingerprint
        return tags

    def source_tags(self, asset: str) -> dict[str, str]:
        """Return the tags that name the data release which the asset is made from, if it depends on the source."""
        if not self._follows_the_source(asset):
            return {}
        observation = latest_observation(self.instance, self.names.asset(SOURCE))
        return self._provenance_tags(SOURCE, self.graph.release.fingerprint, observation)

    def input_tags(self, asset: str) -> dict[str, str]:
        """Return tags with the current version of each input of the asset, by which Dagster later detects a change."""
        tags = self.source_tags(asset)
        for input_asset in self._declared_inputs(asset):
            record = self._latest(input_asset)
            tags |= self._provenance_tags(input_asset, tags_of(record).get(DATA_VERSION, "INITIAL"), record)
        return tags

    def made_from(self, asset: str) -> dict[str, str]:
        """Return the Dagster tags that name `asset` as an input of something else, such as an exported model.

        They point to the version that the asset has in this object's graph, even if a newer one has been made since.
        """
        return self._provenance_tags(asset, version(self.graph.assets[asset]), self._event_of_this_version(asset))

    def _latest_events(self, assets: list[str]) -> dict[str, LatestEvents]:
        """Return each asset's latest materialisation and run, by the asset's name, from one query."""
        asset_of_key = {self.names.asset(asset): asset for asset in assets}
        latest = dict.fromkeys(assets, LatestEvents())
        for record in self.instance.get_asset_records(list(asset_of_key)):
            entry = record.asset_entry
            latest[asset_of_key[entry.asset_key]] = LatestEvents(entry.last_materialization_record, entry.last_run_id)
        return latest

    def _latest_of_seeds(self, asset: str, seeds: list[str]) -> list[dg.EventLogRecord | None]:
        """Return the latest materialisation of each of the asset's `seeds`, or None for a seed that has none."""
        records_filter = dg.AssetRecordsFilter(self.names.asset(asset), asset_partitions=seeds)
        # A run usually makes all the seeds, so that one query finds the latest record of each.
        newest_first = self.instance.fetch_materializations(records_filter, limit=len(seeds)).records
        latest_of_seed = {record.partition_key: record for record in reversed(newest_first)}
        return [latest_of_seed.get(seed) or self._latest(asset, seed) for seed in seeds]

    def _is_stale(self, asset: str, latest: LatestEvents, steps: list[StudyStep] | None = None) -> bool:
        if not all(map(self.store.find, steps or self.graph.assets.get(asset, []))):
            return True
        partitions = {step.partition for step in steps or self.project.blueprint.assets[asset]}
        seeds = sorted(seed for seed in partitions if seed is not None)
        records = self._latest_of_seeds(asset, seeds) if seeds else [latest.materialization]
        expected = self.version_tags(asset)
        return not all(expected.items() <= tags_of(record).items() for record in records)

    def is_stale(self, asset: str, steps: list[StudyStep] | None = None) -> bool:
        """Return whether the asset is not stored, or Dagster's latest record of it is of another version.

        If `steps` is given, only those steps and their seeds are examined.
        """
        return self._is_stale(asset, self._latest_events([asset])[asset], steps)

    def _shows_a_failure(self, asset: str, latest: LatestEvents) -> bool:
        """Return whether Dagster shows the asset, or one of its seeds, in red because its latest run failed."""
        if self.project.blueprint.assets[asset][-1].partition is not None:
            key = self.names.asset(asset)
            seeds = seed_partitions(self.project.study)
            statuses = self.instance.get_status_by_partition(key, seeds.get_partition_keys(), seeds) or {}
            return dg.AssetPartitionStatus.FAILED in statuses.values()
        if not latest.run_id or (latest.materialization and latest.materialization.run_id == latest.run_id):
            return False
        run = self.instance.get_run_by_id(latest.run_id)
        return bool(run and run.is_failure)

    def stale_or_failed(self, assets: list[str]) -> list[str]:
        """Return those of the assets that are not stored, are recorded in another version, or are shown as failed."""
        latest = self._latest_events(assets)
        return [
            asset
            for asset in assets
            if self._is_stale(asset, latest[asset]) or self._shows_a_failure(asset, latest[asset])
        ]

    def current_but_shown_as_failed(self) -> Iterator[str]:
        """Yield each asset that Dagster shows as failed, although the asset and its inputs are up to date."""
        assets = list(self.project.blueprint.assets)
        latest = self._latest_events(assets)
        for asset in assets:
            is_red = self._shows_a_failure(asset, latest[asset])
            if is_red and not any(map(self.is_stale, [asset, *self._declared_inputs(asset)])):
                yield asset

    def missing_for(self, steps: list[StudyStep]) -> list[StudyStep]:
        """Return the steps upstream of `steps` that are not stored, inputs first."""
        excluded = set(steps)
        return [step for step in with_ancestors(steps) if step not in excluded and not self.store.find(step)]

    def to_make_beside(self, selected: list[StudyStep]) -> dict[str, list[StudyStep]]:
        """Return the steps that a run must make although they were not selected, by asset and inputs first.

        These are the outdated steps between the selected ones, and missing data such as the cohort. Reading data can
        take long, so the data are left out if the run will fail anyway for lack of a trained model.
        """
        unselected = self._stale_between(selected)
        missing = self.missing_for([*selected, *all_steps(unselected)])
        if all(map(needs_no_training, missing)):
            unselected |= {asset: self.graph.assets[asset] for asset in map(self.graph.asset_of, missing)}
        return {asset: unselected[asset] for asset in self.graph.assets if asset in unselected}

    def _stale_between(self, selected: list[StudyStep]) -> dict[str, list[StudyStep]]:
        """Return the outdated steps that the selected steps need, and that Dagster's selection tends to leave out.

        These are the fits, and whatever lies downstream of a fit or of a selected step. Dagster never takes an asset
        with partitions for stale, so "Materialize unsynced" selects a tuning and the predictions without the fits
        between them. A re-executed run also lacks any seeds that the study has gained since.
        """
        reached = set(selected)
        seeds_by_asset = defaultdict(set)
        for step in with_ancestors(selected):
            if step in reached:
                continue
            if step.partition is not None or not reached.isdisjoint(step.inputs.values()):
                reached.add(step)
                seeds_by_asset[self.graph.asset_of(step)].add(step.partition)
        stale = {}
        for asset, seeds in seeds_by_asset.items():
            steps = [step for step in self.graph.assets[asset] if step.partition in seeds]
            if self.is_stale(asset, steps):
                stale[asset] = steps
        return stale

    def event_address(self, asset: str) -> str | None:
        """Return the UI's address of the event that recorded the asset as it is in `graph`, or None if none did."""
        if asset not in self._event_addresses:
            record = self._event_of_this_version(asset)
            if record is None:
                return None
            milliseconds = int(record.timestamp * 1000)
            self._event_addresses[asset] = f"{self.names.page(asset)}?view=events&asOf={milliseconds}"
        return self._event_addresses[asset]
