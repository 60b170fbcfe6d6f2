"""Quoting of text and file paths as SQL string literals."""

import glob
from pathlib import Path


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """Quote a path for DuckDB's readers, which would take `[`, `*` and `?` for a pattern."""
    return literal(glob.escape(str(path)))
