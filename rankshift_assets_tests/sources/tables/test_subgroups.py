"""Numeric columns become subgroups without rounding distinct values together."""

import numpy as np
import pytest

from rankshift_assets_tests.helpers import Local, write_study
from rankshift_assets_tests.sources.tables.daily_cases import CASES, COUNT


@pytest.mark.parametrize("codes", [[38003563, 38003564], [0.1234561, 0.1234562]])
def test_long_codes_are_subgroups_of_their_own(tmp_path, codes):
    local = Local(write_study(tmp_path, CASES.assign(group=np.resize(codes, COUNT)), {"subgroups": ["group"]}))
    assert set(local.make("subgroups").frame("subgroups")["group"]) == set(map(str, codes))


def test_close_large_numbers_have_four_quartiles(tmp_path):
    local = Local(write_study(tmp_path, CASES.assign(group=38_000_000 + CASES.index), {"subgroups": ["group"]}))
    assert local.make("subgroups").frame("subgroups")["group"].value_counts().between(150, 300).to_list() == [True] * 4
