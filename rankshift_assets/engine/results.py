"""Typed results, and their JSON."""

import hashlib
import json
import math
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import to_jsonable_python

Json = dict[str, Any]

Real = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""A number that may be undefined: NaN in Python, and null in JSON."""


def omitted_if_none() -> Any:
    """Return the default of a field that the JSON leaves out where it is None."""
    return Field(default=None, exclude_if=lambda value: value is None)


class Result(BaseModel):
    """An immutable result. A change to one that is published needs a step in `migrations`."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @classmethod
    def rows_of(cls, frame: pd.DataFrame) -> list[Self]:
        return [cls.model_validate(row) for row in frame.to_dict("records")]


def frame_of(rows: list[Any]) -> pd.DataFrame:
    return pd.DataFrame([row.model_dump() for row in rows])


def to_json(value: Any) -> Any:
    """Return `value` as JSON types; an undefined number becomes null."""
    text = json.dumps(to_jsonable_python(value, fallback=lambda number: number.tolist()))
    return json.loads(text, parse_constant=lambda _: None)


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(to_json(value), indent=1) + "\n")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(to_json(value), sort_keys=True).encode()).hexdigest()[:24]
