"""The relative change in each score from the random design to the temporal, with and without equal prevalence."""

import numpy as np

from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws, BootstrapSummary, Interval, interval
from rankshift_assets.engine.results import Real, Result, frame_of
from rankshift_assets.schemas import RANDOM, target_among

CHANGES = ("auprc", "auprc_over_prevalence", "auprc_at_reference", "auroc")
"""The metrics whose relative change is reported: AUPRC as it is, its two adjustments for prevalence, and AUROC."""


class AlgorithmChange(Interval):
    """One algorithm's relative change in one metric from the random design to the temporal, as a fraction."""

    algorithm: str
    metric: str


class FamilyChange(Result):
    """The mean relative change in one metric over a family of algorithms, such as the boosted trees."""

    family: str
    metric: str
    estimate: Real


class RelativeChanges(Result):
    """The relative changes in score from the random design to the temporal, as fractions.

    `change` and `change_intervals` hold the mean over all algorithms, by metric.
    """

    change: dict[str, Real]
    change_intervals: dict[str, Interval]
    change_by_algorithm: list[AlgorithmChange]
    change_by_family: list[FamilyChange]


class PrevalenceAdjustment(RelativeChanges, BootstrapSummary):
    """The relative changes in score, with the reference prevalence and the settings of the bootstrap behind them."""


def relative_changes(resampled: BootstrapDraws, families: dict[str, str]) -> RelativeChanges:
    """Return the relative changes in score between the two compared designs. `families` maps algorithms to families."""
    overall = {}
    by_algorithm = []
    for metric in CHANGES:
        random = resampled[RANDOM][metric]
        temporal = resampled[target_among(resampled)][metric]
        with np.errstate(divide="ignore", invalid="ignore"):
            change = temporal.value / random.value - 1
            draws = temporal.draws / random.draws - 1
            overall[metric] = interval(change.mean(), draws.mean(1))
            for column, algorithm in enumerate(random.algorithms):
                bounded_change = interval(change[column], draws[:, column])
                by_algorithm.append(AlgorithmChange(algorithm=algorithm, metric=metric, **dict(bounded_change)))
    changes = frame_of(by_algorithm)
    changes["family"] = changes["algorithm"].map(families)
    by_family = changes.groupby(["family", "metric"])["estimate"].mean()
    return RelativeChanges(
        change={metric: mean_change.estimate for metric, mean_change in overall.items()},
        change_intervals=overall,
        change_by_algorithm=by_algorithm,
        change_by_family=FamilyChange.rows_of(by_family.reset_index()),
    )
