import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankshift_assets.designs.forward import Forward, ForwardLatest, period_starts
from rankshift_assets.designs.shuffled import Random, Subsample
from rankshift_assets.designs.sizes import split_sizes, too_thin
from rankshift_assets.sources.returning import ReturningRule
from rankshift_assets_tests.designs.cohorts import cohort

DROP = ReturningRule(keep=False)


def by_year(sizes, eras, prevalence=0.2):
    time = np.repeat(np.arange(len(sizes)), sizes)
    outcome = (np.random.default_rng(0).random(len(time)) < prevalence).astype(int)
    names = {"t": "train", "v": "validation", "x": "test"}
    columns = {"time": time, "outcome": outcome, "era": [names[eras[year]] for year in time], "weight": 1.0}
    return pd.DataFrame({"case_id": range(len(time)), "patient_id": range(len(time)), **columns})


@pytest.mark.parametrize(
    ("sizes", "eras", "starts"),
    [
        ([1000] * 3, "tvx", [1]),
        ([1000] * 5, "tttvx", [1, 2, 3]),
        ([100, 200, 1500, 2000, 2000, 1000], "ttttvx", [3, 4]),
        ([1000] * 12, "ttttttttttvx", [4, 6, 7, 9]),
        ([200] * 3, "tvx", []),
        ([1000, 50, 1000], "tvx", []),
    ],
)
def test_which_periods_are_judged(sizes, eras, starts):
    assert period_starts(by_year(sizes, eras), 0, DROP) == starts


@pytest.mark.slow
@given(st.integers(0, 1000), st.integers(500, 6000), st.booleans())
def test_no_period_is_seen_before_it_is_judged(seed, count, roughly_timed):
    cases = cohort(seed, count, count // 2)
    if roughly_timed:
        # Patients come back in later years, and a case's year is known only to within two.
        later = np.where(cases["time"] < 2013, np.random.default_rng(seed).integers(3, size=count), 0)
        cases = cases.assign(time=cases["time"] + later, time_end=cases["time"] + later + cases["case_id"] % 2)
    tested = []
    tuned_on = None
    for number in range(1, len(period_starts(cases, seed, DROP)) + 1):
        splits = Forward(seed, number, returning=DROP).split(cases)
        assert too_thin(split_sizes(splits, cases, "")) == []
        rows = splits.merge(cases, on="case_id")
        past = rows[rows["split"] != "test"]
        period = rows[rows["split"] == "test"]
        tuned_on = past if tuned_on is None else tuned_on
        for seen in (past, tuned_on):
            assert seen.get("time_end", seen["time"]).max() < period["time"].min()
            assert not set(seen["patient_id"]) & set(period["patient_id"])
        assert "test" not in set(rows["era"])
        tested += list(period["case_id"])
    assert len(tested) == len(set(tested))
    assert tested or count < 3000


def cases_by_split(design, cases):
    splits = design.split(cases)
    assert too_thin(split_sizes(splits, cases, "")) == []
    rows = splits.merge(cases[["case_id", "patient_id", "era"]])
    assert rows.groupby("patient_id")["split"].nunique().max() == 1
    return {split: set(ids) for split, ids in rows.groupby("split")["case_id"]}


@given(st.integers(0, 1000), st.integers(900, 3000), st.sampled_from([1 / 8, 1 / 2]))
def test_a_subsample_learns_from_its_splits_training_patients_and_is_tested_on_all_the_others(seed, count, share):
    cases = cohort(seed, count, count // 2)
    whole = cases_by_split(Random(seed, 2), cases)
    part = cases_by_split(Subsample(seed, 1, 2, share), cases)
    assert part["train"] | part["validation"] <= whole["train"]
    assert part["test"] == whole["validation"] | whole["test"]
    if count > 1500:
        assert len(part["train"]) == pytest.approx(share * len(whole["train"]), rel=0.1)


@pytest.mark.parametrize(("size", "trained"), [(1700, 2800), (100, 145)])
def test_the_latest_forward_design_learns_from_both_earlier_eras_and_always_has_enough_to_stop_on(size, trained):
    cases = by_year([size] * 3, "tvx").assign(returning=False)
    splits = cases_by_split(ForwardLatest(0), cases)
    assert splits["test"] == set(cases["case_id"][cases["era"] == "test"])
    assert len(splits["train"] | splits["validation"]) == 2 * size
    assert len(splits["train"]) == pytest.approx(trained, abs=10)
