"""Records a recalibrated model in Dagster's history, where the UI's catalog shows the model with its parent."""

from pathlib import Path

import dagster as dg

from rankshift_assets.deployed.recipe import Recipe
from rankshift_assets.orchestration.history import DATA_VERSION
from rankshift_assets.orchestration.instance import home, open_instance
from rankshift_assets.orchestration.names import key_prefix
from rankshift_assets.orchestration.views.values import metadata_values

RECALIBRATION = "recalibration"
"""The name of the asset whose events are the recalibrated descendants of a study's exported models."""


def record_recalibration(out: Path, model_folder: Path, recipe: Recipe) -> None:
    """Record a newly recalibrated model under the study that trained it, if `out` holds a Dagster history."""
    out = out.expanduser()
    if not home(out).is_dir():
        return
    recalibration = recipe.recalibrations[-1]
    values = {
        "model": recipe.id,
        "parent": recipe.origin.parent,
        "algorithm": recipe.algorithm,
        "intercept": recalibration.line.intercept,
        "slope": recalibration.line.slope,
        "cases": recalibration.cases,
        "period": recalibration.period,
        "synthetic": recipe.synthetic,
        "folder": dg.MetadataValue.path(str(model_folder.resolve())),
    }
    event = dg.AssetMaterialization(
        dg.AssetKey([key_prefix(recipe.study), RECALIBRATION]),
        description=f"Model {recipe.id}, recalibrated from model {recipe.origin.parent}.",
        metadata=metadata_values(values, synthetic=recipe.synthetic),
        tags={DATA_VERSION: recipe.id},
    )
    with open_instance(out) as instance:
        instance.report_runless_asset_event(event)
