"""Small hand-made results that the tests of several sections share."""

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks


def around(value, reach=0.02):
    return {"estimate": value, "low": value - reach, "high": value + reach}


def checks_with(ratio, direction="unclear"):
    change = {"before": 0.8, "after": 0.81, "change": around(0.01), "direction": direction}
    scores = {"auroc": around(0.81), "observed_over_expected": around(ratio), "slope": around(1)}
    return PerformanceChecks(
        algorithm="gru_d", prevalence=0.1, added_benefit={"0.1": 1}, references=[], own_change=change, **scores
    )


def text_of(section):
    return " ".join([section.answer, *section.sentences])
