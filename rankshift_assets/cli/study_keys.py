"""Where to set the study keys that a refusal names, for the commands that take no study file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rankshift_assets.errors import InputError
from rankshift_assets.sources.tables.config import MeasurementsConfig, TablesConfig

QUOTED = re.compile(r"(?<!column )'(source\.)?(\w+)['.:]")
KEYS = {*TablesConfig.model_fields, *MeasurementsConfig.model_fields}
LIKE_COLUMNS = {"outcome", "time", "site", "signal", "value", "timestamp", "start"}
"""Without `source.` before it, such a word is more likely the name of a column."""


def keys_named_in(message: str) -> list[str]:
    words = [word for prefix, word in QUOTED.findall(message) if prefix or word not in LIKE_COLUMNS]
    return [word for word in dict.fromkeys(words) if word in KEYS]


@contextmanager
def saying_where_keys_go(options: Sequence[str], advice: str) -> Iterator[None]:
    """Add to a refusal the option for each key that is among `options`, and the `advice` if it names another key."""
    try:
        yield
    except InputError as error:
        if not (keys := keys_named_in(str(error))):
            raise
        notes = [f"In this command, '{key}' is --{key.replace('_', '-')}." for key in keys if key in options]
        if others := [key for key in keys if key not in options]:
            notes.append(f"This command has no option for {' or '.join(map(repr, others))}. {advice}")
        raise InputError(f"{error}\n{' '.join(notes)}") from None
