"""Copies of rows are refused or dropped, and rows that repeat by chance are kept."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets_tests.sources.tables.yearly_cases import CASES, features


def test_copies_of_rows(tmp_path):
    cases = pd.concat([CASES, CASES[::5]])
    with pytest.raises(InputError, match=r"80 of 480 rows repeat.*source\.duplicates"):
        features(tmp_path, cases, id=None)
    assert len(features(tmp_path, cases, id=None, duplicates="keep")) == 480
    for id in (None, "id"):
        pd.testing.assert_frame_equal(features(tmp_path, cases, id=id, duplicates="drop"), features(tmp_path, id=id))


@pytest.mark.parametrize("alike", [0, 0.9])
def test_rows_of_a_few_flags_repeat_by_chance_also_where_the_flags_go_together(tmp_path, alike):
    rng = np.random.default_rng(0)
    flags = np.where(rng.random((400, 12)) < alike, rng.integers(2, size=(400, 1)), rng.integers(2, size=(400, 12)))
    cases = pd.DataFrame(flags).add_prefix("flag")
    assert len(features(tmp_path, CASES.join(cases), id=None, predictors=list(cases)[: 12 if alike else 3])) == 400
