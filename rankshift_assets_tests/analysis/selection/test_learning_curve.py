"""Learning curves, on scorers whose dependence on the training size is planted."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri
from sklearn.metrics import roc_auc_score

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.learning_curve import LearningCurves, worth_of
from rankshift_assets.report.names import names_in
from rankshift_assets.report.size_sentences import would_more_cases_help
from rankshift_assets_tests.analysis.planted import complete, judge
from rankshift_assets_tests.analysis.planted_answers import answer, kinds, text

SETTINGS = MetricSettings(0.2)
CASES = 10_000
EXPORT = round(CASES * 70 / 85)
TRAINED = {
    "random": 7000,
    "subsample_1_of_random": 875,
    "subsample_2_of_random": 1750,
    "subsample_3_of_random": 3500,
    "forward_1": 1000,
    "forward_2": 1500,
    "temporal": 2000,
}


def true_auroc(algorithm, cases):
    """The curves cross at 3,600 cases."""
    return 0.8 if algorithm == "flat" else 0.9 - 6 / np.sqrt(cases)


@pytest.fixture(scope="module")
def crossing():
    """Nothing shifts, and every model of a design by time has a short past."""
    rng = np.random.default_rng(0)
    outcome = (rng.random(5 * 3000) < 0.3).astype(int)
    noise = rng.normal(size=len(outcome))
    held_out = np.arange(3000)
    tested = {(design, "test"): held_out for design in TRAINED if design.startswith("subsample")}
    tested |= {("random", "validation"): held_out[:1500], ("random", "test"): held_out[1500:]}
    later = [("forward_1", "test"), ("forward_2", "test"), ("temporal", "validation"), ("temporal", "test")]
    tested |= {part: held_out + 3000 * at for at, part in enumerate(later, 1)}
    fits = []
    for (design, split), ids in tested.items():
        for algorithm in ("flat", "hungry"):
            distance = np.sqrt(2) * ndtri(true_auroc(algorithm, TRAINED[design]))
            risk = expit(-0.85 + distance * (noise[ids] + distance * outcome[ids]) - distance**2 / 2)
            names = {"algorithm": algorithm, "design": design, "split": split, "training_cases": TRAINED[design]}
            cases = {"case_id": ids, "patient_id": ids, "outcome": outcome[ids], "risk": risk}
            fits.append(pd.DataFrame(cases | names).assign(seed=0))
    return complete(pd.concat(fits, ignore_index=True))


def test_the_curve_holds_the_scores_that_scikit_learn_gives(crossing):
    points = LearningCurves.of(crossing, SETTINGS, 200).points("auroc")
    fits = crossing[crossing["design"].str.contains("random")].groupby(["algorithm", "training_cases"])
    expected = fits.apply(lambda fit: roc_auc_score(fit["outcome"], fit["risk"])).to_dict()
    assert {(row.algorithm, row.training_cases): row.score.estimate for row in points} == pytest.approx(expected)
    assert all(row.score.low < true_auroc(row.algorithm, row.training_cases) < row.score.high for row in points)


def test_the_effects_of_size_are_the_planted_ones(crossing):
    size = LearningCurves.of(crossing, SETTINGS, 200).training_size("auroc", margin=0.01)
    flat, hungry = size.algorithms
    assert (size.export, size.random, size.compared) == (EXPORT, 7000, 2000)
    assert (flat.more_cases, flat.from_doubling.estimate, hungry.more_cases) == ("add_little", 0, "help")
    doubling = true_auroc("hungry", 2 * EXPORT) - true_auroc("hungry", EXPORT)
    assert hungry.from_doubling.estimate == pytest.approx(doubling, rel=0.1)
    between = true_auroc("hungry", 2000) - true_auroc("hungry", 7000)
    assert hungry.between_designs.estimate == pytest.approx(between, rel=0.1)


def test_more_cases_help_where_they_lower_the_brier_score(crossing):
    hungry = LearningCurves.of(crossing, SETTINGS, 200).training_size("brier", margin=0.002).algorithms[1]
    assert hungry.more_cases == "help"
    assert hungry.from_doubling.high < 0


def test_a_short_past_rules_out_no_algorithm_and_blames_no_design(crossing):
    verdict = judge(crossing, SETTINGS, "auroc")[0]
    advice = answer(crossing, "auroc")
    assert (advice.recommended, advice.as_good, verdict.result) == ("hungry", [], "good_enough")
    lead = advice.algorithms[0].score.estimate - advice.algorithms[1].score.estimate
    assert lead == pytest.approx(true_auroc("hungry", EXPORT) - 0.8, abs=0.01)
    assert verdict.excess_regret.lower <= 0
    # Its AUROC does fall from one design to the other, and size explains all of that.
    assert advice.fitness[0].own_change.direction == "fell"
    assert "performance_fell" not in kinds(advice)
    assert (
        "Training on 2,000 cases in place of the random split's 7,000 would by itself change that score by -0.06"
        in text(advice)
    )
    finding, _ = would_more_cases_help(
        advice.training_size, "hungry", "auroc", names_in(advice, verdict), verdict.margin
    )
    assert finding == "More cases would still help hungry."


def test_without_the_training_sizes_the_short_past_decides_and_nothing_is_said_of_size(crossing):
    unsized = crossing.drop(columns="training_cases")
    advice = answer(unsized, "auroc")
    assert (advice.recommended, advice.training_size) == ("flat", None)
    assert judge(unsized, SETTINGS, "auroc")[0].regret.estimate > 0.02
    assert "exported model" not in text(advice)


@pytest.mark.parametrize(
    ("low", "high", "worth"), [(0.001, 0.009, "add_little"), (0.001, 0.03, "help"), (-0.001, 0.03, "unclear")]
)
def test_a_gain_is_little_only_if_it_is_surely_under_half_the_margin(low, high, worth):
    assert worth_of(Interval(estimate=(low + high) / 2, low=low, high=high), margin=0.02) == worth
