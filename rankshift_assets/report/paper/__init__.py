"""The tables and the methods, in the forms that a paper is written in."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rankshift_assets.report.cells import Table
from rankshift_assets.report.paper.latex import write_latex


def write_for_paper(shareable: Path, tables: Mapping[str, Table], methods: Sequence[str], *, synthetic: bool) -> None:
    """The keys of `tables` name their files. `methods` holds one string for each paragraph."""
    (shareable / "tables").mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_latex(table, shareable / "tables" / f"{name}.tex", synthetic=synthetic)
