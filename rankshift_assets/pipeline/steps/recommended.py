"""The steps that examine the recommended algorithm further, by running or fitting it again.

They find which predictors it relies on, why its performance changed over time, and whether updating it would help. The
change is also explained for the algorithm that random splits pick, if that one is clearly worse on later patients.
"""

import functools
from collections.abc import Callable
from dataclasses import field, replace
from typing import ClassVar

import joblib

from rankshift_assets.analysis.shift.backtest import Backtest, run_backtest
from rankshift_assets.analysis.shift.frozen_model import Shift, ShiftResults, explain_shift
from rankshift_assets.analysis.shift.permutation_importance import (
    Importance,
    ImportanceResults,
    most_used,
    screen_groups,
)
from rankshift_assets.analysis.shift.trailing_pick import PickShiftResults, TrailingPick, trailing_pick
from rankshift_assets.analysis.shift.updating import Updating, UpdatingResults, compare_strategies
from rankshift_assets.engine.results import digest
from rankshift_assets.engine.step import Entry, R, Step, Workspace
from rankshift_assets.features.groups import PredictorGroup, predictor_groups
from rankshift_assets.pipeline.running.machine import has_cuda
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.ensemble import AnyFit
from rankshift_assets.pipeline.steps.features import HourlyStep, SummaryStep, read_features
from rankshift_assets.pipeline.steps.fits import MODEL_FILE, FitStep
from rankshift_assets.pipeline.steps.resamples import ResamplesStep
from rankshift_assets.pipeline.steps.source import CohortStep, MeasurementsStep, signals_in
from rankshift_assets.pipeline.steps.tuning import TuningStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.schemas import predictors_of
from rankshift_assets.training.fitting import Fitted
from rankshift_assets.training.refitting import (
    AnyModel,
    AveragedModel,
    AverageRefitter,
    FittedModel,
    Predictors,
    Refitter,
    SingleRefitter,
)


def refitter_of(fit: AnyFit, stored: Callable[[Step], Entry]) -> Refitter:
    """Return a refitter for the algorithm of `fit`, with its tuned hyperparameters."""

    @functools.cache
    def predictors(features: Step) -> Predictors:
        table, hourly = read_features(stored(features).path)
        return Predictors(predictors_of(table), hourly)

    def single(fit: FitStep) -> SingleRefitter:
        algorithm = fit.algorithm
        params = stored(fit.tuning).result.best_hyperparameters
        if algorithm.device == "cuda" and not has_cuda():
            # The study was trained on a cluster's GPUs, and this machine has none.
            algorithm = replace(algorithm, device="cpu")
        return SingleRefitter(algorithm, params, predictors(fit.features), fit.threads, fit.preprocessing)

    if isinstance(fit, FitStep):
        return single(fit)
    return AverageRefitter(fit.algorithm, tuple(map(single, fit.members)))


def stored_model(fit: AnyFit, stored: Callable[[Step], Entry]) -> AnyModel:
    """Load the model that `fit` trained and tested, with its preprocessing."""

    def single(fit: FitStep) -> FittedModel:
        with fit.algorithm.running():
            model = joblib.load(stored(fit).path / MODEL_FILE)
        return FittedModel(model["preprocessor"], Fitted(fit.algorithm, model["learner"]))

    if isinstance(fit, FitStep):
        return single(fit)
    return AveragedModel(tuple(map(single, fit.members)))


class RefittingStep(AnalysisStep[R]):
    """A step that runs or fits one algorithm again, by default the recommended one.

    It depends on the verdict only through that algorithm's name, so another margin or threshold does not redo it.
    """

    keyed_on_content = True
    libraries: ClassVar[tuple[str, ...]] = (*AnalysisStep.libraries, "scikit-learn")

    verdict: VerdictStep
    fits: tuple[AnyFit, ...]
    """Every algorithm's temporal fit with seed 0. All are inputs, since the recommendation is not known in advance."""
    tunings: tuple[TuningStep, ...]
    cohort: CohortStep
    summary: SummaryStep
    hourly: HourlyStep | None
    measurements: MeasurementsStep | None
    split_seed: int
    algorithm: str | None = field(default=None, kw_only=True)
    """The name of an algorithm to use in place of the recommended one."""

    def algorithm_name(self, work: Workspace) -> str | None:
        return self.algorithm or work[self.verdict].result.findings.recommended

    def fit(self, work: Workspace) -> AnyFit:
        name = self.algorithm_name(work)
        return next(fit for fit in self.fits if fit.algorithm.name == name)

    def refitter(self, work: Workspace) -> Refitter:
        return refitter_of(self.fit(work), work.__getitem__)

    def groups(self, work: Workspace, columns: list[str]) -> list[PredictorGroup]:
        """Return the predictors in groups that are shuffled together, such as all the summaries of one signal."""
        signals = signals_in(work[self.measurements]) if self.measurements else []
        channels = [channel.signal for channel in work[self.hourly].result.channels] if self.hourly else []
        return predictor_groups(columns, signals, channels)


