"""A guard against input files that change while they are read. A table is read in several passes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rankshift_assets.errors import InputError
from rankshift_assets.sources.checksums import Stamp, stamp

SUFFIXES_IN_A_FOLDER = (".csv", ".gz", ".parquet")
"""Of the files that a release or a folder of parts is read from. A log beside them may change."""


def _tables_in(folder: Path) -> Iterator[Path]:
    visited = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        children[:] = [child for child in children if os.path.realpath(Path(parent, child)) not in visited]
        yield from (Path(parent, name) for name in names if name.lower().endswith(SUFFIXES_IN_A_FOLDER))


def _states(paths: Iterable[Path]) -> dict[Path, tuple[int, Stamp]]:
    """Return each file's inode and stamp."""
    states = {}
    for path in paths:
        for file in _tables_in(path) if path.is_dir() else [path]:
            # The reader names a file that is missing or unreadable.
            with suppress(OSError):
                states[file] = (file.stat().st_ino, stamp(file))
    return states


@contextmanager
def requiring_unchanged(paths: list[Path]) -> Iterator[None]:
    """Refuse afterwards if a file changed, or a folder's tables did. That also explains any error of the reader."""
    before = _states(paths)
    try:
        yield
    finally:
        after = _states(paths)
        if changed := [file for file in before | after if before.get(file) != after.get(file)]:
            raise InputError(f"{changed[0]} changed while it was read. Wait until it is whole, and try again.")
