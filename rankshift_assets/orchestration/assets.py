"""One Dagster asset for each asset of a study's graph."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from rankshift_assets.orchestration.executor import ALGORITHM, OWN_CODE, WHERE
from rankshift_assets.orchestration.materialising import Materialiser
from rankshift_assets.orchestration.names import Names
from rankshift_assets.orchestration.recorded import upstream, version
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.assets.models import ModelStep, TuningStep
from rankshift_assets.pipeline.project import Project

FIRST_PRIORITY = 1000
LONGEST_KIND = 50


def _check_specs(key: dg.AssetKey, steps: list[Asset]) -> list[dg.AssetCheckSpec]:
    found = {check.name: (check.description, check.blocking) for step in steps for check in step.checks()}
    if on_inputs := steps[-1].inputs_check:
        found[on_inputs[0]] = on_inputs[1], True
    return [
        dg.AssetCheckSpec(name, asset=key, description=description, blocking=blocking)
        for name, (description, blocking) in found.items()
    ]


def _tags(step: Asset) -> dict[str, Any]:
    """The costliest models start first, and any tuning before the fits, so that no core idles at the end."""
    if isinstance(step, ModelStep):
        cost = step.algorithm.learner.cost
        priority = 2 * cost if isinstance(step, TuningStep) else cost
        own = {OWN_CODE: "yes"} if step.algorithm.own else {}
        return {"dagster/priority": priority, WHERE: "workers", ALGORITHM: step.algorithm.name} | own
    return {"dagster/priority": FIRST_PRIORITY, WHERE: "engine" if step.kind == "duckdb" else "here"}


def _asset(project: Project, steps: list[Asset], seeds: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    declared, names = steps[-1], Names(project.study)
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
        name="__".join(key.path),
        specs=[spec.with_io_manager_key(names.io_manager)],
        check_specs=_check_specs(key, steps),
        # Only then may a check go without a result, which Dagster shows as skipped.
        can_subset=not all(check.applies for step in steps for check in step.checks()),
        required_resource_keys={names.engine, names.workers},
        backfill_policy=dg.BackfillPolicy.single_run(),
        op_tags=_tags(declared),
    )
    def materialise(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        yield from Materialiser(project, declared, context).events()

    return materialise


def study_assets(project: Project) -> list[dg.AssetsDefinition]:
    seeds = dg.StaticPartitionsDefinition([str(seed) for seed in range(project.study.budget.seeds)])
    return [_asset(project, steps, seeds) for steps in project.blueprint.assets.values()]
