"""The section on updating gives gains alone, and agrees with the answer."""

from rankshift_assets.analysis.shift.updating import Updating
from rankshift_assets.report.sections import updating
from rankshift_assets_tests.report.sections.examples import around, checks_with, text_of


def never_updated(brier=0.1, most_gain=0):
    scores = {"brier": around(brier), "auroc": around(0.8), "auprc": around(0.3), "net_benefit": {}}
    scores["observed_over_expected"] = around(0.72)
    regret = dict.fromkeys(("estimate", "lower", "upper", "se_of_top_gap", "smallest_detectable_gap"), 0)
    regret["upper"] = most_gain
    never = {
        "strategy": "never",
        "gain": around(0, 0),
        "regret": regret,
        "clearly_beaten": False,
        "by_period": [scores],
    }
    return Updating(algorithm="gru_d", delay=0, delay_in_days=False, recommended="never", strategies=[never | scores])


def test_advice_against_updating_gives_no_level_and_leaves_the_warning_to_recalibrate_standing():
    told = text_of(updating.section(never_updated(), checks_with(0.6)))
    assert "The warning to recalibrate still stands" in told
    assert "72" not in told
    assert "at most 0.0%" not in told
    assert "warning" not in updating.section(never_updated(), checks_with(1)).answer


def test_a_gain_is_no_share_of_a_brier_score_near_zero():
    assert "by at most 5.0%" in text_of(updating.section(never_updated(brier=0.1, most_gain=0.005)))
    assert "%" not in text_of(updating.section(never_updated(brier=1e-6, most_gain=0.005)))
