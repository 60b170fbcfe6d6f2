"""Why did performance move? One model, frozen at the end of the training era, on earlier patients and on later ones.

The study's own models trained on all the training era, so they have no earlier patients to be judged on. This one is
fitted again with a part of that era held out. The later patients are new ones, as the earlier are.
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
"""Of the training era: to train on, to stop early on, and to hold out."""
MOST_TELLING = 40


class FrozenPeriod(Result):
    era: str
    period: str
    cases: int
    positives: int
    prevalence: Real = np.nan
    auroc: Interval
    auprc_at_reference: Interval
    """At the cohort's prevalence."""
    observed_over_expected: Interval
    mean_risk: float


class Shift(Result):
    """Changes are the test era's score less that of the training era's held-out cases, on the score's own scale."""

    algorithm: str
    not_made: NotMade | None = None
    """Why there is nothing else."""
    error: str | None = omitted_if_none()
    """The type of the error, where a fit failed."""
    before: FrozenPeriod | None = None
    after: FrozenPeriod | None = None
    total: Interval | None = None
    case_mix: Interval | None = None
    concept: Interval | None = None
    calibration: ShiftComponents | None = None
    """The same for observed over expected outcomes."""
    overlap: Overlap | None = None
    most_drifted: str | None = None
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
        **{m: resampled[m].interval_of("frozen") for m in ("auroc", "auprc_at_reference", "observed_over_expected")},
    )


def _why_too_few(training: pd.DataFrame, sides: pd.Series, later: pd.DataFrame) -> NotMade | None:
    if not can_be_scored(later, FEWEST_COMPARED):
        return "small_test_era"
    fewest = {"train": FEWEST_OF_A_CLASS, "validation": FEWEST_TO_STOP_ON, "test": FEWEST_COMPARED}
    if any(rarer_class(training[sides == split]) < count for split, count in fewest.items()):
        return "small_training_era"
    return None


def _explain(
    refitter: Refitter,
    cohort: pd.DataFrame,
    sides: pd.Series,
    features: pd.DataFrame,
    groups: list[PredictorGroup],
    drift: Drifts,
) -> Shift:
    model = refitter.fit(cohort.loc[sides.index], sides)
    held_out = cohort.drop(sides.index[sides != "test"])
    held_out["risk"] = model.risks(refitter.predictors.at(held_out.index.to_numpy()))
    earlier, between, later = (reweighted(held_out[held_out["era"] == era]) for era in ("train", "validation", "test"))
    compared = pd.concat([earlier.assign(later=False), later.assign(later=True)])

    clear = [name for name in drift if drift[name].is_clear]
    telling = sorted(clear, key=lambda name: -drift[name].effect_size)[:MOST_TELLING]
    with get_cached_controller().limit(limits=1):
        found = decompose(compared, features.loc[compared.index, telling])
    auroc = found.parts["auroc"]
    screened = screen_groups(groups, features.loc[earlier.index], earlier["risk"].to_numpy(), drift)
    most_drifted = [name for name in telling if drift[name].drifted][:1]

    measures = MetricSettings(prevalence(cohort))
    before = _scored(earlier, measures)
    periods = periods_of(later)
    in_test_era = [_scored(period, measures) for period in periods]
    return Shift(
        algorithm=refitter.algorithm.name,
        before=before,
        after=in_test_era[0] if len(periods) == 1 else _scored(later, measures),
        **dict(auroc),
        calibration=found.parts["observed_over_expected"],
        overlap=found.overlap,
        most_drifted=next((group.name for group in groups if np.isin(most_drifted, group.columns).any()), None),
        predictors=importance_by_era(model, refitter.predictors, compared, screened, drift, auroc.total),
        periods=[
            before,
            *(_scored(period, measures) for period in (periods_of(between) if len(between) else ())),
            *in_test_era,
        ],
    )


def explain_shift(
    refitter: Refitter, cohort: pd.DataFrame, features: pd.DataFrame, groups: list[PredictorGroup], split_seed: int
) -> Shift:
    """Refit a frozen model, and explain the change in its scores from the training era to the test era.

    `features` is the summary table in the cohort's order, whatever the algorithm reads. Drift is measured on all its
    rows, as in the cohort's description, so that the two agree.
    """
    drift = drift_between_eras(features, cohort["era"])
    cohort = cohort[~cohort["returning"]]
    training = cohort[cohort["era"] == "train"]
    sides = at_random(training, SHARES, generator(split_seed, 0, "shift"))
    if reason := _why_too_few(training, sides, cohort[cohort["era"] == "test"]):
        return Shift(algorithm=refitter.algorithm.name, not_made=reason)
    try:
        return _explain(refitter, cohort, sides, features, groups, drift)
    except FitFailed as error:
        return Shift(algorithm=refitter.algorithm.name, not_made="fit_failed", error=error.kind)
