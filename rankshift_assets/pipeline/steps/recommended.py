"""The assets on the recommended algorithm: what it relies on, why it moved, and whether updating would help.

The random split's pick is explained in the same way, where it is clearly behind.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from typing import ClassVar, Self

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
from rankshift_assets.engine.results import Json, digest
from rankshift_assets.engine.step import Entry, R, Step, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.features.groups import PredictorGroup, predictor_groups
from rankshift_assets.pipeline.running.machine import has_cuda
from rankshift_assets.pipeline.steps.analysis import ResamplesStep, Statistics, shown
from rankshift_assets.pipeline.steps.ensemble import AnyFit
from rankshift_assets.pipeline.steps.features import HourlyStep, SummaryStep
from rankshift_assets.pipeline.steps.models import FitStep, TuningStep, read_features
from rankshift_assets.pipeline.steps.source import CohortStep, MeasurementsStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.report.sections import importance, shift, updating
from rankshift_assets.schemas import predictors_of
from rankshift_assets.sources.interface import Signal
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
            algorithm = replace(algorithm, device="cpu")  # The GPUs are a cluster's, and this runs here.
        return SingleRefitter(algorithm, params, predictors(fit.features), fit.threads, fit.missing_indicators)

    return single(fit) if isinstance(fit, FitStep) else AverageRefitter(fit.algorithm, tuple(map(single, fit.members)))


def stored_model(fit: AnyFit, stored: Callable[[Step], Entry]) -> AnyModel:
    """Return the very model that a fit tested."""

    def single(fit: FitStep) -> FittedModel:
        with fit.algorithm.running():
            found = joblib.load(stored(fit).path / "model.joblib")
        return FittedModel(found["preprocessor"], Fitted(fit.algorithm, found["learner"]))

    return single(fit) if isinstance(fit, FitStep) else AveragedModel(tuple(map(single, fit.members)))


class RefittingStep(Statistics[R]):
    """A step that runs one algorithm again. It is keyed on content, so another margin or threshold refits nothing."""

    keyed_on_content = True
    libraries: ClassVar[tuple[str, ...]] = (*Statistics.libraries, "scikit-learn")

    verdict: VerdictStep
    fits: tuple[AnyFit, ...]
    """Each algorithm's first seed under the temporal design. Which is wanted is known only once the verdict is."""
    tunings: tuple[TuningStep, ...]
    cohort: CohortStep
    summary: SummaryStep
    hourly: HourlyStep | None
    measurements: MeasurementsStep | None
    split_seed: int
    algorithm: str | None = field(default=None, kw_only=True)
    """The one to refit, in place of the recommended one."""

    def algorithm_name(self, work: Workspace) -> str | None:
        return self.algorithm or work[self.verdict].result.findings.recommended

    def fit(self, work: Workspace) -> AnyFit:
        name = self.algorithm_name(work)
        return next(fit for fit in self.fits if fit.algorithm.name == name)

    def refitter(self, work: Workspace) -> Refitter:
        return refitter_of(self.fit(work), work.__getitem__)

    def groups(self, work: Workspace, columns: list[str]) -> list[PredictorGroup]:
        signals = [Signal(**each) for each in work[self.measurements].json("signals")] if self.measurements else []
        channels = [each.signal for each in work[self.hourly].result.channels] if self.hourly else []
        return predictor_groups(columns, signals, channels)


class ImportanceStep(RefittingStep[ImportanceResults]):
    version = 1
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
        tried = screen_groups(groups, features.loc[cases.index], cases["risk"].to_numpy())
        importance = Importance(
            algorithm=fit.algorithm.name,
            design=fit.splits.design.name,
            predictors=most_used(stored_model(fit, work.__getitem__), Predictors(features, hourly), cases, tried),
            not_tried=len(groups) - len(tried),
        )
        return ImportanceResults(importance=importance)

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return shown(importance.section(store.get(self).result.importance))


def _explained(step: RefittingStep, work: Workspace) -> Shift:
    """Fit a frozen model of the step's algorithm, and explain the change in its scores."""
    cohort = step.cohort.cases(work)
    features = predictors_of(work[step.summary].frame("features"))
    groups = step.groups(work, list(features.columns))
    return explain_shift(step.refitter(work), cohort, features, groups, step.split_seed)


class ShiftStep(RefittingStep[ShiftResults]):
    version = 4
    key = "shift"
    about = "Why the recommended algorithm's performance moved: case mix, concept, and the predictors responsible."
    result_type = ShiftResults

    def make(self, work: Workspace) -> ShiftResults:
        return ShiftResults(shift=_explained(self, work))

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return shown(shift.section(store.get(self).result.shift))


class TrailingPickStep(Statistics[TrailingPick]):
    """Names the pick to explain. It has a content of its own, so that another pick refits no recommended algorithm."""

    version = 1
    key = "pick_shift"
    result_type = TrailingPick

    verdict: VerdictStep

    @property
    def part(self) -> str:
        return "algorithm"

    def make(self, work: Workspace) -> TrailingPick:
        judged = work[self.verdict].result
        return TrailingPick(algorithm=trailing_pick(judged.findings, judged.verdict))

    def content(self, work: Workspace, result: TrailingPick) -> str:
        return digest(result.algorithm)


class PickShiftStep(RefittingStep[PickShiftResults]):
    version = 1
    key = "pick_shift"
    about = "Why the performance of the random split's pick moved, where that pick is clearly behind."
    result_type = PickShiftResults

    pick: TrailingPickStep

    def algorithm_name(self, work: Workspace) -> str | None:
        return work[self.pick].result.algorithm

    def make(self, work: Workspace) -> PickShiftResults:
        return PickShiftResults(pick_shift=_explained(self, work) if self.algorithm_name(work) else None)

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        if pick := store.get(self).result.pick_shift:
            return shown(shift.section(None, pick=pick))
        return {"answer": "The random split's likeliest pick is not clearly behind, so it was not fitted again."}


class BacktestStep(RefittingStep[Backtest]):
    version = 2
    key = "updating"
    result_type = Backtest

    delay: float | None

    @property
    def part(self) -> str:
        return "replay"

    def make(self, work: Workspace) -> Backtest:
        cohort = self.cohort.cases(work)
        frozen = work[self.fit(work)].frame("predictions")
        cohort["risk"] = cohort["case_id"].map(frozen.set_index("case_id")["risk"])
        replayed, rows = run_backtest(self.refitter(work), cohort, self.delay, self.split_seed)
        work.save("risks", rows)
        return replayed


class UpdatingStep(Statistics[UpdatingResults]):
    version = 2
    key = "updating"
    about = "Whether recalibrating or refitting the recommended algorithm would have helped in the test era."
    result_type = UpdatingResults

    replay: BacktestStep
    resamples: ResamplesStep

    def make(self, work: Workspace) -> UpdatingResults:
        replayed = work[self.replay].result
        scores = self.resamples.by_seed(work)
        if replayed.not_made:
            return UpdatingResults(updating=Updating(**dict(replayed)))
        own = scores[scores["algorithm"] == replayed.algorithm]
        # A refit stops early on cases like those that it learns from, as the random design's fits do.
        brier = own.query("design == 'random' and split == 'test' and metric == 'brier'")["value"]
        rows = work[self.replay].frame("risks")
        seed_sd = brier.std() if len(brier) > 1 else 0
        thresholds = work[self.resamples].result.thresholds
        return UpdatingResults(updating=compare_strategies(replayed, rows, thresholds, seed_sd))

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return shown(updating.section(store.get(self).result.updating))
