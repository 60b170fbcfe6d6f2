"""Tuning and fitting: a step for each trial, one to choose among them, and one for each seed."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

import joblib
import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.scores import MetricSettings, score
from rankshift_assets.designs.forward import dealt_anew
from rankshift_assets.engine.results import Json, Result, digest, omitted_if_none, to_json, write_json
from rankshift_assets.engine.step import Entry, R, Step, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.metrics import StudyMetricName
from rankshift_assets.pipeline.steps.base import Plot, StudyStep
from rankshift_assets.pipeline.steps.features import HourlyStep, SummaryStep
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.pipeline.steps.splits import SplitsStep
from rankshift_assets.schemas import PREDICTIONS
from rankshift_assets.sources.censoring import prevalence, rarer_class
from rankshift_assets.training import fitting, tuning
from rankshift_assets.training.tuning import Trial, TuningResult


def read_features(folder: Path) -> tuple[pd.DataFrame, np.ndarray | None]:
    tensor = folder / "hourly.npy"
    return pd.read_parquet(folder / "features.parquet"), np.load(tensor, mmap_mode="r") if tensor.exists() else None


@functools.lru_cache(maxsize=4)
def _prepared(
    features: Path, splits: Path, cohort: Path, indicators: bool, seeds: tuple[int, int] | None = None
) -> fitting.Prepared:
    """A design's data, which the trials and fits of one process share. With `seeds`, its past is divided anew."""
    sides = pd.read_parquet(splits / "splits.parquet")
    cases = pd.read_parquet(cohort / "cohort.parquet")
    sides = dealt_anew(sides, cases, *seeds) if seeds else sides
    return fitting.prepare(*read_features(features), sides, cases, indicators=indicators)


class ModelStep(StudyStep[R]):
    """An algorithm's steps share a group in the UI, and may run on a cluster."""

    keyed_on_content = True
    libraries: ClassVar[tuple[str, ...]] = ()

    name: str
    """The asset's key."""
    algorithm: Algorithm

    @property
    def asset(self) -> str:
        return self.name


class TrainingStep(ModelStep[R]):
    """It reads only the files that its inputs' `content` covers."""

    features: SummaryStep | HourlyStep
    splits: SplitsStep
    cohort: CohortStep
    threads: int
    missing_indicators: bool

    def folders(self, work: Workspace) -> tuple[Path, Path, Path]:
        return work.inputs[self.features].path, work[self.splits].path, work[self.cohort].path

    def data(self, work: Workspace) -> fitting.Prepared:
        return _prepared(*self.folders(work), self.missing_indicators)


def _trials(work: Workspace, last_round: "tuple[TrialStep, ...]") -> list[Trial]:
    """That round's and all before it. Each trial stores those that it saw, so none needs them all as inputs."""
    seen = work[last_round[0]].json("trials")[:-1] if last_round else []
    return [*(Trial(**trial) for trial in seen), *(work[step].result for step in last_round)]


class TrialStep(TrainingStep[Trial]):
    """No trial knows how many follow, so more can be added."""

    version = 4
    libraries = ("optuna", "scikit-learn")
    result_type = Trial

    metric: StudyMetricName
    number: int
    last_round: "tuple[TrialStep, ...]"
    """The round before its own."""

    @property
    def part(self) -> str:
        return f"trial {self.number}"

    def settings(self) -> Json:
        return super().settings() | {"space": tuning.space_as_json(self.algorithm.space)}

    def make(self, work: Workspace) -> Trial:
        data = self.data(work)
        earlier = _trials(work, self.last_round)
        params = tuning.propose(self.algorithm.space, earlier, self.metric, self.number)
        started = time.process_time()
        try:
            with self.algorithm.running():
                fitted = fitting.fit(self.algorithm, params, tuning.TUNING_SEED, self.threads, data)
                reached = tuning.objective(self.metric, data.validation, fitted.risks(data.validation.inputs))
        except Diverged:
            reached = None  # It counts as finished and uses budget. Otherwise it would be tried again for ever.
        trial = Trial(trial=self.number, score=reached, cpu_seconds=time.process_time() - started, params=params)
        write_json(work.folder / "trials.json", [*earlier, trial])
        return trial


class TuningStep(ModelStep[TuningResult]):
    version = 2
    key = "tuning"
    kind = "optuna"
    result_type = TuningResult
    facts = ("best_hyperparameters", "best_validation_score", "trials")

    last_round: tuple[TrialStep, ...]
    splits: SplitsStep
    cohort: CohortStep

    @property
    def design(self) -> str:
        return self.splits.design.name

    @property
    def description(self) -> str:
        return (
            f"The search for `{self.algorithm.name}`'s hyperparameters on the {self.design} design's validation split."
        )

    def make(self, work: Workspace) -> TuningResult:
        trials = _trials(work, self.last_round)
        metric = self.last_round[0].metric
        chosen = tuning.best(trials, metric)
        cases = work[self.splits].frame("splits").merge(self.cohort.cases(work)[["case_id", "outcome"]])
        events = rarer_class(cases[cases["split"] == "validation"])
        return TuningResult(
            algorithm=self.algorithm.name,
            design=self.design,
            metric=metric,
            best_validation_score=chosen.score or 0.0,
            best_hyperparameters=chosen.params,
            family=self.algorithm.learner.family,
            device=self.algorithm.device,
            search_space=tuning.describe(self.algorithm.space),
            diverged=sum(trial.score is None for trial in trials),
            cpu_seconds=sum(trial.cpu_seconds for trial in trials),
            trials=trials,
            chances=tuning.chances_of_winning(trials, metric, events),
        )

    def content(self, work: Workspace, result: TuningResult) -> str:
        """So a longer search that chooses the same refits nothing."""
        return digest(result.best_hyperparameters)

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        from rankshift_assets.report.sections.tuning import tuning_curve

        tuned = store.get(self).result
        return {"tuning_curve": Plot("tuning_curve", lambda: tuning_curve(tuned)), **to_json(tuned)}


