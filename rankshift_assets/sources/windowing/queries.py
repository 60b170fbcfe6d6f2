"""Reads the queries of this package's `sql` folder."""

from pathlib import Path


def query_template(name: str) -> str:
    """Return the text of the named SQL file, with placeholders for `str.format`."""
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")
