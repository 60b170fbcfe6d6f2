"""The permutation importance of each predictor in each era, and which predictors are to blame for a fall in AUROC."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.metrics.bootstrap import Interval, interval
from rankshift_assets.analysis.metrics.scores import MetricSettings, scorer_of
from rankshift_assets.analysis.shift.decomposition import bayesian_bootstrap_weights
from rankshift_assets.analysis.shift.drift import Drifts, predictor_drift
from rankshift_assets.engine.results import Result
from rankshift_assets.features.groups import PredictorGroup
from rankshift_assets.training.refitting import AnyModel, Predictors

HARMLESS = 0.01
"""A predictor whose permutation importance falls by less than this much AUROC has done no harm."""
LEAST_SHARE_OF_A_FALL = 0.2
"""A predictor is blamed for a fall in AUROC only if its importance fell by at least this share of that fall."""
MOST_GROUPS = 100
RESAMPLES = 200
PREDICTIONS = 200_000
"""The number of risks that a model is asked for, over all permuted predictors, to measure importance in one era."""
FEWEST_CASES = 1500
"""Permutation importance is measured on a sample of an era's cases, whose size limit falls as the number of predictors
grows. The limit never falls below this. At most half of the limit is drawn from each class."""
MOST_CASES = 6000
"""The most cases of an era that are sampled to measure permutation importance."""


class PredictorImportance(Result):
    """One predictor's drift, and a model's reliance on the predictor in the training era and in the test era.

    The reliance is the AUROC that the model loses when the predictor's values are permuted among the cases.
    """

    name: str
    drift: float
    """The share of the later cases that would need another value of the predictor for its distribution to match the
    training era's. The share is rounded to ten cases."""
    drifted: bool
    reliance_before: float
    reliance_after: float
    change: Interval
    harm: Literal["yes", "no", "unclear"]
    """Whether the change in this predictor lowered the model's AUROC."""


def screen_groups(
    groups: list[PredictorGroup], features: pd.DataFrame, risk: np.ndarray, drift: Drifts | None = None
) -> list[PredictorGroup]:
    """Return the groups of predictors whose permutation importance is worth computing.

    Of more than `MOST_GROUPS` groups, those are kept that drifted most or are most associated with the model's `risk`.
    """
    if len(groups) <= MOST_GROUPS:
        return groups
    comparisons = []
    if drift:
        comparisons.append(drift)
    if np.median(risk) < risk.max():
        comparisons.append(predictor_drift(features, risk > np.median(risk)))

    def largest_effect(group: PredictorGroup) -> float:
        effects = [comparison[name].effect_size for comparison in comparisons for name in group.columns]
        return max(effects, default=0)

    return sorted(groups, key=largest_effect, reverse=True)[:MOST_GROUPS]


def swapped(original: Predictors, donors: Predictors, group: PredictorGroup) -> Predictors:
    """Return the `original` predictors with the values of one group of predictors taken from the `donors`."""
    table = original.table.copy(deep=False)
    hourly = original.hourly
    for name in table.columns.intersection(group.columns):
        table[name] = donors.table[name].set_axis(table.index)
    if hourly is not None and donors.hourly is not None and group.channel is not None:
        hourly = hourly.copy()
        hourly[..., group.channel] = donors.hourly[..., group.channel]
    return Predictors(table, hourly)


