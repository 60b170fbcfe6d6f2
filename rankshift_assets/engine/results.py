"""The base class of typed results, and their conversion to JSON."""

import hashlib
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import to_jsonable_python

Json = dict[str, Any]

Real = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""A number that may be undefined. An undefined one is NaN in Python, and null in JSON."""


def omitted_if_none() -> Any:
    """Declare an optional field whose key is left out of the JSON when its value is None."""
    return Field(default=None, exclude_if=lambda value: value is None)


class Result(BaseModel):
    """An immutable, typed result. An unknown key is an error, so that no value is dropped for want of a field.

    A change to the fields of a result that users have stored needs a step in `migrations`.
    """

    # There are hundreds of result types and a process uses few, so each type's validator is built on first use.
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, extra="forbid", defer_build=True)

    @classmethod
    def rows_of(cls, frame: pd.DataFrame) -> list[Self]:
        """Return one result for each row of a data frame whose columns are the fields."""
        return [cls.model_validate(row) for row in frame.to_dict("records")]


def frame_of(rows: Sequence[BaseModel]) -> pd.DataFrame:
    """Return a data frame with a row for each result, and a column for each field."""
    return pd.DataFrame([row.model_dump() for row in rows])


def to_json(value: Any) -> Any:
    """Return `value` as dictionaries, lists, text and numbers. NaN and infinities become None."""
    text = json.dumps(to_jsonable_python(value, fallback=lambda number: number.tolist()))
    return json.loads(text, parse_constant=lambda _: None)


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(to_json(value), indent=1) + "\n")


def digest(value: Any) -> str:
    """Return 24 hexadecimal digits of the SHA-256 of `value` as JSON. The order of a mapping's keys has no effect."""
    return digest_of_json(to_json(value))


def digest_of_json(value: Any) -> str:
    """Return the `digest` of a value that consists only of dictionaries, lists, text, finite numbers and None."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
