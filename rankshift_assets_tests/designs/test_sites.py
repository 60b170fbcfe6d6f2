import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankshift_assets.config.loading import load_study
from rankshift_assets.designs.checks import tested_sites_seen as sites_seen
from rankshift_assets.designs.sites import Site, folds_of_sites
from rankshift_assets.errors import InputError
from rankshift_assets_tests.designs.cohorts import cohort
from rankshift_assets_tests.helpers import write_study


def with_sites(seed=0, sites=9):
    """A tenth of the cases are away from their patient's usual site, and a twentieth have none."""
    cases = cohort(seed, 2000, 1500)
    rng = np.random.default_rng(seed)
    site = (cases["patient_id"] // 10 % sites).where(rng.random(len(cases)) > 0.1, rng.integers(sites, size=len(cases)))
    return cases.assign(site=("h" + site.astype("str")).where(rng.random(len(cases)) > 0.05))


@pytest.mark.slow
@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(2, 3))
def test_each_site_is_tested_once_and_whole_and_no_patient_is_on_two_sides(seed, count):
    cases = with_sites(seed)
    tested = []
    for design in (Site(seed, number, count) for number in range(1, count + 1)):
        splits = design.assign_splits(cases)
        test = cases[splits == "test"]
        learnt = cases[splits.isin(["train", "validation"])]
        assert splits.groupby(cases["patient_id"]).nunique().max() == 1
        assert not set(test["site"]) & set(learnt["site"])
        unused = cases[splits.isna()]
        assert (unused["site"].isna() | unused["patient_id"].isin(test["patient_id"])).all()
        assert learnt["site"].notna().all()
        pd.testing.assert_series_equal(
            design.assign_splits(cases.sample(frac=1, random_state=seed)).sort_index(), splits
        )
        tested += test["case_id"].to_list()
    assert sorted(tested) == cases["case_id"][cases["site"].notna()].to_list()


def test_one_large_site_is_set_against_the_small_ones():
    site = np.repeat(["large", "a", "b", "c"], [600, 200, 200, 200])
    folds = folds_of_sites(pd.DataFrame({"site": site, "outcome": np.arange(1200) % 2}), 2, seed=0)
    assert folds.to_dict() == {"large": 1, "a": 2, "b": 2, "c": 2}


def test_the_check_finds_a_tested_site_in_training_and_a_case_without_a_site():
    cases = with_sites()
    splits = Site(0, 1, 3).split(cases)
    assert sites_seen(splits, cases) == []
    moved = splits.assign(split=splits["split"].mask(splits.index == splits["split"].eq("test").idxmax(), "validation"))
    assert sites_seen(moved, cases) == ["1 validation cases of site_1 are from a tested site, or have no site"]
    unknown = cases.loc[cases["site"].isna(), ["case_id"]].head(2).assign(design="site_1", split="train")
    assert sites_seen(pd.concat([splits, unknown]), cases)[0].startswith("2 train cases")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"site": lambda cases: "h" + (cases["patient_id"] % 2).astype("str")}, "cohort has 2. Ask for at most 2"),
        ({"site": "only"}, "cohort has 1. Check 'source.site'"),
        ({"site": lambda cases: cases["site"].where(cases["case_id"] < 0)}, "cohort has 0"),
        ({"site": lambda cases: cases["site"].where(cases["case_id"] < 40, "vast")}, "folds in 'designs.sites'"),
        ({"patient_id": 1}, "site_1 train is empty"),
    ],
)
def test_sites_that_cannot_fill_the_folds_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Site(0, 1, 3).split(with_sites().assign(**change))


@pytest.mark.parametrize(
    ("source", "count", "message"),
    [
        ({}, 3, "name their column in 'source.site'"),
        ({"site": "ward"}, 1, "2 or more"),
        ({"site": "ward"}, True, "2 or"),
    ],
)
def test_the_key_is_refused_without_a_site_or_a_second_fold(tmp_path, source, count, message):
    with pytest.raises(InputError, match=f"designs.sites: .*{message}"):
        load_study(write_study(tmp_path, source=source, designs={"sites": count}))
