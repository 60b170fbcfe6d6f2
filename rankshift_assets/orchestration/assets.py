"""One Dagster asset for each asset of a study's graph. It has the run's pool store its steps, and records them."""

import logging
from collections.abc import Iterator
from typing import Any

import dagster as dg

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.store import CheckFailed, MissingInputs
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.failures import as_dagster_failures
from rankshift_assets.orchestration.metadata import in_a_line, metadata
from rankshift_assets.orchestration.names import DagsterNames
from rankshift_assets.orchestration.resources import StudyRun, StudyRuns
from rankshift_assets.orchestration.runs import REFUSED, seed_partitions
from rankshift_assets.orchestration.staleness import is_data, upstream, version
from rankshift_assets.orchestration.views import group_of, inputs_check, kind_of
from rankshift_assets.pipeline.graph import with_ancestors
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.machine import limit_to_one_thread
from rankshift_assets.pipeline.running.pool import priority, runs_in_a_worker
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.features import HourlyStep, SummaryStep
from rankshift_assets.pipeline.steps.training import ModelStep
from rankshift_assets.report.sentences import first_few

FIRST_PRIORITY = 1000
LONGEST_KIND = 50
MOST_NAMED = 5
IDLE = {"note": "The cohort has no earlier period with enough cases to judge."}

activity = logging.getLogger("rankshift_assets.activity")
"""Says what the run's own process is working on."""
activity.propagate = False


def _check_specs(key: dg.AssetKey, steps: list[StudyStep]) -> list[dg.AssetCheckSpec]:
    # Dagster warns of a blocking check that has no result, so one that does not apply is declared as not blocking.
    checks = [check for step in steps for check in step.checks()]
    found = {check.name: (check.description, check.blocking and check.applies) for check in checks}
    if on_inputs := inputs_check(steps[-1]):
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


def _check_results(run: StudyRun, steps: list[StudyStep]) -> list[Json]:
    """Return what the checks found when the steps were stored, as arguments of a Dagster check result."""
    blocking = {check.name: check.blocking for step in steps for check in step.checks() if check.applies}
    if on_inputs := inputs_check(steps[-1]):
        blocking[on_inputs[0]] = True
    found = [run.history.project.folder.store.get(step).problems for step in steps]
    return [
        _check_result(name, [problem for each in found for problem in each.get(name, ())], blocking=blocks)
        for name, blocks in blocking.items()
    ]


def _make(run: StudyRun, steps: list[StudyStep]) -> dict[str | None, Json]:
    """Have the steps stored, and return the metadata of each partition. The report is also published."""
    activity.info("making %s", steps[-1].asset)
    run.pool.make(steps)
    if run.history.graph.report in steps:
        run.history.project.folder.publish("current", steps)
    seeds = dict.fromkeys(step.partition for step in steps)
    return {seed: metadata(run.history, [step for step in steps if step.partition == seed]) for seed in seeds}


def _failed_check(error: CheckFailed, step: StudyStep) -> dg.Failure:
    # A suspected leak is a fault of the input.
    return dg.Failure(f"A check failed: {error}", {REFUSED: isinstance(step, SummaryStep | HourlyStep)})


def _record_unselected(run: StudyRun, asset: str, steps: list[StudyStep]) -> Iterator[Any]:
    """Make an asset that has no op in this run, and yield the events that its op would."""
    key = DagsterNames(run.history.project.study).asset(asset)
    try:
        by_seed: dict[str | None, Json] = _make(run, steps) if steps else {}
    except MissingInputs:
        return  # The asset that needs it will name it.
    except CheckFailed as error:
        for name, problems in error.findings.items():
            yield dg.AssetCheckEvaluation(asset_key=key, **_check_result(name, problems, blocking=True))
        raise _failed_check(error, steps[-1]) from None
    tags = run.history.versions(asset) | run.history.input_tags(asset)
    idle = {step.partition: IDLE for step in run.history.project.blueprint.assets[asset]}
    for seed, shown in (by_seed or idle).items():
        yield dg.AssetMaterialization(key, metadata=shown, partition=seed, tags=tags)
    if steps:
        yield from (dg.AssetCheckEvaluation(asset_key=key, **result) for result in _check_results(run, steps))


