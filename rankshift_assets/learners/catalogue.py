"""From a study's `algorithms` to learners with their search spaces."""

import hashlib
import inspect
import pkgutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rankshift_assets.errors import InputError, nearest
from rankshift_assets.learners import boosters, classic, neural
from rankshift_assets.learners.interface import Dimension, Learner, Space, between, one_of
from rankshift_assets.steps import Json
from rankshift_assets.store import versions
from rankshift_assets.study import Algorithm, Range, Study

BUILT_IN: dict[str, type[Learner]] = {
    "logistic_regression": classic.LogisticRegression,
    "random_forest": classic.RandomForest,
    "xgboost": boosters.XGBoost,
    "lightgbm": boosters.LightGBM,
    "catboost": boosters.CatBoost,
    "mlp": neural.MLP,
    "ft_transformer": neural.FTTransformer,
    "lstm": neural.LSTM,
    "gru_d": neural.GRUD,
    "tft": neural.TFT,
}


class OwnClassifier(classic.ScikitLearner):
    """Any scikit-learn classifier, with the hyperparameters as its arguments."""

    def __init__(self, params: dict[str, Any], seed: int, threads: int, kind: type) -> None:
        super().__init__(params, seed, threads)
        self.kind = kind

    def classifier(self) -> Any:
        model = self.kind(**self.params)
        seeds = [name for name in model.get_params() if name.endswith("random_state") and name not in self.params]
        return model.set_params(**dict.fromkeys(seeds, self.seed))


@dataclass(frozen=True)
class Contender:
    """An algorithm as one study runs it. `identity` is what, beside rankshift's code, makes its fits differ."""

    name: str
    learner: type[Learner]
    space: Space
    identity: Json
    classifier: type | None = None

    def build(self, params: dict[str, Any], seed: int, threads: int) -> Learner:
        if self.classifier:
            return OwnClassifier(params, seed, threads, self.classifier)
        learner = self.learner(params, seed, threads)
        learner.device = self.identity.get("device", "cpu")
        return learner


def _import(entry: Algorithm, folder: Path) -> type:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        found = pkgutil.resolve_name(entry.import_path or "")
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


def _own_identity(kind: type) -> Json:
    """The text of each file that the class and its bases come from, and the versions of their packages."""
    modules = [
        sys.modules[base.__module__] for base in kind.__mro__ if not base.__module__.startswith("rankshift_assets.")
    ]
    files = sorted(
        {path for module in modules if (path := getattr(module, "__file__", None)) and module.__name__ != "abc"}
    )
    packages = {module.__name__.partition(".")[0] for module in modules}
    return {
        "class": f"{kind.__module__}.{kind.__qualname__}",
        "source": hashlib.sha256(b"".join(Path(path).read_bytes() for path in files)).hexdigest(),
        "packages": {name: str(getattr(sys.modules[name], "__version__", "")) for name in sorted(packages)},
    }


def _dimension(given: Range | list[Any], standing: Dimension | None) -> Dimension:
    if not isinstance(given, Range):
        return one_of(*given)
    first = standing.first if standing else None
    low, high = given.low, given.high
    if isinstance(first, float):
        low, high = float(low), float(high)
    return between(low, high, first if isinstance(first, int | float) and low <= first <= high else None, log=given.log)


def _contender(entry: Algorithm, study: Study, device: str) -> Contender:
    if entry.import_path is None and entry.name not in BUILT_IN:
        raise InputError(
            f"algorithms: '{entry.name}' is not built in, and has no 'class'. {nearest(entry.name, BUILT_IN)}"
        )
    if entry.import_path and entry.name in BUILT_IN:
        raise InputError(f"algorithms: '{entry.name}' is a built-in name. Give your own class another.")
    kind = _import(entry, study.folder) if entry.import_path else BUILT_IN[entry.name]
    classifier = None if issubclass(kind, Learner) else kind
    learner = kind if issubclass(kind, Learner) else OwnClassifier
    space = learner.space(study.budget.preset == "quick")
    known = set(space)
    if classifier:
        arguments = inspect.signature(classifier).parameters
        open_ended = any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values())
        known = set(entry.space if open_ended else arguments)
    elif entry.import_path:
        known |= set(entry.space)
    for name, given in entry.space.items():
        if name not in known:
            raise InputError(
                f"algorithms.{entry.name}.space: no hyperparameter '{name}'. {nearest(name, sorted(known))}"
            )
        space[name] = _dimension(given, space.get(name))
    identity: Json = {"libraries": versions(("numpy", "optuna", "scikit-learn", *learner.libraries))}
    if learner.gpu:
        identity["device"] = device
    return Contender(
        entry.name, learner, space, identity | (_own_identity(kind) if entry.import_path else {}), classifier
    )


def contenders(study: Study, *, hourly: bool, device: str = "cpu") -> list[Contender]:
    """`hourly` says whether the source can feed a sequence model."""
    fed = [Algorithm(name=name) for name, learner in BUILT_IN.items() if hourly or not learner.hourly]
    chosen = [_contender(entry, study, device) for entry in study.algorithms or fed]
    if starved := [contender.name for contender in chosen if contender.learner.hourly and not hourly]:
        raise InputError(f"algorithms: {', '.join(starved)} cannot run without 'source.measurements'.")
    return chosen
