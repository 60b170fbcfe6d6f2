"""The base class of a study file's sections, and the value types that they share."""

import datetime as dt
import functools
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from rankshift_assets.errors import nearest

MAX_PREDICTORS = 5_000
MAX_SIGNALS = 500
MAX_WINDOW_HOURS = 720


def _relative_to_study(path: Path, info: ValidationInfo) -> Path:
    """Return a path as an absolute one. A relative path starts from the study file's folder, where that is known."""
    return ((info.context or {}).get("folder", Path.cwd()) / path.expanduser()).absolute()


def as_list(value: Any) -> Any:
    """Let a setting that takes a list be written as a single value, or be left blank for an empty list."""
    if value is None:
        return []
    if isinstance(value, str | int | float):
        return [value]
    return value


def _to_text(value: Any) -> Any:
    return str(value) if isinstance(value, bool | dt.date) else value


def lowered(value: Any) -> Any:
    """Return text in lower case, and any other value unchanged."""
    return value.lower() if isinstance(value, str) else value


UserPath = Annotated[Path, AfterValidator(_relative_to_study)]
"""A path in a study file. `~` is expanded, and a relative path starts from the study file's folder."""
NameList = Annotated[list[str], BeforeValidator(as_list), Field(max_length=MAX_PREDICTORS)]
Word = Annotated[str, BeforeValidator(_to_text)]
"""A value that a table's cell may hold, as text. A value that YAML read as a boolean or a date is turned into text."""
Words = Annotated[list[Word], BeforeValidator(as_list), Field(max_length=1000)]
WindowHours = Annotated[int, Field(ge=1, le=MAX_WINDOW_HOURS)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class ConfigModel(BaseModel):
    """The base class of a study file's sections. A section is immutable, and refuses a key that it does not know."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in known:
                raise ValueError(f"unknown key '{key}'. {nearest(str(key), known)}")
        return data


@functools.lru_cache(maxsize=2**15)
def column_key(name: str) -> str:
    """Return a column's name in a normal form, so that `Heart Rate` and `heart_rate` compare as equal."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip()).casefold()