def most_cases(groups: int) -> int:
    """Return the most cases of one era on which the importance of this many groups of predictors is measured."""
    return min(max(PREDICTIONS // groups, FEWEST_CASES), MOST_CASES)


def _reliance(
    model: AnyModel, predictors: Predictors, era: pd.DataFrame, groups: list[PredictorGroup], seed: int
) -> np.ndarray:
    """Return the AUROC lost by permuting each group of predictors, as (groups, 1 + resamples), the estimate first.

    From a large era, positives and negatives are sampled separately, which does not bias AUROC.
    """
    rng = np.random.default_rng(seed)
    count = most_cases(len(groups))
    cases = era[era["weight"] > 0]
    if len(cases) > count:
        cases = cases.sample(frac=1, random_state=rng).groupby("outcome").head(count // 2)
    original = predictors.at(cases.index.to_numpy())
    donors = predictors.at(rng.permutation(era.index)[: len(cases)])
    weights = np.hstack([np.ones((len(cases), 1)), *bayesian_bootstrap_weights(cases["patient_id"], RESAMPLES, seed)])

    def auroc(risk: np.ndarray) -> np.ndarray:
        return scorer_of(cases.assign(risk=risk), MetricSettings(0.5))(weights)["auroc"]

    intact = auroc(cases["risk"].to_numpy())
    return np.array([intact - auroc(model.risks(swapped(original, donors, group))) for group in groups])


class PredictorUse(Result):
    """The AUROC that a model loses when one predictor's values are permuted among the cases."""

    name: str
    reliance: Interval


class Importance(Result):
    """The AUROC that a tested model loses on its test cases when each predictor is permuted, the largest first."""

    algorithm: str
    design: str
    predictors: list[PredictorUse]
    not_tried: int
    """The number of further predictors that were screened out, and whose importance was not computed."""


class ImportanceResults(Result):
    importance: Importance


def most_used(
    model: AnyModel, predictors: Predictors, cases: pd.DataFrame, groups: list[PredictorGroup]
) -> list[PredictorUse]:
    """Return the permutation importance of each group of predictors, the largest first.

    `cases` must hold the `risk` that the model gives each case with no predictor permuted.
    """
    reliance = _reliance(model, predictors, cases, groups, 0)
    rows = [
        PredictorUse(name=group.name, reliance=interval(row[0], row[1:]))
        for group, row in zip(groups, reliance, strict=True)
    ]
    return sorted(rows, key=lambda row: -row.reliance.estimate)


def _harm(change: Interval, surely_fell: bool, total: Interval) -> Literal["yes", "no", "unclear"]:
    """Return whether a predictor lowered the AUROC, from the `change` in its importance and the `total` change.

    A predictor with a small share of the fall is not blamed, since one failing predictor changes the importance of all
    the others.
    """
    if total.high < 0 and surely_fell and change.estimate <= min(-HARMLESS, LEAST_SHARE_OF_A_FALL * total.estimate):
        return "yes"
    if change.low > -HARMLESS:
        return "no"
    # A steady AUROC does not clear a predictor whose importance surely fell, since a gain elsewhere may hide the harm.
    if total.low > -HARMLESS and not surely_fell:
        return "no"
    return "unclear"


def importance_by_era(
    model: AnyModel,
    predictors: Predictors,
    cases: pd.DataFrame,
    groups: list[PredictorGroup],
    drift: Drifts,
    total: Interval,
) -> list[PredictorImportance]:
    """Return the permutation importance of each group of predictors in the training era and in the test era.

    `total` is the change in the model's AUROC. The harmful predictors come first, and then those whose importance fell
    most or, if the AUROC clearly rose, rose most.
    """
    before = _reliance(model, predictors, cases[~cases["later"]], groups, seed=0)
    after = _reliance(model, predictors, cases[cases["later"]], groups, seed=1)
    critical_z = ndtri(1 - 0.05 / len(groups))
    rows = []
    for group, early, late in zip(groups, before, after, strict=True):
        draws = (late - early)[1:]
        change = interval(late[0] - early[0], draws)
        surely_fell = change.estimate + critical_z * draws.std() < 0
        drifts = [drift[name] for name in group.columns]
        rows.append(
            PredictorImportance(
                name=group.name,
                drift=masking.to_ten_cases(max(column_drift.distance for column_drift in drifts), cases["later"].sum()),
                drifted=any(column_drift.drifted for column_drift in drifts),
                reliance_before=early[0],
                reliance_after=late[0],
                change=change,
                harm=_harm(change, surely_fell, total),
            )
        )
    direction = -1 if total.low > 0 else 1
    return sorted(rows, key=lambda row: (row.harm != "yes", direction * row.change.estimate))
