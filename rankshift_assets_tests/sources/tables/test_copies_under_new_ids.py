"""Rows that were loaded twice are refused, and rows that repeat by chance are kept."""

import numpy as np
import pandas as pd
import pytest
import yaml

from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.validation_study import validation_study
from rankshift_assets_tests.helpers import Local, made_up_cases
from rankshift_assets_tests.sources.tables.daily_cases import CASES, COUNT, DAYS, drawn, features


@pytest.mark.parametrize("patient", [None, "person"])
def test_rows_that_were_loaded_twice_under_new_ids(tmp_path, patient):
    cases = CASES.assign(person=CASES.index)
    twice = pd.concat([cases, cases[::3].assign(id=cases["id"] + 5000)])
    with pytest.raises(InputError, match=r"300 of 1,200 rows repeat.*under other ids.*source\.duplicates"):
        features(tmp_path, twice, patient=patient)
    assert len(features(tmp_path, twice, patient=patient, duplicates="keep")) == 1200
    assert features(tmp_path, twice, patient=patient, duplicates="drop").index.to_list() == CASES["id"].to_list()


def test_a_log_of_risks_that_was_loaded_twice(tmp_path):
    cases = CASES.assign(risk=drawn(0.1, 0.5))
    twice = pd.concat([cases, cases[::3].assign(id=cases["id"] + 5000)])
    twice.to_csv(tmp_path / "cases.csv", index=False)
    keys = validation_study(tmp_path / "cases.csv", name="check", risk="risk", outcome="died", time="year", id="id")
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(keys))
    with pytest.raises(InputError, match="300 of 1,200 rows repeat"):
        Local(tmp_path / "study.yaml").make("existing/risk")


def busy_log(digits, days, seed=0):
    """Return 1,500 risks, with several on each day."""
    rng = np.random.default_rng(seed)
    risk = rng.beta(2, 6, 1500).round(digits)
    day = DAYS[rng.choice(np.arange(0, 360, days), 1500)].to_numpy()
    return pd.DataFrame({"risk": risk, "died": rng.binomial(1, risk), "day": day})


def scored_log(folder, log, **options):
    log.assign(id=range(len(log))).to_csv(folder / "log.csv", index=False)
    keys = validation_study(folder / "log.csv", name="check", risk="risk", outcome="died", time="day", **options)
    (folder / "study.yaml").write_text(yaml.safe_dump(keys))
    return Local(folder / "study.yaml").make("existing/risk").frame("risks")


@pytest.mark.parametrize(("digits", "copied", "id"), [(4, 1500, None), (4, 1500, "id"), (12, 360, None)])
def test_copies_in_a_log_with_several_risks_a_day(tmp_path, digits, copied, id):
    log = busy_log(digits, 1).drop_duplicates()
    twice = pd.concat([log, log[:copied]])
    with pytest.raises(InputError, match=f"{len(twice) - len(log):,} of {len(twice):,} rows repeat"):
        scored_log(tmp_path, twice, id=id)
    kept = scored_log(tmp_path, twice, id=id, duplicates="drop" if id else "keep")
    assert len(kept) == len(log if id else twice)


@pytest.mark.parametrize(("digits", "days"), [(1, 1), (2, 1), (3, 7), (3, 30), (4, 180)])
def test_rounded_risks_and_coarse_times_repeat_by_chance(tmp_path, digits, days):
    assert len(scored_log(tmp_path, busy_log(digits, days))) == 1500


def test_one_patients_like_cases_in_a_year_and_chance_repeats_stay(tmp_path):
    cases = made_up_cases(COUNT).assign(person=range(COUNT))
    returning = pd.concat([cases, cases[::3].assign(id=cases["id"] + 5000)])
    assert len(features(tmp_path, returning, patient="person")) == 1200
    assert len(features(tmp_path, cases, predictors=["ward"], duplicates="drop")) == COUNT
