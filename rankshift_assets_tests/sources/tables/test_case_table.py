"""Inclusion rules come before the check of ids, and derived columns see only their own case."""

import pytest

from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets_tests.helpers import write_study
from rankshift_assets_tests.sources.tables.yearly_cases import CASES, features


def test_a_rule_can_leave_out_the_rows_without_an_id(tmp_path):
    cases = CASES.assign(id=CASES["id"].astype("Int64").mask(CASES.index == 0))
    assert len(features(tmp_path, cases, include={"has an id": "id IS NOT NULL"})) == 399


@pytest.mark.parametrize("expression", ["geomean(age)", "pg_conf_load_time()"])
def test_a_macro_is_refused_for_what_it_calls(tmp_path, expression):
    with pytest.raises(InputError, match="more than the case's own columns"):
        load_study(write_study(tmp_path, source={"derive": {"x": expression}}))
