"""The ensemble's assets. They train nothing: each is made from its members' assets of the same kind."""

import math
from collections.abc import Sequence
from typing import Self

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.step import Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.learners.ensemble import Ensemble
from rankshift_assets.pipeline.steps.models import FitStep, FitSummary, ModelStep, TuningStep, summary_of_fit
from rankshift_assets.pipeline.steps.splits import SplitsStep
from rankshift_assets.training.tuning import TuningResult


class EnsembleTuningStep(ModelStep[TuningResult]):
    version = 1
    key = TuningStep.key
    kind = "python"
    facts = TuningStep.facts
    result_type = TuningResult
    keyed_on_content = False  # A longer search that chooses the same has still cost more.

    members: tuple[TuningStep, ...]

    @property
    def description(self) -> str:
        return f"The ensemble has no search of its own. It costs its members' on the {self.members[0].design} design."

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
        )


class EnsembleFitStep(ModelStep[FitSummary]):
    version = 1
    key = FitStep.key
    kind = FitStep.kind
    table = FitStep.table
    facts = FitStep.facts
    result_type = FitSummary
    schema = FitStep.schema

    members: tuple[FitStep, ...]
    """Of one split and one seed."""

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

    @property
    def description(self) -> str:
        return f"The mean of the risks of {', '.join(self.algorithm.members)}, for each split and seed."

    def make(self, work: Workspace) -> FitSummary:
        fits = [work[member] for member in self.members]
        frames = [fit.frame("predictions") for fit in fits]
        rows = frames[0].assign(algorithm=self.algorithm.name)
        rows["risk"] = Ensemble.average(
            frame.set_index("case_id")["risk"].loc[rows["case_id"]].to_numpy() for frame in frames
        )
        work.save("predictions", rows)
        return summary_of_fit(rows, sum(fit.result.cpu_seconds for fit in fits))

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return self.members[0].shown([store.get(step).result for step in steps])


class EnsemblePlaceboStep(EnsembleFitStep):
    version = 1
    key = "placebo"


AnyTuning = TuningStep | EnsembleTuningStep
AnyFit = FitStep | EnsembleFitStep


def trained_for(fit: AnyFit) -> tuple[FitStep, ...]:
    """The fits that hold its models."""
    return fit.members if isinstance(fit, EnsembleFitStep) else (fit,)
