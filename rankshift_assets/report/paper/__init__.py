"""The code that writes a report's tables and methods text as LaTeX and Word files, for use in a paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rankshift_assets.report.cells import Table
from rankshift_assets.report.paper import latex, word
from rankshift_assets.report.paper.text_table import TextTable, typeset

SYNTHETIC = "Synthetic data were used, so all results rest on made-up patients."


def write_for_paper(shareable: Path, tables: Mapping[str, Table], methods: Sequence[str], *, synthetic: bool) -> None:
    """Write the tables and the paragraphs of `methods` as LaTeX and Word. The keys of `tables` name their files."""
    text_tables = {name: TextTable.of(table, synthetic=synthetic) for name, table in tables.items()}
    paragraphs = [typeset(text) for text in ([SYNTHETIC, *methods] if synthetic else methods)]
    (shareable / "tables").mkdir(parents=True, exist_ok=True)
    for name, table in text_tables.items():
        (shareable / "tables" / f"{name}.tex").write_text(latex.table(name, table), encoding="utf-8")
    (shareable / "methods.tex").write_text(latex.prose(paragraphs), encoding="utf-8")
    word.write_tables(shareable / "tables.docx", list(text_tables.values()))
    word.write_methods(shareable / "methods.docx", paragraphs)
