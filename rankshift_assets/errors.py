"""The errors that a user is meant to read, and a way to report several at once."""

import difflib
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar


class InputError(ValueError):
    """Input that rankshift refuses. The message names the cause and what to do, and holds no patient row.

    Example:
        >>> try:
        ...     rankshift.run("study.yaml")
        ... except rankshift.InputError as error:
        ...     print(error)
    """


class ModelDoesNotHold(Exception):
    """Raised after the results are published, if an existing model that the study validates does not hold."""


class RunFailed(RuntimeError):
    """A run that stopped for a cause other than its input. The work that was finished is kept.

    Example:
        >>> try:
        ...     rankshift.run("study.yaml")
        ... except rankshift.RunFailed as error:
        ...     print(error)
    """


class DiskFull(OSError):
    """The disk has no space left. `strerror` is the whole message, with the path that could not be written."""

    def __str__(self) -> str:
        return str(self.strerror)


@contextmanager
def naming_the_variant(name: str | None) -> Iterator[None]:
    """Begin each line of an `InputError` with the sensitivity analysis that it is about. None is the main study."""
    try:
        yield
    except InputError as error:
        if name is None:
            raise
        lines = [f"sensitivity_analyses.{name}: {line}" for line in str(error).splitlines()]
        raise InputError("\n".join(lines)) from None


Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
OPTION = re.compile(r"(?<![\w/.-])--([a-z]+(?:-[a-z]+)*)(?![\w/-])( none| RESULTS)?")
"""An option of the command in a message, with the word for its value if the message gives one."""


def naming_keywords(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Return a function whose error messages name its keywords, where the messages would name a command's options."""
    parameters = inspect.signature(function).parameters

    def as_keyword(option: re.Match[str]) -> str:
        name = option[1].replace("-", "_")
        if name not in parameters:
            return option[0]
        if option[2]:
            return f'{name}="none"' if option[2] == " none" else f"{name}=RESULTS"
        return f"{name}=True" if parameters[name].default is False else f"'{name}'"

    @functools.wraps(function)
    def with_keywords(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        try:
            return function(*args, **kwargs)
        except (InputError, RunFailed) as error:
            error.args = (OPTION.sub(as_keyword, str(error)),)
            raise

    return with_keywords


MOST_KNOWN_LISTED = 20
"""The most names that `nearest` lists."""


def nearest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the known name closest to `word`, or lists the known names if none is close."""
    spellings = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(word.casefold(), spellings, n=1):
        return f"Did you mean '{spellings[close[0]]}'?"
    # A short name is never close to a longer one that contains it, as 'sofa' is not to 'sofa_score'.
    for part in re.split(r"[\W_]+", word.casefold()):
        if part in spellings:
            return f"Did you mean '{spellings[part]}'?"
    names = list(spellings.values())
    if len(names) > MOST_KNOWN_LISTED:
        closest = difflib.get_close_matches(word.casefold(), spellings, n=MOST_KNOWN_LISTED, cutoff=0)
        names = [*(spellings[name] for name in closest), f"and {len(names) - MOST_KNOWN_LISTED:,} more"]
    return f"Known: {', '.join(names)}."


MOST_LISTED = 60
"""The most lines of errors that one message shows."""
T = TypeVar("T")


class ErrorCollector:
    """Collects the messages of several input errors, so that the user sees them all at once.

    A line that repeats is kept once.
    """

    def __init__(self) -> None:
        self.lines: dict[str, None] = {}

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Catch an `InputError` that the block raises, and keep the error's message for `refuse`."""
        try:
            yield
        except InputError as error:
            self.lines |= dict.fromkeys(str(error).splitlines())

    def read_all(self, names: Iterable[str], read: Callable[[str], T]) -> dict[str, T]:
        """Return `read(name)` by name. A name that raises an `InputError` is left out, and the message is kept."""
        values = {}
        for name in names:
            with self.noted():
                values[name] = read(name)
        return values

    def refuse(self) -> None:
        """Raise one `InputError` with all the collected messages, if there are any."""
        lines = list(self.lines)
        if len(lines) > MOST_LISTED:
            lines = [*lines[:MOST_LISTED], "More faults follow these."]
        if lines:
            raise InputError("\n".join(lines))
