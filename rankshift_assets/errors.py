"""The errors that a user is meant to read."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Input that rankshift refuses. The message names the cause and the cure, and holds no patient row."""


class RunFailed(RuntimeError):
    """A run that stopped for a cause other than its input."""


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known word, or lists them where none is close."""
    spellings = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(word.casefold(), spellings, n=1):
        return f"Did you mean '{spellings[close[0]]}'?"
    names = list(spellings.values())
    return f"Known: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
