"""The factory: one Dagster asset for each asset of a study's graph. An asset loads, calls and records."""

import errno
from collections.abc import Iterator
from typing import Any

import dagster as dg

from rankshift_assets.errors import InputError
from rankshift_assets.graph import MODEL_STAGES, Graph, pinned_graph, stage
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.orchestration import catalogue
from rankshift_assets.orchestration.metadata import asset_key, metadata
from rankshift_assets.orchestration.resources import WHERE, confine_this_process, resource_keys
from rankshift_assets.project import Project
from rankshift_assets.steps import Step, digest
from rankshift_assets.store import CheckFailed, MissingInputs

PIN_TAG = "rankshift/pin"
REFUSED = "input_refused"
FITS_CURRENT = "every_fit_is_current"
FIRST_PRIORITY = 1000
MOST_PROBLEMS = 50


def data_version(asset: str, steps: list[Step]) -> str:
    """The seeds of a fit share the first one's, so that adding a seed outdates no other."""
    return digest([step.fingerprint for step in (steps[:1] if stage(asset) == "fit" else steps)])


def _checks(asset: str, steps: list[Step]) -> dict[str, tuple[str, bool]]:
    """Each check's description, and whether it blocks."""
    found = {check.name: (check.description, check.blocking) for step in steps for check in step.checks}
    if asset == "predictions":
        found[FITS_CURRENT] = "Every algorithm, design and seed has a fit with today's fingerprint.", True
    return found


def _check_result(name: str, problems: list[str], blocking: bool) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=name,
        passed=not problems,
        severity=dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
        metadata={"problems": dg.MetadataValue.json(list(problems[:MOST_PROBLEMS]))} if problems else {},
    )


def _make(project: Project, asset: str, context: dg.AssetExecutionContext) -> tuple[Graph, list[Step]]:
    run, store = context.run, project.folder.store
    pin = project.pin(run.tags.get(PIN_TAG, run.run_id))
    graph = pinned_graph(pin)
    steps = graph.assets.get(asset, [])
    if stage(asset) == "fit":
        steps = [step for step in steps if step.part in context.partition_keys]
    if not steps:
        raise InputError("The study file has changed since it was loaded. Reload the definitions.")
    if asset == "extract" and PIN_TAG not in run.tags and not store.find(steps[0]):
        selected = run.asset_selection
        if selected is None or asset_key(project.study.name, "splits") in selected:
            project.preflight()
    engine, workers = (getattr(context.resources, key) for key in resource_keys(project.study))
    if stage(asset) in MODEL_STAGES:
        workers.make(pin, store, steps, run.run_id, engine)
    else:
        for step in steps:
            store.make(step, run.run_id, engine.get_connection)
    if asset == "report":
        project.folder.publish("current", steps)
    return graph, steps


def _materialise(project: Project, asset: str, context: dg.AssetExecutionContext) -> Iterator[Any]:
    confine_this_process()
    store, checks = project.folder.store, _checks(asset, project.shape.assets[asset])
    try:
        graph, steps = _make(project, asset, context)
    except CheckFailed as error:
        yield from (_check_result(name, problems, True) for name, problems in error.findings.items())
        raise dg.Failure(f"A check failed: {error}") from None
    except MissingInputs as error:
        if FITS_CURRENT in checks:
            yield _check_result(FITS_CURRENT, error.problems, True)
        raise dg.Failure(str(error)) from None
    except (InputError, Diverged) as error:
        raise dg.Failure(str(error), {REFUSED: isinstance(error, InputError)}) from None
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise dg.Failure("The disk is full. Free some space and run again; finished work is kept.") from None
    shown = {}
    if stage(asset) == "fit":
        for step in steps:
            context.add_asset_metadata(metadata(graph, store, [step]), partition_key=step.part)
    else:
        shown = metadata(graph, store, steps)
    if asset == "report":
        shown["report"] = dg.MetadataValue.path(project.folder.path / "current" / "report.html")
    found = [store.get(step).manifest["checks"] for step in steps]
    yield dg.MaterializeResult(
        metadata=shown,
        data_version=dg.DataVersion(data_version(asset, graph.assets[asset])),
        check_results=[
            _check_result(name, [problem for each in found for problem in each.get(name, ())], blocking)
            for name, (_, blocking) in checks.items()
        ],
    )


def _asset(project: Project, asset: str, steps: list[Step], seeds: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    name, contender = project.study.name, project.shape.contender(asset)
    key, upstream = asset_key(name, asset), {each.asset for step in steps for each in step.inputs.values()} - {asset}
    versioned = steps[:1] if stage(asset) == "fit" else steps
    # The costliest models start first, and any tuning before the fits, so that no core idles at the end.
    priority = contender.learner.cost * (1 + (stage(asset) == "tuning")) if contender else FIRST_PRIORITY
    where = "workers" if contender else "engine" if catalogue.kind(asset) == "duckdb" else "here"

    @dg.multi_asset(
        name="__".join(key.path),
        specs=[
            dg.AssetSpec(
                key,
                deps=[asset_key(name, each) for each in sorted(upstream)],
                description=catalogue.description(asset),
                group_name=f"{key.path[0]}_{catalogue.group(asset)}",
                kinds={catalogue.kind(asset)},
                code_version=digest([[step.code_version, step.settings] for step in versioned]),
                partitions_def=seeds if stage(asset) == "fit" else None,
            )
        ],
        check_specs=[
            dg.AssetCheckSpec(check, asset=key, description=description, blocking=blocking)
            for check, (description, blocking) in _checks(asset, steps).items()
        ],
        required_resource_keys=set(resource_keys(project.study)),
        backfill_policy=dg.BackfillPolicy.single_run(),
        op_tags={"dagster/priority": priority, WHERE: where},
    )
    def materialise(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        yield from _materialise(project, asset, context)

    return materialise


def study_assets(project: Project) -> list[dg.AssetsDefinition]:
    seeds = dg.StaticPartitionsDefinition([str(seed) for seed in range(project.study.budget.seeds)])
    return [_asset(project, asset, steps, seeds) for asset, steps in project.shape.assets.items()]
