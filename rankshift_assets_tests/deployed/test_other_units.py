"""The test of medians by which an input in another unit is found, on the real patients of the 2012 Challenge."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.deployed.other_units import moved_median

TO_OTHER_UNITS = {"BUN": 0.357, "Creatinine": 88.4, "Bilirubin": 17.1, "Glucose": 0.0555, "Lactate": 9, "Mg": 0.411}


@pytest.fixture(scope="module")
def first_values(real_data):
    """Each stay's first value of each of the tests, with the stay's kind of ICU."""
    rows = pd.read_csv(real_data / "physionet-2012/measurements.csv.gz", nrows=1_000_000)
    first = rows[rows["variable"].isin(TO_OTHER_UNITS)].groupby(["record_id", "variable"])["value"].first().unstack()
    return first.join(pd.read_csv(real_data / "physionet-2012/cases.csv.gz", index_col="record_id")["icu_type"])


@pytest.mark.parametrize(("test", "factor"), TO_OTHER_UNITS.items())
def test_another_unit_is_found_and_another_kind_of_icu_is_not(first_values, test, factor):
    quartiles = tuple(np.nanquantile(first_values[test], [0.25, 0.5, 0.75]))
    for _, values in first_values.groupby("icu_type")[test]:
        assert moved_median(values.to_numpy(), quartiles) is None
        assert moved_median(factor * values.to_numpy(), quartiles)


def test_a_few_cases_show_nothing():
    assert moved_median(np.full(19, 100.0), (1, 2, 3)) is None
    assert moved_median(np.full(20, 100.0), (1, 2, 3)) == "has a median of about 100, where training had about 2"
