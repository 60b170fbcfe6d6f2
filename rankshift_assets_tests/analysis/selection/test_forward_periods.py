import numpy as np
import pytest

from rankshift_assets.analysis.selection.forecast import Forecast
from rankshift_assets.analysis.selection.forward_periods import score_periods
from rankshift_assets_tests.analysis.planted_answers import MEASURES, scorers


def forecast_of(rows):
    return Forecast(score_periods(rows.query("split == 'test'"), MEASURES, 400), None, None, "auroc", np.ones(2))


def test_pooling_narrows_the_patients_noise_but_not_that_of_a_seed_that_is_always_lucky():
    designs = {name: {"a": 1.5, "b": 1.5} for name in ("rolling_1", "rolling_2", "rolling_3", "temporal")}
    forecast = forecast_of(scorers(designs, seeds=5, luck=0.1))
    pooled = forecast.next_period("auroc")
    one = forecast.in_period("rolling_1", "auroc")
    assert pooled.case_error.std() / one.case_error.std() == pytest.approx(np.sqrt(1261) / 65, abs=0.08)
    assert pooled.seed_error.std() / one.seed_error.std() == pytest.approx(1, abs=0.2)


def test_a_pooled_interval_stays_within_the_range_of_its_score():
    designs = {name: {"a": 4.5, "b": 4.5} for name in ("rolling_1", "temporal")}
    pooled = forecast_of(scorers(designs, seeds=2, luck=1)).next_period("auprc")
    assert pooled.draws.max() > 1
    assert max(pooled.interval_of(name).high for name in "ab") == 1
