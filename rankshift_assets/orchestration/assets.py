"""One Dagster asset for each asset of a study's graph. It has the run's pool store its steps, and records them."""

import logging
from collections.abc import Iterator
from typing import Any

import dagster as dg

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.store import CheckFailed, MissingInputs
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.orchestration.metadata import in_a_line, metadata
from rankshift_assets.orchestration.names import DagsterNames
from rankshift_assets.orchestration.resources import StudyRun, StudyRuns
from rankshift_assets.orchestration.runs import DISK_FULL, REFUSED, is_disk_full
from rankshift_assets.orchestration.staleness import upstream, version
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.assets.features import HourlyStep, SummaryStep
from rankshift_assets.pipeline.assets.models import ModelStep
from rankshift_assets.pipeline.graph import with_ancestors
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.machine import limit_to_one_thread
from rankshift_assets.pipeline.running.pool import priority, runs_in_a_worker

FIRST_PRIORITY = 1000
LONGEST_KIND = 50

activity = logging.getLogger("rankshift_assets.activity")
"""Says what the run's own process is working on."""
activity.propagate = False


def _check_specs(key: dg.AssetKey, steps: list[Asset]) -> list[dg.AssetCheckSpec]:
    # Dagster warns of a blocking check that has no result, so one that does not apply is declared as not blocking.
    checks = [check for step in steps for check in step.checks()]
    found = {check.name: (check.description, check.blocking and check.applies) for check in checks}
    if on_inputs := steps[-1].inputs_check:
        found[on_inputs[0]] = on_inputs[1], True
    return [
        dg.AssetCheckSpec(name, asset=key, description=description, blocking=blocking)
        for name, (description, blocking) in found.items()
    ]


def _check_result(name: str, problems: list[str], *, blocking: bool) -> Json:
    return {
        "check_name": name,
        "passed": not problems,
        "severity": dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
        "metadata": {"problems": dg.MetadataValue.text(in_a_line(problems))} if problems else {},
    }


def _check_results(run: StudyRun, steps: list[Asset]) -> list[Json]:
    """Return what the checks found when the steps were stored, as arguments of a Dagster check result."""
    blocking = {check.name: check.blocking for step in steps for check in step.checks() if check.applies}
    if on_inputs := steps[-1].inputs_check:
        blocking[on_inputs[0]] = True
    found = [run.history.project.folder.store.get(step).problems for step in steps]
    return [
        _check_result(name, [problem for each in found for problem in each.get(name, ())], blocking=blocks)
        for name, blocks in blocking.items()
    ]


def _make(run: StudyRun, steps: list[Asset]) -> dict[str | None, Json]:
    """Have the steps stored, and return the metadata of each partition. The report is also published."""
    activity.info("making %s", steps[-1].asset)
    run.pool.make(steps)
    if run.history.graph.report in steps:
        run.history.project.folder.publish("current", steps)
    seeds = dict.fromkeys(step.partition for step in steps)
    return {seed: metadata(run.history, [step for step in steps if step.partition == seed]) for seed in seeds}


def _materialize_unselected(context: dg.AssetExecutionContext, run: StudyRun, asset: str) -> Iterator[Any]:
    steps, key = run.unselected.pop(asset), DagsterNames(run.history.project.study).asset(asset)
    context.log.warning(f"Also making {asset}, which is outdated but was not selected.")
    try:
        by_seed = _make(run, steps)
    except MissingInputs:
        return  # The asset that needs it will name it.
    tags = run.history.versions(asset) | run.history.input_tags(asset)
    for seed, shown in by_seed.items():
        yield dg.AssetMaterialization(key, metadata=shown, partition=seed, tags=tags)
    yield from (dg.AssetCheckEvaluation(asset_key=key, **result) for result in _check_results(run, steps))


