"""Turns the options of `rankshift validate` and `rankshift recalibrate` into the keys of a study."""

from collections.abc import Mapping, Sequence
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


def _outcome(column: str | None, event_time: str | None, horizon_hours: float | None) -> str | Json | None:
    """Return the value of the key `source.outcome` for the command's options, or None if they give no outcome."""
    if event_time is None:
        if horizon_hours is not None:
            raise InputError("--horizon-hours needs --event-time, the column that says when the event happened.")
        return column
    if column is not None:
        raise InputError("--event-time takes the place of --outcome. Give only one of them.")
    if horizon_hours is None:
        return {"event_time": event_time}
    return {"event_time": event_time, "horizon_hours": horizon_hours}


def _without_unset(keys: Json) -> Json:
    return {key: value for key, value in keys.items() if value not in (None, "", [])}


def validation_study(
    cases: Path,
    *,
    name: str,
    model: Path | None = None,
    risk: str | None = None,
    score: str | None = None,
    version: str | None = None,
    measurements: Path | None = None,
    outcome: str | None = None,
    event_time: str | None = None,
    horizon_hours: float | None = None,
    subgroup: Sequence[str] = (),
    by: str | None = None,
    outcome_delay: float | None = None,
    alert: Mapping[str, float] | None = None,
    **columns: str | None,
) -> Json:
    """Return the keys of the study that validates one model on the table `cases`.

    `columns` are further keys of the study's source, such as `time`. They overrule those of an exported model's study.
    """
    if [model, risk, score].count(None) != 2:
        raise InputError(
            "Give one of --model, an exported model, --risk, a column of risks, and --score, a column of points."
        )
    given_outcome = _outcome(outcome, event_time, horizon_hours)
    if model:
        source, delay = _source_of(model, measurements)
        existing = {"model": _without_unset({"path": str(model.absolute()), "version": version})}
    elif measurements or not given_outcome:
        raise InputError(
            f"{'--risk' if risk else '--score'} needs --outcome, the column of the outcomes, or else --event-time."
            " It takes no --measurements."
        )
    else:
        source = {}
        delay = None
        existing = {
            "score" if risk is None else "risk": _without_unset({"column": risk, "score": score, "version": version})
        }
    if event_time:
        source.pop("positive", None)
    subgroups = list(dict.fromkeys([*source.get("subgroups", ()), *subgroup]))
    source |= {"kind": "tables", "cases": str(cases.absolute())}
    source |= _without_unset({**columns, "outcome": given_outcome, "subgroups": subgroups})
    analysis = {
        "by": by,
        "outcome_delay": delay if outcome_delay is None else outcome_delay,
        "alert": None if alert is None else dict(alert),
    }
    return {
        "name": name,
        "source": source,
        "algorithms": [],
        "existing_models": existing,
        "analysis": _without_unset(analysis),
    }
