"""Compares an existing model with the algorithm that a study recommends, on the same later patients."""

from typing import Literal

import pandas as pd

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval, paired_difference
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import STUDY_METRICS, default_margin
from rankshift_assets.sources.censoring import prevalence

METRICS = (*STUDY_METRICS, "observed_over_expected")

Advice = Literal["keep", "recalibrate", "replace"]


class AgainstRetraining(Result):
    """How a newly trained algorithm compares with an existing model, and what to do with the existing model."""

    algorithm: str
    metric: str
    """The metric that decides whether to replace the model. It measures ranking, which recalibration cannot repair."""
    margin: float
    """The smallest lead in `metric` for which the existing model is worth replacing."""
    scores: dict[str, Interval]
    """The newly trained algorithm's score in each metric, as the mean over its seeds."""
    lead: dict[str, Interval]
    """The newly trained algorithm's score less the existing model's score in each metric, paired by patient."""
    advice: Advice


def _advice(lead: Interval, margin: float, checks: PerformanceChecks) -> Advice:
    """Return what to do with an existing model, given its own `checks` and the `lead` of a newly trained one."""
    is_worth_replacing = lead.estimate >= margin or "no_better_than_chance" in checks.faults
    if lead.low > 0 and is_worth_replacing:
        return "replace"
    return "recalibrate" if "miscalibrated" in checks.faults else "keep"


def against_retraining(
    existing: pd.DataFrame,
    retrained: pd.DataFrame,
    checks: PerformanceChecks,
    metric: str,
    margin: float,
    resamples: int,
) -> AgainstRetraining:
    """Compare an existing model's predictions with one algorithm's test predictions, on the cases that both have.

    The advice is to replace the existing model if the algorithm's lead is statistically clear and reaches `margin`.
    """
    if not STUDY_METRICS[metric].measures_ranking:
        metric = "auroc"
        margin = default_margin("auroc")
    new_risks = retrained[["case_id", "seed", "risk"]].rename(columns={"risk": "retrained"})
    both = existing.drop(columns="seed").merge(new_risks)
    rows = pd.concat([both.assign(algorithm="existing"), both.assign(algorithm="retrained", risk=both["retrained"])])
    (scores,) = Bootstrap(rows, MetricSettings(prevalence(existing))).run(resamples).values()
    lead = {name: paired_difference(scores[name], "retrained", scores[name], "existing") for name in STUDY_METRICS}
    return AgainstRetraining(
        algorithm=retrained["algorithm"].iloc[0],
        metric=metric,
        margin=margin,
        scores={name: scores[name].interval_of("retrained") for name in METRICS},
        lead=lead,
        advice=_advice(lead[metric], margin, checks),
    )
