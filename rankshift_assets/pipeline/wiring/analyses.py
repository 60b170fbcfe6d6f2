"""The steps that compare the algorithms' predictions, and that examine the recommended algorithm."""

from dataclasses import dataclass, replace
from typing import TypedDict

from rankshift_assets.config.study import AnalysisConfig, Study
from rankshift_assets.pipeline.steps.clinical import ClinicalStep
from rankshift_assets.pipeline.steps.ensemble import AnyFit
from rankshift_assets.pipeline.steps.features import HourlyStep, SummaryStep
from rankshift_assets.pipeline.steps.fits import FitStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.ranking import AdjustmentStep, RankingStep
from rankshift_assets.pipeline.steps.recommended import (
    BacktestStep,
    ImportanceStep,
    PickShiftStep,
    ShiftStep,
    TrailingPickStep,
    UpdatingStep,
)
from rankshift_assets.pipeline.steps.resamples import ResamplesStep
from rankshift_assets.pipeline.steps.sites import SitesStep
from rankshift_assets.pipeline.steps.source import CohortStep, MeasurementsStep
from rankshift_assets.pipeline.steps.tuning import TuningStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.pipeline.wiring.data import DataSteps


def verdict_step(
    predictions: Predictions,
    config: AnalysisConfig,
    data: DataSteps | None = None,
    placebos: tuple[AnyFit, ...] = (),
    *,
    with_sites: bool = False,
) -> VerdictStep:
    """Return the verdict, connected to the analyses that it rests on. Predictions made elsewhere have no `data`."""
    cohort = data.cohort if data else None
    reference_scores = data.reference_scores if data else None
    resamples = ResamplesStep(
        predictions=predictions,
        cohort=cohort,
        reference_prevalence=config.reference_prevalence,
        thresholds=config.thresholds,
        alert=config.alert,
        resamples=config.resamples,
        seed_scoring=config.seed_scoring,
    )
    ranking = RankingStep(
        predictions=predictions, resamples=resamples, reference_scores=reference_scores, metric=config.metric
    )
    sites = None
    if cohort and with_sites:
        sites = SitesStep(
            predictions=predictions, resamples=resamples, ranking=ranking, cohort=cohort, margin=config.margin
        )
    return VerdictStep(
        predictions=predictions,
        resamples=resamples,
        ranking=ranking,
        adjustment=AdjustmentStep(predictions=predictions, resamples=resamples),
        clinical=ClinicalStep(
            predictions=predictions, resamples=resamples, subgroups=data.subgroups if data else None, cohort=cohort
        ),
        sites=sites,
        placebos=placebos,
        cohort=cohort,
        features=data.summary if data else None,
        reference_scores=reference_scores,
        margin=config.margin,
    )


class RefittingInputs(TypedDict):
    """The inputs and settings of a step that runs or fits the recommended algorithm again."""

    verdict: VerdictStep
    fits: tuple[AnyFit, ...]
    tunings: tuple[TuningStep, ...]
    cohort: CohortStep
    summary: SummaryStep
    hourly: HourlyStep | None
    measurements: MeasurementsStep | None
    split_seed: int


@dataclass(frozen=True)
class RefittingSteps:
    """The steps that examine the recommended algorithm. A step is None if the study does not have it."""

    importance: ImportanceStep
    shift: ShiftStep | None = None
    pick_shift: PickShiftStep | None = None
    updating: UpdatingStep | None = None


def refitting_steps(study: Study, data: DataSteps, verdict: VerdictStep, fits: tuple[AnyFit, ...]) -> RefittingSteps:
    """Return the steps that examine the recommended algorithm. `fits` has one tested fit of each algorithm."""
    inputs = RefittingInputs(
        verdict=verdict,
        fits=fits,
        tunings=tuple(fit.tuning for fit in fits if isinstance(fit, FitStep)),
        cohort=data.cohort,
        summary=data.summary,
        hourly=data.hourly if any(fit.algorithm.learner.hourly for fit in fits) else None,
        measurements=data.measurements,
        split_seed=study.designs.split_seed,
    )
    steps = RefittingSteps(importance=ImportanceStep(**inputs))
    if study.analysis.shift and study.has_eras:
        pick_shift = PickShiftStep(**inputs, pick=TrailingPickStep(verdict=verdict))
        steps = replace(steps, shift=ShiftStep(**inputs), pick_shift=pick_shift)
    if study.analysis.updating and study.has_eras:
        backtest = BacktestStep(**inputs, delay=study.analysis.outcome_delay)
        steps = replace(steps, updating=UpdatingStep(backtest=backtest, resamples=verdict.resamples))
    return steps
