"""Turns the `algorithms` of a study into learners with their search spaces."""

import contextlib
import inspect
import pkgutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from rankshift_assets.config.study import AlgorithmConfig, Study
from rankshift_assets.engine.libraries import versions
from rankshift_assets.engine.results import Json, digest
from rankshift_assets.engine.versioned import Versioned
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.learners.catalogue import BUILT_IN, ENSEMBLE, OPTIONAL, VARIANTS, OwnClassifier
from rankshift_assets.learners.ensemble import Ensemble
from rankshift_assets.learners.hyperparameters import given_params, search_space
from rankshift_assets.learners.import_scan import capture
from rankshift_assets.learners.interface import Learner, Space
from rankshift_assets.learners.user_code import UserCode
from rankshift_assets.learners.user_data import DataFile, record_files


class Algorithm(Versioned):
    """A learner class with the name, search space and device that a study gives it."""

    version = 2
    libraries = ("numpy", "scipy")

    name: str
    learner: type[Learner]
    space: Space
    device: str = "cpu"
    user_code: UserCode | None = None
    """The code of the class that the study names with `class`. A built-in algorithm has None."""
    classifier: type | None = None
    """The user's class, if that is a scikit-learn classifier and not a `Learner`."""
    members: tuple[str, ...] = ()
    """The names of the algorithms whose risks are averaged, if this algorithm is the ensemble."""
    variant: str | None = None
    """The name of the alternative form of a built-in algorithm that the study chose, or None for the usual form.

    An example is "reduced", for a smaller Temporal Fusion Transformer.
    """
    class_weights: bool = False
    """Whether training weights the cases so that both outcomes count alike. The risks are then no probabilities."""
    static_predictors: bool = True
    """False for a sequence model that reads the hourly tensor alone."""
    given_params: dict[str, Json] | None = None
    """The hyperparameters that the study fixes in place of tuning, or None if the algorithm is tuned.

    The key "temporal" holds the values for splits by time, and the key "random" those for all other splits.
    """

    def _lasting_settings(self) -> Json:
        settings: Json = {}
        if self.learner.gpu:
            settings["device"] = self.device
        if self.variant:
            settings["variant"] = self.variant
        if self.class_weights:
            settings["class_weights"] = "balanced"
        if not self.static_predictors:
            settings["static_predictors"] = False
        if self.user_code:
            settings["class"] = self.user_code.import_path
            settings["source"] = self.user_code.digest
            settings["packages"] = self.user_code.packages
        return settings

    def settings(self) -> Json:
        """Return the algorithm's options that can change a fit, such as device and variant, for the fit's cache key.

        The hyperparameters are not among them.
        """
        settings = self._lasting_settings()
        if self.user_code and self.user_code.only_for_run:
            settings["only_for_run"] = self.user_code.only_for_run
        return settings

    def code(self) -> list[Any]:
        """Return the versions of the learner, of each of its base classes, and of the libraries that it uses."""
        declared = [vars(base).get("version") for base in self.learner.__mro__]
        learner_versions = [version for version in declared if isinstance(version, int)]
        return [*super().code(), learner_versions, versions(self.learner.libraries)]

    def code_digest(self) -> str:
        """Return a digest of the algorithm's code, libraries and listed data files, for comparing two runs."""
        return digest([self.code(), self._lasting_settings()])

    def running(self) -> AbstractContextManager[None]:
        """Return the context manager inside which a learner must be built, fitted, pickled and used.

        Inside it, a user's modules are imported as they were when the run started.
        """
        return self.user_code.running() if self.user_code else contextlib.nullcontext()

    def build(self, params: dict[str, Any], seed: int, threads: int) -> Learner:
        """Return an unfitted learner with the hyperparameters `params`."""
        if self.classifier:
            return OwnClassifier(dict(params), seed, threads, self.classifier)
        learner = self.learner(dict(params), seed, threads)
        learner.device = self.device
        return learner


def _import_class(entry: AlgorithmConfig, code: UserCode) -> type:
    try:
        imported = pkgutil.resolve_name(code.import_path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"algorithms.{entry.name}.class: cannot import '{entry.import_path}': {error}") from None
    is_classifier = {"predict_proba", "get_params"} <= set(dir(imported))
    if inspect.isclass(imported) and (issubclass(imported, Learner) or is_classifier):
        return imported
    raise InputError(
        f"algorithms.{entry.name}.class: '{entry.import_path}' is neither a scikit-learn classifier with"
        " predict_proba nor a subclass of rankshift_assets.Learner."
    )


def _built_in_learner(name: str) -> type[Learner]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name not in OPTIONAL:
        hint = nearest(name, [*BUILT_IN, *OPTIONAL, ENSEMBLE])
        raise InputError(f"algorithms: '{name}' is not built in, and has no 'class'. {hint}")
    learner = OPTIONAL[name]
    installed = versions(learner.libraries)
    for library in learner.libraries:
        if library not in installed:
            raise InputError(
                f"algorithms: '{name}' needs the package {library}. Install it with `pip install {library}`, or"
                f" install rankshift with its '{name}' extra."
            )
    return learner


def _variant_learner(entry: AlgorithmConfig, variant: str) -> type[Learner]:
    place = f"algorithms.{entry.name}.variant"
    if entry.name not in VARIANTS:
        raise InputError(f"{place}: only {' and '.join(VARIANTS)} have variants.")
    variants = VARIANTS[entry.name]
    if variant not in variants:
        raise InputError(f"{place}: there is no '{variant}'. Give {' or '.join(variants)}, or leave the key out.")
    return variants[variant]


