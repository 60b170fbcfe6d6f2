from types import SimpleNamespace

from rankshift_assets.pipeline.running.training_time import FinishedStep, TrainingTime, duration, time_left


def step(asset, name, cost):
    return SimpleNamespace(asset=asset, algorithm=SimpleNamespace(name=name, learner=SimpleNamespace(cost=cost)))


def test_a_step_is_expected_to_take_as_long_as_those_most_like_it():
    by_cost = TrainingTime()
    by_guess = TrainingTime(lambda step: 7)
    assert by_cost.seconds(step("a/trials", "a", 2)) == 0
    for asset, seconds in (("a/trials", 10), ("a/trials", 20), ("a/fits", 60)):
        by_cost.record(step(asset, "a", 2), seconds)
        by_guess.record(step(asset, "a", 2), seconds)
    waiting = [step("a/trials", "a", 2), step("a/placebos", "a", 2), step("b/trials", "b", 8)]
    assert list(map(by_cost.seconds, waiting)) == [15, 30, 120]
    assert list(map(by_guess.seconds, waiting)) == [15, 30, 7]


def test_the_time_left_after_a_resume_counts_stored_steps_as_samples_but_not_as_progress():
    slow = step("slow/trials", "slow", 1)
    quick = step("quick/trials", "quick", 1)
    stored = [FinishedStep(slow, 100, is_of_this_run=False)] * 30
    # Two workers have made twelve steps of 10 s in a minute, and have 5 * 100 + 4 * 10 seconds of work left.
    trained = [FinishedStep(quick, 10, is_of_this_run=True)] * 12
    waiting = [step("slow/fits", "slow", 1)] * 5 + [quick] * 4
    assert time_left(stored + trained, waiting, elapsed=60) == 270
    assert time_left(stored, waiting, elapsed=60) == 0


def test_durations_in_words():
    assert [duration(0), duration(0.2)] == ["0 s", "1 s"]
    assert [duration(each) for each in (90, 200, 9000, 40_000, 200_000)] == [
        "90 s",
        "3 min",
        "2.5 h",
        "11 h",
        "2.3 days",
    ]
