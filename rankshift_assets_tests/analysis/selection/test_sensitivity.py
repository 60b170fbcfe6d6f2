"""Whether a sensitivity analysis confirms the main study's answer."""

from types import SimpleNamespace

import pytest

from rankshift_assets.analysis.selection.sensitivity import standing_of
from rankshift_assets_tests.analysis.summaries import MAIN, regret, variant


@pytest.mark.parametrize(
    ("overall", "latest", "may_be_the_best", "standing"),
    [
        ((0, 0.01), (0, 0.05), True, "within_margin"),
        ((0.005, 0.015), (0, 0.05), False, "within_margin"),
        ((0, 0.05), (0, 0.05), True, "not_clearly_behind"),
        ((0.01, 0.05), (0, 0.05), False, "clearly_behind"),
        ((0, 0.01), (0.03, 0.06), False, "clearly_behind"),
        ((0, 0.01), (0.001, 0.015), False, "within_margin"),
    ],
)
def test_only_a_loss_that_is_surely_small_counts_as_within_the_margin(overall, latest, may_be_the_best, standing):
    result = SimpleNamespace(
        algorithm="mlp", regret=regret(*overall), latest_regret=regret(*latest), behind_in_test_era=latest[0] > 0
    )
    best = SimpleNamespace(algorithm="xgboost")
    findings = SimpleNamespace(
        recommended="xgboost", algorithms=[best, result], as_good=["mlp"] if may_be_the_best else []
    )
    assert standing_of("mlp", findings, margin=0.02) == standing
    assert standing_of("xgboost", findings, margin=0.02) == "recommended"
    assert standing_of("lstm", findings, margin=0.02) == "not_tried"


@pytest.mark.parametrize(
    ("of_main", "of_variant", "support"),
    [
        ({}, {}, "confirms"),
        ({}, {"tau_b": -1.0, "test_winners": {"random": "mlp", "temporal": "mlp"}}, "confirms"),
        ({}, {"main_standing": "within_margin"}, "confirms"),
        ({}, {"main_standing": "not_clearly_behind"}, "leaves_open"),
        ({}, {"main_standing": "not_tried"}, "leaves_open"),
        ({}, {"main_standing": "clearly_behind"}, "differs"),
        ({}, {"verdict": "inconclusive"}, "leaves_open"),
        ({}, {"verdict": "worse"}, "differs"),
        ({"verdict": "worse"}, {"verdict": "good_enough"}, "differs"),
        ({"verdict": "inconclusive"}, {"verdict": "worse"}, "confirms"),
        ({}, {"faults": ["miscalibrated"]}, "differs"),
        ({"faults": ["miscalibrated"]}, {}, "confirms"),
        ({"faults": ["miscalibrated"]}, {"faults": []}, "leaves_open"),
        ({}, {"changes": {}}, None),
    ],
)
def test_what_a_variant_says_of_the_main_answer(of_main, of_variant, support):
    assert variant(main=MAIN.model_copy(update=of_main), **of_variant).support == support
