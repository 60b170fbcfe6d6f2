"""The steps that fit an algorithm with tuned hyperparameters, and store its risks.

A fit computes no score. A change to a metric therefore cannot outdate a stored fit.
"""

import time
from typing import ClassVar

import joblib
import pandas as pd

from rankshift_assets.engine.results import Json, Result, digest
from rankshift_assets.engine.step import Entry, Step, Workspace
from rankshift_assets.pipeline.steps.training import TrainingStep
from rankshift_assets.pipeline.steps.tuning import TuningStep
from rankshift_assets.schemas import PREDICTIONS
from rankshift_assets.training import fitting, tuning
from rankshift_assets.training.tuning import TuningResult

MODEL_FILE = "model.joblib"


class FitSummary(Result):
    algorithm: str
    design: str
    seed: int
    cpu_seconds: float


class FitStep(TrainingStep[FitSummary]):
    version = 4
    key = "fit"
    about = "An algorithm fitted under one design, with its risks. A partition is a seed."
    result_type = FitSummary
    table = "predictions"
    schema = PREDICTIONS
    keeps_model: ClassVar[bool] = True
    """Whether the fitted model is stored beside its risks."""
    predicted_splits: ClassVar[tuple[str, ...]] = ("validation", "test")

    tuning: TuningStep
    seed: int

    @property
    def part(self) -> str:
        return str(self.seed)

    @property
    def partition(self) -> str | None:
        return str(self.seed)

    @property
    def rerun(self) -> int:
        """Which result of the hyperparameter search this fit uses: 0 for the real search's best trial.

        Any other number selects the winner of a simulated repeat of the search, so that fits reflect the luck of
        tuning.
        """
        return 0

    def hyperparameters(self, search: TuningResult) -> Json:
        if search.params_given:
            return search.best_hyperparameters
        return tuning.contender(search.trials, search.chances, self.rerun).params

    def key_of(self, upstream: Step, entry: Entry) -> str | None:
        if upstream is self.tuning:
            return digest(self.hyperparameters(entry.result))
        return super().key_of(upstream, entry)

    def make(self, work: Workspace) -> FitSummary:
        data = self.data(work)
        params = self.hyperparameters(work[self.tuning].result)
        with self.algorithm.running():
            started = time.process_time()
            fitted = fitting.fit(self.algorithm, params, self.seed, self.threads, data)
            risks = {split: fitted.risks(data.held_out[split]) for split in self.predicted_splits}
            cpu_seconds = time.process_time() - started
            if self.keeps_model:
                model = {"preprocessor": data.preprocessor, "learner": fitted.learner}
                joblib.dump(model, work.folder / MODEL_FILE, compress=1)
        # The test outcomes are read only now, when the risks are fixed, so that no learner can see them.
        rows = pd.concat(
            pd.DataFrame({"case_id": data.case_id[split], "split": split, "risk": risk})
            for split, risk in risks.items()
        )
        rows = rows.merge(self.cohort.cases(work)[["case_id", "patient_id", "outcome"]])
        rows = rows.merge(work[self.splits].frame("splits").drop(columns="split"))
        rows = rows.assign(algorithm=self.algorithm.name, seed=self.seed)
        work.save("predictions", PREDICTIONS.conform(rows))
        return FitSummary(
            algorithm=self.algorithm.name, design=self.splits.design.name, seed=self.seed, cpu_seconds=cpu_seconds
        )


class ForwardFitStep(FitStep):
    """A fit on the cases before one period of time, which is tested on that period.

    Seed 0 uses the stored split and the best trial. Each other seed divides the same earlier cases anew, and uses the
    winner of a simulated rerun of the search. The spread of the seeds thus covers splitting, tuning and training.
    """

    version = 5
    about = "An algorithm fitted on the past of each forward period. A partition is a seed."
    predicted_splits = ("test",)

    split_seed: int

    @property
    def rerun(self) -> int:
        return self.seed

    @property
    def redivision(self) -> tuple[int, int] | None:
        return (self.split_seed, self.seed) if self.seed else None

    @property
    def part(self) -> str:
        return f"{self.seed}/{self.splits.design.name}"


class FurtherSplitStep(FitStep):
    """A fit on one of the repeated random splits, which show how often each algorithm would be chosen.

    Such a split has no hyperparameter search of its own. It takes the winner of a simulated repeat of the first random
    split's search.
    """

    version = 3
    about = "An algorithm fitted on each further random split, to see how often it would be selected."
    keeps_model = False

    @property
    def rerun(self) -> int:
        return self.splits.design.id.repeat

    @property
    def part(self) -> str:
        return self.splits.design.name

    @property
    def partition(self) -> None:
        return None


class SubsampleStep(FurtherSplitStep):
    version = 2
    about = "An algorithm fitted on parts of the random splits' training patients, for its learning curve."
    predicted_splits = ("test",)


class PlaceboStep(FurtherSplitStep):
    version = 4
    key = "placebo"
    about = "An algorithm refitted on each placebo split, where time can have no effect."

    @property
    def rerun(self) -> int:
        """Always 0, which selects the best trial of the real hyperparameter search, and not of a simulated repeat.

        A fit on shuffled eras must use the same hyperparameters as the fit on the true eras that it is compared with.
        """
        return 0
