"""What a run would do, and how long it would take. Nothing is stored."""

import functools
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow.dataset

from rankshift_assets.analysis.description import PeriodCount, counts_over_time
from rankshift_assets.analysis.sample_size import SUPPOSED_AUROC, SampleSize, of_the_design, parameters_of
from rankshift_assets.analysis.selection.forecast import period_weights
from rankshift_assets.analysis.selection.forward_periods import judging_designs
from rankshift_assets.analysis.selection.power_analysis import detectable_gaps
from rankshift_assets.designs.shuffled import Subsample
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.results import Result
from rankshift_assets.engine.step import Step, ancestry
from rankshift_assets.engine.store import CheckFailed, Store
from rankshift_assets.errors import InputError
from rankshift_assets.metrics import default_margin
from rankshift_assets.pipeline.graph import Graph, with_ancestors
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.machine import ResourceLimits
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.models import (
    FitStep,
    ForwardFitStep,
    FurtherSplitStep,
    PlaceboStep,
    SubsampleStep,
    TrainingStep,
    TrialStep,
    read_features,
)
from rankshift_assets.pipeline.steps.source import Rejected
from rankshift_assets.schemas import RANDOM, TEMPORAL, predictors_of
from rankshift_assets.sources.checks import WildValues, wild_values
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.training.timing import FitTime, Timer

READ_UP_TO_BYTES = 200_000_000
TIMING_SECONDS = 15
"""For all algorithms together. One whose three settings take longer than its share exceeds it."""
WILD_WITHIN = 10_000_000
"""Rows of measurements."""


class StepCount(Result):
    asset: str
    cached: int
    would_run: int


class TrainingEstimate(Result):
    algorithm: str
    trials: int
    fits: int
    split_fits: int
    """Those on the further random splits."""
    subsample_fits: int
    """Those for the learning curve."""
    placebo_fits: int
    seconds: float
    critical_path: float
    """The seconds that it would take with any number of workers."""


class ColumnAsRead(Result):
    table: str
    column: str
    read_as: str


class InputSummary(Result):
    predictors: int
    columns: list[ColumnAsRead]
    rejected: list[Rejected]
    wild: list[WildValues]
    warnings: list[list[str]]


class ExpectedEvidence(Result):
    """The evidence that the answer will rest on, and the range of the smallest gap that it could show."""

    periods: int
    positives: int
    metric: str
    margin: float
    smallest_gaps: tuple[float, float]


@dataclass(frozen=True)
class Plan:
    release: Release
    sizes: list[SplitSize]
    over_time: list[PeriodCount]
    steps: list[StepCount]
    input: InputSummary | None
    """None where the files are too large to read now. A stand-in was timed, and stored fits may yet be reused."""
    training: list[TrainingEstimate]
    outdated: list[str]
    """The algorithms whose stored fits were made by other versions of rankshift or its libraries."""
    at_once: int
    evidence: ExpectedEvidence | None
    sample_size: SampleSize

    @property
    def seconds(self) -> float:
        spread = sum(each.seconds for each in self.training) / self.at_once
        return max(spread, *(each.critical_path for each in self.training))


def _stage(step: StudyStep) -> str:
    return step.asset.partition("/")[0]


def _make_data(project: Project, graph: Graph, store: Store, *, with_splits: bool) -> None:
    """Make the features and, if asked, the splits. With both, the store can tell which trials and fits it has."""
    data = graph.data
    wanted: list[StudyStep] = [
        step for step in (data.summary, data.hourly, data.subgroups, data.reference_scores) if step
    ]
    if with_splits:
        wanted += [step.splits for step in graph.steps if isinstance(step, TrainingStep)]
    for step in with_ancestors(wanted):
        try:
            store.make(step, "plan", project.connect)
        except CheckFailed as error:
            raise InputError(str(error)) from None


def _summarise_input(graph: Graph, store: Store) -> InputSummary:
    data = graph.data
    rejected = []
    wild = wild_values(dict(predictors_of(store.get(data.static).frame("static_predictors")).items()))
    if data.measurements:
        measured = store.get(data.measurements)
        rows = pyarrow.dataset.dataset(measured.path / "measurements.parquet").head(WILD_WITHIN, ["signal", "value"])
        wild += wild_values(dict(list(rows.to_pandas().groupby("signal", observed=True)["value"])))
        rejected = measured.result.rejected
    checked = with_ancestors([data.summary, data.reference_scores])
    warnings = [problems for step in checked for problems in store.get(step).problems.values()]
    columns = dict.fromkeys((each.table, each.name, each.in_words) for each in data.settled_columns(store))
    return InputSummary(
        columns=[ColumnAsRead(table=table, column=name, read_as=words) for table, name, words in columns],
        predictors=store.get(data.summary).result.predictors,
        rejected=rejected,
        wild=wild,
        warnings=warnings,
    )


def _fit_times(graph: Graph, names: set[str], store: Store) -> dict[str, FitTime]:
    """Time the named algorithms."""
    budget = graph.study.budget
    cohort = store.get(graph.data.cohort).frame("cohort")

    @functools.cache
    def timer(features: StudyStep) -> Timer:
        return Timer(*read_features(store.get(features).path), cohort, budget.threads)

    return {
        each.name: timer(graph.data.features(each)).fit_time(
            each, budget.trials, TIMING_SECONDS / len(graph.algorithms)
        )
        for each in graph.algorithms
        if each.name in names
    }