class ImportanceStep(RefittingStep[ImportanceResults]):
    key = "importance"
    about = "Which predictors the recommended algorithm's tested model relies on most."
    result_type = ImportanceResults

    def make(self, work: Workspace) -> ImportanceResults:
        fit = self.fit(work)
        features = predictors_of(work[self.summary].frame("features"))
        hourly = read_features(work[self.hourly].path)[1] if self.hourly else None
        rows = work[fit].frame("predictions").query("split == 'test'").set_index("case_id")
        cohort = self.cohort.cases(work)
        cases = cohort.assign(**{name: cohort["case_id"].map(rows[name]) for name in ("risk", "weight")})
        cases = cases[cases["risk"].notna()]
        groups = self.groups(work, list(features.columns))
        screened = screen_groups(groups, features.loc[cases.index], cases["risk"].to_numpy())
        importance = Importance(
            algorithm=fit.algorithm.name,
            design=fit.splits.design.name,
            predictors=most_used(stored_model(fit, work.__getitem__), Predictors(features, hourly), cases, screened),
            not_tried=len(groups) - len(screened),
        )
        return ImportanceResults(importance=importance)


def _explain_shift(step: RefittingStep, work: Workspace) -> Shift:
    """Fit the step's algorithm once on early cases, and explain how its scores change on later ones."""
    cohort = step.cohort.cases(work)
    features = predictors_of(work[step.summary].frame("features"))
    groups = step.groups(work, list(features.columns))
    return explain_shift(step.refitter(work), cohort, features, groups, step.split_seed)


class ShiftStep(RefittingStep[ShiftResults]):
    key = "shift"
    about = "Why the recommended algorithm's performance moved: case mix, concept, and the predictors responsible."
    result_type = ShiftResults

    def make(self, work: Workspace) -> ShiftResults:
        return ShiftResults(shift=_explain_shift(self, work))


class TrailingPickStep(AnalysisStep[TrailingPick]):
    """Finds the algorithm that random splits choose most often, if it is clearly worse on later patients.

    The name is stored by a step of its own, so that the costly analysis of that algorithm's decay is redone only when
    the name changes.
    """

    key = "pick_shift"
    result_type = TrailingPick

    verdict: VerdictStep

    @property
    def part(self) -> str:
        return "algorithm"

    def make(self, work: Workspace) -> TrailingPick:
        result = work[self.verdict].result
        return TrailingPick(algorithm=trailing_pick(result.findings, result.verdict))

    def content(self, work: Workspace, result: TrailingPick) -> str:
        return digest(result.algorithm)


class PickShiftStep(RefittingStep[PickShiftResults]):
    key = "pick_shift"
    about = "Why the algorithm that random splits favour lost performance, if it is clearly worse."
    result_type = PickShiftResults

    pick: TrailingPickStep

    def algorithm_name(self, work: Workspace) -> str | None:
        return work[self.pick].result.algorithm

    def make(self, work: Workspace) -> PickShiftResults:
        return PickShiftResults(pick_shift=_explain_shift(self, work) if self.algorithm_name(work) else None)


class BacktestStep(RefittingStep[Backtest]):
    """Replays the test era period by period under each strategy of updating, and stores the risks of each."""

    key = "updating"
    result_type = Backtest

    delay: float | None
    """The time from a prediction until its outcome is known."""

    @property
    def part(self) -> str:
        return "backtest"

    def make(self, work: Workspace) -> Backtest:
        cohort = self.cohort.cases(work)
        tested = work[self.fit(work)].frame("predictions")
        cohort["risk"] = cohort["case_id"].map(tested.set_index("case_id")["risk"])
        backtest, rows = run_backtest(self.refitter(work), cohort, self.delay, self.split_seed)
        work.save("risks", rows)
        return backtest


class UpdatingStep(AnalysisStep[UpdatingResults]):
    key = "updating"
    about = "Whether recalibrating or refitting the recommended algorithm would have helped in the test era."
    result_type = UpdatingResults

    backtest: BacktestStep
    resamples: ResamplesStep

    def make(self, work: Workspace) -> UpdatingResults:
        backtest = work[self.backtest].result
        scores = self.resamples.seed_scores(work)
        if backtest.not_made:
            return UpdatingResults(updating=Updating(**dict(backtest)))
        scores = scores[scores["algorithm"] == backtest.algorithm]
        # The noise between the backtest's refits is estimated from the seeds of the random design. Like the refits, its
        # models stop early on cases from the same years as their training cases.
        brier = scores.query("design == 'random' and split == 'test' and metric == 'brier'")["value"]
        rows = work[self.backtest].frame("risks")
        seed_sd = brier.std() if len(brier) > 1 else 0
        thresholds = work[self.resamples].result.thresholds
        return UpdatingResults(updating=compare_strategies(backtest, rows, thresholds, seed_sd))
