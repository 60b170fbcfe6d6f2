"""Compares an existing model with the algorithm that a study recommends, on the same later patients."""

import pandas as pd

from rankshift_assets.analysis.clinical.performance_checks import beats_chance
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval, paired_difference
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import STUDY_METRICS, default_margin
from rankshift_assets.sources.censoring import prevalence

METRICS = (*STUDY_METRICS, "observed_over_expected")


class AgainstRetraining(Result):
    """How a newly trained algorithm compares with an existing model."""

    algorithm: str
    metric: str
    """The metric that decides whether to replace the model. It measures ranking, which recalibration cannot repair."""
    margin: float
    """The smallest lead in `metric` for which the existing model is worth replacing."""
    scores: dict[str, Interval]
    """The newly trained algorithm's score in each metric, as the mean over its seeds."""
    lead: dict[str, Interval]
    """The newly trained algorithm's score less the existing model's score in each metric, paired by patient."""
    is_clearly_better: bool
    """Whether the lead in `metric` is clear of chance, and large enough for the existing model to be replaced."""


def against_retraining(
    existing: pd.DataFrame,
    retrained: pd.DataFrame,
    existing_auroc: Interval,
    metric: str,
    margin: float,
    resamples: int,
) -> AgainstRetraining:
    """Compare an existing model's predictions with one algorithm's test predictions, on the cases that both have.

    A lead must be statistically clear. It must also reach `margin`, unless the existing model is no better than chance.
    """
    if not STUDY_METRICS[metric].measures_ranking:
        metric = "auroc"
        margin = default_margin("auroc")
    new_risks = retrained[["case_id", "seed", "risk"]].rename(columns={"risk": "retrained"})
    both = existing.drop(columns="seed").merge(new_risks)
    rows = pd.concat([both.assign(algorithm="existing"), both.assign(algorithm="retrained", risk=both["retrained"])])
    (scores,) = Bootstrap(rows, MetricSettings(prevalence(existing))).run(resamples).values()
    lead = {name: paired_difference(scores[name], "retrained", scores[name], "existing") for name in STUDY_METRICS}
    is_large = lead[metric].estimate >= margin or not beats_chance(existing_auroc)
    return AgainstRetraining(
        algorithm=retrained["algorithm"].iloc[0],
        metric=metric,
        margin=margin,
        scores={name: scores[name].interval_of("retrained") for name in METRICS},
        lead=lead,
        is_clearly_better=lead[metric].low > 0 and is_large,
    )