def critical_path(costs: dict[Step, float]) -> float:
    """Return the cost of the costliest chain of steps that each need the one before. Steps not named cost nothing."""
    reached: dict[Step, float] = {}
    for step in ancestry(costs):
        reached[step] = costs.get(step, 0) + max((reached[each] for each in step.inputs.values()), default=0)
    return max(reached.values(), default=0)


def _training(
    name: str, missing: list[TrainingStep], sizes: list[SplitSize], fit_times: dict[str, FitTime]
) -> TrainingEstimate:
    steps = [step for step in missing if step.algorithm.name == name]
    trained = {size.design: size.cases for size in sizes if size.split == "train"}
    seconds: dict[Step, float] = {}
    for step in steps:
        design = step.splits.design
        if isinstance(design, Subsample):
            rows = round(design.share * trained[RANDOM])
        else:
            rows = trained.get(design.name) or trained[RANDOM if type(step) is FurtherSplitStep else TEMPORAL]
        seconds[step] = fit_times[name].seconds(rows)
    counts = Counter(map(type, steps))
    return TrainingEstimate(
        algorithm=name,
        trials=counts[TrialStep],
        fits=counts[FitStep] + counts[ForwardFitStep],
        split_fits=counts[FurtherSplitStep],
        subsample_fits=counts[SubsampleStep],
        placebo_fits=counts[PlaceboStep],
        seconds=sum(seconds.values()),
        critical_path=critical_path(seconds),
    )


def _outdated(missing: list[TrainingStep], store: Store) -> list[str]:
    found = []
    for step in {step.asset: step for step in missing if _stage(step) == "fit"}.values():
        stored = {manifest["code_version"] for manifest in store.manifests(step.asset)}
        if stored and step.code_version not in stored:
            found.append(step.algorithm.name)
    return list(dict.fromkeys(found))


def _expected(graph: Graph, splits: pd.DataFrame, sizes: list[SplitSize]) -> ExpectedEvidence:
    keys = graph.study.analysis
    tested = {size.design: size for size in sizes if size.split == "test"}
    tests = [tested[design] for design in judging_designs(splits)]
    cases = sum(size.cases for size in tests)
    positives = sum(size.positives for size in tests)
    # The later periods count more, so the positives say as much as this share of them would if all counted alike.
    efficiency = 1 / (positives * sum(period_weights(tests) ** 2 / [size.positives for size in tests]))
    return ExpectedEvidence(
        periods=len(tests),
        positives=positives,
        metric=keys.metric,
        margin=keys.margin or default_margin(keys.metric),
        smallest_gaps=detectable_gaps(
            keys.metric, round(efficiency * cases), round(efficiency * positives), len(graph.algorithms)
        ),
    )


def _stand_in(graph: Graph, folder: Path) -> Graph | None:
    """Return the same study of a small synthetic release, if the real one is large and its source can make one."""
    large = sum(file.stamp[0] for file in graph.release.files.values()) > READ_UP_TO_BYTES
    if not large or not (made := graph.study.source.stand_in(folder)):
        return None
    source, eras = made
    study = graph.study.model_copy(update={"source": source, "eras": eras})
    release = source.find_release(Checksums(folder / "checksums"))
    return Graph(graph.snapshot.model_copy(update={"study": study, "release": release}))


def make_plan(project: Project) -> Plan:
    sizes = project.preflight()
    graph = Graph(project.snapshot(run_id="planned"))
    stored = project.folder.store
    with tempfile.TemporaryDirectory(dir=project.folder.path) as scratch:
        scratch_store = Store(Path(scratch), beneath=stored.root)
        stand_in = None if stored.find(graph.data.summary) else _stand_in(graph, Path(scratch, "stand-in"))
        timed = stand_in or graph
        _make_data(project, timed, scratch_store, with_splits=stand_in is None)
        if project.study.compute.cluster:
            # The sample is timed here, whatever device the workers have.
            timed = Graph(timed.snapshot.model_copy(update={"device": "cpu"}))
        cached = {
            step
            for step in graph.steps
            if (entry := scratch_store.find(step)) and entry.path.is_relative_to(stored.root)
        }
        missing = [step for step in graph.steps if isinstance(step, TrainingStep) and step not in cached]
        fit_times = _fit_times(timed, {step.algorithm.name for step in missing}, scratch_store)
        training = [_training(each.name, missing, sizes, fit_times) for each in timed.algorithms]
        summary = None if stand_in else _summarise_input(graph, scratch_store)
        parameters = parameters_of(predictors_of(scratch_store.get(timed.data.summary).frame("features")))
    every = Counter(map(_stage, graph.steps))
    kept = Counter(map(_stage, cached))
    steps = [
        StepCount(asset=stage, cached=kept[stage], would_run=count - kept[stage]) for stage, count in every.items()
    ]
    at_once = ResourceLimits.of(project.study).steps_at_once
    splits = pd.concat(project.splits().values(), ignore_index=True)
    expected = _expected(graph, splits, sizes) if project.study.has_eras else None
    return Plan(
        graph.release,
        sizes,
        counts_over_time(project.cohort()),
        steps,
        summary,
        training,
        _outdated(missing, stored),
        at_once,
        expected,
        of_the_design(parameters, splits, project.cohort(), SUPPOSED_AUROC),
    )
