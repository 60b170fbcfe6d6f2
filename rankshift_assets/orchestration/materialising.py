"""What an asset does in a run: it has the store make what is missing, and records it."""

import errno
import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.store import CheckFailed, MissingInputs
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.orchestration.failures import REFUSED
from rankshift_assets.orchestration.gaps import gaps_after, gaps_before
from rankshift_assets.orchestration.metadata import in_a_line, metadata
from rankshift_assets.orchestration.names import RELEASE_TAG, Names
from rankshift_assets.orchestration.recorded import Recorded, version
from rankshift_assets.orchestration.resources import confine_this_process
from rankshift_assets.orchestration.runs import is_from_command_line
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.assets.models import ModelStep
from rankshift_assets.pipeline.assets.recommended import RefittingStep
from rankshift_assets.pipeline.graph import Graph, graph_of_run
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.time_limit import time_limit

REFITS_ALLOWED = 20
"""A step that fits the recommended algorithm again and again has the time of so many fits."""


def _finding(name: str, problems: list[str], *, blocking: bool) -> Json:
    return {
        "check_name": name,
        "passed": not problems,
        "severity": dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
        "metadata": {"problems": dg.MetadataValue.text(in_a_line(problems))} if problems else {},
    }


@dataclass(frozen=True)
class Materialiser:
    project: Project
    declared: Asset
    context: dg.AssetExecutionContext

    @functools.cached_property
    def names(self) -> Names:
        return Names(self.project.study)

    @functools.cached_property
    def snapshot(self) -> Path:
        return self.project.snapshot_of_run(self.context.run.run_id)

    @property
    def graph(self) -> Graph:
        return graph_of_run(self.snapshot)

    @property
    def recorded(self) -> Recorded:
        return Recorded(self.project, self.graph, self.context.instance)

    @functools.cached_property
    def selected(self) -> set[str]:
        """The command line selects all that is outstanding, so it leaves no gaps."""
        run, every = self.context.run, set(self.project.blueprint.assets)
        if run.asset_selection is None or is_from_command_line(run):
            return every
        return {asset for asset in every if self.names.asset(asset) in run.asset_selection}

    def _time_limit(self, step: Asset) -> AbstractContextManager[None]:
        fits = 1 if isinstance(step, ModelStep) else REFITS_ALLOWED if isinstance(step, RefittingStep) else 0
        return time_limit(fits * self.project.study.compute.time_limit_minutes) if fits else nullcontext()

    def _make(self, steps: list[Asset]) -> None:
        project, run, store = self.project, self.context.run, self.project.folder.store
        # The scan takes long, so a run from the UI that goes on to the splits first looks whether they can be made.
        unscanned = steps[0] is self.graph.data.extract and not store.find(steps[0])
        if unscanned and "splits" in self.selected and not is_from_command_line(run):
            project.preflight()
        engine, workers = (getattr(self.context.resources, name) for name in (self.names.engine, self.names.workers))
        if isinstance(steps[0], ModelStep):
            workers.make(self.snapshot, store, steps, run.run_id)
        for step in steps:
            with self._time_limit(step):
                store.make(step, run.run_id, engine.get_connection)
        if self.graph.report in steps:
            project.folder.publish("current", steps)

    def _metadata_by_seed(self, steps: list[Asset]) -> dict[str | None, Json]:
        seeds = dict.fromkeys(step.partition for step in steps)
        return {seed: metadata(self.recorded, [step for step in steps if step.partition == seed]) for seed in seeds}

    def _findings(self, steps: list[Asset]) -> list[Json]:
        blocking = {check.name: check.blocking for step in steps for check in step.checks() if check.applies}
        if on_inputs := steps[-1].inputs_check:
            blocking[on_inputs[0]] = True
        found = [self.project.folder.store.get(step).problems for step in steps]
        return [
            _finding(name, [problem for each in found for problem in each.get(name, ())], blocking=blocks)
            for name, blocks in blocking.items()
        ]

    def _fill(self, gaps: list[str]) -> Iterator[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
        for asset in filter(self.recorded.is_outstanding, gaps):
            steps, key = self.graph.assets[asset], self.names.asset(asset)
            self.context.log.warning(f"Also making {asset}, which is outdated but was not selected.")
            try:
                self._make(steps)
            except MissingInputs:
                continue  # The asset that needs it will name it.
            tags = self.recorded.versions(asset) | self.recorded.input_tags(asset)
            for seed, shown in self._metadata_by_seed(steps).items():
                yield dg.AssetMaterialization(key, metadata=shown, partition=seed, tags=tags)
            yield from (dg.AssetCheckEvaluation(asset_key=key, **finding) for finding in self._findings(steps))

    def _events(self) -> Iterator[Any]:
        context, asset, graph = self.context, self.declared.asset, self.graph
        if context.run.tags.get(RELEASE_TAG, graph.release.label) != graph.release.label:
            context.instance.add_run_tags(context.run.run_id, {RELEASE_TAG: graph.release.label})
        if graph.is_idle(asset):
            note = "The cohort has no earlier period with enough cases to judge."
            yield dg.MaterializeResult(metadata={"note": note}, data_version=dg.DataVersion(version([])))
            return
        steps = [
            step for step in graph.assets[asset] if step.partition is None or step.partition in context.partition_keys
        ]
        gaps = gaps_before(graph, asset, self.selected | {asset})
        yield from self._fill(gaps)
        self._make(steps)
        if context.selected_asset_keys:
            shown = self._metadata_by_seed(steps)
            for seed in shown.keys() - {None}:
                context.add_asset_metadata(shown[seed], partition_key=seed)
            yield dg.MaterializeResult(
                metadata=shown.get(None),
                data_version=dg.DataVersion(version(graph.assets[asset])),
                # Dagster noted the inputs' versions before the gaps were filled.
                tags=self.recorded.input_tags(asset) if gaps else None,
            )
        wanted = {key.name for key in context.selected_asset_check_keys}
        yield from (dg.AssetCheckResult(**each) for each in self._findings(steps) if each["check_name"] in wanted)
        yield from self._fill(gaps_after(graph, asset, self.selected))

    def events(self) -> Iterator[Any]:
        """A fault that the user can mend ends the step with a sentence."""
        confine_this_process()
        try:
            yield from self._events()
        except CheckFailed as error:
            own = {key.name for key in self.context.selected_asset_check_keys}
            for name in own & error.findings.keys():
                yield dg.AssetCheckResult(**_finding(name, error.findings[name], blocking=True))
            raise dg.Failure(f"A check failed: {error}") from None
        except MissingInputs as error:
            if on_inputs := self.declared.inputs_check:
                yield dg.AssetCheckResult(**_finding(on_inputs[0], error.problems, blocking=True))
            if not self.project.folder.store.find(self.graph.data.release):
                label = self.graph.release.label
                raise dg.Failure(f"Release {label} has not been read yet. Materialise the whole study.") from None
            raise dg.Failure(str(error)) from None
        except (InputError, Diverged, RunFailed) as error:
            raise dg.Failure(str(error), {REFUSED: isinstance(error, InputError)}) from None
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise dg.Failure("The disk is full. Free some space and run again; finished work is kept.") from None
