"""A table of measurements gives the same readings in any layout and unit of time."""

import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import table
from rankshift_assets_tests.sources.tables.yearly_cases import LONG, ROWS, features


def test_minutes_given_as_hours(tmp_path):
    right = features(tmp_path, rows=ROWS)
    rows = ROWS.assign(at=60 * ROWS["at"])
    with pytest.raises(InputError, match="name it under 'minute'"):
        features(tmp_path, rows=rows)
    pd.testing.assert_frame_equal(features(tmp_path, rows=rows, long=LONG | {"hour": None, "minute": "at"}), right)
    confirmed = features(tmp_path, rows=rows, long=LONG | {"window_hours": 48, "hours_confirmed": True})
    assert confirmed["creatinine_last"].equals(right["creatinine_first"])


def test_a_wide_table_gives_what_its_long_form_does(tmp_path):
    wide = ROWS.drop(columns="what").assign(urea=(2 * ROWS["value"]).mask(ROWS["at"] > 10))
    long = wide.melt(["id", "at"], var_name="what", value_name="reading").dropna()
    right = features(tmp_path, rows=long, long=LONG | {"value": "reading"})
    keys = LONG | {"signal": None, "value": None, "columns": ["value", "urea"]}
    pd.testing.assert_frame_equal(features(tmp_path, rows=wide, long=keys), right)


def test_a_decimal_mark_that_changes_late_in_a_long_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "PART_ROWS", 2)
    monkeypatch.setattr("rankshift_assets.sources.files.typed.BATCH_ROWS", 2)
    ROWS[:3].assign(value=["1.250", "2.500", "3,5"]).to_parquet(tmp_path / "long.parquet")
    long = LONG | {"path": "long.parquet"}
    with pytest.raises(InputError, match=r"format\.decimal"):
        features(tmp_path, measurements=long)
    result = features(tmp_path, measurements=long, format={"decimal": ","}).iloc[0]
    assert result[["creatinine_first", "creatinine_last"]].to_list() == [1250, 3.5]
