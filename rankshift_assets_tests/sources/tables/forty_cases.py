"""A clean table of 40 cases, with which any other way of saving it is compared."""

import pandas as pd

from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

CASES = made_up_cases(40).replace({"east": "öst"}).assign(age=lambda cases: cases["age"].mask(cases.index == 3))


def read(folder, cases=None, eras=None, **source):
    local = Local(write_study(folder, cases, source, **({"eras": eras} if eras else {})))
    return local.features().join(local.make("cohort").frame("cohort").set_index("case_id"))


def assert_clean(result):
    expected = CASES.set_index("id").rename(columns={"died": "outcome"})[["age", "pressure", "ward", "outcome"]]
    pd.testing.assert_frame_equal(result[expected.columns], expected, check_names=False, check_index_type=False)
