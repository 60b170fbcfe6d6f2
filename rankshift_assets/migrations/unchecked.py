"""How to tell whether a published file is intact where its lineage, being of format 1, holds no checksum."""

from collections.abc import Iterable, Mapping
from pathlib import Path


def has_recorded_size(path: Path, name: str, sizes: Mapping[str, int] | None) -> bool:
    """Return whether a file has the size that is recorded under `name`. The first release recorded no sizes."""
    return not sizes or path.stat().st_size == sizes.get(name)


def equals_a_stored_copy(path: Path, copies: Iterable[Path]) -> bool:
    """Return whether a published file equals one of its originals in the store, which alone can prove it unchanged."""
    content = path.read_bytes()
    return any(copy.read_bytes() == content for copy in copies)
