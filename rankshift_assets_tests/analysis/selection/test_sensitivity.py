"""Whether a sensitivity analysis confirms the main study's answer."""

from types import SimpleNamespace

import pytest

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks, ReferenceComparison
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.sensitivity import clearly_new_faults, standing_of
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
        ({}, {"faults": ["miscalibrated"]}, "leaves_open"),
        ({}, {"faults": ["miscalibrated"], "clearly_new_faults": ["miscalibrated"]}, "differs"),
        ({"faults": ["miscalibrated"]}, {}, "confirms"),
        ({"faults": ["miscalibrated"]}, {"faults": []}, "leaves_open"),
        ({}, {"changes": {}}, None),
    ],
)
def test_what_a_variant_says_of_the_main_answer(of_main, of_variant, support):
    assert variant(main=MAIN.model_copy(update=of_main), **of_variant).support == support


def checks(auroc=(0.74, 0.1), level=(1.0, 0.2), slope=(1.0, 0.3), lead=(0.05, 0.1), benefit=0.05):
    """The figures of a model. Each pair holds an estimate and half the width of its interval."""

    def around(estimate, half_width):
        return Interval(estimate=estimate, low=estimate - half_width, high=estimate + half_width)

    return PerformanceChecks(
        algorithm="lightgbm",
        prevalence=0.2,
        auroc=around(*auroc),
        observed_over_expected=around(*level),
        slope=around(*slope),
        added_benefit={"0.2": benefit},
        references=[ReferenceComparison(score="sofa", cases=100, model=0.7, reference=0.7, lead=around(*lead))],
        own_change=None,
    )


@pytest.mark.parametrize(
    ("of_main", "of_variant", "fault", "is_clear"),
    [
        ({"level": (1.31, 0.36)}, {"level": (1.36, 0.21)}, "miscalibrated", False),
        ({}, {"level": (1.36, 0.21)}, "miscalibrated", True),
        ({}, {"level": (0.6, 0.1)}, "miscalibrated", True),
        ({"level": (1.31, 0.36), "slope": (1.3, 0.1)}, {"level": (1.36, 0.21)}, "miscalibrated", False),
        ({}, {"slope": (0.5, 0.1)}, "miscalibrated", True),
        ({}, {"auroc": (0.7, 0.25)}, "no_better_than_chance", False),
        ({}, {"auroc": (0.55, 0.1)}, "no_better_than_chance", True),
        ({}, {"benefit": 0}, "no_net_benefit", False),
        ({}, {"benefit": 0, "auroc": (0.61, 0.02)}, "no_net_benefit", True),
        ({}, {"lead": (-0.03, 0.02)}, "worse_than_reference", False),
        ({}, {"lead": (-0.1, 0.02)}, "worse_than_reference", True),
    ],
)
def test_a_new_fault_is_clear_only_if_its_own_figures_differ(of_main, of_variant, fault, is_clear):
    assert (checks(**of_main).faults, checks(**of_variant).faults) == ([], [fault])
    assert clearly_new_faults(checks(**of_main), checks(**of_variant)) == ([fault] if is_clear else [])
