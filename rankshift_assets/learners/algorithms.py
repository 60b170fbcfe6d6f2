"""From a study's `algorithms` to learners with their search spaces."""

import contextlib
import inspect
import pkgutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from rankshift_assets.config.study import AlgorithmConfig, Range, Study
from rankshift_assets.engine.libraries import versions
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.versioned import Versioned
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.learners.catalogue import BUILT_IN, ENSEMBLE, OPTIONAL, OwnClassifier
from rankshift_assets.learners.ensemble import Ensemble
from rankshift_assets.learners.interface import Dimension, Learner, Space, between, one_of
from rankshift_assets.learners.user_code import UserCode, capture


class Algorithm(Versioned):
    """An algorithm as one study runs it."""

    version = 2
    libraries = ("numpy", "scipy")

    name: str
    learner: type[Learner]
    space: Space
    device: str = "cpu"
    own: UserCode | None = None
    classifier: type | None = None
    """The user's class, where it is a scikit-learn classifier and not a learner."""
    members: tuple[str, ...] = ()
    """The algorithms that it averages, if it is the ensemble."""

    def settings(self) -> Json:
        """Return the settings that change a fit, besides the hyperparameters."""
        settings: Json = {"device": self.device} if self.learner.gpu else {}
        if self.own:
            settings |= {"class": self.own.import_path, "source": self.own.digest, "packages": self.own.packages}
        return settings

    def code(self) -> list[Any]:
        """Return the versions that decide reuse, with those of any built-in learner that a user's class extends."""
        lineage = [vars(base)["version"] for base in self.learner.__mro__ if "version" in vars(base)]
        return [*super().code(), [each for each in lineage if isinstance(each, int)], versions(self.learner.libraries)]

    def running(self) -> AbstractContextManager[None]:
        """Return the context in which to build, fit and pickle a learner.

        It pins a user's modules to the run's start.
        """
        return self.own.running() if self.own else contextlib.nullcontext()

    def build(self, params: dict[str, Any], seed: int, threads: int) -> Learner:
        if self.classifier:
            return OwnClassifier(dict(params), seed, threads, self.classifier)
        learner = self.learner(dict(params), seed, threads)
        learner.device = self.device
        return learner


def _import(entry: AlgorithmConfig, own: UserCode) -> type:
    try:
        found = pkgutil.resolve_name(own.import_path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"algorithms.{entry.name}.class: cannot import '{entry.import_path}': {error}") from None
    if not inspect.isclass(found) or not (
        issubclass(found, Learner) or {"predict_proba", "get_params"} <= set(dir(found))
    ):
        raise InputError(
            f"algorithms.{entry.name}.class: '{entry.import_path}' is neither a scikit-learn classifier with"
            " predict_proba nor a subclass of rankshift_assets.Learner."
        )
    return found


def _dimension(given: Range | list[Any], standing: Dimension | None) -> Dimension:
    if not isinstance(given, Range):
        return one_of(*given)
    first = standing.first if standing else None
    low = given.low
    high = given.high
    if isinstance(first, float):
        low = float(low)
        high = float(high)
    return between(low, high, first if isinstance(first, int | float) and low <= first <= high else None, log=given.log)


def _space(entry: AlgorithmConfig, kind: type, quick: bool) -> Space:
    """Return the class's own space, with the study's changes."""
    if issubclass(kind, Learner):
        space = dict(kind.space(quick))
        known = {*space, *entry.space} if entry.import_path else set(space)
    else:
        space = {}
        arguments = inspect.signature(kind).parameters
        open_ended = any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values())
        known = set(entry.space if open_ended else arguments)
    for name, given in entry.space.items():
        if name not in known:
            raise InputError(
                f"algorithms.{entry.name}.space: no hyperparameter '{name}'. {nearest(name, sorted(known))}"
            )
        space[name] = _dimension(given, space.get(name))
    return space


