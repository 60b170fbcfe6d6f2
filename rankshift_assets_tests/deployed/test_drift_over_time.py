"""Faults that are planted in the latest cases of a long feed, and sound feeds that must raise no alarm."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.analysis.shift.batch_drift import TrainingProfile
from rankshift_assets.deployed.drift_over_time import InputChecks, Timeline, summary_over_time

CASES = 5000


def lab(seed=1, known=1.0):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(CASES) < known, rng.lognormal(4, 0.4, CASES).round(), np.nan)


def profile(known=1.0):
    return TrainingProfile.of(pd.Series(lab(0, known), name="lab"), np.arange(CASES))


def summary(values, known=1.0, patient=None, **checks):
    order = pd.Series(range(CASES))
    timeline = Timeline.of(order if patient is None else pd.Series(patient), order)
    return summary_over_time(profile(known).compare(values), timeline, InputChecks(**checks))


@pytest.mark.parametrize("known", [1.0, 0.7, 0.2])
def test_a_sound_feed_has_no_finding(known):
    assert {summary(lab(seed, known), known).finding for seed in range(1, 31)} == {None}


@pytest.mark.parametrize(
    ("known", "lost", "lately"),
    [(1, slice(-300, None), 0), (1, slice(-900, None, 2), 0.5), (1, slice(-55, None), 0), (0.2, slice(-300, None), 0)],
)
def test_values_that_have_lately_gone_missing_are_found_with_their_recent_share(known, lost, lately):
    values = lab(known=known)
    values[lost] = np.nan
    row = summary(values, known)
    assert (row.finding, row.known_lately, row.is_urgent) == ("gone_missing", lately, True)


def test_a_test_that_another_hospital_always_ordered_less_is_no_fault():
    assert summary(lab(known=0.5), may_be_rarer=True).finding == "coverage"
    assert summary(lab(known=0.5)).finding == "gone_missing"


def test_a_smaller_loss_is_named_without_an_alarm():
    row = summary(lab(known=0.85))
    assert (row.finding, row.is_urgent) == ("coverage", False)


def test_weekends_and_one_patient_with_many_rows_raise_no_alarm():
    values = lab()
    values[(np.arange(CASES) % 1000 >= 750) & (np.arange(CASES) % 2 == 0)] = np.nan
    assert not summary(values).is_urgent
    values = lab()
    values[-150:] = np.nan
    assert summary(values, patient=np.minimum(np.arange(CASES), CASES - 150)).finding is None


@pytest.mark.parametrize(
    ("factor", "rows"), [(2, slice(-200, None)), (0.1, slice(-40, None)), (18, slice(-200, None, 4))]
)
def test_a_recent_change_of_unit_is_not_diluted(factor, rows):
    values = lab()
    values[rows] *= factor
    row = summary(values)
    assert (row.finding, row.is_urgent) == ("recoded", True)
    assert not summary(values, is_unit_vouched=True).is_urgent


@pytest.mark.parametrize(("code", "shown"), [(-1, ["-1"]), (999, ["999"]), (4321, None)])
def test_only_a_common_code_is_shown(code, shown):
    values = lab()
    values[-200::2] = code
    row = summary(values)
    assert (row.finding, row.codes) == ("missing_code", shown)
    assert summary(values, true_values=[code]).finding != "missing_code"


def test_a_code_of_few_patients_is_not_shown():
    values = lab()
    values[-600:] = -1
    row = summary(values, patient=np.minimum(np.arange(CASES), CASES - 600))
    assert (row.finding, row.codes) == ("missing_code", None)
