"""The body of a study's Dagster assets: have an asset's steps made and stored, and yield the events that record it."""

import logging
from collections.abc import Iterator
from typing import Any

import dagster as dg

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.store import CheckFailed, MissingInputs
from rankshift_assets.errors import InputError, naming_the_variant
from rankshift_assets.orchestration.checks import FITS_ARE_CURRENT, CheckOutcome, stored_outcomes
from rankshift_assets.orchestration.failures import REFUSED
from rankshift_assets.orchestration.history import needs_no_training, version
from rankshift_assets.orchestration.publishing import publish
from rankshift_assets.orchestration.resources import StudyRun
from rankshift_assets.orchestration.runs import is_scheduled
from rankshift_assets.orchestration.views.metadata import metadata
from rankshift_assets.pipeline.graph import with_ancestors
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.existing import refuse_late_outcomes
from rankshift_assets.pipeline.steps.features import HourlyStep, SummaryStep
from rankshift_assets.report.sentences import first_few

MOST_NAMED = 5
"""The most assets that a failure's message tells the user to materialise first."""
NOTHING_TO_MAKE = {"note": "The cohort has no earlier period with enough cases to judge."}
"""The metadata of an asset that the study declares, but that has no steps because the cohort is too small."""

activity = logging.getLogger("rankshift_assets.activity")
"""The logger that names each asset as work on it begins, so that a message about a crash can name the asset."""
activity.propagate = False


def _make(run: StudyRun, steps: list[StudyStep]) -> dict[str | None, Json]:
    """Make and store one asset's steps, and return its metadata by seed (or under None if it has no seeds).

    Making the report also publishes the study's results.
    """
    graph = run.history.graph
    step = steps[-1]
    activity.info("making %s", graph.asset_of(step))
    if graph.validation and graph.validation in steps and not is_scheduled(run.dagster_run):
        refuse_late_outcomes(graph.validation.models, run.history.project.folder.store)
    with naming_the_variant(graph.variant_of(step)):
        run.pool.make(steps)
    if step is graph.report:
        publish(run.history, run.dagster_run)
    elif step is graph.analysis_of(step).report:
        run.history.project.folder.publish_variant(step)
    steps_by_seed: dict[str | None, list[StudyStep]] = {}
    for step in steps:
        steps_by_seed.setdefault(step.partition, []).append(step)
    return {seed: metadata(run.history, seed_steps) for seed, seed_steps in steps_by_seed.items()}


def _check_failure(error: CheckFailed, step: StudyStep) -> dg.Failure:
    # The blocking checks of the features look for data leakage, which is a fault of the user's input.
    is_input_at_fault = isinstance(step, SummaryStep | HourlyStep)
    return dg.Failure(f"A check failed: {error}", {REFUSED: is_input_at_fault})


def _materialize_unselected(run: StudyRun, asset: str, steps: list[StudyStep]) -> Iterator[Any]:
    """Make an asset that has no op in this run, and yield the materialisations and check results that its op would."""
    history = run.history
    key = history.names.asset(asset)
    metadata_by_seed: dict[str | None, Json]
    if steps:
        try:
            metadata_by_seed = _make(run, steps)
        except MissingInputs:
            # The selected asset that needs this one will fail, with a message that names what is missing.
            return
        except CheckFailed as error:
            for name, problems in error.findings.items():
                yield CheckOutcome(name, problems).as_evaluation(key)
            raise _check_failure(error, steps[-1]) from None
    else:
        metadata_by_seed = {step.partition: NOTHING_TO_MAKE for step in history.project.blueprint.assets[asset]}
    tags = history.version_tags(asset) | history.input_tags(asset)
    for seed, seed_metadata in metadata_by_seed.items():
        yield dg.AssetMaterialization(key, metadata=seed_metadata, partition=seed, tags=tags)
    if steps:
        for outcome in stored_outcomes(history.store, steps):
            yield outcome.as_evaluation(key)