def _clear_failures(run: StudyRun) -> Iterator[Any]:
    """Record again the sound assets that an earlier run left red, since "Materialize unsynced" passes them over."""
    for asset in run.history.project.blueprint.assets:
        if run.history.is_sound_but_red(asset):
            yield from _record_unselected(run, asset, run.history.graph.assets.get(asset, []))


def _what_to_make_first(run: StudyRun, asset: str, error: MissingInputs) -> str:
    """Name the unselected assets that keep `asset` from being made. A run makes the data by itself."""
    missing = run.history.missing_for(run.selected[asset])
    assets = dict.fromkeys(step.asset for step in missing if step.asset not in run.selected and not is_data(step))
    if not assets:
        return str(error)
    graph = run.history.graph
    advice = f"Materialise {first_few(list(assets), MOST_NAMED)} first."
    if not run.history.project.folder.store.find(graph.data.release):
        return f"Release {graph.release.label} has not been read yet. {advice}"
    return f"What it rests on is missing or outdated. {advice}"


def _materialize(context: dg.AssetExecutionContext, run: StudyRun, asset: str) -> Iterator[Any]:
    graph = run.history.graph
    if graph.is_idle(asset):
        yield dg.MaterializeResult(metadata=IDLE, data_version=dg.DataVersion(version([])))
        return
    if not (steps := run.selected[asset]):
        raise InputError("The study no longer has this run's seed. Open its job, and choose Materialize all.")
    needed = set(with_ancestors(steps)).difference(steps)
    unselected = [each for each, its_steps in run.unselected.items() if not needed.isdisjoint(its_steps)]
    for each in unselected:
        context.log.warning(f"Also making {each}, which is missing or outdated but was not selected.")
        yield from _record_unselected(run, each, run.unselected.pop(each))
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


def _priority(declared: StudyStep) -> int:
    """Return an asset's place in Dagster's order: first those that feed the pool, then the pool's own in its order."""
    if runs_in_a_worker(declared):
        return priority(declared)
    return FIRST_PRIORITY if is_data(declared) else 1


def _asset(project: Project, steps: list[StudyStep], seeds: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    declared = steps[-1]
    names = DagsterNames(project.study)
    key = names.asset(declared.asset)
    algorithm = declared.algorithm.name if isinstance(declared, ModelStep) else None
    spec = dg.AssetSpec(
        key,
        deps=[names.asset(each) for each in upstream(steps)],
        description=declared.about,
        group_name=f"{names.prefix}_{algorithm or group_of(declared)}",
        # A node's title is the last word of its key, which for a model is the design.
        kinds={declared.key, algorithm[:LONGEST_KIND]} if algorithm else {kind_of(declared)},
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
        with as_dagster_failures():
            run = study_runs.of(project, context)
            try:
                yield from _materialize(context, run, declared.asset)
            except CheckFailed as error:
                for name in {key.name for key in context.selected_asset_check_keys} & error.findings.keys():
                    yield dg.AssetCheckResult(**_check_result(name, error.findings[name], blocking=True))
                raise _failed_check(error, declared) from None
            except MissingInputs as error:
                if on_inputs := inputs_check(declared):
                    yield dg.AssetCheckResult(**_check_result(on_inputs[0], error.problems, blocking=True))
                raise dg.Failure(_what_to_make_first(run, declared.asset, error)) from None
            run.unfinished.discard(declared.asset)
            if not run.unfinished:
                yield from _clear_failures(run)

    return study_asset


def study_assets(project: Project) -> list[dg.AssetsDefinition]:
    seeds = seed_partitions(project.study)
    return [_asset(project, steps, seeds) for steps in project.blueprint.assets.values()]
