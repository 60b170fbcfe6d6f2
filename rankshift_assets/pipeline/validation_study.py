"""Turns the options of `rankshift validate` and `rankshift recalibrate` into the keys of a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rankshift_assets.deployed.recipe import Recipe, read_recipe
from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.learnt_patients import NEEDS_TRAINED_ON
from rankshift_assets.pipeline.model_source import model_source
from rankshift_assets.sources.tables.config import combined_codes, listed_codes


def _trained_on(given: str | Path | None, recipe: Recipe) -> str | None:
    """Convert the option `--trained-on` to its value in a study: an absolute path, "none", or None if not given.

    The option names the results of the study that trained the model. A model that was not trained on plain tables needs
    it, and an `InputError` is raised if it is missing.
    """
    if given is None and recipe.source.kind != "tables":
        raise InputError(NEEDS_TRAINED_ON)
    if given is None:
        return None
    if isinstance(given, str) and given.lower() == "none":
        return "none"
    return str(Path(given).expanduser().absolute())


def _require_table_options(source: Json, keys: Json) -> None:
    """Raise an `InputError` if options such as `--time` were given for a source that is not a plain table.

    `keys` holds the options' values by name. Only `subgroups` is allowed for every kind of source.
    """
    only_for_tables = [key for key in keys if key != "subgroups"]
    if source["kind"] != "tables" and only_for_tables:
        raise InputError(
            f"--{only_for_tables[0].replace('_', '-')} is for a table of cases. These files are read by the rules of"
            " the model's own study."
        )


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
    extra_columns: Path | None = None,
    trained_on: str | Path | None = None,
    accept_missing: bool = False,
    outcome: str | None = None,
    event_time: str | None = None,
    horizon_hours: float | None = None,
    subgroup: Sequence[str] = (),
    missing: str | Sequence[str] = (),
    by: str | None = None,
    outcome_delay: float | None = None,
    alert: Mapping[str, float] | None = None,
    title: Mapping[str, str] | None = None,
    **columns: str | None,
) -> Json:
    """Return the keys of the study that validates one model on `cases`: a table, or a source's own files.

    `columns` are further keys of the study's source, such as `time`. They overrule those of an exported model's study.
    The codes in `missing` are added to those of that study.
    """
    if [model, risk, score].count(None) != 2:
        raise InputError(
            "Give one of --model, an exported model, --risk, a column of risks, and --score, a column of points."
        )
    given_outcome = _outcome(outcome, event_time, horizon_hours)
    title_words = dict(title or {})
    if model:
        recipe = read_recipe(model)
        if recipe.outcome and not given_outcome:
            title_words.setdefault("outcome", recipe.outcome)
        files = {"cases": cases, "measurements": measurements, "extra_columns": extra_columns}
        source = model_source(recipe, {table: path.absolute() for table, path in files.items() if path})
        # The model's outcome delay is reused only if its study read plain tables. Other sources, such as MIMIC-IV,
        # count the delay in their own unit of time.
        delay = recipe.outcome_delay if recipe.source.kind == "tables" else None
        exported = {
            "path": str(model.absolute()),
            "version": version,
            "trained_on": _trained_on(trained_on, recipe),
            "accept_missing": accept_missing or None,
        }
        existing = {"model": _without_unset(exported)}
    elif trained_on or accept_missing or extra_columns:
        raise InputError("--trained-on, --accept-missing and --extra-columns need --model, an exported model.")
    elif measurements or not given_outcome:
        raise InputError(
            f"{'--risk' if risk else '--score'} needs --outcome, the column of the outcomes, or else --event-time."
            " It takes no --measurements."
        )
    else:
        source = {"kind": "tables", "cases": str(cases.absolute())}
        delay = None
        existing = {
            "score" if risk is None else "risk": _without_unset({"column": risk, "score": score, "version": version})
        }
    if event_time:
        source.pop("positive", None)
    subgroups = list(dict.fromkeys([*source.get("subgroups", ()), *subgroup]))
    from_options = _without_unset({**columns, "outcome": given_outcome, "subgroups": subgroups})
    if codes := listed_codes(missing):
        from_options["missing"] = combined_codes(source.get("missing", []), codes)
    _require_table_options(source, from_options)
    source |= from_options
    analysis = {
        "by": by,
        "outcome_delay": delay if outcome_delay is None else outcome_delay,
        "alert": None if alert is None else dict(alert),
    }
    return {
        "name": name,
        **({"title": title_words} if title_words else {}),
        "source": source,
        "algorithms": [],
        "existing_models": existing,
        "analysis": _without_unset(analysis),
    }
