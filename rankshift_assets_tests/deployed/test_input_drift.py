"""What is said of new cases that are unlike training."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rankshift_assets.analysis.shift.batch_drift import TrainingProfile, are_too_few
from rankshift_assets.deployed.drift_over_time import InputChecks, Timeline, summary_over_time
from rankshift_assets.deployed.input_drift import (
    drift_warnings,
    reasons_to_refuse,
    row_flags,
)
from rankshift_assets.deployed.inputs import as_array


def profiles(features, patient):
    return [TrainingProfile.of(column, patient) for _, column in features.items()]


def compared(cases, usual):
    return [each.compare(as_array(cases[each.predictor])) for each in usual]


def patients(count, seed):
    rng = np.random.default_rng(seed)
    labs = {"glucose": rng.lognormal(np.log(100), 0.3, count), "urea": rng.lognormal(np.log(15), 0.4, count)}
    return pd.DataFrame(labs | {"age": rng.uniform(40, 85, count), "rare": (np.arange(count) % 400 == 0) * 1.0})


USUAL, NEW = profiles(patients(5000, 0), np.arange(5000)), patients(300, 1)


def test_cases_like_training_bring_no_warning_together_or_alone():
    assert drift_warnings(compared(NEW, USUAL)) == []
    assert [text for at in range(60) for text in drift_warnings(compared(NEW[at : at + 1], USUAL))] == []


@pytest.mark.parametrize(
    ("name", "factor", "cases"), [("glucose", 1 / 18, 1), ("glucose", 18, 1), ("urea", 0.357, 300)]
)
def test_another_unit_is_named(name, factor, cases):
    (warning,) = drift_warnings(compared(NEW.assign(**{name: NEW[name] * factor})[:cases], USUAL))
    assert f"a unit may have changed: {name} (" in warning


def test_a_rare_zero_that_training_had_is_plausible():
    incomes = pd.DataFrame({"income": np.r_[np.zeros(5), np.linspace(0.1, 5, 995)]})
    assert drift_warnings(compared(incomes, profiles(incomes, np.arange(1000)))) == []


@pytest.mark.parametrize("count", [12, 25, 60])
def test_a_small_training_set_does_not_make_ordinary_cases_look_odd(count):
    usual = profiles(patients(count, 0), np.arange(count))
    assert [text for size in (2, 3, 300) for text in drift_warnings(compared(NEW[["age"]][:size], usual[2:3]))] == []


def test_nearly_empty_cases_are_counted():
    cases = NEW.copy()
    cases.loc[:2, ["glucose", "urea", "rare"]] = np.nan
    cases.loc[10:20, "glucose"] = np.nan
    (warning,) = drift_warnings(compared(cases, USUAL))
    assert warning.endswith("rest on little: 3.")


@pytest.mark.parametrize("size", [1, 2, 3, 5, 20, 300])
def test_no_batch_like_training_is_refused(size):
    cases = patients(size * 300, size)
    assert [at for at in range(300) if reasons_to_refuse(compared(cases[at::300], USUAL))] == []


def test_a_batch_in_another_unit_is_refused_and_one_such_case_is_not():
    converted = NEW.assign(glucose=NEW["glucose"] / 18)
    assert "glucose (5 of 5 outside" in reasons_to_refuse(compared(converted[:5], USUAL))[0]
    assert reasons_to_refuse(compared(converted[:1], USUAL)) == []
    assert reasons_to_refuse(compared(pd.concat([converted[:20], NEW]), USUAL)) == []


def test_a_renamed_category_is_refused_and_a_long_tail_of_rare_ones_is_not():
    codes = pd.DataFrame({"code": ["a", "b", "c"] * 200 + list(map(str, range(400)))})
    usual = [TrainingProfile.of(codes["code"], np.arange(1000), ["a", "b", "c"])]
    assert reasons_to_refuse(compared(codes.sample(200, random_state=0), usual)) == []
    assert "codes may have changed" in reasons_to_refuse(compared(codes.replace({"a": "x", "b": "y"}), usual))[0]


@pytest.mark.parametrize("ones", range(8, 13))
def test_a_flags_range_ends_at_0_or_1_and_a_1_is_plausible(ones):
    flag = pd.Series(np.arange(956) < ones, dtype=float, name="flag")
    profile = TrainingProfile.of(flag, np.arange(956))
    assert set(profile.usual) <= {0, 1}
    assert profile.plausible[1] >= 1


def test_the_binomial_test_agrees_with_scipy():
    for trials, share, level in itertools.product([1, 2, 5, 40], [0, 0.02, 0.5, 0.98, 1], [1e-3, 1e-6]):
        counts = np.arange(trials + 1)
        expected = stats.binom.cdf(counts, trials, share) < level
        assert [are_too_few(count, trials, share, level) for count in counts] == list(expected)


@pytest.mark.parametrize(
    ("renamed", "finding"),
    [
        (slice(0), None),
        (slice(None, None, 100), None),
        (slice(-8, None), None),
        (slice(None, None, 7), "new_category"),
        (slice(-200, None, 5), "new_category"),
    ],
)
def test_a_new_category_counts_if_many_of_all_or_of_the_latest_cases_have_it(renamed, finding):
    wards = pd.Series(["north", "south"] * 2000, name="ward")
    profile = TrainingProfile.of(wards, np.arange(len(wards)), ["north", "south"])
    values = wards.to_numpy(object, copy=True)
    values[renamed] = "east"
    order = pd.Series(wards.index)
    summary = summary_over_time(profile.compare(values), Timeline.of(order, order), InputChecks())
    assert (summary.finding, summary.unusual_before) == (finding, 0)


def test_a_value_that_training_often_lacked_is_flagged_only_in_a_nearly_empty_case():
    training = patients(5000, 0).drop(columns="rare")
    training.loc[:1499, "urea"] = np.nan
    cases = NEW[:4].drop(columns="rare")
    cases.loc[[1, 3], "urea"] = np.nan
    cases.loc[[2, 3], "age"] = np.nan
    flags = row_flags(compared(cases, profiles(training, np.arange(5000))), [], len(cases))
    assert list(flags) == ["", "", "missing: age", "missing: age; missing: urea"]


def admissions(count, rng, sicker=0.0):
    """Return skewed and symmetric predictors, each of which is worse by `sicker` standard deviations."""
    crp, troponin, pressure = rng.normal(sicker, 1, (3, count))
    skewed = {"crp": np.exp(4 + 1.15 * crp).round().clip(1, 550), "troponin": np.exp(2 + 1.3 * troponin).clip(5)}
    return pd.DataFrame(skewed | {"pressure": 125 - 20 * pressure})


ADMITTED = profiles(admissions(4000, np.random.default_rng(0)), np.arange(4000))


@pytest.mark.parametrize(("name", "factor"), [("crp", 0.1), ("crp", 8), ("troponin", 12)])
def test_a_skewed_predictor_in_another_unit_is_refused_although_most_values_stay_in_range(name, factor):
    cases = admissions(300, np.random.default_rng(1))
    cases[name] *= factor
    drifts = compared(cases, ADMITTED)
    assert max(drift.unusual.mean() for drift in drifts) < 0.5
    (reason,) = reasons_to_refuse(drifts)
    assert f"a unit may have changed: {name} (" in reason
    assert [drift.profile.predictor for drift in drifts if drift.summary().finding == "recoded"] == [name]


def test_a_lesser_excess_of_unusual_values_brings_a_warning():
    cases = admissions(300, np.random.default_rng(1))
    cases["crp"] /= 4
    drifts = compared(cases, ADMITTED)[:1]
    low, high = ADMITTED[0].usual
    assert reasons_to_refuse(drifts) == []
    (warning,) = drift_warnings(drifts)
    assert f"crp ({(~cases['crp'].between(low, high)).sum()} of 300 outside" in warning


@pytest.mark.parametrize(("sicker", "most_refused"), [(0, 0), (0.5, 0), (1, 0.01)])
def test_sound_batches_of_sicker_patients_are_not_refused(sicker, most_refused):
    rng = np.random.default_rng(2)
    batches = [compared(admissions(size, rng, sicker), ADMITTED) for size in [5, 20, 50, 150, 1000] * 200]
    assert np.mean([bool(reasons_to_refuse(batch)) for batch in batches]) <= most_refused
    if not sicker:
        assert np.mean(["Too many" in " ".join(drift_warnings(batch)) for batch in batches]) < 0.005


def test_a_rare_flag_that_became_common_is_not_refused():
    assert reasons_to_refuse(compared(NEW.assign(rare=(NEW.index % 3 == 0) * 1.0), USUAL)) == []
