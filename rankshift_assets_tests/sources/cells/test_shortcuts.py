"""A shortcut gives what the full parser gives, or leaves the column to it."""

import itertools

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.sources.cells import kinds, numbers, shortcuts
from rankshift_assets.sources.cells.column import ColumnType
from rankshift_assets.sources.cells.table import TableFile
from rankshift_assets.sources.files.format import FileFormat

NUMBERS = ["7", "-0.5", "1.234", "1,234", "2,5", "+3", "1e3", "1,e2", "5.", ",5", "007", "", "NA", "NaN", ".", None]
ODD = ["-", "Na", " 4", "1 000", "1.234,5", "<3", "90+", "inf", "-nan", "1e999", "0x10", "1_0", "high"]


def by_shortcut_and_in_full(columns, shortcut, column_type, decimal=None):
    """Yield the two readings of each column that the shortcut takes."""
    frame = pd.DataFrame(columns).rename(columns=str)
    file_format = FileFormat(decimal=decimal)
    quick = TableFile(frame, None, 10, file_format, shortcuts=dict.fromkeys(frame, shortcut)).whole().parsed
    if quick:
        full = TableFile(frame[list(quick)], None, 10, file_format).whole()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(numbers, "plain_numbers", lambda *_: None)
            readings = {name: kinds.read(full[name], column_type) for name in quick}
        for name, values in quick.items():
            yield pd.Series(values), readings[name].reset_index(drop=True)


@pytest.mark.parametrize(("mark", "declared"), [(".", None), (".", ","), (",", None), (",", ".")])
@pytest.mark.parametrize("grouped", [False, True])
def test_numbers_are_read_as_by_the_full_parser(mark, declared, grouped):
    texts = [pd.Series(pair, dtype="str") for pair in itertools.product(NUMBERS + ODD, ["12", f"1{mark}250"])]
    typed = [[1, 2], [0.5, np.nan], [np.inf, 1], np.float32([7.4, 1]), pd.array([2**60 + 1, None]), [True, False]]
    column_type = ColumnType(kind="number", decimal=mark, grouped=grouped)
    columns = dict(enumerate(texts + typed))
    readings = list(by_shortcut_and_in_full(columns, shortcuts.for_numbers(mark), column_type, declared))
    assert len(readings) == 3 if declared else len(readings) > 20
    for quick, full in readings:
        pd.testing.assert_series_equal(quick, full, check_exact=True)


def test_known_categories_are_read_as_by_the_full_parser():
    levels = ["ICU", "ward 2", "N/a", "-", " padded"]
    cells = [*levels, "icu", "ICU ", "new", "", "NA", None]
    columns = {number: pd.Series([cell, "ICU"], dtype="str") for number, cell in enumerate(cells)}
    readings = list(by_shortcut_and_in_full(columns, shortcuts.for_categories(levels), ColumnType(kind="category")))
    assert [quick.fillna("")[0] for quick, _ in readings] == ["ICU", "ward 2", "", "", ""]
    for quick, full in readings:
        pd.testing.assert_series_equal(quick, full)
