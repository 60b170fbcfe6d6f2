"""The importance that an export records for each input."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from rankshift_assets.deployed.input_facts import importance_shares
from rankshift_assets.features.groups import PredictorGroup
from rankshift_assets.training.fitting import Predictors


def test_shares_follow_the_coefficients_of_a_linear_model():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["age", "unused"])
    hourly = rng.normal(size=(2000, 3, 1))
    groups = [PredictorGroup("age", ["age"]), PredictorGroup("unused", ["unused"]), PredictorGroup("pulse", [], 0)]

    def risks(predictors):
        return expit(0.9 * predictors.table["age"].to_numpy() + 0.3 * predictors.hourly[:, 2, 0])

    shares = importance_shares(risks, Predictors(table, hourly), groups)
    assert shares == pytest.approx({"age": 0.75, "unused": 0, "pulse": 0.25}, abs=0.03)
