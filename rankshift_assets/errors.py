"""The errors that a user is meant to read, and a way to report several at once."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar


class InputError(ValueError):
    """Input that rankshift refuses. The message names the cause and what to do, and holds no patient row."""


class AlarmRaised(Exception):
    """The results are published, and an existing model has raised the alarm."""


class RunFailed(RuntimeError):
    """A run that stopped for a cause other than its input."""


class DiskFull(OSError):
    """A lack of space. Its `strerror` is the whole message, with the path that could not be written."""

    def __str__(self) -> str:
        return str(self.strerror)


def nearest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known word, or lists them where none is close."""
    spellings = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(word.casefold(), spellings, n=1):
        return f"Did you mean '{spellings[close[0]]}'?"
    names = list(spellings.values())
    return f"Known: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


MOST_LISTED = 60
T = TypeVar("T")


class ErrorCollector:
    """Gathers the lines of several input errors, each once, to raise them together."""

    def __init__(self) -> None:
        self.found: dict[str, None] = {}

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.found |= dict.fromkeys(str(error).splitlines())

    def each(self, names: Iterable[str], read: Callable[[str], T]) -> dict[str, T]:
        """Return what `read` gives for each name, and note the errors of those that it refuses."""
        found = {}
        for name in names:
            with self.noted():
                found[name] = read(name)
        return found

    def refuse(self) -> None:
        if lines := list(self.found):
            more = ["More faults follow these."] if len(lines) > MOST_LISTED else []
            raise InputError("\n".join(lines[:MOST_LISTED] + more))
