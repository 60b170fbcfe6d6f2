"""The values that a hyperparameter of a built-in learner can take, so that a study with any other is refused early."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Allowed:
    """A set of valid values for a hyperparameter. `first | second` is the union of two such sets."""

    words: str
    """A description of the values that completes the sentence "It must be ..."."""
    includes: Callable[[Any], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(f"{self.words}, or {other.words}", lambda value: self.includes(value) or other.includes(value))


def _numbers(words: str, condition: Callable[[float], bool]) -> Allowed:
    return Allowed(words, lambda value: type(value) in (int, float) and condition(value))


def whole_from(lowest: int, highest: int | None = None) -> Allowed:
    """Return the whole numbers from `lowest` on, up to `highest` if that is given."""
    if highest is None:
        return Allowed(f"a whole number, {lowest} or more", lambda value: type(value) is int and value >= lowest)
    words = f"a whole number from {lowest} to {highest}"
    return Allowed(words, lambda value: type(value) is int and lowest <= value <= highest)


def among(*names: str) -> Allowed:
    """Return the set that holds only these texts."""
    return Allowed(" or ".join(names), lambda value: value in names)


COUNT = whole_from(1)
POSITIVE = _numbers("a finite number above 0", lambda value: 0 < value < float("inf"))
NOT_NEGATIVE = _numbers("a finite number, 0 or more", lambda value: 0 <= value < float("inf"))
SHARE = _numbers("a number above 0 and at most 1", lambda value: 0 < value <= 1)
ZERO_TO_ONE = _numbers("a number from 0 to 1", lambda value: 0 <= value <= 1)
DROPOUT = _numbers("a number from 0 to below 1", lambda value: 0 <= value < 1)
TRUE_OR_FALSE = Allowed("true or false", lambda value: isinstance(value, bool))
NULL = Allowed("null", lambda value: value is None)
