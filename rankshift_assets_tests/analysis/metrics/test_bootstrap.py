import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rankshift_assets.analysis.metrics import bootstrap
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, seed_noise
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.validation.figures import as_predictions
from rankshift_assets_tests.analysis.planted import binormal_predictions
from rankshift_assets_tests.analysis.validation.streams import stream

ROWS = binormal_predictions({"temporal": {"a": 1.5, "b": 1.0}}, seeds=1, splits=["test"])


def draws(rows, metric="auroc", design="temporal", count=1000):
    return Bootstrap(rows, MetricSettings(0.2)).run(count)[design][metric].draws


def test_the_spread_of_auroc_is_delongs():
    own = ROWS[ROWS["algorithm"] == "a"]
    wins = own["risk"][own["outcome"] == 1].to_numpy()[:, None] > own["risk"][own["outcome"] == 0].to_numpy()
    delong = np.sqrt(wins.mean(1).var() / wins.shape[0] + wins.mean(0).var() / wins.shape[1])
    assert draws(ROWS)[:, 0].std() == pytest.approx(delong, rel=0.08)


def test_seed_noise_takes_no_bound_past_the_scores_range_and_leaves_the_draws_whole():
    rows = binormal_predictions({"temporal": {"a": 6, "b": 6}}, cases=100, seeds=2, noise=1.5, splits=["test"])
    auprc = Bootstrap(rows, MetricSettings(0.2)).run(400)["temporal"]["auprc"]
    assert np.percentile(auprc.draws[:, 0], 97.5) > 1
    assert (auprc.interval_of("a").high, auprc.times(-1).interval_of("a").low) == (1, -1)


def test_a_patients_cases_share_a_weight_across_designs_and_in_any_row_order():
    twice = pd.concat([ROWS, ROWS.assign(case_id=ROWS["case_id"] + 10_000)])
    np.testing.assert_allclose(draws(twice.sample(frac=1, random_state=0), count=100), draws(ROWS, count=100))
    both = pd.concat([ROWS, ROWS.assign(design="random")])
    np.testing.assert_array_equal(draws(both, design="random", count=100), draws(both, count=100))


def test_a_resample_that_lacks_a_class_is_drawn_again():
    rare = ROWS[ROWS["case_id"] < 30].assign(outcome=lambda rows: (rows["case_id"] == 0).astype(int))
    bootstrap = Bootstrap(rare, MetricSettings(0.2))
    assert np.isfinite(bootstrap.run(500)["temporal"]["auprc"].draws).all()
    assert bootstrap.redrawn / (500 + bootstrap.redrawn) == pytest.approx((29 / 30) ** 30, abs=0.05)


@pytest.mark.parametrize(
    ("by_seed", "sd", "freedom"),
    [
        ([[0, 1, 2, 3, 4], [7] * 5], [np.sqrt(2.5), 0], 4),
        ([[0, 2], [7, 8]], np.sqrt([2, 1.25]), 2),
        ([[0, 2], [7, 7]], [np.sqrt(2), 0], 2),
        ([[0, 1, 2], [0, 1, 2], [0, 9, 18]], [1, 1, 9], np.array([4, 4, 3])),
        ([[0, 1, 2], [0, 2, 4], [0, 2, 4]], [np.sqrt(3), 2, 2], 2 * 81 / 33),
        ([[3], [7]], [0, 0], 1),
    ],
)
def test_the_seed_term_is_students_t(by_seed, sd, freedom):
    noise = seed_noise(np.array(by_seed, float), 200_000, np.random.default_rng(0))
    expected = np.array(sd) / np.sqrt(len(by_seed[0])) * stats.t.ppf(0.95, freedom)
    assert np.quantile(noise, 0.95, axis=0) == pytest.approx(expected, rel=0.03)


def test_a_large_cohorts_sample_gives_the_whole_bootstraps_interval(monkeypatch):
    rows = as_predictions(stream(12_000), "model")
    whole = bootstrap.Bootstrap(rows, MetricSettings(0.1)).run(600)["external"]
    monkeypatch.setattr(bootstrap, "PATIENTS_DRAWN", 3000)
    monkeypatch.setattr(bootstrap, "EVENTS_DRAWN", 300)
    sampled = bootstrap.Bootstrap(rows, MetricSettings(0.1)).run(600)["external"]
    for metric in ("auroc", "brier", "observed_over_expected"):
        assert sampled[metric].value == whole[metric].value
        assert sampled[metric].draws.std() == pytest.approx(whole[metric].draws.std(), rel=0.15)
        assert not np.allclose(sampled[metric].draws, whole[metric].draws)
