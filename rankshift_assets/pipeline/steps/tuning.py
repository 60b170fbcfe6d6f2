"""The search for hyperparameters: a step for each trial, and a step that chooses among the trials.

Where a study gives the hyperparameters, one step holds them in place of the search.
"""

import math
import time

from rankshift_assets.engine.results import Json, digest, write_json
from rankshift_assets.engine.step import Workspace
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.metrics import StudyMetricName
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.pipeline.steps.splits import SplitsStep
from rankshift_assets.pipeline.steps.training import ModelStep, TrainingStep
from rankshift_assets.sources.censoring import rarer_class
from rankshift_assets.training import fitting, tuning
from rankshift_assets.training.tuning import Trial, TuningResult


def _trials_through(work: Workspace, last_round: "tuple[TrialStep, ...]") -> list[Trial]:
    """Return the trials of `last_round` and of all rounds before it.

    Each trial stores the list of the trials before its round, so only the last round has to be an input.
    """
    if not last_round:
        return []
    *earlier, _ = work[last_round[0]].json("trials")
    return [*map(Trial.model_validate, earlier), *(work[step].result for step in last_round)]


class TrialStep(TrainingStep[Trial]):
    """One trial of a search. It does not depend on the total number of trials, so a search can be extended later."""

    version = 4
    libraries = ("optuna", "scikit-learn")
    result_type = Trial

    metric: StudyMetricName
    number: int
    last_round: "tuple[TrialStep, ...]"
    """The trials of the previous round. The trials of one round run side by side, and do not see each other."""

    @property
    def part(self) -> str:
        return f"trial {self.number}"

    def settings(self) -> Json:
        return super().settings() | {"space": tuning.space_as_json(self.algorithm.space)}

    def make(self, work: Workspace) -> Trial:
        data = self.data(work)
        earlier = _trials_through(work, self.last_round)
        params = tuning.propose(self.algorithm.space, earlier, self.metric, self.number)
        started = time.process_time()
        try:
            with self.algorithm.running():
                fitted = fitting.fit(self.algorithm, params, tuning.TUNING_SEED, self.threads, data)
                score = tuning.objective(self.metric, data.validation, fitted.risks(data.validation.inputs))
        except Diverged:
            # A diverged trial is stored without a score. Otherwise every run would try it again.
            score = None
        trial = Trial(trial=self.number, score=score, cpu_seconds=time.process_time() - started, params=params)
        write_json(work.folder / "trials.json", [*earlier, trial])
        return trial


class TuningStep(ModelStep[TuningResult]):
    version = 2
    key = "tuning"
    about = "The search for an algorithm's hyperparameters, scored on one design's validation split."
    result_type = TuningResult
    facts = ("best_hyperparameters", "best_validation_score", "trials")

    last_round: tuple[TrialStep, ...]
    splits: SplitsStep
    cohort: CohortStep

    @property
    def design(self) -> str:
        return self.splits.design.name

    def make(self, work: Workspace) -> TuningResult:
        trials = _trials_through(work, self.last_round)
        metric = self.last_round[0].metric
        best = tuning.best(trials, metric)
        cases = work[self.splits].frame("splits").merge(self.cohort.cases(work)[["case_id", "outcome"]])
        validation_events = rarer_class(cases[cases["split"] == "validation"])
        return TuningResult(
            algorithm=self.algorithm.name,
            design=self.design,
            metric=metric,
            best_validation_score=best.score or 0.0,
            best_hyperparameters=best.params,
            family=self.algorithm.learner.family,
            device=self.algorithm.device,
            search_space=tuning.describe(self.algorithm.space),
            diverged=len([trial for trial in trials if trial.score is None]),
            cpu_seconds=sum(trial.cpu_seconds for trial in trials),
            trials=trials,
            chances=tuning.chances_of_winning(trials, metric, validation_events),
            class_weights=self.algorithm.class_weights,
            variant=self.algorithm.variant,
            static_predictors=self.algorithm.static_predictors,
        )

    def content(self, work: Workspace, result: TuningResult) -> str:
        """Return a digest of the chosen hyperparameters, so that a longer search that keeps them refits nothing."""
        return digest(result.best_hyperparameters)


class GivenParamsStep(TuningStep):
    """Holds the hyperparameters that the study gives for one design, in the form of a search without trials."""

    version = 1
    about = "The hyperparameters that the study gives. Nothing is searched."

    metric: StudyMetricName
    params: Json

    def make(self, work: Workspace) -> TuningResult:
        return TuningResult(
            algorithm=self.algorithm.name,
            design=self.design,
            metric=self.metric,
            best_validation_score=math.nan,
            best_hyperparameters=self.params,
            family=self.algorithm.learner.family,
            device=self.algorithm.device,
            search_space=dict.fromkeys(self.params, "given"),
            diverged=0,
            cpu_seconds=0,
            trials=[],
            params_given=True,
            class_weights=self.algorithm.class_weights,
            variant=self.algorithm.variant,
            static_predictors=self.algorithm.static_predictors,
        )
