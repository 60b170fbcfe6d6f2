"""The checksums of an exported model's files, which reveal a file that was damaged or edited."""

from pathlib import Path

from rankshift_assets.deployed.recipe import CHECKS, CODE, Recipe, changed_since_export
from rankshift_assets.engine.files import sha256
from rankshift_assets.errors import InputError


def with_checksums(recipe: Recipe, folder: Path) -> Recipe:
    """Return the recipe with the checksums of the model's files, its code and its check cases in `folder`."""
    models = [folder / file.path for file in recipe.files]
    modules = [module for model in models for module in (model.parent / CODE).rglob("*.py")]
    paths = sorted([*models, *modules, folder / CHECKS])
    return recipe.model_copy(update={"sha256": {path.relative_to(folder).as_posix(): sha256(path) for path in paths}})


def require_intact(folder: Path, recipe: Recipe) -> None:
    """Raise an InputError if a file of the model in `folder` is missing or differs from the recipe's checksum."""
    for name, checksum in (recipe.sha256 or {}).items():
        path = folder / name
        if not path.is_file():
            raise InputError(f"{path} is missing. Copy or export the model again.")
        if sha256(path) != checksum:
            raise changed_since_export(path)
