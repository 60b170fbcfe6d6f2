"""Turns the `space` and `params` of an entry of `algorithms` into a search space, or into given hyperparameters."""

import inspect
from collections.abc import Iterable
from typing import Any

from rankshift_assets.config.study import AlgorithmConfig, Range
from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.learners.interface import Dimension, Learner, Space, between, one_of


def _dimension(configured: Range | list[Any], default: Dimension | None) -> Dimension:
    """Return one hyperparameter's search space, from the range or the list of choices that the study file gives.

    `default` is the learner's own space for it. The search still starts at that space's first value, if the study gives
    a range that holds the value.
    """
    if not isinstance(configured, Range):
        return one_of(*configured)
    first = default.first if default else None
    low = configured.low
    high = configured.high
    if isinstance(first, float):
        low = float(low)
        high = float(high)
    if not isinstance(first, int | float) or not low <= first <= high:
        first = None
    return between(low, high, first, log=configured.log)


def _known_names(entry: AlgorithmConfig, model_class: type, quick: bool) -> set[str] | None:
    """Return the names of the class's hyperparameters, or None if the class takes any name."""
    if issubclass(model_class, Learner):
        if entry.import_path:
            return {*model_class.space(quick), *entry.space}
        return set(model_class.allowed())
    arguments = inspect.signature(model_class).parameters
    takes_any_keyword = any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values())
    return None if takes_any_keyword else set(arguments)


def _require_valid(
    entry: AlgorithmConfig, model_class: type, quick: bool, key: str, values_by_name: dict[str, Iterable[Any]]
) -> None:
    """Raise an `InputError` for a hyperparameter that the class lacks, or a value that a built-in learner cannot take.

    `key` is the part of the study's entry that the values come from, such as "space".
    """
    place = f"algorithms.{entry.name}.{key}"
    known = _known_names(entry, model_class, quick)
    for name, values in values_by_name.items():
        if known is not None and name not in known:
            raise InputError(f"{place}: no hyperparameter '{name}'. {nearest(name, sorted(known))}")
        if entry.import_path or not issubclass(model_class, Learner):
            continue
        allowed = model_class.allowed()[name]
        for value in values:
            if not allowed.includes(value):
                raise InputError(f"{place}.{name}: {value!r} is not valid. It must be {allowed.words}.")


def search_space(entry: AlgorithmConfig, model_class: type, quick: bool) -> Space:
    """Return the class's default search space, with the dimensions that the study sets in place of the defaults."""
    extremes: dict[str, Iterable[Any]] = {
        name: (configured.low, configured.high) if isinstance(configured, Range) else configured
        for name, configured in entry.space.items()
    }
    _require_valid(entry, model_class, quick, "space", extremes)
    space = dict(model_class.space(quick)) if issubclass(model_class, Learner) else {}
    for name, configured in entry.space.items():
        space[name] = _dimension(configured, space.get(name))
    return space


def given_params(entry: AlgorithmConfig, model_class: type, quick: bool) -> dict[str, Json] | None:
    """Return the complete hyperparameters of an algorithm whose `params` the study gives, or None if it is to be tuned.

    The key "temporal" holds the values for splits by time, and "random" those for all other splits. A hyperparameter
    that `params` leaves out takes the value that the entry's `space` fixes, or else the class's default.
    """
    if entry.params is None:
        return None
    space = search_space(entry, model_class, quick)
    by_design = {}
    for design, given in entry.params.model_dump().items():
        if given is None:
            continue
        key = f"params.{design}"
        _require_valid(entry, model_class, quick, key, {name: [value] for name, value in given.items()})
        for name, dimension in space.items():
            is_fixed = dimension.distribution.single()
            has_default = name not in entry.space and dimension.first is not None
            if name not in given and not is_fixed and not has_default:
                raise InputError(
                    f"algorithms.{entry.name}.{key}: '{name}' is missing. Nothing is searched when 'params' is given,"
                    " so give its value."
                )
        params = {name: dimension.default for name, dimension in space.items()} | given
        conflict = model_class.conflict(params) if issubclass(model_class, Learner) else None
        if conflict:
            raise InputError(f"algorithms.{entry.name}.{key}: {conflict}.")
        by_design[design] = params
    return by_design
