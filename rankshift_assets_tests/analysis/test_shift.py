import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from rankshift_assets.analysis.description import most_drifted
from rankshift_assets.analysis.shift import permutation_importance
from rankshift_assets.analysis.shift.decomposition import decompose
from rankshift_assets.analysis.shift.drift import drift_between_eras, predictor_drift
from rankshift_assets.analysis.shift.frozen_model import explain_shift
from rankshift_assets.analysis.shift.periods import periods_of
from rankshift_assets.analysis.shift.permutation_importance import PredictorGroup
from rankshift_assets.learners.interface import Learner
from rankshift_assets.report.sections.shift import section
from rankshift_assets_tests.analysis.planted import cohort_and_features, complete, refitter


def explained(cohort, features, **how):
    return explain_shift(
        refitter(features, **how), cohort, features, [PredictorGroup(name, [name]) for name in features], 0
    )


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


def test_drift_is_the_share_that_would_have_to_move():
    features = pd.DataFrame(
        {
            "flag": np.repeat([0.0, 1, 0, 1], [90, 10, 60, 40]),
            "lost": np.where(np.arange(200) < 150, 1.0, np.nan),
            "code": np.repeat(["a", "b", "a", "new"], 50),
            "still": np.tile(np.arange(100.0), 2),
            "empty": np.nan,
        }
    )
    found = predictor_drift(features, np.arange(200) >= 100).values()
    assert [each.distance for each in found] == pytest.approx([0.3, 0.5, 0.5, 0, 0])
    assert [each.is_clear for each in found] == [True, True, True, False, False]


def test_a_rare_flag_that_all_but_went_has_drifted_in_the_cohorts_table_too():
    era = pd.Series(np.repeat(["train", "validation", "test"], [10_000, 1000, 3000]))
    flag = np.repeat([1.0, 0, 1, 0], [240, 10_760, 9, 2991])
    features = pd.DataFrame({"rare": flag, "steady": era.index % 50 == 0}, dtype=float)
    rare, steady = drift_between_eras(features, era).values()
    assert rare.effect_size == pytest.approx(2 * np.arcsin(0.024**0.5) - 2 * np.arcsin(0.003**0.5))
    assert (rare.drifted, steady.drifted) == (True, False)
    assert [row.predictor for row in most_drifted(features, era)] == ["rare"]


def test_a_sure_but_tiny_shift_is_no_drift():
    later = np.arange(400_000) % 2 == 1
    values = np.random.default_rng(0).normal(0.05 * later)
    (found,) = predictor_drift(pd.DataFrame({"a": values}), later).values()
    assert (found.is_clear, found.drifted, found.effect_size) == (True, False, pytest.approx(0.05, abs=0.01))


def test_periods_cut_no_time_in_two_and_are_never_thin():
    cases = complete(pd.DataFrame({"time": np.repeat([1, 2, 3], [200, 200, 200]), "outcome": np.arange(600) % 2}))
    assert [set(period["time"]) for period in periods_of(cases)] == [{1}, {2}, {3}]
    assert len(periods_of(cases.iloc[:440])) == 2
    assert len(periods_of(cases.iloc[150:290])) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "words"), [("case_mix", "mix of patients"), ("concept", "look alike")])
def test_a_planted_fall_goes_to_its_cause_and_its_predictor_and_not_to_harmless_drift(kind, words):
    found = explained(*cohort_and_features(kind, 20_000))
    assert getattr(found, kind).estimate < 0.6 * found.total.estimate < 0
    assert [row.name for row in found.predictors if row.harm == "yes"] == [found.predictors[0].name] == ["a"]
    assert {row.name for row in found.predictors if row.drifted} == ({"a", "f"} if kind == "case_mix" else {"f"})
    told = section(found)
    assert words in told.answer.partition("mainly because")[2]
    assert "The AUROC was not harmed by the drift of f." in told.sentences


@pytest.mark.slow
def test_a_moved_intercept_shows_in_calibration_alone():
    found = explained(*cohort_and_features("intercept"))
    assert found.total.low < 0 < found.total.high
    assert found.calibration.concept.low > 0.2 > abs(found.calibration.case_mix.estimate)
    assert "did not clearly change" in section(found).answer
    assert "more outcomes for the risks" in section(found).answer
    assert [row.period for row in found.periods] == ["1 to 6", "7", "8", "9", "10"]


@pytest.mark.slow
def test_a_predictor_that_dates_each_case_is_named_and_the_change_is_not_split():
    cohort, features = cohort_and_features("concept", 3000)
    found = explained(cohort, features.assign(coding=np.where(cohort["era"] == "test", "new", "old")))
    assert (found.case_mix, found.concept, found.most_drifted) == (None, None, "coding")
    assert found.total.high < 0
    assert "above all in coding" in section(found).sentences[0]


@pytest.mark.slow
def test_eras_that_share_only_their_untested_patients_do_not_turn_concept_into_case_mix():
    cohort, features = cohort_and_features("concept", 5000)
    features = features.assign(f=features["f"] + 6 * (cohort["era"] == "test"))
    features.loc[cohort.index % 4 == 0, ["a", "f"]] = np.nan
    found = explained(cohort, features)
    assert found.overlap.shared == pytest.approx(0.25, abs=0.03)
    assert found.case_mix is None
    assert "differ too much" in section(found).sentences[0]
    assert section(found).answer.endswith("). The predictor most responsible is a.")


@pytest.mark.slow
def test_of_too_many_predictors_those_that_matter_are_looked_at(monkeypatch):
    monkeypatch.setattr(permutation_importance, "MOST_GROUPS", 4)
    found = explained(*cohort_and_features("concept", 3000))
    assert {row.name for row in found.predictors} == set("abcf")


class FirstChannel(Learner):
    def fit(self, train, validation):
        pass

    def predict(self, inputs):
        return expit(inputs.values[:, :, 1].mean(1) - 2)


@pytest.mark.slow
def test_a_signal_is_shuffled_in_the_tensor():
    cohort, features = cohort_and_features("concept", 3000)
    hourly = np.repeat(features[["b", "a"]].to_numpy()[:, None], 3, axis=1)
    groups = [PredictorGroup("pulse", ["b"], 0), PredictorGroup("lactate", ["a"], 1), PredictorGroup("c", ["c"])]
    found = explain_shift(refitter(features[["c"]], FirstChannel, hourly), cohort, features, groups, 0)
    assert (found.predictors[0].name, found.predictors[0].reliance_before > 0.1) == ("lactate", True)
    assert [row.reliance_before for row in found.predictors[1:]] == [0, 0]


class Fussy(FirstChannel):
    def fit(self, train, validation):
        raise ValueError("patient 770001 is odd")


class Constant(FirstChannel):
    def predict(self, inputs):
        return np.zeros(len(inputs))


def test_too_few_cases_and_a_failing_learner_are_said_and_not_raised():
    assert "test era has under 20" in section(explained(*cohort_and_features("none", 300))).answer
    found = explained(*cohort_and_features("none", 2000), learner=Fussy)
    assert section(found).answer.endswith("model failed on a part of the cases, with ValueError.")


@pytest.mark.slow
def test_a_model_that_gives_nobody_a_risk_has_a_section():
    found = explained(*cohort_and_features("none", 2000), learner=Constant)
    assert found.total.estimate == pytest.approx(0)
    assert "it predicted no outcomes" in " ".join(section(found).sentences)
