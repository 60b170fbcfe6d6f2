"""Under censoring, a row of alert rates adds up, and estimates the rates that full follow-up would have given."""

import numpy as np
import pytest
from scipy.special import expit

from rankshift_assets.analysis.clinical.alerts import ConfusionTable
from rankshift_assets.sources import censoring
from rankshift_assets_tests.analysis.clinical.risks import cases

THRESHOLD = 0.3


def followed_in_part(seed, count):
    """Return cases with their true risks, of whom the sicker are censored sooner, weighted by the product's method."""
    rng = np.random.default_rng(seed)
    score = rng.normal(size=count)
    risk = expit(1.2 * score - 2)
    event = rng.exponential(size=count) / -np.log1p(-risk)
    leaving = rng.exponential(size=count) / (0.4 * np.exp(0.5 * score))
    is_censored = leaving < np.minimum(event, 1)
    follow_up = np.minimum(np.minimum(event, leaving), 1)
    rows = cases((event <= 1) & ~is_censored, risk, follow_up=follow_up, censored=is_censored, era="test")
    return censoring.weighted_by_risk(rows, rows["risk"])


@pytest.mark.parametrize("seed", range(6))
def test_alerts_times_ppv_equals_sensitivity_times_prevalence(seed):
    rows = followed_in_part(seed, 500)
    prevalence = censoring.prevalence(rows)
    table = ConfusionTable(rows, with_net_benefit=True)
    for threshold in (0.05, 0.1, 0.2, 0.3):
        rates = table.rates(threshold)
        alerted = rates.alerts_per_1000.estimate / 1000
        true_alerts = alerted * rates.ppv.estimate
        assert alerted == pytest.approx((rows["risk"] >= threshold).mean())
        assert true_alerts == pytest.approx(rates.sensitivity.estimate * prevalence)
        assert (1 - alerted) * rates.npv.estimate == pytest.approx(rates.specificity.estimate * (1 - prevalence))
        harm = (alerted - true_alerts) * threshold / (1 - threshold)
        assert rates.net_benefit.estimate == pytest.approx(true_alerts - harm)


def test_the_rates_are_those_of_the_planted_risks():
    score = np.linspace(-6, 6, 4001)
    density = np.exp(-(score**2) / 2)
    density /= density.sum()
    risk = expit(1.2 * score - 2)
    alerted = density * (risk >= THRESHOLD)
    true_alerts = alerted @ risk
    truth = {
        "sensitivity": true_alerts / (density @ risk),
        "ppv": true_alerts / alerted.sum(),
        "net_benefit": true_alerts - alerted @ (1 - risk) * THRESHOLD / (1 - THRESHOLD),
    }
    runs = [ConfusionTable(followed_in_part(seed, 2000), with_net_benefit=True).rates(THRESHOLD) for seed in range(40)]
    for name, value in truth.items():
        intervals = [getattr(rates, name) for rates in runs]
        estimates = [interval.estimate for interval in intervals]
        assert abs(np.mean(estimates) - value) < 3 * np.std(estimates) / np.sqrt(len(runs)), name
        assert np.mean([interval.low < value < interval.high for interval in intervals]) >= 0.85, name
