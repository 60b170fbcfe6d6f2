"""Made-up summaries of a main study and of its sensitivity analyses."""

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.regret import Regret
from rankshift_assets.analysis.selection.sensitivity import AnalysisSummary, support_for


def regret(lower, upper):
    return Regret(estimate=(lower + upper) / 2, lower=lower, upper=upper, se_of_top_gap=0, smallest_detectable_gap=0)


MAIN = AnalysisSummary(
    name="main",
    changes={},
    other_question=None,
    cases=1000,
    positives=100,
    metric="auprc",
    margin=0.02,
    test_winners={"random": "xgboost", "temporal": "lightgbm"},
    tau_b=0.8,
    verdict="good_enough",
    regret=regret(0, 0.01),
    recommended="lightgbm",
    auroc=Interval(estimate=0.85, low=0.82, high=0.88),
    faults=[],
    main_standing="recommended",
    main_regret=regret(0, 0.005),
    support=None,
)


def variant(name="other", main=MAIN, **differences):
    """The summary of a sensitivity analysis that has the main study's results, but for `differences`."""
    summary = main.model_copy(update={"name": name, "changes": {"source.window_hours": "12"}} | differences)
    return summary.model_copy(update={"support": support_for(main, summary)})
