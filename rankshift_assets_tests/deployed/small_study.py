"""The data and settings of a small study, for the tests of exported models."""

import numpy as np
import pandas as pd

from rankshift_assets_tests.helpers import made_up_cases

CASES = made_up_cases().assign(bp=lambda cases: cases["pressure"].astype(int).astype(str) + "/80")
NEW = CASES.drop(columns=["died", "year"])
ROWS = pd.concat(
    pd.DataFrame({"id": CASES["id"], "what": what, "hour": hour, "value": CASES["age"] * hour + CASES["died"]})[at:]
    for at, (what, hour) in enumerate([("pulse", 0.5), ("pulse", 2), ("Na", 3), ("Na", 9)])
)
SMALL = {
    "budget": {"preset": "quick", "trials": 1, "seeds": 1},
    "analysis": {"resamples": 100, "shift": False, "updating": False},
}
BRIEF = {"epochs": 1, "rounds": 10}
NOT_NEEDED_TO_PREDICT = {
    *("catboost", "lightgbm", "optuna", "sklearn", "torch", "xgboost", "onnx", "joblib", "numba", "shap"),
    *("dagster", "jinja2", "matplotlib", "rich", "sqlalchemy", "statsmodels"),
    *("scipy.optimize", "scipy.sparse", "scipy.stats", "rankshift_assets.config", "rankshift_assets.pipeline"),
}


def assert_stored_risks(local, name, risks):
    stored = local.make(f"fit/{name}/temporal").frame("predictions").query("split == 'test'")
    np.testing.assert_allclose(stored["case_id"].map(risks.set_index("case_id")["risk"]), stored["risk"], 0, 1e-5)
