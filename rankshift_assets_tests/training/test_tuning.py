"""The search in rounds."""

import duckdb
import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankshift_assets import between, one_of
from rankshift_assets.engine.step import ancestry
from rankshift_assets.pipeline.lineage import Ancestry
from rankshift_assets.training.tuning import Trial, best, chances_of_winning, contender, propose, rounds
from rankshift_assets_tests.helpers import Local, write_study

SPACE = {"x": between(0.0, 1.0, 0.25), "y": between(0.0, 1.0), "z": one_of("a", "b")}
SEARCH = "tuning/logistic_regression/random"


@pytest.mark.parametrize(
    ("trials", "sizes"), [(1, [1]), (10, [10]), (11, [10, 1]), (15, [10, 5]), (30, [10, 5, 5, 5, 5])]
)
def test_the_rounds_hold_each_trial_once(trials, sizes):
    assert [len(each) for each in rounds(trials)] == sizes
    assert [number for each in rounds(trials) for number in each] == list(range(1, trials + 1))


def test_the_first_round_is_what_optuna_draws_when_it_has_seen_every_earlier_trial():
    first, *others = (propose(SPACE, [], "auprc", number) for number in rounds(30)[0])
    assert (first["x"], first["z"]) == (0.25, "a")
    study, distributions = optuna.create_study(), {name: each.distribution for name, each in SPACE.items()}
    study.add_trial(optuna.create_trial(value=0, params=first, distributions=distributions))
    for seed, params in enumerate(others, 1):
        study.sampler = optuna.samplers.TPESampler(seed=seed)
        assert study.tell(study.ask(distributions), params["x"]).params == params


def test_later_rounds_learn_from_the_scores_and_do_not_repeat_themselves():
    def later_values(metric):
        trials = []
        for numbers in rounds(20):
            drawn = [propose(SPACE, trials, metric, number) for number in numbers]
            trials += [Trial(trial=0, score=params["x"], cpu_seconds=0, params=params) for params in drawn]
        return {trial.params["x"] for trial in trials[10:]}

    highest, lowest = later_values("auprc"), later_values("brier")
    assert len(highest) == len(lowest) == 10
    assert sum(lowest) / 10 < 0.4 < 0.6 < sum(highest) / 10


def test_a_rounds_trials_need_only_the_earlier_rounds_and_lineage_shows_one_search(tmp_path):
    study = write_study(tmp_path, budget={"preset": "quick", "trials": 17})
    backwards, forwards = Local(study, tmp_path / "backwards"), Local(study, tmp_path / "forwards")
    *trials, search = backwards.graph.assets[SEARCH]
    for numbers in rounds(17):
        for number in reversed(numbers):
            for step in ancestry([trials[number - 1]]):
                backwards.store.make(step, "test", duckdb.connect)
            made = [each.number for each in trials if backwards.store.find(each)]
            assert made == [*range(1, numbers.start), *range(number, numbers.stop)]
    one, other = (
        [(each.trial, each.params, each.score) for each in local.make(SEARCH).result.trials]
        for local in (backwards, forwards)
    )
    assert one == other
    assert [number for number, *_ in one] == list(range(1, 18))
    manifests = backwards.store.lineage([search])
    shown = Ancestry.of(manifests[-1:], manifests).as_json()["steps"][0]
    assert (shown["trials"], shown["from"]) == (17, ["summary_features", "splits (random)", "cohort"])


def trials_of(scores):
    return [Trial(trial=at, score=score, cpu_seconds=0, params={}) for at, score in enumerate(scores)]


def test_the_chances_of_winning_worked_by_hand():
    """With 64 events the noise is 0.02, so a trial that is 0.02 * log(3) behind has a third of the odds."""
    trials = trials_of([0.5 - 0.02 * np.log(3), None, 0.5, 0.1])
    assert chances_of_winning(trials, "auprc", 64) == pytest.approx([0.25, 0, 0.75, 0], abs=1e-6)
    assert chances_of_winning(trials_of([0.1, 0.3]), "brier", 64) == pytest.approx([1, 0])


@given(
    st.lists(st.none() | st.integers(1, 100).map(lambda score: score / 100), max_size=8).map(
        lambda scores: [*scores, 0.5]
    ),
    st.sampled_from(["auprc", "auroc", "brier"]),
    st.integers(10, 5000),
)
def test_the_first_rerun_takes_the_best_trial_and_all_take_each_by_its_chance(scores, metric, events):
    trials = trials_of(scores)
    chances = chances_of_winning(trials, metric, events)
    taken = [contender(trials, chances, run) for run in range(100)]
    assert taken[0] is best(trials, metric)
    assert all(trial.score is not None for trial in taken)
    assert [taken.count(trial) / 100 for trial in trials] == pytest.approx(chances, abs=0.03)
