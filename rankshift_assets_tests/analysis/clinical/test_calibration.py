"""The calibration slope against statsmodels, and on risks of exactly 0 or 1."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit

from rankshift_assets.analysis.clinical import calibration
from rankshift_assets.analysis.clinical.calibration import calibration_coefficient
from rankshift_assets_tests.analysis.clinical.risks import true_risks


@pytest.mark.parametrize("most_rows", [100, 50_000], ids=["pooled", "case by case"])
@pytest.mark.parametrize("slope", [True, False])
def test_the_interval_is_that_of_statsmodels_with_patients_as_clusters(monkeypatch, most_rows, slope):
    monkeypatch.setattr(calibration, "MOST_ROWS_FITTED", most_rows)
    rows = true_risks().assign(patient_id=lambda rows: rows.index // 3)
    log_odds = logit(rows["risk"].to_numpy())
    predictors = sm.add_constant(log_odds) if slope else np.ones((len(rows), 1))
    model = sm.GLM(rows["outcome"].to_numpy(), predictors, sm.families.Binomial(), offset=None if slope else log_odds)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": rows["patient_id"].to_numpy()})
    interval = calibration_coefficient(rows, slope=slope)
    expected = [fit.params[-1], fit.params[-1] + 1.96 * fit.bse[-1]]
    assert [interval.estimate, interval.high] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("mean", "step"), [(-3, 0.02), (-4, 0.01), (3, 0.02)], ids=["a forest", "rounded", "ones"])
def test_risks_of_exactly_zero_or_one_do_not_decide_the_slope(mean, step):
    rows = true_risks(20_000, mean)
    rounded = rows.assign(risk=(rows["risk"] / step).round() * step)
    assert rounded["risk"].isin([0, 1]).mean() > 0.05
    assert calibration_coefficient(rounded, slope=True).estimate == pytest.approx(1, abs=0.12)
