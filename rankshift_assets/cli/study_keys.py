"""Tells the user of a command without a study file where to set a study key that an error message names."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rankshift_assets.errors import InputError
from rankshift_assets.sources.tables.config import MeasurementsConfig, TablesConfig

QUOTED = re.compile(r"(?<!column )'(source\.)?(\w+)['.:]")
"""Matches a quoted word in an error message, unless the message calls the word a column."""
KEYS = {*TablesConfig.model_fields, *MeasurementsConfig.model_fields}
"""The keys that a study file can have in the `source` section for tables."""
LIKE_COLUMNS = {"outcome", "time", "site", "signal", "value", "timestamp", "start"}
"""The study keys that are also common names of columns. They count as keys only with the prefix `source.`."""
IN_THE_MODELS_STUDY = "Correct the data, or set the key in the study that made the model, and export it again."


def keys_named_in(message: str) -> list[str]:
    """Return the study keys that an error message quotes, each once."""
    words = [word for prefix, word in QUOTED.findall(message) if prefix or word not in LIKE_COLUMNS]
    return [word for word in dict.fromkeys(words) if word in KEYS]


@contextmanager
def saying_where_keys_go(options: Sequence[str], advice: str) -> Iterator[None]:
    """Add a note to any `InputError` from the block whose message names study keys.

    For a key that is listed in `options`, the note gives the command-line option. For other keys it gives `advice`.
    """
    try:
        yield
    except InputError as error:
        keys = keys_named_in(str(error))
        if not keys:
            raise
        notes = [f"In this command, '{key}' is --{key.replace('_', '-')}." for key in keys if key in options]
        if others := [key for key in keys if key not in options]:
            notes.append(f"This command has no option for {' or '.join(map(repr, others))}. {advice}")
        raise InputError(f"{error}\n{' '.join(notes)}") from None
