"""The files of Stata, SPSS and SAS. What a file declares as missing is missing."""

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
BATCH_ROWS = 2_000_000
STATA_PERIODS = {"%tw": ("w", 52), "%tm": ("m", 12), "%tq": ("q", 4), "%th": ("h", 2)}
# SAS and SPSS show these counts of days or seconds as periods, and ReadStat would leave them as numbers.
AS_DATES = ["MONYY", "MONYY5", "MONYY7", "YYQ", "YYQ6", "YYMON", "YYMON7", "MOYR6", "MOYR8", "QYR6", "QYR8", "WKYR10"]


def _as_shown(column: pd.Series, shown_as: str | None) -> pd.Series:
    """Return a Stata period, which is a count from 1960, as text such as 2019q3. Any other column is unchanged."""
    if not (period := STATA_PERIODS.get((shown_as or "").replace("-", "")[:3])):
        return column
    letter, in_a_year = period
    count = column.astype("Int64")
    return (1960 + count // in_a_year).astype("str") + letter + (count % in_a_year + 1).astype("str")


def open_package(suffix: str, opener: Opener) -> Sheet:
    import pyreadstat

    def read(**options: Any) -> Any:
        try:
            with opener() as file:
                return getattr(pyreadstat, READERS[suffix])(file, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise ValueError from error

    _, about = read(metadataonly=True)
    header = about.column_names
    labels = about.variable_value_labels
    shown_as = [each for each in about.original_variable_types.values() if each]
    formats = {
        "extra_date_formats": [*AS_DATES, *(each for each in shown_as if re.match("%-?t?d", each))],
        "extra_datetime_formats": [each for each in shown_as if re.match("%-?t[cC]", each)],
    }

    def tables(names: list[str]) -> Iterator[pa.Table]:
        for done in itertools.count(0, BATCH_ROWS):
            frame, _ = read(usecols=names, row_offset=done, row_limit=BATCH_ROWS, **formats)
            shown = [_as_shown(frame[name], about.original_variable_types.get(name)) for name in names]
            yield pa.table(list(map(as_arrow, shown)), names)
            if len(frame) < BATCH_ROWS:
                return

    def batches(positions: list[int]) -> Iterator[Batch]:
        return numbered(tables([header[at] for at in positions]))

    by_position = {at: labels[name] for at, name in enumerate(header) if name in labels}
    return Sheet(header, batches, about.number_rows, labels=by_position)
