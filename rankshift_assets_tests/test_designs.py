import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankshift_assets.designs import require_both_classes, split_cohort, split_sizes
from rankshift_assets.errors import InputError


def cohort(seed=0, cases=2000, patients=1200):
    rng = np.random.default_rng(seed)
    patient = rng.integers(patients, size=cases)
    time = 2010 + patient % 10
    era = np.select([time < 2016, time < 2018], ["train", "validation"], "test")
    outcome = (rng.random(cases) < 0.1 + 0.01 * (time - 2010)).astype(int)
    return pd.DataFrame({"case_id": range(cases), "patient_id": patient, "outcome": outcome, "time": time, "era": era})


@given(st.integers(0, 1000), st.sampled_from(["random", "random_3", "past_random", "rolling_2", "placebo_1"]))
def test_patients_stay_whole_and_row_order_never_matters(seed, design):
    cases = cohort(seed, 300, 150)
    splits = split_cohort(cases, design, seed, rolling=3)
    assert splits.merge(cases).groupby("patient_id")["split"].nunique().max() == 1
    shuffled = split_cohort(cases.sample(frac=1, random_state=seed), design, seed, rolling=3)
    pd.testing.assert_frame_equal(shuffled.sort_values("case_id", ignore_index=True), splits)


def test_the_random_design_is_stratified_70_15_15_and_follows_its_seed():
    cases = cohort().assign(patient_id=lambda cases: cases["case_id"])
    sizes = split_sizes(split_cohort(cases, "random"), cases, "random")
    np.testing.assert_allclose(sizes["cases"], [1400, 300, 300], atol=2)
    np.testing.assert_allclose(sizes["positives"], np.array([0.7, 0.15, 0.15]) * cases["outcome"].sum(), atol=1)
    splits = [split_cohort(cases, *which)["split"] for which in (("random", 0), ("random", 1), ("random_1", 0))]
    assert len({tuple(split) for split in splits}) == 3


def test_a_placebo_keeps_each_eras_size_and_prevalence_but_not_its_time():
    cases = cohort()
    placebo = split_cohort(cases, "placebo_1")
    pd.testing.assert_frame_equal(
        split_sizes(placebo, cases, ""), split_sizes(split_cohort(cases, "temporal"), cases, "")
    )
    assert np.ptp(cases["time"].groupby(placebo["split"]).mean()) < 1


def test_past_random_tests_on_the_future_and_rolling_splits_move_forward():
    cases = cohort()
    assert ((split_cohort(cases, "past_random")["split"] == "test") == (cases["era"] == "test")).all()
    spans = split_cohort(cases, "rolling_1", rolling=3).merge(cases).groupby("split")["time"].agg(["min", "max"])
    assert spans.loc[["train", "validation", "test"]].to_numpy().tolist() == [[2010, 2015], [2016, 2016], [2017, 2017]]
    with pytest.raises(InputError, match="need 11 periods"):
        split_cohort(cases, "rolling_1", rolling=9)


def test_ten_of_each_class_are_enough_and_nine_are_not():
    sizes = pd.DataFrame({"design": "d", "split": ["train", "test"], "cases": [20, 100], "positives": [10, 91]})
    require_both_classes(sizes[:1])
    with pytest.raises(InputError, match="but d test has 91 positives and 9 negatives"):
        require_both_classes(sizes)
