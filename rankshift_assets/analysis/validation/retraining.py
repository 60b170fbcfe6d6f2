"""An existing model against the study's recommended algorithm, on the same later patients."""

from typing import Literal

import pandas as pd

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval, paired_difference
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import STUDY_METRICS, default_margin
from rankshift_assets.sources.censoring import prevalence

METRICS = (*STUDY_METRICS, "observed_over_expected")


class AgainstRetraining(Result):
    algorithm: str
    metric: str
    """The one that decides. It measures ranking, which no recalibration can repair."""
    margin: float
    scores: dict[str, Interval]
    """The algorithm's, as the mean over its seeds."""
    lead: dict[str, Interval]
    """Its score less the existing model's, paired by patient."""
    advice: Literal["keep", "recalibrate", "replace"]


def against_retraining(
    existing: pd.DataFrame,
    retrained: pd.DataFrame,
    checks: PerformanceChecks,
    metric: str,
    margin: float,
    resamples: int,
) -> AgainstRetraining:
    """Compare the rows of an existing model with one algorithm's test rows, on the cases that the former has.

    Replacing is advised for a lead that is clear of chance and reaches the margin.
    """
    if not STUDY_METRICS[metric].measures_ranking:
        metric = "auroc"
        margin = default_margin("auroc")
    kept = retrained[["case_id", "seed", "risk"]].rename(columns={"risk": "retrained"})
    both = existing.drop(columns="seed").merge(kept)
    rows = pd.concat([both.assign(algorithm="existing"), both.assign(algorithm="retrained", risk=both["retrained"])])
    (found,) = Bootstrap(rows, MetricSettings(prevalence(existing))).run(resamples).values()
    lead = {name: paired_difference(found[name], "retrained", found[name], "existing") for name in STUDY_METRICS}
    is_behind = lead[metric].low > 0 and (lead[metric].estimate >= margin or "no_better_than_chance" in checks.faults)
    return AgainstRetraining(
        algorithm=retrained["algorithm"].iloc[0],
        metric=metric,
        margin=margin,
        scores={name: found[name].interval_of("retrained") for name in METRICS},
        lead=lead,
        advice="replace" if is_behind else "recalibrate" if "miscalibrated" in checks.faults else "keep",
    )
