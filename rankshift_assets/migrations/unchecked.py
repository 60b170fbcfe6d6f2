"""How to tell whether a published file is intact where its lineage, being of format 1, holds no checksum."""

from collections.abc import Iterable, Mapping
from pathlib import Path


def has_recorded_size(path: Path, name: str, sizes: Mapping[str, int] | None) -> bool:
    """Return whether a file has the size that is recorded under `name`. The first release recorded no sizes."""
    return not sizes or path.stat().st_size == sizes.get(name)


def equals_a_stored_copy(path: Path, copies: Iterable[Path]) -> bool:
    """Return whether the published file at `path` has the same bytes as one of `copies`, its originals in the store."""
    content = path.read_bytes()
    return any(copy.read_bytes() == content for copy in copies)
