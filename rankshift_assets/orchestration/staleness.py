"""Which of a study's assets are stale: Dagster's last materialisations, against what the assets are today."""

from collections import defaultdict
from dataclasses import dataclass, field

import dagster as dg

from rankshift_assets.engine.results import digest
from rankshift_assets.orchestration.names import DagsterNames
from rankshift_assets.orchestration.runs import seed_partitions
from rankshift_assets.pipeline.graph import Graph, with_ancestors
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.pool import runs_in_a_worker
from rankshift_assets.pipeline.steps.base import StudyStep

DATA_VERSION = "dagster/data_version"
CODE_VERSION = "dagster/code_version"
EVENTS_AT_ONCE = 3


def version(steps: list[StudyStep]) -> str:
    """Return a digest of the steps and all that is upstream.

    Of a run's steps it is the asset's data version. Of the steps with no release read it is its code version, so that
    an edit to the study marks all that follows from it, and not only the next asset. A fit's seeds share the first
    one's version, so that one more seed outdates none.
    """
    return digest([step.identity for step in steps if step.partition == steps[0].partition])


def upstream(steps: list[StudyStep]) -> list[str]:
    return sorted({each.asset for step in steps for each in step.inputs.values()} - {steps[0].asset})


def is_data(step: StudyStep) -> bool:
    """Whether the step can be made without training anything."""
    return not any(map(runs_in_a_worker, with_ancestors([step])))


def _tags(record: dg.EventLogRecord) -> dict[str, str]:
    return dict(record.asset_materialization.tags or {}) if record.asset_materialization else {}


