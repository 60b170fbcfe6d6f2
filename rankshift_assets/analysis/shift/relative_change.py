"""Did performance change from the random design to the temporal, once prevalence is held equal?"""

import numpy as np

from rankshift_assets.analysis.metrics.bootstrap import BootstrapDraws, BootstrapSummary, Interval, interval
from rankshift_assets.engine.results import Real, Result, frame_of
from rankshift_assets.schemas import RANDOM, target_among

CHANGES = ("auprc", "auprc_over_prevalence", "auprc_at_reference", "auroc")


class AlgorithmChange(Interval):
    algorithm: str
    metric: str


class FamilyChange(Result):
    family: str
    metric: str
    estimate: Real


class RelativeChanges(Result):
    """Relative changes, as fractions: for each algorithm, and their mean over all and over each family."""

    change: dict[str, Real]
    change_intervals: dict[str, Interval]
    change_by_algorithm: list[AlgorithmChange]
    change_by_family: list[FamilyChange]


class PrevalenceAdjustment(RelativeChanges, BootstrapSummary):
    """The changes, with the reference prevalence and the resampling behind them."""


def relative_changes(resampled: BootstrapDraws, families: dict[str, str]) -> RelativeChanges:
    overall = {}
    by_algorithm = []
    for metric in CHANGES:
        random = resampled[RANDOM][metric]
        temporal = resampled[target_among(resampled)][metric]
        with np.errstate(divide="ignore", invalid="ignore"):
            change = temporal.value / random.value - 1
            draws = temporal.draws / random.draws - 1
            overall[metric] = interval(change.mean(), draws.mean(1))
            by_algorithm += [
                AlgorithmChange(algorithm=algorithm, metric=metric, **dict(interval(change[at], draws[:, at])))
                for at, algorithm in enumerate(random.algorithms)
            ]
    each = frame_of(by_algorithm)
    by_family = each.assign(family=each["algorithm"].map(families)).groupby(["family", "metric"])["estimate"].mean()
    return RelativeChanges(
        change={metric: found.estimate for metric, found in overall.items()},
        change_intervals=overall,
        change_by_algorithm=by_algorithm,
        change_by_family=FamilyChange.rows_of(by_family.reset_index()),
    )
