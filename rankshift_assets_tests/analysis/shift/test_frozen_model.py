import numpy as np
import pytest
from scipy.special import expit

from rankshift_assets.analysis.shift import permutation_importance
from rankshift_assets.analysis.shift.frozen_model import explain_shift
from rankshift_assets.analysis.shift.permutation_importance import PredictorGroup
from rankshift_assets.learners.interface import Learner
from rankshift_assets.report.sections.shift import section
from rankshift_assets_tests.analysis.planted import cohort_and_features, refitter


def explained(cohort, features, **how):
    return explain_shift(
        refitter(features, **how), cohort, features, [PredictorGroup(name, [name]) for name in features], 0
    )


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "words"), [("case_mix", "mix of patients"), ("concept", "similar patients")])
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
    assert "observed to expected outcomes rose" in section(found).answer
    assert [row.period for row in found.periods] == ["1 to 6", "7", "8", "9", "10"]


@pytest.mark.slow
def test_a_predictor_that_dates_each_case_is_named_and_the_change_is_not_split():
    cohort, features = cohort_and_features("concept", 3000)
    found = explained(cohort, features.assign(coding=np.where(cohort["era"] == "test", "new", "old")))
    assert (found.case_mix, found.concept, found.most_drifted) == (None, None, "coding")
    assert found.total.high < 0
    assert "above all in coding" in " ".join(section(found).sentences)


@pytest.mark.slow
def test_eras_that_share_only_their_untested_patients_do_not_turn_concept_into_case_mix():
    cohort, features = cohort_and_features("concept", 5000)
    features = features.assign(f=features["f"] + 6 * (cohort["era"] == "test"))
    features.loc[cohort.index % 4 == 0, ["a", "f"]] = np.nan
    found = explained(cohort, features)
    assert found.overlap.shared == pytest.approx(0.25, abs=0.03)
    assert found.case_mix is None
    assert "differ too much" in " ".join(section(found).sentences)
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