def _built_in(name: str) -> type[Learner]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name not in OPTIONAL:
        hint = nearest(name, [*BUILT_IN, *OPTIONAL, ENSEMBLE])
        raise InputError(f"algorithms: '{name}' is not built in, and has no 'class'. {hint}")
    needed = OPTIONAL[name].libraries
    if lacking := [library for library in needed if library not in versions(needed)]:
        raise InputError(
            f"algorithms: '{name}' needs the package {lacking[0]}. Install it with `pip install {lacking[0]}`, or"
            f" install rankshift with its '{name}' extra."
        )
    return OPTIONAL[name]


def _ensemble(entry: AlgorithmConfig, others: list[str]) -> Algorithm:
    if entry.space:
        raise InputError("algorithms.ensemble.space: it has no hyperparameters. 'members' says what it averages.")
    # In the order of the alphabet, so that the order of the study's list moves no digit.
    members = sorted(set(others if entry.members is None else entry.members))
    if unknown := [name for name in members if name not in others]:
        raise InputError(
            f"algorithms.ensemble.members: '{unknown[0]}' is not another of the study's algorithms."
            f" {nearest(unknown[0], others)}"
        )
    if len(members) < 2:
        raise InputError(
            f"algorithms: 'ensemble' averages two or more other algorithms, and has {''.join(members) or 'none'}"
            f"{' alone' if members else ''}. Name more, or leave it out."
        )
    return Algorithm(entry.name, Ensemble, {}, members=tuple(members))  # type: ignore[type-abstract]


def _algorithm(entry: AlgorithmConfig, own: UserCode | None, quick: bool, device: str) -> Algorithm:
    if entry.members is not None:
        raise InputError(f"algorithms.{entry.name}.members: only the built-in 'ensemble' has members.")
    if own is None:
        kind: type = _built_in(entry.name)
        space = _space(entry, kind, quick)
    else:
        if entry.name in BUILT_IN:
            raise InputError(f"algorithms: '{entry.name}' is a built-in name. Give your own class another.")
        with own.running():
            kind = _import(entry, own)
            space = _space(entry, kind, quick)
    if not issubclass(kind, Learner):
        return Algorithm(entry.name, OwnClassifier, space, own=own, classifier=kind)
    return Algorithm(entry.name, kind, space, device if kind.gpu else "cpu", own)


def user_code(study: Study) -> dict[str, UserCode]:
    """Return the code of the user's classes as it is now, by algorithm."""
    found = {}
    for entry in study.algorithms or ():
        if entry.import_path:
            values = [value for choices in entry.space.values() if isinstance(choices, list) for value in choices]
            texts = [value for value in values if isinstance(value, str)]
            found[entry.name] = capture(entry.import_path, study.folder, texts)
    return found


def user_code_and_data(study: Study, *, store: Path, results: Path) -> dict[str, UserCode]:
    """Return `user_code` with the data files that each class reads. Nothing in the folder `results` counts as one."""
    return {name: code.with_data(store, results) for name, code in user_code(study).items()}


def algorithms(study: Study, own: Mapping[str, UserCode], *, hourly: bool, device: str = "cpu") -> list[Algorithm]:
    """Return the study's algorithms. `hourly` says whether the source has the measurements for a sequence model."""
    fed = [AlgorithmConfig(name=name) for name, learner in BUILT_IN.items() if hourly or not learner.hourly]
    quick = study.budget.preset == "quick"
    entries = fed if study.algorithms is None else study.algorithms
    # A user's class may bear the name of the ensemble, or of an optional algorithm.
    trained = [entry.name for entry in entries if entry.name != ENSEMBLE or entry.import_path]
    chosen = [
        _algorithm(entry, own.get(entry.name), quick, device) if entry.name in trained else _ensemble(entry, trained)
        for entry in entries
    ]
    if starved := [algorithm.name for algorithm in chosen if algorithm.learner.hourly and not hourly]:
        raise InputError(f"algorithms: {', '.join(starved)} cannot run without 'source.measurements'.")
    return chosen
