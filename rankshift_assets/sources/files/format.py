"""The study key `source.format`: what a file cannot settle by itself."""

import codecs
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from rankshift_assets.sources.config import ConfigModel


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"'{name}' is not an encoding. Examples are utf-8, cp1252 and cp1251") from None


def _tab(value: object) -> object:
    return "\t" if value in ("tab", "\\t") else value


class FileFormat(ConfigModel):
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    delimiter: Annotated[str, BeforeValidator(_tab), Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | dict[str, str] | None = None
    """A `strptime` format: of every column of dates that it reads, or by column."""
    sheet: str | None = None
