"""The `Learner` interface, its inputs, and the dimensions of a search space."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from rankshift_assets.learners.allowed_values import Allowed


class Diverged(ArithmeticError):
    """Raised when a fit gives risks that are not finite. During tuning, only the one trial fails.

    Example:
        >>> if not np.isfinite(loss):
        ...     raise rankshift.Diverged("the loss is not finite")
    """


@dataclass(frozen=True)
class Inputs:
    """The imputed and scaled predictors of some cases.

    For a sequence model, `numeric`, `codes` and `missing` hold only the static predictors.

    Attributes:
        numeric: The numeric predictors, as (cases, predictors).
        codes, levels: The categorical predictors as codes from 1, and each one's number of categories.
        values, mask: For a sequence model, the hourly means and whether each was measured, as (cases, hours, signals).
        missing, missing_of: The missing-value indicators, and the column of `numeric` that each belongs to.

    Example:
        >>> def predict(self, inputs):
        ...     return self.model.predict_proba(inputs.matrix())[:, 1]
    """

    numeric: np.ndarray
    """The numeric predictors, with shape (cases, predictors)."""
    codes: np.ndarray
    """The categorical predictors, with shape (cases, predictors). Each one's codes run from 1 to its `levels`."""
    levels: tuple[int, ...]
    """The number of categories of each categorical predictor."""
    values: np.ndarray | None = None
    """The hourly measurements, with shape (cases, hours, signals). An hour without a measurement has 0."""
    mask: np.ndarray | None = None
    """Booleans in the shape of `values`, which are true where a signal was measured."""
    missing: np.ndarray | None = None
    """Missing-value indicators, with shape (cases, indicators), which are true where a number was imputed."""
    missing_of: tuple[int, ...] = ()
    """For each missing-value indicator, the column of `numeric` that it belongs to."""

    def __len__(self) -> int:
        return len(self.numeric)

    def __getitem__(self, rows: Any) -> "Inputs":
        arrays = {name: array[rows] for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        return replace(self, **arrays)

    def copy(self) -> "Inputs":
        return self[np.arange(len(self))]

    def matrix(self) -> np.ndarray:
        """Return one matrix of the numeric predictors, the one-hot categories and the missing-value indicators."""
        one_hot = [self.codes[:, [column]] == np.arange(1, count + 1) for column, count in enumerate(self.levels)]
        indicators = [] if self.missing is None else [self.missing]
        return np.hstack([self.numeric, *one_hot, *indicators], dtype=np.float32)


@dataclass(frozen=True)
class Labelled:
    """The predictors and the outcomes of cases whose outcome is known.

    Attributes:
        inputs: The cases' predictors.
        outcome: Each case's outcome, as 1 or 0.
        weight: Each case's censoring weight, or None if no case was censored.

    Example:
        >>> def fit(self, train, validation):
        ...     self.model = LogisticRegression().fit(train.inputs.matrix(), train.outcome)
    """

    inputs: Inputs
    outcome: np.ndarray
    weight: np.ndarray | None = None
    """Each case's inverse-probability-of-censoring weight, times its class's weight if the study asks for those.

    It is None if no case was censored and the classes are not weighted.
    """
    patient: np.ndarray | None = None
    """An anonymous number for each case's patient. Tree models use it to count the patients who share a value."""
    class_weights: np.ndarray | None = None
    """The class weights [for negative cases, for positive cases], or None if the classes are not weighted.

    Each case's `weight` has already been multiplied by the weight of its class.
    """
    _derived: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def censoring_weight(self) -> np.ndarray | None:
        """Each case's censoring weight, which is `weight` with any class weight divided out, or None if `weight` is.

        Metrics such as the AUPRC must be computed with these weights.
        """
        if self.weight is None or self.class_weights is None:
            return self.weight
        return self.weight / self.class_weights[self.outcome.astype(int)]

    def balancing_weights(self) -> np.ndarray:
        """Return the factors for the outcomes 0 and 1 that give each class half of the cases' total weight."""
        totals = np.bincount(self.outcome.astype(int), self.weight, minlength=2)
        return totals.sum() / (2 * totals)

    def with_class_weights(self, class_weights: np.ndarray) -> "Labelled":
        """Return the same cases, with each one's weight multiplied by `class_weights[outcome]`."""
        factor = class_weights[self.outcome.astype(int)]
        weight = factor if self.weight is None else factor * self.weight
        return Labelled(self.inputs, self.outcome, weight, self.patient, class_weights)

    def copy(self) -> "Labelled":
        """Return a copy for a user's class, which may write to the arrays. The copy has no patient numbers."""
        weight = None if self.weight is None else self.weight.copy()
        return Labelled(self.inputs.copy(), self.outcome.copy(), weight, class_weights=self.class_weights)

    def resampled(self, seed: int) -> "Labelled":
        """Return an unweighted systematic resample, in which a case's expected number of copies is its weight."""
        if self.weight is None:
            return self
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self.weight))
        copies = np.diff(np.floor(self.weight[order].cumsum() + rng.random()), prepend=0).astype(int)
        rows = np.sort(order.repeat(copies))
        return Labelled(self.inputs[rows], self.outcome[rows])

    def cached(self, name: str, derive: Callable[[], Any]) -> Any:
        """Return the result of `derive`, which is computed once under `name` and shared by all fits on these cases.

        The result must not depend on a fit's hyperparameters or seed.
        """
        if name not in self._derived:
            self._derived[name] = derive()
        return self._derived[name]


