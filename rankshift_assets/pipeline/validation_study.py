"""The study that `rankshift validate` stands for."""

from pathlib import Path

from rankshift_assets.deployed.recipe import read_recipe
from rankshift_assets.engine.results import Json, to_json
from rankshift_assets.errors import InputError
from rankshift_assets.sources.tables.source import TablesSource


def _source_of(model: Path, measurements: Path | None) -> tuple[Json, float | None]:
    """Return the keys by which the model's study read its tables, and that study's `outcome_delay`."""
    recipe = read_recipe(model)
    if not isinstance(source := recipe.source, TablesSource):
        raise InputError(f"{model} is a model of a '{source.kind}' study. Only one of tables can be validated.")
    if bool(source.measurements) != bool(measurements):
        has = bool(source.measurements)
        raise InputError(
            f"This model's study has {'' if has else 'no '}measurements; give {'them too' if has else 'none'}."
        )
    keys = to_json(
        source.model_dump(exclude={"cases", "tables", "database", "reference_scores"}, exclude_defaults=True)
    )
    if measurements:
        keys["measurements"] = {key: value for key, value in keys["measurements"].items() if key != "sql"}
        keys["measurements"]["path"] = str(measurements.absolute())
    return keys, recipe.outcome_delay


def validation_study(
    cases: Path,
    *,
    name: str,
    model: Path | None = None,
    risk: str | None = None,
    measurements: Path | None = None,
    by: str | None = None,
    outcome_delay: float | None = None,
    **columns: str | None,
) -> Json:
    """Return the study's keys. `columns` are keys of its source, such as `outcome`, and overrule the model's own."""
    if (model is None) == (risk is None):
        raise InputError("Give either --model, an exported model, or --risk, a column of risks.")
    if model:
        (source, delay) = _source_of(model, measurements)
        existing = {"model": {"path": str(model.absolute())}}
    elif measurements or not columns.get("outcome"):
        raise InputError("--risk needs --outcome, the column of the outcomes, and takes no --measurements.")
    else:
        source = {}
        delay = None
        existing = {"risk": {"column": str(risk)}}
    source |= {"kind": "tables", "cases": str(cases.absolute())} | {key: each for key, each in columns.items() if each}
    analysis = {"by": by, "outcome_delay": delay if outcome_delay is None else outcome_delay}
    return {
        "name": name,
        "source": source,
        "algorithms": [],
        "existing_models": existing,
        "analysis": {key: value for key, value in analysis.items() if value is not None},
    }
