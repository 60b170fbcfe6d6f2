"""The assets that fit the recommended algorithm again: why it moved, and whether updating would have helped."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from typing import ClassVar, Self

from rankshift_assets.analysis.shift.backtest import Backtest, run_backtest
from rankshift_assets.analysis.shift.frozen_model import ShiftResults, explain_shift
from rankshift_assets.analysis.shift.permutation_importance import PredictorGroup
from rankshift_assets.analysis.shift.updating import Updating, UpdatingResults, compare_strategies
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.step import Entry, R, Step, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.features.summary import predictor_names
from rankshift_assets.pipeline.assets.analysis import ResamplesStep, Statistics, shown
from rankshift_assets.pipeline.assets.ensemble import AnyFit
from rankshift_assets.pipeline.assets.features import HourlyStep, SummaryStep
from rankshift_assets.pipeline.assets.models import FitStep, TuningStep, read_features
from rankshift_assets.pipeline.assets.source import CohortStep, MeasurementsStep
from rankshift_assets.pipeline.assets.verdict import VerdictStep
from rankshift_assets.pipeline.running.machine import has_cuda
from rankshift_assets.report.sections import shift, updating
from rankshift_assets.schemas import predictors_of
from rankshift_assets.sources.interface import Signal
from rankshift_assets.training.refitting import AverageRefitter, Predictors, Refitter, SingleRefitter


def refitter_of(fit: AnyFit, stored: Callable[[Step], Entry]) -> Refitter:
    """Return a refitter for the algorithm of `fit`, with its tuned hyperparameters."""

    @functools.cache
    def predictors(features: Step) -> Predictors:
        table, hourly = read_features(stored(features).path)
        return Predictors(predictors_of(table), hourly)

    def single(fit: FitStep) -> SingleRefitter:
        algorithm, params = fit.algorithm, stored(fit.tuning).result.best_hyperparameters
        if algorithm.device == "cuda" and not has_cuda():
            algorithm = replace(algorithm, device="cpu")  # The GPUs are a cluster's, and this runs here.
        return SingleRefitter(algorithm, params, predictors(fit.features), fit.threads, fit.missing_indicators)

    return single(fit) if isinstance(fit, FitStep) else AverageRefitter(fit.algorithm, tuple(map(single, fit.members)))


class RefittingStep(Statistics[R]):
    """A step that refits one algorithm. It is keyed on content, so another margin or threshold refits nothing."""

    keyed_on_content = True
    libraries: ClassVar[tuple[str, ...]] = (*Statistics.libraries, "scikit-learn")

    verdict: VerdictStep
    fits: tuple[AnyFit, ...]
    """Each algorithm's first seed under the temporal design. Which is wanted is known only once the verdict is."""
    tunings: tuple[TuningStep, ...]
    cohort: CohortStep
    summary: SummaryStep
    hourly: HourlyStep | None
    split_seed: int
    algorithm: str | None = field(default=None, kw_only=True)
    """The one to refit, in place of the recommended one."""

    def fit(self, work: Workspace) -> AnyFit:
        name = self.algorithm or work[self.verdict].result.findings.recommended
        return next(fit for fit in self.fits if fit.algorithm.name == name)

    def refitter(self, work: Workspace) -> Refitter:
        return refitter_of(self.fit(work), work.__getitem__)


class ShiftStep(RefittingStep[ShiftResults]):
    version = 4
    key = "shift"
    about = "Why the recommended algorithm's performance moved: case mix, concept, and the predictors responsible."
    result_type = ShiftResults

    measurements: MeasurementsStep | None

    def _groups(self, work: Workspace, columns: list[str]) -> list[PredictorGroup]:
        signals = [Signal(**each) for each in work[self.measurements].json("signals")] if self.measurements else []
        signal_of = {name: signal.name for signal in signals for name in predictor_names(signal)}
        channels = [each.signal for each in work[self.hourly].result.channels] if self.hourly else []
        members: dict[str, list[str]] = {}
        for name in columns:
            members.setdefault(signal_of.get(name, name), []).append(name)
        return [
            PredictorGroup(name, own, channels.index(name) if name in channels else None)
            for name, own in members.items()
        ]

    def make(self, work: Workspace) -> ShiftResults:
        cohort, features = self.cohort.cases(work), predictors_of(work[self.summary].frame("features"))
        groups = self._groups(work, list(features.columns))
        return ShiftResults(shift=explain_shift(self.refitter(work), cohort, features, groups, self.split_seed))

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return shown(shift.section(store.get(self).result.shift))


class BacktestStep(RefittingStep[Backtest]):
    version = 2
    key = "updating"
    result_type = Backtest

    delay: float | None

    @property
    def part(self) -> str:
        return "replay"

    def make(self, work: Workspace) -> Backtest:
        cohort, frozen = self.cohort.cases(work), work[self.fit(work)].frame("predictions")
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
        replayed, scores = work[self.replay].result, self.resamples.by_seed(work)
        if replayed.not_made:
            return UpdatingResults(updating=Updating(**dict(replayed)))
        own = scores[scores["algorithm"] == replayed.algorithm]
        # A refit stops early on cases like those that it learns from, as the random design's fits do.
        brier = own.query("design == 'random' and split == 'test' and metric == 'brier'")["value"]
        rows, seed_sd = work[self.replay].frame("risks"), brier.std() if len(brier) > 1 else 0
        thresholds = work[self.resamples].result.thresholds
        return UpdatingResults(updating=compare_strategies(replayed, rows, thresholds, seed_sd))

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return shown(updating.section(store.get(self).result.updating))
