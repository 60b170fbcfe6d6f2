"""What all algorithms must do."""

import functools
import pickle

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from rankshift_assets.learners.interface import Labelled
from rankshift_assets.training.tuning import Trial, propose
from rankshift_assets_tests.learners.planted_cases import LEARNERS, every_algorithm, fit, planted


def auroc(learner, where):
    test = planted(where)[2]
    return roc_auc_score(test.outcome, learner.predict(test.inputs))


fitted = functools.cache(fit)


@every_algorithm
def test_learns_a_static_signal_and_gives_probabilities(name):
    test = planted("static")[2]
    risks = fitted(name).predict(test.inputs)
    assert auroc(fitted(name), "static") > 0.85
    assert ((risks >= 0) & (risks <= 1)).all()
    assert risks.mean() == pytest.approx(test.outcome.mean(), abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize("where", ["level", "order", "mask", "last hour"])
@pytest.mark.parametrize("name", [name for name, learner in LEARNERS.items() if learner.hourly])
def test_a_sequence_model_learns_a_signal_that_lies_only_in_one_place(name, where):
    assert auroc(fit(name, where), where) > 0.85


@pytest.mark.slow
@every_algorithm
def test_learns_from_a_value_being_missing(name):
    assert auroc(fit(name, "absence"), "absence") > 0.85


@pytest.mark.slow
@every_algorithm
def test_a_seed_repeats_bit_for_bit_whatever_was_fitted_before(name):
    inputs, brief = planted("static")[2].inputs, {"epochs": 2, "n_estimators": 20}
    planted("static")[0]._derived.clear()
    first, other, again = (fit(name, seed=seed, **brief).predict(inputs) for seed in (1, 2, 1))
    np.testing.assert_array_equal(first, again)
    assert name == "logistic_regression" or not np.array_equal(first, other)
    planted("static")[0]._derived.clear()
    np.testing.assert_array_equal(other, fit(name, seed=2, **brief).predict(inputs))


@every_algorithm
def test_a_risk_does_not_depend_on_the_rest_of_the_batch_or_on_being_stored(name):
    inputs, learner = planted("static")[2].inputs, fitted(name)
    together, stored = learner.predict(inputs), pickle.loads(pickle.dumps(learner))
    for rows in ([7], [250, 3, 3, 100]):
        np.testing.assert_allclose(stored.predict(inputs[rows]), together[rows], atol=1e-5)


@every_algorithm
def test_the_inputs_are_left_as_they_were(name):
    fitted(name).predict(planted("static")[2].inputs)
    for used, fresh in zip(planted("static"), planted.__wrapped__("static"), strict=True):
        np.testing.assert_equal([vars(used.inputs), used.outcome], [vars(fresh.inputs), fresh.outcome])


@pytest.mark.slow
@every_algorithm
def test_the_papers_search_space_can_be_fitted(name):
    space, trials = LEARNERS[name].space(quick=False), []
    for _ in range(3):
        params = propose(space, trials, "auprc")
        brief = {"epochs": 1, "rounds": 5, "n_estimators": 5}
        learner = LEARNERS[name]({key: brief.get(key, value) for key, value in params.items()}, 0)
        learner.fit(*planted("static")[:2])
        trials.append(Trial(trial=len(trials) + 1, params=params, score=auroc(learner, "static"), cpu_seconds=0))
    assert len({str(trial.params) for trial in trials}) == 3


def with_positives_doubled(cases):
    return Labelled(cases.inputs, cases.outcome, 1.0 + cases.outcome)


@pytest.mark.slow
@every_algorithm
def test_weights_move_the_risks_as_repeated_rows_would(name):
    """The outcome is noise, so doubling the positives takes the right risk from p, 0.32, to 2p / (1 + p), 0.48."""
    *parts, test = planted("nowhere")
    weighted = [with_positives_doubled(part) for part in parts]
    repeated = [part.resampled(0) for part in weighted]
    by_weight, by_rows = (fit(name, cases=cases, epochs=3, n_estimators=50) for cases in (weighted, repeated))
    share, risk = parts[0].outcome.mean(), by_weight.predict(test.inputs).mean()
    assert by_weight.takes_weights()
    assert risk == pytest.approx(2 * share / (1 + share), abs=0.06)
    assert risk == pytest.approx(by_rows.predict(test.inputs).mean(), abs=0.06)


def test_resampling_keeps_each_cases_weight_on_average():
    weight, inputs = np.array([0, 0.3, 1, 1.5, 2.25, 7.1]), planted("static")[0].inputs[:6]
    cases = Labelled(inputs, np.arange(6), weight)
    copies = np.array([np.bincount(cases.resampled(seed).outcome, minlength=6) for seed in range(2000)])
    np.testing.assert_allclose(copies.mean(0), weight, atol=0.04)
    assert (np.abs(copies - weight) < 1).all()
    drawn = cases.resampled(0)
    np.testing.assert_array_equal(drawn.inputs.numeric, inputs.numeric[drawn.outcome])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
@pytest.mark.parametrize("name", [name for name, learner in LEARNERS.items() if learner.gpu])
def test_a_network_trained_on_cuda_learns_and_opens_on_a_cpu(name):
    learner, inputs = fit(name, device="cuda"), planted("static")[2].inputs
    on_gpu = learner.predict(inputs)
    assert auroc(learner, "static") > 0.88
    learner.device = "cpu"
    np.testing.assert_allclose(learner.predict(inputs), on_gpu, atol=5e-3)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA GPU")
def test_a_network_that_names_cuda_predicts_without_one():
    learner, test = pickle.loads(pickle.dumps(fitted("mlp"))), planted("static")[2]
    learner.device = "cuda"
    np.testing.assert_array_equal(learner.predict(test.inputs), fitted("mlp").predict(test.inputs))
