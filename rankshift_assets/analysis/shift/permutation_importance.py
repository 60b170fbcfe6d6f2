"""Permutation importance in each era, and the predictors that are responsible for a change in AUROC."""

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
"""In AUROC."""
LEAST_SHARE_OF_A_FALL = 0.2
MOST_GROUPS = 100
RESAMPLES = 200
PREDICTIONS = 200_000
FEWEST_CASES = 1500
MOST_CASES = 6000
"""For an era: the risks to ask of the model in all, and the limits on the cases that they are spread over."""


class PredictorImportance(Result):
    """One predictor's drift, and its reliance: the AUROC that is lost when its values are permuted."""

    name: str
    drift: float
    """The share of the later cases that would need another value to match the training era, to ten cases."""
    drifted: bool
    reliance_before: float
    reliance_after: float
    change: Interval
    harm: Literal["yes", "no", "unclear"]
    """To the AUROC."""


def screen_groups(
    groups: list[PredictorGroup], features: pd.DataFrame, risk: np.ndarray, drift: Drifts | None = None
) -> list[PredictorGroup]:
    """Return at most MOST_GROUPS groups: those that drifted most, or are most associated with the model's risk."""
    if len(groups) <= MOST_GROUPS:
        return groups
    with_risk = predictor_drift(features, risk > np.median(risk)) if np.median(risk) < risk.max() else {}

    def interest(group: PredictorGroup) -> float:
        sizes = (each[name].effect_size for each in (drift, with_risk) if each for name in group.columns)
        return max(sizes, default=0)

    return sorted(groups, key=interest, reverse=True)[:MOST_GROUPS]


def _swapped(own: Predictors, others: Predictors, group: PredictorGroup) -> Predictors:
    table = own.table.copy(deep=False)
    hourly = own.hourly
    for name in table.columns.intersection(group.columns):
        table[name] = others.table[name].set_axis(table.index)
    if hourly is not None and others.hourly is not None and group.channel is not None:
        hourly = hourly.copy()
        hourly[..., group.channel] = others.hourly[..., group.channel]
    return Predictors(table, hourly)


def _reliance(
    model: AnyModel, predictors: Predictors, era: pd.DataFrame, groups: list[PredictorGroup], seed: int
) -> np.ndarray:
    """Return each group's permutation importance as (groups, 1 + resamples), the estimate first.

    A large era is sampled by class, which does not bias AUROC.
    """
    rng = np.random.default_rng(seed)
    count = np.clip(PREDICTIONS // len(groups), FEWEST_CASES, MOST_CASES)
    cases = era[era["weight"] > 0]
    if len(cases) > count:
        cases = cases.sample(frac=1, random_state=rng).groupby("outcome").head(count // 2)
    own = predictors.at(cases.index.to_numpy())
    others = predictors.at(rng.permutation(era.index)[: len(cases)])
    weights = np.hstack([np.ones((len(cases), 1)), *bayesian_bootstrap_weights(cases["patient_id"], RESAMPLES, seed)])

    def auroc(risk: np.ndarray) -> np.ndarray:
        return scorer_of(cases.assign(risk=risk), MetricSettings(0.5))(weights)["auroc"]

    intact = auroc(cases["risk"].to_numpy())
    return np.array([intact - auroc(model.risks(_swapped(own, others, group))) for group in groups])


class PredictorUse(Result):
    name: str
    reliance: Interval


class Importance(Result):
    """The AUROC that a tested model loses on its test cases when each predictor is permuted, the largest first."""

    algorithm: str
    design: str
    predictors: list[PredictorUse]
    not_tried: int
    """How many further predictors were screened out."""


class ImportanceResults(Result):
    importance: Importance


def most_used(
    model: AnyModel, predictors: Predictors, cases: pd.DataFrame, groups: list[PredictorGroup]
) -> list[PredictorUse]:
    """Return each group's permutation importance on `cases`, which have the model's `risk`, the largest first."""
    reliance = _reliance(model, predictors, cases, groups, 0)
    found = [
        PredictorUse(name=group.name, reliance=interval(row[0], row[1:]))
        for group, row in zip(groups, reliance, strict=True)
    ]
    return sorted(found, key=lambda row: -row.reliance.estimate)


def _harm(change: Interval, sure_fall: bool, total: Interval) -> Literal["yes", "no", "unclear"]:
    """Decide whether a predictor harmed the AUROC. A small share is not blamed, as one failure moves all the others."""
    if total.high < 0 and sure_fall and change.estimate <= min(-HARMLESS, LEAST_SHARE_OF_A_FALL * total.estimate):
        return "yes"
    # A sure fall is not excused by a steady total, since a gain elsewhere may hide it.
    return "no" if change.low > -HARMLESS or (total.low > -HARMLESS and not sure_fall) else "unclear"


def importance_by_era(
    model: AnyModel,
    predictors: Predictors,
    cases: pd.DataFrame,
    groups: list[PredictorGroup],
    drift: Drifts,
    total: Interval,
) -> list[PredictorImportance]:
    """Return each group's importance in both eras, the largest fall first; or rise, if the AUROC clearly rose."""
    before, after = (_reliance(model, predictors, cases[cases["later"] == side], groups, side) for side in (0, 1))
    reach = ndtri(1 - 0.05 / len(groups))
    found = []
    for group, early, late in zip(groups, before, after, strict=True):
        change = interval(late[0] - early[0], (late - early)[1:])
        moved = [drift[name] for name in group.columns]
        found.append(
            PredictorImportance(
                name=group.name,
                drift=masking.to_ten_cases(max(each.distance for each in moved), cases["later"].sum()),
                drifted=any(each.drifted for each in moved),
                reliance_before=early[0],
                reliance_after=late[0],
                change=change,
                harm=_harm(change, change.estimate + reach * (late - early)[1:].std() < 0, total),
            )
        )
    direction = -1 if total.low > 0 else 1
    return sorted(found, key=lambda row: (row.harm != "yes", direction * row.change.estimate))
