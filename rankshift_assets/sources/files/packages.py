"""Opens the data files of Stata, SPSS and SAS. Values that a file declares as missing are read as missing."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from rankshift_assets.sources.files.sheet import Batch, Opener, Sheet, numbered
from rankshift_assets.sources.files.typed import as_arrow

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
"""The name of the pyreadstat function that reads each file suffix."""
BATCH_ROWS = 2_000_000
STATA_PERIODS = {"%tw": ("w", 52), "%tm": ("m", 12), "%tq": ("q", 4), "%th": ("h", 2)}
"""For each of Stata's formats of periods, the letter that stands after the year and the number of periods a year."""
PERIOD_FORMATS = [
    "MONYY",
    "MONYY5",
    "MONYY7",
    "YYQ",
    "YYQ6",
    "YYMON",
    "YYMON7",
    "MOYR6",
    "MOYR8",
    "QYR6",
    "QYR8",
    "WKYR10",
]
"""The SAS and SPSS formats that display a date as a month, quarter or week. pyreadstat would leave them as numbers."""


def _stata_period_as_text(column: pd.Series, display_format: str | None) -> pd.Series:
    """Return a Stata period, which is a count from 1960, as text such as 2019q3. Any other column is unchanged."""
    period = STATA_PERIODS.get((display_format or "").replace("-", "")[:3])
    if period is None:
        return column
    letter, periods_per_year = period
    count = column.astype("Int64")
    return (1960 + count // periods_per_year).astype("str") + letter + (count % periods_per_year + 1).astype("str")


def open_package(suffix: str, opener: Opener) -> Sheet:
    """Open a Stata, SPSS or SAS file, whose kind `suffix` gives, together with its value labels."""
    import pyreadstat

    def read(**options: Any) -> Any:
        try:
            with opener() as file:
                return getattr(pyreadstat, READERS[suffix])(file, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise ValueError from error

    _, metadata = read(metadataonly=True)
    header = metadata.column_names
    labels = metadata.variable_value_labels
    display_formats = [code for code in metadata.original_variable_types.values() if code]
    date_options = {
        "extra_date_formats": [*PERIOD_FORMATS, *(code for code in display_formats if re.match("%-?t?d", code))],
        "extra_datetime_formats": [code for code in display_formats if re.match("%-?t[cC]", code)],
    }

    def tables(names: list[str]) -> Iterator[pa.Table]:
        for offset in itertools.count(0, BATCH_ROWS):
            frame, _ = read(usecols=names, row_offset=offset, row_limit=BATCH_ROWS, **date_options)
            columns = [_stata_period_as_text(frame[name], metadata.original_variable_types.get(name)) for name in names]
            yield pa.table(list(map(as_arrow, columns)), names)
            if len(frame) < BATCH_ROWS:
                return

    def batches(positions: list[int]) -> Iterator[Batch]:
        return numbered(tables([header[position] for position in positions]))

    labels_by_position = {position: labels[name] for position, name in enumerate(header) if name in labels}
    return Sheet(header, batches, metadata.number_rows, labels=labels_by_position)
