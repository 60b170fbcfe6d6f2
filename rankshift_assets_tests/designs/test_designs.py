import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankshift_assets.config.study import Study
from rankshift_assets.designs.in_time import Rolling, Temporal
from rankshift_assets.designs.kinds import designs_of
from rankshift_assets.designs.shuffled import PastRandom, Placebo, Random
from rankshift_assets.designs.sizes import SplitSize, require_both_classes, split_sizes
from rankshift_assets.engine.results import frame_of
from rankshift_assets.errors import InputError
from rankshift_assets_tests.designs.cohorts import cohort


def designs(**keys):
    return designs_of(Study(name="x", source={"kind": "mimic-iv", "path": "."}, designs=keys))


def sizes_of(design, cases):
    return frame_of(split_sizes(design.split(cases), cases, ""))[["cases", "positives"]]


@given(st.integers(0, 1000), st.sampled_from([*designs(random_repeats=1, past_random=True, rolling=3), Placebo(0, 1)]))
def test_patients_stay_whole_and_row_order_never_matters(seed, design):
    cases = cohort(seed, 300, 150)
    splits = design.split(cases)
    assert splits.merge(cases).groupby("patient_id")["split"].nunique().max() == 1
    shuffled = design.split(cases.sample(frac=1, random_state=seed))
    pd.testing.assert_frame_equal(shuffled.sort_values("case_id", ignore_index=True), splits)


def test_the_random_design_is_stratified_70_15_15_and_follows_its_seed():
    cases = cohort().assign(patient_id=lambda cases: cases["case_id"])
    sizes = sizes_of(Random(), cases)
    np.testing.assert_allclose(sizes["cases"], [1400, 300, 300], atol=2)
    np.testing.assert_allclose(sizes["positives"], np.array([0.7, 0.15, 0.15]) * cases["outcome"].sum(), atol=1)
    splits = [design.assign_splits(cases) for design in (Random(), Random(split_seed=1), Random(number=1))]
    assert len({tuple(split) for split in splits}) == 3


def test_a_placebo_keeps_each_eras_size_and_prevalence_but_not_its_time():
    cases = cohort()
    placebo = Placebo(0, 1).split(cases)
    pd.testing.assert_frame_equal(sizes_of(Placebo(0, 1), cases), sizes_of(Temporal(), cases))
    assert np.ptp(cases["time"].groupby(placebo["split"]).mean()) < 1


def test_past_random_tests_on_the_future_and_rolling_splits_move_forward():
    cases = cohort()
    assert ((PastRandom().assign_splits(cases) == "test") == (cases["era"] == "test")).all()
    spans = Rolling(1, 3).split(cases).merge(cases).groupby("split")["time"].agg(["min", "max"])
    assert spans.loc[["train", "validation", "test"]].to_numpy().tolist() == [[2010, 2015], [2016, 2016], [2017, 2017]]
    with pytest.raises(InputError, match="need 11 periods"):
        Rolling(1, 9).split(cases)


def test_ten_of_each_class_are_enough_and_nine_are_not():
    sizes = pd.DataFrame({"design": "d", "split": ["train", "test"], "cases": [20, 100], "positives": [10, 91]})
    sizes = SplitSize.rows_of(sizes)
    require_both_classes(sizes[:1])
    with pytest.raises(InputError, match="but d test has 91 positives and 9 negatives"):
        require_both_classes(sizes)


def test_the_random_design_and_a_placebo_deal_the_censored_cases_evenly():
    cases = cohort().assign(patient_id=lambda cases: cases["case_id"])
    cases["weight"] = 1.0 - ((cases["outcome"] == 0) & (cases["time"] > 2014) & (cases["case_id"] % 2 == 0))

    def censored(design):
        return [size.censored for size in split_sizes(design.split(cases), cases, "")]

    np.testing.assert_allclose(censored(Random()), np.array([0.7, 0.15, 0.15]) * sum(censored(Temporal())), atol=1)
    assert censored(Placebo(0, 1)) == censored(Temporal())
