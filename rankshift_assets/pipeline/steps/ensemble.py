"""The ensemble's steps. They train nothing: each combines the matching steps of the member algorithms."""

import math

from rankshift_assets.engine.step import Workspace
from rankshift_assets.learners.ensemble import Ensemble
from rankshift_assets.pipeline.steps.fits import FitStep, FitSummary
from rankshift_assets.pipeline.steps.splits import SplitsStep
from rankshift_assets.pipeline.steps.training import ModelStep
from rankshift_assets.pipeline.steps.tuning import TuningStep
from rankshift_assets.training.tuning import TuningResult


class EnsembleTuningStep(ModelStep[TuningResult]):
    version = 1
    key = TuningStep.key
    about = "The ensemble has no search of its own. Its cost is that of its members' searches."
    facts = TuningStep.facts
    result_type = TuningResult
    # A longer search has cost more even if it chooses the same hyperparameters, so any change redoes this step.
    keyed_on_content = False

    members: tuple[TuningStep, ...]

    def make(self, work: Workspace) -> TuningResult:
        members = [work[member].result for member in self.members]
        listed = {"members": ", ".join(self.algorithm.members)}
        return TuningResult(
            algorithm=self.algorithm.name,
            design=members[0].design,
            metric=members[0].metric,
            best_validation_score=math.nan,
            best_hyperparameters=listed,
            family=self.algorithm.learner.family,
            device=" and ".join(sorted({member.device for member in members})),
            search_space=listed,
            diverged=0,
            cpu_seconds=sum(member.cpu_seconds for member in members),
            trials=[],
            members=list(self.algorithm.members),
            class_weights=any(member.class_weights for member in members),
        )


class EnsembleFitStep(ModelStep[FitSummary]):
    version = 2
    key = FitStep.key
    about = "The mean of the members' risks."
    table = FitStep.table
    result_type = FitSummary
    schema = FitStep.schema

    members: tuple[FitStep, ...]
    """The fit of each member algorithm, all with the same splits and the same seed."""

    @property
    def splits(self) -> SplitsStep:
        return self.members[0].splits

    @property
    def seed(self) -> int:
        return self.members[0].seed

    @property
    def part(self) -> str:
        return self.members[0].part

    @property
    def partition(self) -> str | None:
        return self.members[0].partition

    def make(self, work: Workspace) -> FitSummary:
        fits = [work[member] for member in self.members]
        frames = [fit.frame("predictions") for fit in fits]
        rows = frames[0].assign(algorithm=self.algorithm.name)
        rows["risk"] = Ensemble.average(
            frame.set_index("case_id")["risk"].loc[rows["case_id"]].to_numpy() for frame in frames
        )
        work.save("predictions", rows)
        cpu_seconds = sum(fit.result.cpu_seconds for fit in fits)
        return FitSummary(
            algorithm=self.algorithm.name, design=self.splits.design.name, seed=self.seed, cpu_seconds=cpu_seconds
        )


class EnsemblePlaceboStep(EnsembleFitStep):
    version = 2
    key = "placebo"


AnyTuning = TuningStep | EnsembleTuningStep
AnyFit = FitStep | EnsembleFitStep


def trained_for(fit: AnyFit) -> tuple[FitStep, ...]:
    """Return the fits that hold the trained models: those of an ensemble's members, or else the fit itself."""
    return fit.members if isinstance(fit, EnsembleFitStep) else (fit,)
