"""All the faults of an input in one list, so that one round of edits can cure them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rankshift_assets.errors import InputError

MOST_LISTED = 60
T = TypeVar("T")


class Faults:
    """A fault is one line. One that is met twice is listed once."""

    def __init__(self) -> None:
        self.found: dict[str, None] = {}

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.found |= dict.fromkeys(str(error).splitlines())

    def each(self, names: Iterable[str], read: Callable[[str], T]) -> dict[str, T]:
        """What `read` gives for those names that have no fault."""
        found = {}
        for name in names:
            with self.noted():
                found[name] = read(name)
        return found

    def refuse(self) -> None:
        if lines := list(self.found):
            more = ["More faults follow these."] if len(lines) > MOST_LISTED else []
            raise InputError("\n".join(lines[:MOST_LISTED] + more))