def _materialize(context: dg.AssetExecutionContext, run: StudyRun, asset: str) -> Iterator[Any]:
    graph = run.history.graph
    if graph.is_idle(asset):
        note = "The cohort has no earlier period with enough cases to judge."
        yield dg.MaterializeResult(metadata={"note": note}, data_version=dg.DataVersion(version([])))
        return
    if not (steps := run.selected[asset]):
        raise InputError("The study no longer has this run's seed. Open its job, and choose Materialize all.")
    needed = set(with_ancestors(steps)).difference(steps)
    unselected = [each for each, its_steps in run.unselected.items() if not needed.isdisjoint(its_steps)]
    for each in unselected:
        yield from _materialize_unselected(context, run, each)
    by_seed = _make(run, steps)
    if context.selected_asset_keys:
        for seed in by_seed.keys() - {None}:
            context.add_asset_metadata(by_seed[seed], partition_key=seed)
        yield dg.MaterializeResult(
            metadata=by_seed.get(None),
            data_version=dg.DataVersion(version(graph.assets[asset])),
            # Dagster noted the inputs' versions before the unselected ones were made.
            tags=run.history.input_tags(asset) if unselected else None,
        )
    wanted = {key.name for key in context.selected_asset_check_keys}
    yield from (dg.AssetCheckResult(**each) for each in _check_results(run, steps) if each["check_name"] in wanted)


def _priority(declared: Asset) -> int:
    """Return an asset's place in Dagster's order: first those that feed the pool, then the pool's own in its order."""
    if runs_in_a_worker(declared):
        return priority(declared)
    return 1 if any(map(runs_in_a_worker, with_ancestors([declared]))) else FIRST_PRIORITY


def _asset(project: Project, steps: list[Asset], seeds: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    declared, names = steps[-1], DagsterNames(project.study)
    key = names.asset(declared.asset)
    algorithm = declared.algorithm.name if isinstance(declared, ModelStep) else None
    spec = dg.AssetSpec(
        key,
        deps=[names.asset(each) for each in upstream(steps)],
        description=declared.description,
        group_name=f"{names.prefix}_{algorithm or declared.group}",
        # A node's title is the last word of its key, which for a model is the design.
        kinds={declared.key, algorithm[:LONGEST_KIND]} if algorithm else {declared.kind},
        code_version=version(steps),
        partitions_def=None if declared.partition is None else seeds,
    )

    @dg.multi_asset(
        name=names.op(declared.asset),
        specs=[spec.with_io_manager_key(names.io_manager)],
        check_specs=_check_specs(key, steps),
        # Only then may a check go without a result, which Dagster shows as skipped.
        can_subset=not all(check.applies for step in steps for check in step.checks()),
        backfill_policy=dg.BackfillPolicy.single_run(),
        op_tags={"dagster/priority": _priority(declared)},
    )
    def study_asset(context: dg.AssetExecutionContext, study_runs: dg.ResourceParam[StudyRuns]) -> Iterator[Any]:
        limit_to_one_thread()
        try:
            run = study_runs.of(project, context)
            yield from _materialize(context, run, declared.asset)
        except CheckFailed as error:
            for name in {key.name for key in context.selected_asset_check_keys} & error.findings.keys():
                yield dg.AssetCheckResult(**_check_result(name, error.findings[name], blocking=True))
            # A suspected leak is a fault of the input.
            refused = isinstance(declared, SummaryStep | HourlyStep)
            raise dg.Failure(f"A check failed: {error}", {REFUSED: refused}) from None
        except MissingInputs as error:
            if on_inputs := declared.inputs_check:
                yield dg.AssetCheckResult(**_check_result(on_inputs[0], error.problems, blocking=True))
            graph = run.history.graph
            if not project.folder.store.find(graph.data.release):
                label = graph.release.label
                raise dg.Failure(f"Release {label} has not been read yet. Materialise the whole study.") from None
            raise dg.Failure(str(error)) from None
        except Exception as error:
            if is_disk_full(error):
                raise dg.Failure(DISK_FULL) from None
            if isinstance(error, InputError | Diverged):
                raise dg.Failure(str(error), {REFUSED: isinstance(error, InputError)}) from None
            if isinstance(error, RunFailed):
                # Its cause is the traceback of a worker, if it has one.
                raise dg.Failure(str(error)) from error.__cause__
            raise

    return study_asset


def study_assets(project: Project) -> list[dg.AssetsDefinition]:
    seeds = dg.StaticPartitionsDefinition([str(seed) for seed in range(project.study.budget.seeds)])
    return [_asset(project, steps, seeds) for steps in project.blueprint.assets.values()]
