"""The `source` of a study that validates an exported model: the model's own source, or plain tables of its inputs."""

from collections.abc import Mapping
from pathlib import Path

from rankshift_assets.deployed.recipe import Recipe
from rankshift_assets.engine.results import Json, to_json
from rankshift_assets.errors import InputError
from rankshift_assets.sources.tables.plain_tables import standard_layout
from rankshift_assets.sources.tables.source import TablesSource


def _own_tables(source: TablesSource, files: Mapping[str, Path]) -> Json:
    """Return the settings of a model's original `source` as a dictionary, pointed at the new tables in `files`.

    `files` holds paths under `cases` and maybe `measurements`. Database queries and reference scores are left out.
    """
    if source.measurements and "measurements" not in files:
        raise InputError("This model's study has measurements; give them too.")
    if "measurements" in files and not source.measurements:
        raise InputError("This model's study has no measurements; give none.")
    left_out = {"cases", "tables", "database", "reference_scores"}
    keys = to_json(source.model_dump(exclude=left_out, exclude_defaults=True))
    if source.measurements:
        keys["measurements"].pop("sql", None)
        keys["measurements"]["path"] = str(files["measurements"])
    return keys | {"cases": str(files["cases"])}


def model_source(recipe: Recipe, files: Mapping[str, Path]) -> Json:
    """Return the `source` section of a study that reads new `files` as input for an exported model.

    `recipe` describes the model. `files` holds absolute paths under the names `cases` and, if they are given,
    `measurements` and `extra_columns`.
    """
    source = recipe.source
    if not isinstance(source, TablesSource) and source.is_own_format(files):
        return source.keys_for(files)
    if "extra_columns" in files:
        raise InputError("--extra-columns joins a file to a release of MIMIC-IV. Put those columns among the cases.")
    if isinstance(source, TablesSource):
        return _own_tables(source, files)
    return standard_layout(files["cases"], files["measurements"], recipe.window_hours)
