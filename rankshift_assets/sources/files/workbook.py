"""The one worksheet of an xlsx file that holds the table."""

import zipfile
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from rankshift_assets.errors import InputError
from rankshift_assets.sources.files import layout
from rankshift_assets.sources.files.sheet import Batch, Opener, Sheet

MAX_BYTES = 2_000_000_000


def open_workbook(place: str, opener: Opener, wanted: Sequence[str]) -> Sheet:
    """Open the worksheet that holds the table. Its cells are text, since a column may mix numbers, dates and words."""
    with opener() as file:
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
            raise InputError(f"{place} unpacks to more than {MAX_BYTES // 10**9} GB. Save the table as CSV or Parquet.")
        read = pd.read_excel(file, sheet_name=None, header=None, dtype="str", keep_default_na=False, engine="openpyxl")
    sheets = {name: sheet.fillna("") for name, sheet in read.items() if not sheet.empty}
    if not sheets:
        raise InputError(f"{place} is empty.")
    tops = {name: sheet.head(layout.LINES_SEEN).to_numpy().tolist() for name, sheet in sheets.items()}
    which, at = layout.find_header(list(tops.values()), wanted)
    sheet, top = list(sheets.values())[which], list(tops.values())[which]
    found = layout.names_found(top[at], wanted)
    alike = [name for name, rows in tops.items() if any(layout.names_found(row, wanted) == found for row in rows)]
    if found and len(alike) > 1:
        raise InputError(
            f"{place}: the sheets {', '.join(sorted(alike))} all have these columns. Keep one in the file."
        )

    def batches(positions: list[int]) -> Iterator[Batch]:
        columns = [pa.array(column.to_list(), pa.string()) for _, column in sheet.iloc[at + 1 :].items()]
        yield layout.drop_filler_rows((np.arange(at + 2, len(sheet) + 1), columns), positions, first=True)

    return Sheet([name.strip() for name in top[at]], batches, has_names=layout.looks_like_header(top, at))
