"""A table as LaTeX."""

import re
from pathlib import Path

import pandas as pd

from rankshift_assets.report.cells import Table


def write_latex(table: Table, path: Path, *, synthetic: bool) -> None:
    """It needs the packages booktabs and longtable."""
    caption = f"{table.title}{' (synthetic data)' if synthetic else ''}".replace("%", r"\%").replace("_", r"\_")
    frame = pd.DataFrame(table.text, columns=table.header)
    text = frame.to_latex(index=False, escape=True, longtable=True, caption=caption)
    # A row that began with a bracket or a star would be read as an argument of the line break before it.
    text = re.sub(r"^(?=[\[*])", "{}", text, flags=re.M).replace("<", r"\textless{}").replace(">", r"\textgreater{}")
    path.write_text(text, encoding="utf-8")
