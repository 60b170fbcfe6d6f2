"""Scoring the seeds' mean risk, against scikit-learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from rankshift_assets.analysis.metrics.bootstrap import Bootstrap
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.forward_periods import scores_without
from rankshift_assets.analysis.selection.ranking import comparable_random_splits
from rankshift_assets.schemas import DesignId, DesignKind
from rankshift_assets_tests.analysis.planted import binormal_predictions

MEAN_SCORE = MetricSettings(0.2, thresholds=[0.2])
MEAN_RISK = replace(MEAN_SCORE, seed_scoring="mean_risk")
ROWS = binormal_predictions({"temporal": {"a": 1.5, "b": 1.0}}, cases=400, seeds=3, noise=1.5, splits=["test"])


def of_mean_risk(rows, scikit_learn_metric):
    cases = rows.groupby(["algorithm", "case_id"])[["outcome", "risk"]].mean()
    return [scikit_learn_metric(cases.loc[name, "outcome"], cases.loc[name, "risk"]) for name in "ab"]


@pytest.mark.parametrize(
    ("metric", "scikit_learn_metric"),
    [("auprc", average_precision_score), ("auroc", roc_auc_score), ("brier", brier_score_loss)],
)
def test_the_estimate_and_its_draws_are_of_the_mean_risk(metric, scikit_learn_metric):
    estimates = Bootstrap(ROWS.sample(frac=1, random_state=0), MEAN_RISK).run(50)["temporal"][metric]
    assert estimates.value == pytest.approx(of_mean_risk(ROWS, scikit_learn_metric))
    by_seed = [scikit_learn_metric(fit["outcome"], fit["risk"]) for _, fit in ROWS.groupby(["algorithm", "seed"])]
    assert estimates.by_seed.ravel() == pytest.approx(by_seed)
    assert estimates.seed_error.std() > 0
    averaged = ROWS.assign(risk=ROWS.groupby(["algorithm", "case_id"])["risk"].transform("mean")).query("seed == 0")
    of_one_model = Bootstrap(averaged, MEAN_SCORE).run(50)["temporal"][metric]
    np.testing.assert_allclose(estimates.draws - estimates.seed_error, of_one_model.draws)


def test_net_benefit_stays_a_mean_over_the_seeds():
    of_scores, of_risks = (Bootstrap(ROWS, settings).run(50)["temporal"] for settings in (MEAN_SCORE, MEAN_RISK))
    np.testing.assert_array_equal(of_risks["net_benefit_0.2"].draws, of_scores["net_benefit_0.2"].draws)
    assert (of_risks["auroc"].value > of_scores["auroc"].value).all()


def test_the_verdict_scores_the_mean_risk_without_the_patients_who_picked():
    scores = scores_without(ROWS.sample(frac=1, random_state=0), [pd.Series(range(100))], MEAN_RISK)["temporal"].scores
    assert scores["auroc"][0] == pytest.approx(of_mean_risk(ROWS.query("patient_id >= 100"), roc_auc_score))


def test_a_random_split_with_one_seed_is_not_pooled_with_mean_risks():
    splits = [DesignId.of(DesignKind.RANDOM, repeat=repeat).name for repeat in range(3)]
    rows = binormal_predictions({name: {"a": 1} for name in splits}, cases=20)
    rows = rows[(rows["design"] != splits[2]) | (rows["seed"] == 0)]
    assert comparable_random_splits(rows, MEAN_SCORE) == splits
    assert comparable_random_splits(rows, MEAN_RISK) == splits[:2]