@dataclass(frozen=True)
class AssetHistory:
    project: Project
    graph: Graph
    instance: dg.DagsterInstance
    _addresses: dict[str, str] = field(default_factory=dict)

    def _key(self, asset: str) -> dg.AssetKey:
        return DagsterNames(self.project.study).asset(asset)

    def _latest(self, asset: str, seed: str | None = None) -> dg.EventLogRecord | None:
        wanted = dg.AssetRecordsFilter(self._key(asset), asset_partitions=None if seed is None else [seed])
        return next(iter(self.instance.fetch_materializations(wanted, limit=1).records), None)

    def versions(self, asset: str) -> dict[str, str]:
        """Return the asset's data and code versions as tags. One that has no steps for this cohort has them too."""
        declared = self.project.blueprint.assets[asset]
        return {DATA_VERSION: version(self.graph.assets.get(asset, [])), CODE_VERSION: version(declared)}

    def input_tags(self, asset: str) -> dict[str, str]:
        """Return the tags that record each input's current version, by which Dagster later tells that it changed."""
        tags = {}
        for each in upstream(self.project.blueprint.assets[asset]):
            record = self._latest(each)
            name = self._key(each).to_user_string()
            tags[f"dagster/input_data_version/{name}"] = (_tags(record) if record else {}).get(DATA_VERSION, "INITIAL")
            tags[f"dagster/input_event_pointer/{name}"] = str(record.storage_id) if record else "NULL"
        return tags

    def made_from(self, asset: str) -> dict[str, str]:
        """Return the tags of what was made from this graph's version of the asset, be it the latest or not."""
        record = self._find_event(asset)
        name = self._key(asset).to_user_string()
        return {
            f"dagster/input_data_version/{name}": version(self.graph.assets[asset]),
            f"dagster/input_event_pointer/{name}": str(record.storage_id) if record else "NULL",
        }

    def is_stale(self, asset: str, steps: list[StudyStep] | None = None) -> bool:
        """Whether the store lacks the asset, or Dagster last saw another version. `steps` narrows it to some seeds."""
        if not all(map(self.project.folder.store.find, steps or self.graph.assets.get(asset, []))):
            return True
        seeds = {step.partition for step in steps or self.project.blueprint.assets[asset]}
        versions = self.versions(asset)
        records = (self._latest(asset, seed) for seed in seeds)
        return not all(record and versions.items() <= _tags(record).items() for record in records)

    def shows_a_failure(self, asset: str) -> bool:
        """Whether Dagster shows the asset or one of its seeds in red, as the last run that was to make it failed."""
        key = self._key(asset)
        if self.project.blueprint.assets[asset][-1].partition is not None:
            seeds = seed_partitions(self.project.study)
            statuses = self.instance.get_status_by_partition(key, seeds.get_partition_keys(), seeds) or {}
            return dg.AssetPartitionStatus.FAILED in statuses.values()
        for record in self.instance.get_asset_records([key]):
            last_run_id = record.asset_entry.last_run_id
            made = record.asset_entry.last_materialization
            if last_run_id and not (made and made.run_id == last_run_id):
                run = self.instance.get_run_by_id(last_run_id)
                return bool(run and run.is_failure)
        return False

    def is_sound_but_red(self, asset: str) -> bool:
        """Whether the asset shows a failure, although it and its inputs are up to date."""
        inputs = upstream(self.project.blueprint.assets[asset])
        return self.shows_a_failure(asset) and not any(map(self.is_stale, [asset, *inputs]))

    def missing_for(self, steps: list[StudyStep]) -> list[StudyStep]:
        """Return the other steps that `steps` rest on and that are not stored, inputs first."""
        own_steps = set(steps)
        store = self.project.folder.store
        return [step for step in with_ancestors(steps) if step not in own_steps and not store.find(step)]

    def to_make_beside(self, selected: list[StudyStep]) -> dict[str, list[StudyStep]]:
        """Return the unselected steps that a run makes too, by asset and inputs first.

        They are the stale steps between the selected ones, and the data that these lack. Data can take long to read,
        so they are left out if the run will fail anyway, for lack of a tuning or an analysis.
        """
        beside = self._stale_between(selected)
        missing = self.missing_for([*selected, *(step for steps in beside.values() for step in steps)])
        if all(map(is_data, missing)):
            beside |= {step.asset: self.graph.assets[step.asset] for step in missing}
        return {asset: beside[asset] for asset in self.graph.assets if asset in beside}

    def _stale_between(self, selected: list[StudyStep]) -> dict[str, list[StudyStep]]:
        """Return the stale steps that `selected` needs and that are partitioned, or follow those or a selected one.

        Dagster never takes a partitioned asset for stale, and after new files it marks only the next asset in line. So
        "Materialize unsynced" selects a tuning and the predictions, and leaves out the fits between them. A run that is
        re-executed also lacks the seeds that the study has gained since.
        """
        reached = set(selected)
        seeds = defaultdict(set)
        for step in with_ancestors(selected):
            if step not in reached and (step.partition is not None or not reached.isdisjoint(step.inputs.values())):
                reached.add(step)
                seeds[step.asset].add(step.partition)
        between = {
            asset: [step for step in steps if step.partition in seeds[asset]]
            for asset, steps in self.graph.assets.items()
            if asset in seeds
        }
        return {asset: steps for asset, steps in between.items() if self.is_stale(asset, steps)}

    def address(self, asset: str) -> str | None:
        """Return the UI's address of the event that recorded this version of the asset, if there is one."""
        if asset not in self._addresses and (record := self._find_event(asset)):
            page = f"/assets/{self._key(asset).to_user_string()}"
            self._addresses[asset] = f"{page}?view=events&asOf={int(record.timestamp * 1000)}"
        return self._addresses.get(asset)

    def _find_event(self, asset: str) -> dg.EventLogRecord | None:
        key = self._key(asset)
        wanted = version(self.graph.assets[asset])
        cursor = None
        while True:
            page = self.instance.fetch_materializations(key, limit=EVENTS_AT_ONCE, cursor=cursor)
            for record in page.records:
                if _tags(record).get(DATA_VERSION) == wanted:
                    return record
            if not page.has_more:
                return None
            cursor = page.cursor