def _materialize_selected(context: dg.AssetExecutionContext, run: StudyRun, asset: str) -> Iterator[Any]:
    """Make the op's own asset, after any unselected assets that it needs, and yield the events of them all."""
    history = run.history
    if history.graph.is_idle(asset):
        yield dg.MaterializeResult(metadata=NOTHING_TO_MAKE, data_version=dg.DataVersion(version([])))
        return
    steps = run.selected[asset]
    if not steps:
        raise InputError("The study no longer has this run's seed. Open its job, and choose Materialize all.")

    ancestors = set(with_ancestors(steps)).difference(steps)
    unselected_inputs = [name for name, its_steps in run.unselected.items() if not ancestors.isdisjoint(its_steps)]
    for input_asset in unselected_inputs:
        context.log.warning(f"Also making {input_asset}, which is missing or outdated but was not selected.")
        yield from _materialize_unselected(run, input_asset, run.unselected.pop(input_asset))

    metadata_by_seed = _make(run, steps)
    # A run can select an asset's checks without the asset.
    if context.selected_asset_keys:
        for seed, seed_metadata in metadata_by_seed.items():
            if seed is not None:
                context.add_asset_metadata(seed_metadata, partition_key=seed)
        # Dagster noted the inputs' versions when the op began, which was before the source was observed and before
        # the unselected inputs were made. The tags correct those versions.
        yield dg.MaterializeResult(
            metadata=metadata_by_seed.get(None),
            data_version=dg.DataVersion(version(history.graph.assets[asset])),
            tags=history.input_tags(asset) if unselected_inputs else history.source_tags(asset),
        )
    yield from _selected_check_results(context, stored_outcomes(history.store, steps))


def _selected_check_results(
    context: dg.AssetExecutionContext, outcomes: list[CheckOutcome]
) -> list[dg.AssetCheckResult]:
    """Return Dagster's results for the outcomes whose checks the run has selected."""
    selected = {key.name for key in context.selected_asset_check_keys}
    return [outcome.as_result() for outcome in outcomes if outcome.name in selected]


def _missing_inputs_message(run: StudyRun, asset: str, error: MissingInputs) -> str:
    """Return a message that names the assets which the user must materialise before `asset` can be made."""
    history = run.history
    missing = history.missing_for(run.selected[asset])
    needing_training = [history.graph.asset_of(step) for step in missing if not needs_no_training(step)]
    to_select = [name for name in needing_training if name not in run.selected]
    if not to_select:
        return str(error)
    advice = f"Materialise {first_few(list(dict.fromkeys(to_select)), MOST_NAMED)} first."
    if not history.store.find(history.graph.data.release):
        return f"Release {history.graph.release.label} has not been read yet. {advice}"
    return f"What it rests on is missing or outdated. {advice}"


def _clear_old_failures(run: StudyRun) -> Iterator[Any]:
    """Yield a new materialisation of each up-to-date asset that Dagster still shows as failed, to clear the failure.

    The UI's "Materialize unsynced" would skip such an asset.
    """
    history = run.history
    for asset in history.current_but_shown_as_failed():
        yield from _materialize_unselected(run, asset, history.graph.assets.get(asset, []))


def materialize(context: dg.AssetExecutionContext, run: StudyRun, asset: str) -> Iterator[Any]:
    """Make one selected asset, and yield its materialisation and check results. Raise `dg.Failure` if it is blocked."""
    try:
        yield from _materialize_selected(context, run, asset)
    except CheckFailed as error:
        outcomes = [CheckOutcome(name, problems) for name, problems in error.findings.items()]
        yield from _selected_check_results(context, outcomes)
        raise _check_failure(error, run.selected[asset][-1]) from None
    except MissingInputs as error:
        yield from _selected_check_results(context, [CheckOutcome(FITS_ARE_CURRENT.name, error.problems)])
        raise dg.Failure(_missing_inputs_message(run, asset, error)) from None
    run.unfinished.discard(asset)
    if not run.unfinished:
        yield from _clear_old_failures(run)
