"""Detects input files that change while they are read. Tables are read in several passes, which must agree."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rankshift_assets.errors import InputError
from rankshift_assets.sources.checksums import Stamp, stamp

SUFFIXES_IN_A_FOLDER = (".csv", ".gz", ".parquet")
"""The suffixes of the files that are watched in an input folder. Other files there, such as logs, may change."""


def _tables_in(folder: Path) -> Iterator[Path]:
    visited = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        children[:] = [child for child in children if os.path.realpath(Path(parent, child)) not in visited]
        yield from (Path(parent, name) for name in names if name.lower().endswith(SUFFIXES_IN_A_FOLDER))


def _states(paths: Iterable[Path]) -> dict[Path, tuple[int, Stamp]]:
    """Return the inode, size and times of each file in `paths`, and of each table in the folders among them."""
    states = {}
    for path in paths:
        for file in _tables_in(path) if path.is_dir() else [path]:
            # A missing or unreadable file is skipped here, because the table reader reports it with a better message.
            with suppress(OSError):
                states[file] = (file.stat().st_ino, stamp(file))
    return states


@contextmanager
def requiring_unchanged(paths: list[Path]) -> Iterator[None]:
    """Raise an InputError at the end of the block if one of the files, or a table in one of the folders, changed.

    This error replaces any error from the block, since the change is its likely cause.
    """
    before = _states(paths)
    try:
        yield
    finally:
        after = _states(paths)
        changed = [file for file in before | after if before.get(file) != after.get(file)]
        if changed:
            raise InputError(f"{changed[0]} changed while it was read. Wait until it is whole, and try again.")
