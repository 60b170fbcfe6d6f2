import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, brier_score_loss

from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.learners.interface import Diverged
from rankshift_assets_tests.helpers import Local, auroc_of, made_up_cases, write_study

UNSTABLE = {"name": "unstable", "class": "rankshift_assets_tests.training.own_models.Unstable"}


@pytest.mark.slow
def test_flipping_the_test_outcomes_changes_no_risk(tmp_path):
    cases = made_up_cases(400)
    cases.assign(hour=1, what="pulse", value=cases["age"] ** 2).to_csv(tmp_path / "long.csv")
    long = {"path": "long.csv", "signal": "what", "value": "value", "hour": "hour", "window_hours": 3}
    brief = [{"name": name, "space": {"epochs": 3} if learner.gpu else {}} for name, learner in BUILT_IN.items()]

    def fits(table):
        local = Local(
            write_study(
                tmp_path,
                table,
                {"measurements": long},
                algorithms=brief,
                budget={"preset": "quick", "trials": 2, "seeds": 1},
            )
        )
        return pd.concat(local.make(f"fit/{name}/temporal").frame("predictions") for name in BUILT_IN)

    plain, flipped = fits(cases), fits(cases.assign(died=cases["died"].mask(cases["year"] >= 2018, 1 - cases["died"])))
    assert ((plain["outcome"] != flipped["outcome"]) == (plain["split"] == "test")).all()
    np.testing.assert_array_equal(plain["risk"], flipped["risk"])


def test_later_rows_do_not_shape_the_preprocessing_and_the_stored_model_gives_the_stored_risks(tmp_path):
    cases = made_up_cases()
    cases.loc[cases["year"] > 2015, "pressure"] += 500
    local = Local(write_study(tmp_path, cases))
    fit = local.make("fit/lightgbm/temporal")
    stored, rows = joblib.load(fit.path / "model.joblib"), fit.frame("predictions")
    assert stored["preprocessor"].scaler.centre[1] == cases["pressure"][cases["year"] <= 2015].median()
    risks = stored["learner"].predict(stored["preprocessor"](local.features().loc[rows["case_id"]]))
    np.testing.assert_array_equal(risks, rows["risk"])


@pytest.mark.parametrize(
    ("metric", "best", "measure"), [("auprc", max, average_precision_score), ("brier", min, brier_score_loss)]
)
def test_tuning_optimises_the_metric_on_the_validation_split(tmp_path, metric, best, measure):
    local = Local(
        write_study(tmp_path, analysis={"metric": metric}, budget={"preset": "quick", "trials": 5, "seeds": 1})
    )
    tuned = local.make("tuning/logistic_regression/random").result
    rows = local.make("fit/logistic_regression/random").frame("predictions").query("split == 'validation'")
    assert len({trial.params["C"] for trial in tuned.trials}) == 5
    assert measure(rows["outcome"], rows["risk"]) == best(trial.score for trial in tuned.trials)


def test_a_search_that_is_continued_equals_an_unbroken_one(tmp_path):
    def trials(count, out):
        local = Local(write_study(tmp_path, budget={"preset": "quick", "trials": count}), tmp_path / out)
        return [(each.params, each.score) for each in local.make("tuning/logistic_regression/random").result.trials]

    assert trials(11, "broken") == trials(14, "broken")[:11]
    assert trials(14, "broken") == trials(14, "whole")


def test_a_diverged_trial_uses_budget_and_is_never_chosen(tmp_path):
    local = Local(write_study(tmp_path, algorithms=["lightgbm", UNSTABLE], budget={"preset": "quick", "trials": 6}))
    tuned = local.make("tuning/unstable/random").result
    assert (len(tuned.trials), tuned.trials[0].score) == (6, None)
    assert tuned.best_hyperparameters["step"] <= 0.6
    hopeless = Local(write_study(tmp_path, algorithms=["lightgbm", UNSTABLE | {"space": {"step": 0.9}}]))
    with pytest.raises(Diverged, match="all 2 trials diverged"):
        hopeless.make("tuning/unstable/random")


@pytest.mark.parametrize(("study", "name", "least"), [("ist", "lightgbm", 0.80), ("physionet-2012", "lightgbm", 0.85)])
@pytest.mark.slow
def test_a_booster_on_real_data(real_data, tmp_path, study, name, least):
    path = real_data.parent / "studies" / f"{study}.yaml"
    if not path.exists():
        pytest.skip("the studies of the open data are absent")
    assert auroc_of(Local(path, tmp_path).make(f"fit/{name}/temporal")) >= least
