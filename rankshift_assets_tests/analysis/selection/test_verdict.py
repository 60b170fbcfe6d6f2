import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from rankshift_assets.analysis.metrics.bootstrap import seed_scores
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection import permutation_test, ranking
from rankshift_assets.schemas import MAIN_DESIGNS
from rankshift_assets_tests.analysis.planted import binormal_predictions, judge

MEASURES = MetricSettings(0.2)


def analyse(rows, metric="auprc", margin=0.02):
    verdict, _, resampled = judge(rows, MEASURES, metric, margin, 300)
    return verdict, ranking.score_table(seed_scores(rows, MEASURES), "test"), resampled


@pytest.mark.parametrize("metric", ["auprc", "auroc", "brier", "log_loss"])
def test_a_pick_that_fails_later_is_worse(metric):
    rows = binormal_predictions({"random": {"a": 2, "b": 1.2}, "temporal": {"a": 1.2, "b": 2}}, noise=0.1)
    found, test, resampled = analyse(rows, metric)
    assert (found.result, found.validation_picks) == ("worse", {"random": "a", "temporal": "b"})
    means = test[(test["design"] == "temporal") & (test["metric"] == metric)]["mean"]
    assert [found.excess_regret.estimate, found.regret.estimate] == pytest.approx([np.ptp(means)] * 2)
    assert found.margin < found.regret.lower < found.regret.estimate < found.regret.upper
    assert found.pick_probability == {"random": {"a": 1, "b": 0}, "temporal": {"a": 0, "b": 1}}
    assert permutation_test.bootstrap_screen(*(resampled[design]["auroc"] for design in MAIN_DESIGNS)) == 1 / 301


def test_a_pick_that_holds_is_good_enough_and_a_small_test_set_is_inconclusive():
    clear, close = ({design: {"a": 2, "b": rival} for design in MAIN_DESIGNS} for rival in (1.2, 2))
    assert analyse(binormal_predictions(clear))[0].result == "good_enough"
    assert analyse(binormal_predictions(close, cases=100, seed=1), margin=0.001)[0].result == "inconclusive"


def test_picks_come_from_validation_and_scores_are_means_over_seeds():
    rows = binormal_predictions({design: {"a": 1, "b": 2} for design in MAIN_DESIGNS}, noise=1)
    rows["algorithm"] = rows["algorithm"].mask(
        rows["split"] == "validation", rows["algorithm"].map({"a": "b", "b": "a"})
    )
    found, test, _ = analyse(rows)
    assert (found.validation_picks["random"], found.test_winners["random"]) == ("a", "b")
    fits = rows.query("algorithm == 'a' and design == 'random' and split == 'test'").groupby("seed")
    each = [average_precision_score(fit["outcome"], fit["risk"]) for _, fit in fits]
    row = test.query("algorithm == 'a' and design == 'random' and metric == 'auprc'").iloc[0]
    assert (row["mean"], row["sd"], row["rank"]) == pytest.approx((np.mean(each), np.std(each, ddof=1), 2))


def test_when_all_tie():
    one = binormal_predictions({design: {"b": 1} for design in MAIN_DESIGNS}, seeds=3)
    found, test, resampled = analyse(pd.concat([one, one.assign(algorithm="a")]))
    assert (found.validation_picks["random"], found.tied_picks["random"]) == ("a", ["a", "b"])
    assert (found.result, found.regret.upper, set(test["rank"])) == ("good_enough", 0, {1.5})
    agreement = ranking.agreement(resampled["random"]["auprc"], resampled["temporal"]["auprc"])
    assert np.isnan(agreement.tau_b)
    assert agreement.under_resampling is None