class FitSummary(Result):
    algorithm: str
    design: str
    seed: int
    cpu_seconds: float
    validation_auprc: float | None = omitted_if_none()
    validation_auroc: float | None = omitted_if_none()
    test_auprc: float
    test_auroc: float


def summary_of_fit(rows: pd.DataFrame, cpu_seconds: float) -> FitSummary:
    """`rows` are the predictions of one algorithm, design and seed."""
    facts: Json = rows[["algorithm", "design", "seed"]].head(1).to_dict("records")[0]
    for split, part in rows.groupby("split"):
        found = score(part, MetricSettings(prevalence(part)))
        facts |= {f"{split}_{metric}": found[metric] for metric in ("auprc", "auroc")}
    return FitSummary(**facts, cpu_seconds=cpu_seconds)


class FitStep(TrainingStep[FitSummary]):
    version = 3
    key = "fit"
    kind = "python"
    result_type = FitSummary
    table = "predictions"
    schema = PREDICTIONS
    facts = ("test_auprc", "test_auroc")
    keeps_model: ClassVar[bool] = True
    predicts: ClassVar[tuple[str, ...]] = ("validation", "test")
    shown_as: ClassVar[str | None] = None
    """What the UI calls its fits, where it shows several at once."""

    tuning: TuningStep
    seed: int

    @property
    def part(self) -> str:
        return str(self.seed)

    @property
    def partition(self) -> str | None:
        return str(self.seed)

    @property
    def description(self) -> str:
        design = self.splits.design.name
        return f"`{self.algorithm.name}` fitted under the {design} design, with its risks. A partition is a seed."

    @property
    def rerun(self) -> int:
        """The imagined rerun of the search whose winner it takes. 0 is the search as it was."""
        return 0

    def hyperparameters(self, tuned: TuningResult) -> Json:
        return tuning.contender(tuned.trials, tuned.chances, self.rerun).params

    def key_of(self, upstream: Step, entry: Entry) -> str:
        if upstream is self.tuning:
            return digest(self.hyperparameters(entry.result))
        return super().key_of(upstream, entry)

    def make(self, work: Workspace) -> FitSummary:
        data = self.data(work)
        params = self.hyperparameters(work[self.tuning].result)
        with self.algorithm.running():
            started = time.process_time()
            fitted = fitting.fit(self.algorithm, params, self.seed, self.threads, data)
            risks = {split: fitted.risks(data.held_out[split]) for split in self.predicts}
            seconds = time.process_time() - started
            if self.keeps_model:
                model = {"preprocessor": data.preprocessor, "learner": fitted.learner}
                joblib.dump(model, work.folder / "model.joblib", compress=1)
        # The risks are fixed by now. Only here do they meet the test outcomes.
        rows = pd.concat(
            pd.DataFrame({"case_id": data.case_id[split], "split": split, "risk": risk})
            for split, risk in risks.items()
        )
        rows = rows.merge(self.cohort.cases(work)[["case_id", "patient_id", "outcome"]])
        rows = rows.merge(work[self.splits].frame("splits").drop(columns="split"))
        rows = rows.assign(algorithm=self.algorithm.name, seed=self.seed)
        work.save("predictions", PREDICTIONS.conform(rows))
        return summary_of_fit(rows, seconds)

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return self.shown([store.get(step).result for step in steps if isinstance(step, FitStep)])

    def shown(self, fits: list[FitSummary]) -> Json:
        return {self.shown_as: to_json(fits)} if self.shown_as else to_json(fits[-1])


class ForwardFitStep(FitStep):
    """The first seed trains on the period's stored split, with the best trial's hyperparameters.

    Each other seed has its own division of the same past and its own rerun of the search, so that the noise between
    seeds holds the luck of splitting, tuning and training.
    """

    version = 4
    shown_as = "periods"
    predicts = ("test",)

    split_seed: int

    @property
    def rerun(self) -> int:
        return self.seed

    def data(self, work: Workspace) -> fitting.Prepared:
        return _prepared(
            *self.folders(work), self.missing_indicators, (self.split_seed, self.seed) if self.seed else None
        )

    @property
    def part(self) -> str:
        return f"{self.seed}/{self.splits.design.name}"

    @property
    def description(self) -> str:
        return f"`{self.algorithm.name}` fitted on the past of each forward period. A partition is a seed."


class FurtherSplitStep(FitStep):
    """One fit on a further split, with its own rerun of a search that was made on another."""

    version = 2
    keeps_model = False
    shown_as = "splits"

    @property
    def rerun(self) -> int:
        return self.splits.design.id.repeat

    @property
    def part(self) -> str:
        return self.splits.design.name

    @property
    def partition(self) -> None:
        return None

    @property
    def description(self) -> str:
        return f"`{self.algorithm.name}` fitted on each further random split, to see how often it would be picked."


class SubsampleStep(FurtherSplitStep):
    version = 1
    shown_as = "subsamples"
    predicts = ("test",)

    @property
    def description(self) -> str:
        return f"`{self.algorithm.name}` fitted on parts of the random splits' training patients: its learning curve."


class PlaceboStep(FurtherSplitStep):
    version = 3
    key = "placebo"
    shown_as = "placebos"

    @property
    def rerun(self) -> int:
        """The real run that it is set against has the best trial."""
        return 0

    @property
    def description(self) -> str:
        return f"`{self.algorithm.name}` refitted on each placebo split, where time can have no effect."
