"""The keys of a sensitivity analysis: how they are merged into the main study's, and how they are put in words.

A sensitivity analysis is a variant of a study: the same study with some keys changed. Mappings merge, any other value
replaces the main study's, and null restores a key's default.
"""

import re
from pathlib import Path
from typing import Any

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import nearest

MAX_VARIANTS = 20
MAIN = "main"
"""The name that stands for the unchanged study in results that list it beside its sensitivity analyses."""
SENSITIVITY = "sensitivity"
"""The name of the folder of the sensitivity analyses' results, and the prefix of their Dagster assets' names."""
VARIANT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_]{0,39}")
"""A name that can serve as a folder's name and as a part of a Dagster asset's key."""
SHARED_KEYS = ("name", "compute", "schedule", "folder", "notify", "stale_after_days")
"""The top-level keys of a study file that apply to the whole run, so that no sensitivity analysis may change them."""
MAIN_ONLY_KEYS = ("sensitivity_analyses", "existing_models", "title")
"""The top-level keys of a study file that a sensitivity analysis neither takes from the main study nor may set."""
OUTCOME_KEYS = ("outcome", "positive", "long_stay_days")
"""The keys under `source` that say which outcome is predicted."""
MOST_ITEMS_NAMED = 6
LONGEST_VALUE = 80


def inherited(keys: Json) -> Json:
    """Return a study's settings without those that only the main study has, such as `existing_models`.

    A sensitivity analysis applies its changes to these remaining settings.
    """
    return {key: value for key, value in keys.items() if key not in MAIN_ONLY_KEYS}


def merged(keys: Json, changes: Json) -> Json:
    """Return `keys` with `changes` applied: mappings merge, None removes a key, and any other value replaces one."""
    result = dict(keys)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            before = keys.get(key)
            result[key] = merged(before if isinstance(before, dict) else {}, value)
        else:
            result[key] = value
    return result


def changes_between(before: Json, after: Json) -> Json:
    """Return the fewest changes with which `merged` turns `before` into `after`. None counts as an absent key."""
    changes: Json = {}
    for key in before | after:
        old = before.get(key)
        new = after.get(key)
        if old == new:
            continue
        if isinstance(new, dict):
            changes[key] = changes_between(old if isinstance(old, dict) else {}, new)
        else:
            changes[key] = new
    return changes


def _require_known_nulls(place: str, changes: Json, settings: Json) -> None:
    """Raise a ValueError if `changes` sets a key to None that is not in `settings`, at any depth.

    None asks for a key's default, so a misspelt key would otherwise be ignored in silence. `place` is the dotted path
    of `changes` in the study file, for the message.
    """
    for key, value in changes.items():
        if value is None and key not in settings:
            raise ValueError(f"{place}: the main study has no key '{key}' to restore. {nearest(str(key), settings)}")
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            _require_known_nulls(f"{place}.{key}", value, settings[key])


def require_valid_changes(changes_by_name: dict[str, Json], settings: Json) -> None:
    """Raise a ValueError if a sensitivity analysis has an unusable name, or changes a key that may not vary.

    `settings` are the main study's keys, with all their defaults filled in.
    """
    taken = {MAIN}
    for name, changes in changes_by_name.items():
        place = f"sensitivity_analyses.{name}"
        if not VARIANT_NAME.fullmatch(name):
            raise ValueError(f"{place}: the name becomes a folder's; use up to 40 letters, digits and '_'")
        if name.lower() in taken:
            raise ValueError(f"{place}: that name is taken, as '{MAIN}' is the main study and capitals do not count")
        taken.add(name.lower())
        for key in changes:
            if key in SHARED_KEYS:
                raise ValueError(f"{place}: '{key}' cannot vary, as it holds for the whole run; set it at the top")
            if key in MAIN_ONLY_KEYS:
                raise ValueError(f"{place}: only the main study can have '{key}'")
        _require_known_nulls(place, changes, settings)


def _value_in_words(value: Any) -> str:
    """Return a setting's value as a short text. A path is given by its last part, since reports are shared."""
    if value is None:
        return "none"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, Path):
        return value.name
    if isinstance(value, tuple):
        return " to ".join(map(_value_in_words, value))
    if isinstance(value, list):
        items = [_value_in_words(item) for item in value[:MOST_ITEMS_NAMED]]
        if len(value) > MOST_ITEMS_NAMED:
            items.append(f"and {len(value) - MOST_ITEMS_NAMED} more")
        return ", ".join(items) or "none"
    if isinstance(value, dict):
        # An entry of `algorithms` is known by its name.
        return str(value["name"]) if "name" in value else _value_in_words(list(value))
    text = " ".join(str(value).split())
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}..."


def _list_change_in_words(before: list[Any], after: list[Any]) -> str:
    """Return what a list has lost, gained and changed, as in "without age; with weight"."""
    old = {_value_in_words(item): item for item in before}
    new = {_value_in_words(item): item for item in after}
    groups = {
        "without": [name for name in old if name not in new],
        "with": [name for name in new if name not in old],
        "other settings for": [name for name in new if name in old and new[name] != old[name]],
    }
    phrases = [f"{opening} {_value_in_words(names)}" for opening, names in groups.items() if names]
    return "; ".join(phrases) or "another order"


def changes_in_words(before: Json, after: Json) -> dict[str, str]:
    """Return each setting that differs, by its dotted key, as in {"source.window_hours": "12 in place of 24"}."""
    described: dict[str, str] = {}
    for key in before | after:
        old = before.get(key)
        new = after.get(key)
        if old == new:
            continue
        if isinstance(new, dict):
            nested = changes_in_words(old if isinstance(old, dict) else {}, new)
            described |= {f"{key}.{inner}": text for inner, text in nested.items()}
        elif isinstance(old, list) and isinstance(new, list):
            described[key] = _list_change_in_words(old, new)
        elif old is None or isinstance(old, dict) or _value_in_words(old) == _value_in_words(new):
            described[key] = _value_in_words(new)
        else:
            described[key] = f"{_value_in_words(new)} in place of {_value_in_words(old)}"
    return described
