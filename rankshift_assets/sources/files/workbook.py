"""The one worksheet of an xlsx file that holds the table."""

import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rankshift_assets.errors import InputError, nearest
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.files import layout
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.files.sheet import Batch, Opener, Sheet

MAX_BYTES = 2_000_000_000


def _read(place: str, opener: Opener, sheet: str | None = None, **options: bool) -> Any:
    """Return one sheet, or all by name, as text, since a column may mix numbers, dates and words."""
    with opener() as file:
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
            raise InputError(f"{place} unpacks to more than {MAX_BYTES // 10**9} GB. Save the table as CSV or Parquet.")
        try:
            return pd.read_excel(
                file, sheet, header=None, dtype="str", keep_default_na=False, engine="openpyxl", engine_kwargs=options
            )
        except TypeError:
            raise InputError(f"{place} has styles that break the xlsx format. Open it and save it again.") from None


def open_workbook(place: str, opener: Opener, wanted: Sequence[str], format: FileFormat) -> Sheet:
    sheets = {name: sheet.fillna("") for name, sheet in _read(place, opener).items() if not sheet.empty}
    if not sheets:
        raise InputError(f"{place} is empty.")
    if format.sheet and len(sheets) > 1:
        if not (named := {name: each for name, each in sheets.items() if column_key(name) == column_key(format.sheet)}):
            raise InputError(f"format.sheet: {place} has no sheet '{format.sheet}'. {nearest(format.sheet, sheets)}")
        sheets = named
    tops = {name: sheet.head(layout.LINES_SEEN).to_numpy().tolist() for name, sheet in sheets.items()}
    which, at = layout.find_header(list(tops.values()), wanted)
    sheet = list(sheets.values())[which]
    top = list(tops.values())[which]
    found = layout.names_found(top[at], wanted)
    alike = [name for name, rows in tops.items() if any(layout.names_found(row, wanted) == found for row in rows)]
    if found and len(alike) > 1:
        raise InputError(
            f"{place}: the sheets {', '.join(sorted(alike))} all have these columns. Name one under 'format.sheet'."
        )

    def batches(positions: list[int]) -> Iterator[Batch]:
        if (blank := sheet.iloc[at + 1 :, positions] == "").any(axis=None):
            written = _read(place, opener, list(sheets)[which], data_only=False).reindex_like(blank).astype("str")
            for position, cells in written.items():
                if (formulas := cells.str.startswith("=")).any() and blank[position][formulas].all():
                    hint = "Open the workbook in a spreadsheet, and save it."
                    raise InputError(
                        f"{place}, column '{top[at][position]}': its formulas have no stored value. {hint}"
                    )
        columns = [pa.array(column.to_list(), pa.string()) for _, column in sheet.iloc[at + 1 :].items()]
        yield layout.drop_filler_rows((np.arange(at + 2, len(sheet) + 1), columns), positions, first=True)

    return Sheet([name.strip() for name in top[at]], batches, has_names=layout.looks_like_header(top, at), marks=".")
