"""The base class of a study file's sections, and the value types that they share."""

import datetime as dt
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
    return ((info.context or {}).get("folder", Path.cwd()) / path.expanduser()).absolute()


def as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str | int | float) else value


def _to_text(value: Any) -> Any:
    return str(value) if isinstance(value, bool | dt.date) else value


def lowered(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


UserPath = Annotated[Path, AfterValidator(_relative_to_study)]
NameList = Annotated[list[str], BeforeValidator(as_list), Field(max_length=MAX_PREDICTORS)]
Word = Annotated[str, BeforeValidator(_to_text)]
"""A value of a table's cell, whatever YAML took it for."""
Words = Annotated[list[Word], BeforeValidator(as_list), Field(max_length=1000)]
WindowHours = Annotated[int, Field(ge=1, le=MAX_WINDOW_HOURS)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class ConfigModel(BaseModel):
    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key '{key}'. {nearest(str(key), known)}")
        return data


def column_key(name: str) -> str:
    """Return a column's name without differences of letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip()).casefold()
