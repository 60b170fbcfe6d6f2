"""The `Learner` interface, its inputs, and the dimensions of a search space."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution


class Diverged(ArithmeticError):
    """The fit gave no finite risks. In tuning this is a failed trial."""


@dataclass(frozen=True)
class Inputs:
    """Imputed and scaled predictors.

    `numeric` is (cases, numbers). `codes` is (cases, categorical columns), from 1 to `levels[column]`. `missing` is
    (cases, indicators): whether the number at position `missing_of[indicator]` was imputed. For a sequence model
    these hold the static predictors, `values` is (cases, hours, signals), and `mask` is true where a value was
    observed; the other values are 0.
    """

    numeric: np.ndarray
    codes: np.ndarray
    levels: tuple[int, ...]
    values: np.ndarray | None = None
    mask: np.ndarray | None = None
    missing: np.ndarray | None = None
    missing_of: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.numeric)

    def __getitem__(self, rows: Any) -> "Inputs":
        arrays = {name: array[rows] for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        return replace(self, **arrays)

    def copy(self) -> "Inputs":
        return self[np.arange(len(self))]

    def matrix(self) -> np.ndarray:
        """Return the numbers, the one-hot categories, and the indicators of what was missing."""
        one_hot = [self.codes[:, [at]] == np.arange(1, count + 1) for at, count in enumerate(self.levels)]
        indicators = [] if self.missing is None else [self.missing]
        return np.hstack([self.numeric, *one_hot, *indicators], dtype=np.float32)


@dataclass(frozen=True)
class Labelled:
    """Cases whose outcome is known. `weight` is None unless some were censored, and these stand in for them."""

    inputs: Inputs
    outcome: np.ndarray
    weight: np.ndarray | None = None
    patient: np.ndarray | None = None
    """A number for each case's patient, which is not their id. The built-in trees pool values by it."""
    _derived: dict[str, Any] = field(default_factory=dict, repr=False)

    def copy(self) -> "Labelled":
        return Labelled(self.inputs.copy(), self.outcome.copy(), None if self.weight is None else self.weight.copy())

    def resampled(self, seed: int) -> "Labelled":
        """Return unweighted cases, each repeated as often as its weight says on average (systematic resampling)."""
        if self.weight is None:
            return self
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self.weight))
        copies = np.diff(np.floor(self.weight[order].cumsum() + rng.random()), prepend=0).astype(int)
        rows = np.sort(order.repeat(copies))
        return Labelled(self.inputs[rows], self.outcome[rows])

    def cached(self, name: str, derive: Callable[[], Any]) -> Any:
        """Return what `derive` gives, cached for later fits on these cases. It must not depend on a fit's settings."""
        if name not in self._derived:
            self._derived[name] = derive()
        return self._derived[name]


@dataclass(frozen=True)
class Dimension:
    """One hyperparameter: where tuning looks, and the value that the first trial takes if it lies there."""

    distribution: BaseDistribution
    first: Any = None


def between(low: float, high: float, first: float | None = None, *, log: bool = False) -> Dimension:
    """Return a range to search: of integers if both ends are. `first` is the first trial's value."""
    if isinstance(low, int) and isinstance(high, int):
        return Dimension(IntDistribution(low, high, log=log), first)
    return Dimension(FloatDistribution(low, high, log=log), first)


def one_of(*choices: Any) -> Dimension:
    """Return a categorical choice to search. The first trial takes the first, and a single choice fixes the value."""
    return Dimension(CategoricalDistribution(choices), choices[0])


Space = dict[str, Dimension]


class Learner(ABC):
    """One algorithm with one setting of its hyperparameters. The same seed and threads give the same risks."""

    family: ClassVar[str] = "user's own"
    hourly: ClassVar[bool] = False
    """Whether it reads the hourly tensor instead of the summary table."""
    version: ClassVar[int] = 1
    """Stored trials and fits are reused until it is raised."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """Packages whose exact version counts in the same way."""
    cost: ClassVar[int] = 1
    """Rough relative time of a fit. The costliest work starts first."""
    gpu: ClassVar[bool] = False
    """Whether it uses `device`, which is then "cpu" or "cuda"."""
    device = "cpu"
    weighted: ClassVar[bool] = False
    """Whether the `fit` of this very class uses `weight`. A subclass with a `fit` of its own does not inherit it."""

    def __init__(self, params: dict[str, Any], seed: int, threads: int = 1) -> None:
        self.params = params
        self.seed = seed
        self.threads = threads

    @classmethod
    def space(cls, quick: bool) -> Space:
        """Return the search space. `quick` asks for small models."""
        return {}

    def takes_weights(self) -> bool:
        """Return whether `fit` uses the cases' weights. If not, it is given cases that were resampled by weight."""
        fitting = next(kind for kind in type(self).__mro__ if "fit" in vars(kind))
        return vars(fitting).get("weighted", False)

    @abstractmethod
    def fit(self, train: Labelled, validation: Labelled) -> None:
        """Learn from `train`. `validation` may only decide when to stop."""

    @abstractmethod
    def predict(self, inputs: Inputs) -> np.ndarray:
        """Return each case's risk, between 0 and 1."""