@dataclass(frozen=True)
class Dimension:
    """The range or the choices that tuning searches for one hyperparameter."""

    distribution: BaseDistribution
    first: Any = None
    """The value that the first trial takes. With None, the first trial draws a value at random."""

    @property
    def default(self) -> Any:
        """The hyperparameter's value without tuning: `first`, or the one number of a range with equal ends."""
        distribution = self.distribution
        if isinstance(distribution, FloatDistribution | IntDistribution) and distribution.single():
            return distribution.low
        return self.first


def between(low: float, high: float, first: float | None = None, *, log: bool = False) -> Dimension:
    """Return a range to search, which holds only integers if both ends are integers.

    Args:
        low, high: The ends of the range, which both belong to it.
        first: The value that the first trial takes. By default that trial draws one.
        log: Whether to search on a log scale.

    Example:
        >>> space = {"learning_rate": rankshift.between(0.001, 0.3, 0.05, log=True)}
    """
    if isinstance(low, int) and isinstance(high, int):
        return Dimension(IntDistribution(low, high, log=log), first)
    return Dimension(FloatDistribution(low, high, log=log), first)


def one_of(*choices: Any) -> Dimension:
    """Return choices to search.

    Args:
        choices: The values. The first trial takes the first one, and a single one fixes the hyperparameter.

    Example:
        >>> space = {"weights": rankshift.one_of("uniform", "distance")}
    """
    return Dimension(CategoricalDistribution(choices), choices[0])


Space = dict[str, Dimension]


class Learner(ABC):
    """One algorithm with one setting of its hyperparameters.

    With the same cases, hyperparameters, seed and number of threads, a learner must give the same risks.

    Args:
        params: One value for each hyperparameter of `space`.
        seed: The seed for all of the fit's random draws.
        threads: The number of threads that the fit may use.

    Example:
        >>> class Prevalence(rankshift.Learner):
        ...     def fit(self, train, validation):
        ...         self.risk = train.outcome.mean()
        ...     def predict(self, inputs):
        ...         return np.full(len(inputs), self.risk)
    """

    family: ClassVar[str] = "user's own"
    """The kind of model, such as "boosted trees", by which the report groups algorithms."""
    hourly: ClassVar[bool] = False
    """Whether the learner reads hourly measurements instead of one row of summary features for each case."""
    version: ClassVar[int] = 1
    """The version of the learner's code. Stored trials and fits are reused until the version is raised."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """The packages that the learner uses. Installing another version of one of them refits the learner."""
    cost: ClassVar[int] = 1
    """The rough time of a fit, relative to other learners. A run starts the slowest learners first."""
    gpu: ClassVar[bool] = False
    """Whether the learner can train on a GPU. If so, its `device` is set to "cpu" or "cuda"."""
    device = "cpu"
    weighted: ClassVar[bool] = False
    """Whether `fit` uses the cases' weights. A subclass that overrides `fit` must set this attribute again."""

    def __init__(self, params: dict[str, Any], seed: int, threads: int = 1) -> None:
        self.params = params
        self.seed = seed
        self.threads = threads

    @classmethod
    def space(cls, quick: bool) -> Space:
        """Return the hyperparameters' search space. With `quick`, the space holds only small, fast models."""
        return {}

    @classmethod
    def allowed(cls) -> dict[str, Allowed]:
        """Return the valid values of each hyperparameter of a built-in learner, by the hyperparameter's name.

        A hyperparameter that is not in the default search space is optional, and a study may add it.
        """
        return {}

    @classmethod
    def conflict(cls, params: dict[str, Any]) -> str | None:
        """Return the reason why the hyperparameters `params` cannot be used together, or None if they can."""
        return None

    def takes_weights(self) -> bool:
        """Return whether `fit` uses the cases' weights. A learner that does not is given cases resampled by weight."""
        class_with_fit = next(base for base in type(self).__mro__ if "fit" in vars(base))
        return vars(class_with_fit).get("weighted", False)

    @abstractmethod
    def fit(self, train: Labelled, validation: Labelled) -> None:
        """Fit the model to `train`. The `validation` cases may be used only for early stopping."""

    @abstractmethod
    def predict(self, inputs: Inputs) -> np.ndarray:
        """Return each case's risk, between 0 and 1."""