def _ensemble(entry: AlgorithmConfig, others: list[str]) -> Algorithm:
    if entry.space or entry.params:
        key = "space" if entry.space else "params"
        raise InputError(f"algorithms.ensemble.{key}: it has no hyperparameters. 'members' says what it averages.")
    if entry.variant or entry.class_weights != "none" or not entry.static_predictors:
        raise InputError(
            "algorithms.ensemble: it is not trained. Set 'variant', 'class_weights' and 'static_predictors' on its"
            " members."
        )
    # The members are sorted, because the order of a sum changes its last digits.
    members = sorted(set(others if entry.members is None else entry.members))
    for member in members:
        if member not in others:
            raise InputError(
                f"algorithms.ensemble.members: '{member}' is not another of the study's algorithms."
                f" {nearest(member, others)}"
            )
    if len(members) < 2:
        too_few = f"{members[0]} alone" if members else "none"
        raise InputError(
            f"algorithms: 'ensemble' averages two or more other algorithms, and has {too_few}. Name more, or leave it"
            " out."
        )
    return Algorithm(entry.name, Ensemble, {}, members=tuple(members))  # type: ignore[type-abstract]


def _trained_algorithm(entry: AlgorithmConfig, code: UserCode | None, quick: bool, device: str) -> Algorithm:
    if entry.members is not None:
        raise InputError(f"algorithms.{entry.name}.members: only the built-in 'ensemble' has members.")
    if code and entry.name in BUILT_IN:
        raise InputError(f"algorithms: '{entry.name}' is a built-in name. Give your own class another.")
    with code.running() if code else contextlib.nullcontext():
        model_class = _import_class(entry, code) if code else _built_in_learner(entry.name)
        if entry.variant:
            model_class = _variant_learner(entry, entry.variant)
        space = search_space(entry, model_class, quick)
        params = given_params(entry, model_class, quick)
    learner = model_class if issubclass(model_class, Learner) else OwnClassifier
    if not entry.static_predictors and not learner.hourly:
        raise InputError(
            f"algorithms.{entry.name}.static_predictors: only a sequence model can do without them. To leave predictors"
            " out, use 'source.drop_predictors'."
        )
    return Algorithm(
        entry.name,
        learner,
        space,
        device=device if learner.gpu else "cpu",
        user_code=code,
        classifier=None if learner is model_class else model_class,
        variant=entry.variant,
        class_weights=entry.class_weights == "balanced",
        static_predictors=entry.static_predictors,
        given_params=params,
    )


def user_code(study: Study) -> dict[str, UserCode]:
    """Return the current code of each class that the study names, by algorithm, without the class's data files."""
    entries = study.algorithms or ()
    return {entry.name: capture(entry.import_path, study.folder) for entry in entries if entry.import_path}


def _data_files(entry: AlgorithmConfig, folder: Path, results: Path) -> list[DataFile]:
    files = []
    for key, paths in (("reads", entry.reads), ("reads_in_fit", entry.reads_in_fit)):
        for path in paths or ():
            try:
                files += record_files(path, folder, results, needed_to_predict=key == "reads")
            except (InputError, OSError) as error:
                raise InputError(f"algorithms.{entry.name}.{key}: {error}") from None
    return files


def user_code_and_data(study: Study, *, results: Path, run_id: str) -> dict[str, UserCode]:
    """Return the current code of each class that the study names, by algorithm, with its data files' checksums.

    A class whose data files the study does not list is tied to `run_id`, so no other run reuses its fits. `results` is
    the folder to which the study writes.
    """
    classes = {}
    for entry in study.algorithms or ():
        if not entry.import_path:
            continue
        code = capture(entry.import_path, study.folder)
        if entry.may_read_unlisted_files:
            classes[entry.name] = code.model_copy(update={"only_for_run": run_id})
        else:
            files = _data_files(entry, study.folder, results)
            checksums = sorted([file.path, file.sha256] for file in files)
            classes[entry.name] = code.model_copy(update={"data": files, "digest": digest([code.digest, checksums])})
    return classes


def algorithms(
    study: Study, user_classes: Mapping[str, UserCode], *, hourly: bool, device: str = "cpu"
) -> list[Algorithm]:
    """Return the study's algorithms. `hourly` says whether the source has the measurements for a sequence model."""
    entries = study.algorithms
    if entries is None:
        entries = [AlgorithmConfig(name=name) for name, learner in BUILT_IN.items() if hourly or not learner.hourly]
    quick = study.budget.preset == "quick"
    # A user's class may be named "ensemble", and is then trained like any other class.
    trained_names = [entry.name for entry in entries if entry.name != ENSEMBLE or entry.import_path]
    chosen = []
    for entry in entries:
        if entry.name in trained_names:
            chosen.append(_trained_algorithm(entry, user_classes.get(entry.name), quick, device))
        else:
            chosen.append(_ensemble(entry, trained_names))
    sequence_models = [algorithm.name for algorithm in chosen if algorithm.learner.hourly]
    if sequence_models and not hourly:
        raise InputError(f"algorithms: {', '.join(sequence_models)} cannot run without 'source.measurements'.")
    return chosen
