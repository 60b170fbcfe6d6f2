"""Opens an xlsx file, and finds the worksheet that holds the table."""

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
    """Return the named worksheet as a frame of text, or all worksheets by name if `sheet` is None.

    Cells are read as text because a column may mix numbers, dates and words. `options` go to openpyxl.
    """
    with opener() as file:
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
            raise InputError(f"{place} unpacks to more than {MAX_BYTES // 10**9} GB. Save the table as CSV or Parquet.")
        try:
            return pd.read_excel(
                file, sheet, header=None, dtype="str", keep_default_na=False, engine="openpyxl", engine_kwargs=options
            )
        except TypeError:
            raise InputError(f"{place} has styles that break the xlsx format. Open it and save it again.") from None


def _candidate_sheets(place: str, opener: Opener, chosen: str | None) -> dict[str, pd.DataFrame]:
    """Return the worksheets that are not empty, by name. If there are several, `chosen` names the one to keep."""
    sheets = {name: sheet.fillna("") for name, sheet in _read(place, opener).items() if not sheet.empty}
    if not sheets:
        raise InputError(f"{place} is empty.")
    if not chosen or len(sheets) == 1:
        return sheets
    named = {name: sheet for name, sheet in sheets.items() if column_key(name) == column_key(chosen)}
    if not named:
        raise InputError(f"format.sheet: {place} has no sheet '{chosen}'. {nearest(chosen, sheets)}")
    return named


def _refuse_rival_sheets(
    place: str, top_rows: dict[str, layout.Rows], header: Sequence[str], wanted: Sequence[str]
) -> None:
    """Raise an InputError if several worksheets have a row with as many of the wanted names as `header` has."""
    count = layout.names_found(header, wanted)
    rivals = []
    for name, rows in top_rows.items():
        if any(layout.names_found(row, wanted) == count for row in rows):
            rivals.append(name)
    if count and len(rivals) > 1:
        raise InputError(
            f"{place}: the sheets {', '.join(sorted(rivals))} all have these columns. Name one under 'format.sheet'."
        )


def open_workbook(place: str, opener: Opener, wanted: Sequence[str], format: FileFormat) -> Sheet:
    """Open the worksheet that `format.sheet` names, or else the one with the most of the `wanted` column names."""
    sheets = _candidate_sheets(place, opener, format.sheet)
    top_rows = {name: sheet.head(layout.LINES_SEEN).to_numpy().tolist() for name, sheet in sheets.items()}
    sheet_index, header_index = layout.find_header(list(top_rows.values()), wanted)
    sheet_name = list(sheets)[sheet_index]
    header = top_rows[sheet_name][header_index]
    _refuse_rival_sheets(place, top_rows, header, wanted)
    body = sheets[sheet_name].iloc[header_index + 1 :]

    def refuse_formulas_without_values(positions: list[int]) -> None:
        is_blank = body.iloc[:, positions] == ""
        if not is_blank.any(axis=None):
            return
        with_formulas = _read(place, opener, sheet_name, data_only=False).reindex_like(is_blank).astype("str")
        for position, cells in with_formulas.items():
            is_formula = cells.str.startswith("=")
            if is_formula.any() and is_blank[position][is_formula].all():
                hint = "Open the workbook in a spreadsheet, and save it."
                raise InputError(f"{place}, column '{header[position]}': its formulas have no stored value. {hint}")

    def batches(positions: list[int]) -> Iterator[Batch]:
        refuse_formulas_without_values(positions)
        columns = [pa.array(column.to_list(), pa.string()) for _, column in body.items()]
        row_numbers = np.arange(len(body)) + header_index + 2
        yield layout.drop_filler_rows((row_numbers, columns), positions, first=True)

    has_names = layout.looks_like_header(top_rows[sheet_name], header_index)
    return Sheet([name.strip() for name in header], batches, has_names=has_names, marks=".")
