"""The words for the number of trials, and for the time that tuning took."""

from types import SimpleNamespace

import pytest

from rankshift_assets.report import findings, training_sentences
from rankshift_assets.report.names import proper


def comparison_of(seconds):
    searches = {
        name: SimpleNamespace(
            algorithm=name, cpu_seconds=time, family="any", trials=[1], members=[], params_given=False
        )
        for name, time in seconds.items()
    }
    ranked = [SimpleNamespace(algorithm=name, rank=rank) for rank, name in enumerate(seconds, 1)]
    return SimpleNamespace(
        algorithms=list(seconds),
        names=proper,
        metric="auprc",
        tuning_under=lambda _: searches,
        ranking=SimpleNamespace(ranked=lambda _: ranked),
    )


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0.1, "LightGBM took 40.0 times as long as MLP; they ranked 2 and 1"),
        (10, "MLP took 2.5 times as long as LightGBM; they ranked 1 and 2"),
        (0, None),
    ],
)
def test_the_slower_algorithm_is_set_against_the_faster(seconds, words):
    assert findings._tuning_time(comparison_of({"mlp": seconds, "lightgbm": 4})) == words


@pytest.mark.parametrize(("trials", "words"), [(1, "in one Optuna trial on"), (3, "in 3 Optuna trials on")])
def test_one_trial_is_singular(trials, words):
    (sentence,) = training_sentences._tuning(comparison_of({"mlp": 1}), SimpleNamespace(trials=trials, preset="quick"))
    assert words in sentence
