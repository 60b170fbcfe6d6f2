import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from rankshift_assets.analysis.shift.decomposition import decompose
from rankshift_assets_tests.analysis.planted import complete


def test_the_parts_are_those_that_the_true_densities_give():
    rng, later = np.random.default_rng(0), np.arange(12_000) >= 8000
    x = rng.normal(size=len(later)) * np.where(later, 0.6, 1)
    outcome = (rng.random(len(x)) < expit(-1 + np.where(later, 1, 1.5) * x)).astype(int)
    cases = pd.DataFrame({"patient_id": range(len(x)), "outcome": outcome, "risk": expit(-1 + 1.5 * x), "later": later})
    chance = stats.norm.pdf(x, 0, 0.6) / (stats.norm.pdf(x, 0, 0.6) + stats.norm.pdf(x))

    def change(weight):
        early, late = (roc_auc_score(outcome[side], x[side], sample_weight=weight[side]) for side in (~later, later))
        return late - early

    found = decompose(complete(cases), pd.DataFrame()).parts["auroc"]
    assert found.total.estimate == pytest.approx(change(np.ones(len(x))))
    assert found.concept.estimate == pytest.approx(change(np.where(later, 1 - chance, chance)), abs=0.004)
    assert found.case_mix.estimate + found.concept.estimate == pytest.approx(found.total.estimate)
