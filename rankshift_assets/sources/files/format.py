"""The study key `source.format`, which gives the details of a file's format that cannot be detected."""

import codecs
import re
from typing import Annotated, Literal

import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field

from rankshift_assets.sources.config import ConfigModel, column_key


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"'{name}' is not an encoding. Examples are utf-8, cp1252 and cp1251") from None


def _tab_from_name(value: object) -> object:
    return "\t" if value in ("tab", "\\t") else value


def _has_year(pattern: str) -> str:
    if not re.search("%[YyG]", pattern):
        raise ValueError("write it with a year, in the codes of strptime, as in %d/%m/%Y %H:%M")
    pd.to_datetime([""], format=pattern, errors="coerce")  # pandas raises a ValueError for an unknown code.
    return pattern


DateFormat = Annotated[str, AfterValidator(_has_year)]


class FileFormat(ConfigModel):
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    delimiter: Annotated[str, BeforeValidator(_tab_from_name), Field(pattern=r"^[\t -!#-~]$")] | None = None
    decimal: Literal[".", ","] | None = None
    date_format: DateFormat | dict[str, DateFormat] | None = None
    """A `strptime` format that is tried on every column of dates, or a mapping from column names to formats."""
    sheet: str | None = None

    def of_dates(self, column: str) -> str | None:
        """Return the `strptime` format that the study gives for the named column, or None if it gives none."""
        if not isinstance(self.date_format, dict):
            return self.date_format
        for name, date_format in self.date_format.items():
            if column_key(name) == column_key(column):
                return date_format
        return None
