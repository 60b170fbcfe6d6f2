"""One Dagster asset for each asset of a study's graph. It has the store make what is missing, and records it."""

import errno
from collections.abc import Iterator
from typing import Any

import dagster as dg

from rankshift_assets.engine.results import digest
from rankshift_assets.engine.store import CheckFailed, MissingInputs
from rankshift_assets.errors import InputError
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.orchestration.metadata import metadata
from rankshift_assets.orchestration.names import SNAPSHOT_TAG, Names
from rankshift_assets.orchestration.resources import WHERE, confine_this_process
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.assets.models import ModelStep, TuningStep
from rankshift_assets.pipeline.graph import Graph, graph_of_run
from rankshift_assets.pipeline.project import Project

REFUSED = "input_refused"
FIRST_PRIORITY = 1000
MOST_PROBLEMS = 50


def _versioned(steps: list[Asset]) -> list[Asset]:
    """The seeds of a fit share the first one's version, so that adding a seed outdates no other."""
    return [step for step in steps if step.partition == steps[0].partition]


def data_version(steps: list[Asset]) -> str:
    return digest([step.identity for step in _versioned(steps)])


def _check_specs(key: dg.AssetKey, steps: list[Asset]) -> list[dg.AssetCheckSpec]:
    found = {check.name: (check.description, check.blocking) for step in steps for check in step.checks()}
    if on_inputs := steps[-1].inputs_check:
        found[on_inputs[0]] = on_inputs[1], True
    return [
        dg.AssetCheckSpec(name, asset=key, description=description, blocking=blocking)
        for name, (description, blocking) in found.items()
    ]


def _check_result(name: str, problems: list[str], *, blocking: bool) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=name,
        passed=not problems,
        severity=dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
        metadata={"problems": dg.MetadataValue.json(list(problems[:MOST_PROBLEMS]))} if problems else {},
    )


def _make(project: Project, asset: str, context: dg.AssetExecutionContext) -> tuple[Graph, list[Asset]]:
    run, store, names = context.run, project.folder.store, Names(project.study)
    snapshot = project.snapshot_of_run(run.tags.get(SNAPSHOT_TAG, run.run_id))
    graph = graph_of_run(snapshot)
    steps = [
        step
        for step in graph.assets.get(asset, [])
        if step.partition is None or step.partition in context.partition_keys
    ]
    if not steps and graph.is_idle(asset):
        return graph, []
    if not steps:
        raise InputError("The study file has changed since it was loaded. Reload the definitions.")
    # The scan takes long, so a run from the UI that goes on to the splits first looks whether they can be made.
    if steps[0] is graph.data.extract and SNAPSHOT_TAG not in run.tags and not store.find(steps[0]):
        selected = run.asset_selection
        if selected is None or names.asset("splits") in selected:
            project.preflight()
    engine, workers = getattr(context.resources, names.engine), getattr(context.resources, names.workers)
    if isinstance(steps[0], ModelStep):
        workers.make(snapshot, store, steps, run.run_id)
    for step in steps:
        store.make(step, run.run_id, engine.get_connection)
    if graph.report in steps:
        project.folder.publish("current", steps)
    return graph, steps


def _materialise(
    project: Project, declared: Asset, checks: list[dg.AssetCheckSpec], context: dg.AssetExecutionContext
) -> Iterator[Any]:
    confine_this_process()
    try:
        graph, steps = _make(project, declared.asset, context)
    except CheckFailed as error:
        yield from (_check_result(name, problems, blocking=True) for name, problems in error.findings.items())
        raise dg.Failure(f"A check failed: {error}") from None
    except MissingInputs as error:
        if declared.inputs_check:
            yield _check_result(declared.inputs_check[0], error.problems, blocking=True)
        raise dg.Failure(str(error)) from None
    except (InputError, Diverged) as error:
        raise dg.Failure(str(error), {REFUSED: isinstance(error, InputError)}) from None
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise dg.Failure("The disk is full. Free some space and run again; finished work is kept.") from None
    if not steps:
        yield dg.MaterializeResult(metadata={"note": "The cohort has no earlier period with enough cases to judge."})
        return
    shown = {}
    for seed in dict.fromkeys(step.partition for step in steps):
        found = metadata(project, graph, [step for step in steps if step.partition == seed])
        if seed is None:
            shown = found
        else:
            context.add_asset_metadata(found, partition_key=seed)
    problems = [project.folder.store.get(step).problems for step in steps]
    yield dg.MaterializeResult(
        metadata=shown,
        data_version=dg.DataVersion(data_version(graph.assets[declared.asset])),
        check_results=[
            _check_result(
                check.name, [one for each in problems for one in each.get(check.name, ())], blocking=check.blocking
            )
            for check in checks
        ],
    )


def _tags(step: Asset) -> dict[str, Any]:
    """The costliest models start first, and any tuning before the fits, so that no core idles at the end."""
    if isinstance(step, ModelStep):
        cost = step.algorithm.learner.cost
        return {"dagster/priority": 2 * cost if isinstance(step, TuningStep) else cost, WHERE: "workers"}
    return {"dagster/priority": FIRST_PRIORITY, WHERE: "engine" if step.kind == "duckdb" else "here"}


def _asset(project: Project, steps: list[Asset], seeds: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    declared, names = steps[-1], Names(project.study)
    key = names.asset(declared.asset)
    upstream = {each.asset for step in steps for each in step.inputs.values()} - {declared.asset}
    group = declared.algorithm.name if isinstance(declared, ModelStep) else declared.group
    spec = dg.AssetSpec(
        key,
        deps=[names.asset(each) for each in sorted(upstream)],
        description=declared.description,
        group_name=f"{names.prefix}_{group}",
        kinds={declared.kind},
        code_version=digest([step.recipe for step in _versioned(steps)]),
        partitions_def=None if declared.partition is None else seeds,
    )
    checks = _check_specs(key, steps)

    @dg.multi_asset(
        name="__".join(key.path),
        specs=[spec.with_io_manager_key(names.io_manager)],
        check_specs=checks,
        required_resource_keys={names.engine, names.workers},
        backfill_policy=dg.BackfillPolicy.single_run(),
        op_tags=_tags(declared),
    )
    def materialise(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        yield from _materialise(project, declared, checks, context)

    return materialise


def study_assets(project: Project) -> list[dg.AssetsDefinition]:
    seeds = dg.StaticPartitionsDefinition([str(seed) for seed in range(project.study.budget.seeds)])
    return [_asset(project, steps, seeds) for steps in project.blueprint.assets.values()]
