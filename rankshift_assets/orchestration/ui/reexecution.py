"""Refuses to re-execute a run whose assets or seeds the study no longer has, since Dagster would fail in mid-launch."""

from collections.abc import Mapping

import dagster as dg

from rankshift_assets.orchestration.runs import LAST_SEED_TAG

LoadedAssets = Mapping[dg.AssetKey, dg.PartitionsDefinition | None]
"""The assets that the UI has loaded now, each with its partitions if it has any."""


def _lost_seed(run: dg.DagsterRun, study_prefixes: set[str], loaded: LoadedAssets) -> str | None:
    """Return the run's highest seed if the run's studies have seeds but no longer this one. Otherwise return None."""
    loaded_seeds: set[str] = set()
    for key, partitions in loaded.items():
        if key.path[0] in study_prefixes and isinstance(partitions, dg.StaticPartitionsDefinition):
            loaded_seeds.update(partitions.get_partition_keys())
    last_seed = run.tags.get(LAST_SEED_TAG) or run.tags.get("dagster/partition")
    if loaded_seeds and last_seed not in loaded_seeds:
        return last_seed
    return None


def _refusal(lost: str) -> str:
    return (
        f"This run has {lost}, which the study as it is loaded does not."
        " To run today's study, open its job and choose Materialize all. Stored work is reused."
    )


def why_not_reexecutable(
    instance: dg.DagsterInstance, run: dg.DagsterRun, loaded: LoadedAssets, *, all_steps: bool
) -> str | None:
    """Return a message if re-executing the run would need an asset or a seed that is no longer loaded, or else None.

    `all_steps` says whether the user chose "Re-execute all", rather than re-executing from a failure.
    """
    planned = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
    planned_keys = (entry.get_dagster_event().asset_key for entry in planned)
    run_assets = {key for key in planned_keys if key}
    if seed := _lost_seed(run, {key.path[0] for key in run_assets}, loaded):
        return _refusal(f"seed {seed}")
    # Re-executing all of a whole job runs the assets that the job has today.
    if all_steps and not run.asset_selection:
        return None
    if lost_assets := run_assets - loaded.keys():
        return _refusal(min(key.to_user_string() for key in lost_assets))
    return None
