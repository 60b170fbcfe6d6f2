"""Declares the Dagster assets of a study. Each asset stands for one or more of the pipeline's steps."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

import dagster as dg

from rankshift_assets.orchestration.checks import check_specs, checks_of
from rankshift_assets.orchestration.failures import as_dagster_failures
from rankshift_assets.orchestration.feed import recording_refusal
from rankshift_assets.orchestration.history import FOLLOW_THE_SOURCE, needs_no_training, upstream, version
from rankshift_assets.orchestration.materializing import materialize
from rankshift_assets.orchestration.names import SOURCE, DagsterNames
from rankshift_assets.orchestration.resources import StudyRuns
from rankshift_assets.orchestration.runs import seed_partitions
from rankshift_assets.orchestration.views.catalog import code_reference, group_of, kinds_of
from rankshift_assets.orchestration.views.columns import declared_columns
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.machine import limit_to_one_thread
from rankshift_assets.pipeline.running.pool import priority, runs_in_a_worker
from rankshift_assets.pipeline.steps.base import StudyStep

DATA_PRIORITY = 1000
"""The Dagster priority of the assets that prepare data. It is above that of any asset that trains a model."""
SHORTEST_FRESHNESS_WINDOW = dt.timedelta(minutes=1)
"""The shortest time window that Dagster accepts in a freshness policy."""


def _priority(step: StudyStep) -> int:
    """Return the Dagster priority of a step's asset: data come first, since no training can begin without them."""
    if runs_in_a_worker(step):
        return priority(step)
    return DATA_PRIORITY if needs_no_training(step) else 1


def _freshness_policy(project: Project, step: StudyStep) -> dg.FreshnessPolicy | None:
    """Return the policy by which Dagster's daemon marks old results as overdue, even while the schedule is off."""
    days = project.study.days_until_stale
    if days is None or step is not project.blueprint.report:
        return None
    return dg.FreshnessPolicy.time_window(fail_window=max(dt.timedelta(days=days), SHORTEST_FRESHNESS_WINDOW))


def _spec(project: Project, steps: list[StudyStep]) -> dg.AssetSpec:
    """Return the declaration of the asset that the steps belong to.

    The code version covers all upstream steps too, so that an edit to the study marks every affected asset as unsynced.
    """
    step = steps[-1]
    names = DagsterNames(project.study)
    blueprint = project.blueprint
    inputs = upstream(blueprint, steps)
    if step.asset in FOLLOW_THE_SOURCE:
        inputs.append(SOURCE)
    spec = dg.AssetSpec(
        names.asset(blueprint.asset_of(step)),
        deps=[names.asset(asset) for asset in inputs],
        description=step.about,
        group_name=names.group(group_of(step, blueprint.variant_of(step))),
        kinds=kinds_of(step),
        metadata=code_reference(type(step)) | declared_columns(step),
        code_version=version(steps),
        freshness_policy=_freshness_policy(project, step),
        partitions_def=None if step.partition is None else seed_partitions(project.study),
    )
    return spec.with_io_manager_key(names.io_manager)


def _asset(project: Project, steps: list[StudyStep]) -> dg.AssetsDefinition:
    asset = project.blueprint.asset_of(steps[-1])
    spec = _spec(project, steps)

    @dg.multi_asset(
        name=DagsterNames(project.study).op(asset),
        specs=[spec],
        check_specs=check_specs(spec.key, steps),
        # Dagster lets a check go without a result, and shows it as skipped, only in an asset that can be subset.
        can_subset=not all(check.applies for check in checks_of(steps)),
        backfill_policy=dg.BackfillPolicy.single_run(),
        op_tags={"dagster/priority": _priority(steps[-1])},
    )
    def study_asset(context: dg.AssetExecutionContext, study_runs: dg.ResourceParam[StudyRuns]) -> Iterator[Any]:
        limit_to_one_thread()
        with recording_refusal(context.instance, project, context.run), as_dagster_failures():
            yield from materialize(context, study_runs.of(project, asset, context), asset)

    return study_asset


def study_assets(project: Project) -> list[dg.AssetsDefinition]:
    """Return the assets of the study's job, from the data release to the report. No data file is read."""
    return [_asset(project, steps) for steps in project.blueprint.assets.values()]
