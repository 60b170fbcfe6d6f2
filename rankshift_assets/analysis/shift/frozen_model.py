"""Explains a change in performance by scoring one model, frozen after the training era, on earlier and later patients.

The study's own models trained on the whole training era, so no earlier patients are left to score them on. The frozen
model is therefore fitted again with a part of that era held out. Patients who return from an earlier era are left out,
so the model has seen none of the patients on whom it is scored.
"""

import numpy as np
import pandas as pd
from threadpoolctl import get_cached_controller

from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.shift.decomposition import RESAMPLES, Overlap, ShiftComponents, decompose
from rankshift_assets.analysis.shift.drift import Drifts, drift_between_eras
from rankshift_assets.analysis.shift.periods import FEWEST_COMPARED, FEWEST_TO_STOP_ON, NotMade, periods_of
from rankshift_assets.analysis.shift.permutation_importance import (
    PredictorGroup,
    PredictorImportance,
    importance_by_era,
    screen_groups,
)
from rankshift_assets.designs.shuffled import at_random, generator
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS, period_in_words
from rankshift_assets.engine.results import Real, Result, omitted_if_none
from rankshift_assets.sources.censoring import can_be_scored, prevalence, rarer_class, reweighted
from rankshift_assets.training.refitting import FitFailed, Refitter

SHARES = (0.6, 0.1, 0.3)
"""The shares into which the training era's cases are split at random: to fit the model whose decay over time is
studied, to stop its training early, and to measure its score before any decay."""
MOST_ERA_PREDICTORS = 40
"""The most predictors, those that changed most, that are used to tell the training era from the test era."""


class FrozenPeriod(Result):
    """The scores, in one period, of a model that was fitted on the training era and never updated."""

    era: str
    period: str
    cases: int
    positives: int
    prevalence: Real = np.nan
    auroc: Interval
    auprc_at_reference: Interval
    """The period's AUPRC, adjusted to the prevalence of the whole cohort."""
    observed_over_expected: Interval
    mean_risk: float


class Shift(Result):
    """How the performance of a model that is never updated changed from the training era to the test era, and why.

    `total`, `case_mix` and `concept` are changes in AUROC: the test era's score less the score on the training era's
    held-out cases.
    """

    algorithm: str
    not_made: NotMade | None = None
    """A code for why the change over time could not be analysed, such as `small_test_era`, or None if it was."""
    error: str | None = omitted_if_none()
    """The name of the exception, if the analysis stopped because the model could not be fitted."""
    before: FrozenPeriod | None = None
    after: FrozenPeriod | None = None
    total: Interval | None = None
    case_mix: Interval | None = None
    concept: Interval | None = None
    calibration: ShiftComponents | None = None
    """The change in observed over expected outcomes, with its parts owed to case mix and concept shift."""
    overlap: Overlap | None = None
    most_drifted: str | None = None
    """The name of the predictor whose distribution changed most between the eras, if any drifted."""
    predictors: list[PredictorImportance] = []
    periods: list[FrozenPeriod] = []


class ShiftResults(Result):
    shift: Shift


def _scored(cases: pd.DataFrame, measures: MetricSettings) -> FrozenPeriod:
    rows = cases.assign(algorithm="frozen", design="frozen", seed=0)
    resampled = Bootstrap(rows, measures).run(RESAMPLES)["frozen"]
    return FrozenPeriod(
        era=cases["era"].iloc[0],
        period=period_in_words(cases),
        cases=len(cases),
        positives=cases["outcome"].sum(),
        prevalence=prevalence(cases),
        mean_risk=cases["risk"].mean(),
        auroc=resampled["auroc"].interval_of("frozen"),
        auprc_at_reference=resampled["auprc_at_reference"].interval_of("frozen"),
        observed_over_expected=resampled["observed_over_expected"].interval_of("frozen"),
    )


def _why_too_few(training: pd.DataFrame, splits: pd.Series, later: pd.DataFrame) -> NotMade | None:
    """Return which era has too few positives or negatives for the analysis of shift, or None if both have enough."""
    if not can_be_scored(later, FEWEST_COMPARED):
        return "small_test_era"
    fewest = {"train": FEWEST_OF_A_CLASS, "validation": FEWEST_TO_STOP_ON, "test": FEWEST_COMPARED}
    if any(rarer_class(training[splits == split]) < count for split, count in fewest.items()):
        return "small_training_era"
    return None


def _explain(
    refitter: Refitter,
    cohort: pd.DataFrame,
    splits: pd.Series,
    features: pd.DataFrame,
    groups: list[PredictorGroup],
    drift: Drifts,
) -> Shift:
    model = refitter.fit(cohort.loc[splits.index], splits)
    held_out = cohort.drop(splits.index[splits != "test"])
    held_out["risk"] = model.risks(refitter.predictors.at(held_out.index.to_numpy()))
    earlier = reweighted(held_out[held_out["era"] == "train"])
    between = reweighted(held_out[held_out["era"] == "validation"])
    later = reweighted(held_out[held_out["era"] == "test"])
    compared = pd.concat([earlier.assign(later=False), later.assign(later=True)])

    clearly_changed = [name for name in drift if drift[name].is_clear]
    most_changed = sorted(clearly_changed, key=lambda name: -drift[name].effect_size)[:MOST_ERA_PREDICTORS]
    with get_cached_controller().limit(limits=1):
        decomposition = decompose(compared, features.loc[compared.index, most_changed])
    auroc = decomposition.parts["auroc"]
    screened = screen_groups(groups, features.loc[earlier.index], earlier["risk"].to_numpy(), drift)
    drifted = [name for name in most_changed if drift[name].drifted]
    most_drifted = None
    if drifted:
        most_drifted = next((group.name for group in groups if drifted[0] in group.columns), None)

    measures = MetricSettings(prevalence(cohort))
    before = _scored(earlier, measures)
    in_validation_era = []
    if len(between):
        in_validation_era = [_scored(period, measures) for period in periods_of(between)]
    periods = periods_of(later)
    in_test_era = [_scored(period, measures) for period in periods]
    return Shift(
        algorithm=refitter.algorithm.name,
        before=before,
        after=in_test_era[0] if len(periods) == 1 else _scored(later, measures),
        total=auroc.total,
        case_mix=auroc.case_mix,
        concept=auroc.concept,
        calibration=decomposition.parts["observed_over_expected"],
        overlap=decomposition.overlap,
        most_drifted=most_drifted,
        predictors=importance_by_era(model, refitter.predictors, compared, screened, drift, auroc.total),
        periods=[before, *in_validation_era, *in_test_era],
    )


def explain_shift(
    refitter: Refitter, cohort: pd.DataFrame, features: pd.DataFrame, groups: list[PredictorGroup], split_seed: int
) -> Shift:
    """Fit a model on the training era, and explain the change in its scores from that era to the test era.

    `features` is the table of summary predictors in the cohort's order, even if the algorithm reads hourly values.
    Drift is measured on all rows of that table, so that it agrees with the drift in the cohort's description.
    """
    drift = drift_between_eras(features, cohort["era"])
    cohort = cohort[~cohort["returning"]]
    training = cohort[cohort["era"] == "train"]
    splits = at_random(training, SHARES, generator(split_seed, 0, "shift"))
    reason = _why_too_few(training, splits, cohort[cohort["era"] == "test"])
    if reason:
        return Shift(algorithm=refitter.algorithm.name, not_made=reason)
    try:
        return _explain(refitter, cohort, splits, features, groups, drift)
    except FitFailed as error:
        return Shift(algorithm=refitter.algorithm.name, not_made="fit_failed", error=error.kind)
