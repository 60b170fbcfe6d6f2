"""Makes raw columns from lists of cells."""

import pandas as pd
import pyarrow as pa

from rankshift_assets.sources.cells import words
from rankshift_assets.sources.cells.column import RawColumn


def column(cells, kind=None, missing=()):
    return words.drop_missing(
        RawColumn.of("cases.csv", "x", pa.array(cells, kind), pd.RangeIndex(2, len(cells) + 2)), missing
    )
