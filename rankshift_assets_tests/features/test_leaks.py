"""Planted leaks are found, and strong honest predictors are not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from rankshift_assets.engine.store import CheckFailed
from rankshift_assets.errors import InputError
from rankshift_assets.features import leaks
from rankshift_assets.features.hourly import Hourly
from rankshift_assets.features.leak_evidence import best_auroc, may_leak
from rankshift_assets.features.leaks import suspected_leaks, suspected_signals, vouched_for
from rankshift_assets.sources.interface import Signal
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

RNG = np.random.default_rng(0)
SIZE = 3000
COHORT = pd.DataFrame(
    {
        "outcome": (RNG.random(SIZE) < 0.15) * 1,
        "era": RNG.choice(["train", "validation", "test"], SIZE, p=[0.8, 0.1, 0.1]),
        "weight": 1.0,
    }
)
DIED = COHORT["outcome"] == 1
NOISE = pd.Series(RNG.normal(size=SIZE))
CHANCE = RNG.random(SIZE)
WARD = pd.Series(RNG.choice(["north", "south", "east"], SIZE))


def evidence(column, cohort=COHORT):
    return suspected_leaks(column.to_frame("x"), cohort).get("x")


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (WARD.mask(DIED, "Expired"), "where it is 'Expired', 100% have the outcome, and 0% elsewhere"),
        (WARD.mask(DIED & (CHANCE < 0.2), "Expired"), "where it is 'Expired', 100%"),
        (NOISE.mask(DIED & (CHANCE < 0.2), 0), "where it is 0, 100%"),
        (NOISE.mask(DIED & (CHANCE < 0.4), NOISE - 20), "where it is at its lowest, 100%"),
        (NOISE.mask(DIED & (CHANCE < 0.2)), "where it is missing, 100%"),
        (NOISE.where(DIED & (CHANCE < 0.2)), "where it is recorded, 100%"),
        (WARD.mask(~DIED & (CHANCE < 0.5), "Home"), "where it is 'Home', 0%"),
        (NOISE.where(~DIED & (CHANCE < 0.5)), "where it is recorded, 0%"),
        (NOISE.mask(DIED & (COHORT["era"] == "test")), "where it is missing"),
        (NOISE.mask(DIED & (COHORT["era"] == "test"), NOISE + 20), "in the test era, "),
        ((NOISE + 3 * DIED).mask(CHANCE < 0.01, 9 * NOISE), "alone it has an AUROC of 0.9"),
        (WARD + (DIED ^ (CHANCE < 0.04)).astype(str), "alone it has an AUROC of 0.9"),
    ],
)
def test_a_planted_leak_is_found(column, expected):
    assert expected in evidence(column)


def test_a_leak_is_found_in_a_small_cohort():
    assert evidence(WARD.mask(DIED, "Expired")[:100], COHORT[:100])


def test_censored_cases_do_not_hide_a_leak():
    censored = CHANCE < 0.5
    cohort = COHORT.assign(outcome=COHORT["outcome"].mask(censored, 0), weight=np.where(censored, 0, 2.0))
    assert "100% have the outcome" in evidence(WARD.mask(DIED, "Expired"), cohort)


@pytest.mark.parametrize("size", [40, 100, 300, 3000])
@pytest.mark.parametrize("prevalence", [0.03, 0.2, 0.5, 0.9])
def test_noise_and_strong_honest_predictors_pass(size, prevalence):
    rng = np.random.default_rng(size)
    for _ in range(20):
        outcome = (rng.random(size) < prevalence) * 1
        score = rng.normal(size=size) + 1.2 * outcome  # An AUROC of 0.8.
        columns = {
            "score": score,
            "points": score.round(),
            "tested if ill": np.where(score + rng.normal(size=size) > 1.5, score, np.nan),
            "one of many wards": rng.integers(size // 10, size=size).astype(str),
            "rare flag": (rng.random(size) < 0.05) * 1.0,
            "blank": np.nan,
        }
        cohort = pd.DataFrame({"outcome": outcome, "era": rng.choice(["train", "validation", "test"], size)})
        assert suspected_leaks(pd.DataFrame(columns), cohort.assign(weight=1.0)) == {}


@given(st.lists(st.integers(0, 6), min_size=24, max_size=24))
def test_the_auroc_is_scikit_learns(codes):
    codes = np.array(codes)
    outcome = np.arange(24) % 2
    areas = [roc_auc_score(outcome, np.where(codes == 0, end, codes)) for end in (-1, 9)]
    counts = np.array([np.bincount(codes[outcome == label], minlength=7) for label in (0, 1)])
    assert best_auroc(counts) == pytest.approx(max(*areas, *(1 - area for area in areas)))


def test_a_leak_that_only_the_tensor_shows_is_found_unless_vouched_for():
    values = np.random.default_rng(1).normal(size=(SIZE, 6, 2))
    values[DIED, 4:, 1] = np.nan
    hourly = Hourly(np.arange(SIZE), ["honest", "stops"], values)
    assert list(suspected_signals(hourly, COHORT, [])) == ["stops"]
    assert suspected_signals(hourly, COHORT, ["stops"]) == {}


def test_names_match_in_any_case_and_a_signal_stands_for_its_statistics():
    predictors = ["Ward type", "pH_min", "pH_seen"]
    signals = [Signal(name="pH", statistics=("min",), flag="seen")]
    expected = {"Ward type": ["Ward type"], "pH": ["pH_min", "pH_seen"]}
    assert vouched_for(["ward_TYPE", "PH"], predictors, signals) == expected
    with pytest.raises(InputError, match=r"no predictor or signal 'ward typo'. Did you mean 'Ward type'"):
        vouched_for(["ward typo"], predictors, signals)


def test_an_absence_that_nearly_decides_a_rare_outcome_for_few_cases_is_a_leak():
    score = pd.Series(np.arange(3022.0) % 97).mask(lambda column: column.index < 22)
    for died, expected in ((19, "where it is missing, 86% have the outcome, and 6% elsewhere"), (6, None)):
        outcome = [*[1] * died, *[0] * (22 - died), *[1] * 180, *[0] * 2820]
        assert evidence(score, pd.DataFrame({"outcome": outcome, "era": "train", "weight": 1.0})) == expected


def study_with_a_leak(folder, **source):
    cases = made_up_cases()
    rows = cases.assign(hour=1, what="Lactate", value=cases["pressure"] + 500 * cases["died"])
    rows.to_csv(folder / "long.csv", index=False)
    long = {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 2}
    source = {"measurements": long} | source
    return write_study(
        folder,
        cases.assign(ward=cases["ward"].mask(cases["died"] == 1, "Expired")),
        source,
        algorithms=["gru_d", "lightgbm"],
    )


def test_no_model_gets_features_until_every_leak_is_vouched_for(tmp_path):
    with pytest.raises(CheckFailed, match=r"'ward' looks like a leak.*'Lactate_max' looks.*source.known_in_time"):
        Local(study_with_a_leak(tmp_path)).make("hourly_features")
    statistics = [f"lactate_{name}" for name in ("first", "last", "min", "max", "mean")]
    with pytest.raises(CheckFailed, match="'Lactate' looks like a leak: by its first value"):
        Local(study_with_a_leak(tmp_path, known_in_time=["ward", *statistics])).make("hourly_features")
    local = Local(study_with_a_leak(tmp_path, known_in_time=["WARD", "lactate"]))
    assert local.make("hourly_features").result.shape == "900 x 2 x 1"
    assert local.make("summary_features").result.known_in_time == ["ward", "Lactate"]


def test_vouching_neither_rereads_nor_refits(tmp_path):
    Local(write_study(tmp_path)).make("fit/logistic_regression/temporal", "first")
    local = Local(write_study(tmp_path, source={"known_in_time": ["age"]}))
    assets = ("static_predictors", "summary_features", "fit/logistic_regression/temporal")
    assert [local.make(asset, "second").run_id for asset in assets] == ["first", "second", "first"]


def borderline_columns(rng, outcome):
    """Return columns of floats that leak the outcome in each of the known ways, to a random degree."""
    size = len(outcome)
    columns = []
    for _ in range(8):
        noise = rng.normal(size=size).round(rng.choice([0, 1, 6]))
        is_marked = (outcome == rng.integers(2)) & (rng.random(size) < rng.choice([0.05, 0.25, 0.6]))
        is_marked |= rng.random(size) < rng.choice([0, 0.002])
        columns += [
            np.where(is_marked, rng.choice([0.25, np.nan, np.inf]), noise),
            np.where(is_marked, noise, np.nan),
            np.where(is_marked, noise + rng.choice([-20, 20]), noise),
            np.where(rng.random(size) < 0.02, rng.choice([-9, 9, np.nan], size), noise + rng.uniform(2, 3) * outcome),
        ]
    return pd.DataFrame(dict(enumerate(columns))).add_prefix("x")


@pytest.mark.parametrize("size", [5, 60, 2000])
@pytest.mark.parametrize("prevalence", [0, 0.1, 0.5, 0.9])
def test_the_screen_clears_no_column_that_the_full_test_suspects(size, prevalence, monkeypatch):
    rng = np.random.default_rng(size)
    outcome = (rng.random(size) < prevalence).astype(int)
    cohort = pd.DataFrame({"outcome": outcome, "era": rng.choice(["train", "test"], size), "weight": 1.0})
    columns = borderline_columns(rng, outcome)
    monkeypatch.setattr(leaks, "CELLS_PER_BLOCK", 10 * size)
    screened = suspected_leaks(columns, cohort)
    monkeypatch.setattr(leaks, "may_leak", lambda values, rows, outcome: np.ones(len(values), bool))
    assert screened == suspected_leaks(columns, cohort)
    if size == 2000 and prevalence:
        assert 0 < len(screened) < columns.shape[1]


def test_the_screen_clears_honest_predictors():
    values = np.array([NOISE, NOISE.round() + DIED, NOISE.where(CHANCE < 0.3)])
    assert not may_leak(values, np.arange(SIZE), COHORT["outcome"].to_numpy()).any()
