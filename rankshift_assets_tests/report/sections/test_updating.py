"""The section on updating gives gains alone, and agrees with the answer."""

from rankshift_assets.analysis.metrics.bootstrap import Interval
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
    assert "No update lowered its Brier score, although a gain of up to 5.0% is not" in text_of(
        updating.section(never_updated(brier=0.1, most_gain=0.005))
    )
    assert "%" not in text_of(updating.section(never_updated(brier=1e-6, most_gain=0.005)))


def test_a_row_shows_the_interval_that_judged_it_and_no_string_of_zeros():
    results = never_updated()
    (never,) = results.strategies
    regret = never.regret.model_copy(update={"estimate": 0.0017, "lower": 0.00002, "upper": 0.003})
    gain = Interval(estimate=-0.0017, low=-0.0032, high=0.00003)
    worse = never.model_copy(update={"strategy": "window", "gain": gain, "regret": regret, "clearly_beaten": True})
    strategies = [never, never.model_copy(update={"strategy": "recalibrate"}), worse]
    rows = updating.section(results.model_copy(update={"strategies": strategies})).tables["updating_strategies"].rows
    assert str(rows[1]["Gain in Brier score"]) == "0"
    assert str(rows[2]["Gain in Brier score"]) == "-0.00170 (-0.00320 to +0.00003)"
    assert str(rows[2]["Gap to the best"]) == "0.00170 (0.00002 to 0.00300)"
