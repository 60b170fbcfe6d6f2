"""What is said of the doubt in a verdict on the random split."""

from rankshift_assets.analysis.selection.power_analysis import PowerAnalysis
from rankshift_assets.report.cost_sentences import what_would_settle


def limited_by(cause, positives_needed=None):
    errors = {"se_from_cases": 0.01, "se_from_seeds": 0.001}
    return PowerAnalysis(
        limited_by=cause, positives=300, seeds_needed=None, positives_needed=positives_needed, **errors
    )


def test_more_cases_are_asked_for_only_if_they_would_settle_the_question():
    assert "about 900 later cases with the outcome in place of 300" in what_would_settle(limited_by("cases", 900), 3)
    hopeless = what_would_settle(limited_by("cases"), seeds=3)
    assert "later cases" not in hopeless
    assert "too close to what is tolerated" in hopeless
    assert "allowance for a trend" in what_would_settle(limited_by("trend"), seeds=3)
