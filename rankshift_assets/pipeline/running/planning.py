"""What a run would do, and how long it would take. Nothing is stored."""

import functools
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import pyarrow.dataset

from rankshift_assets.analysis.description import PeriodCount, counts_over_time
from rankshift_assets.analysis.sample_size import SUPPOSED_AUROC, SampleSize, of_the_design, parameters_of
from rankshift_assets.analysis.selection.comparability import AnalysisData, DataDifferences, data_differences
from rankshift_assets.analysis.selection.forecast import period_weights
from rankshift_assets.analysis.selection.forward_periods import judging_designs
from rankshift_assets.analysis.selection.power_analysis import detectable_gaps
from rankshift_assets.config.variants import MAIN
from rankshift_assets.designs.shuffled import Subsample
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.results import Result, digest
from rankshift_assets.engine.step import Step, ancestry
from rankshift_assets.engine.store import CheckFailed, Store
from rankshift_assets.errors import InputError, naming_the_variant
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.metrics import default_margin
from rankshift_assets.pipeline.graph import Graph, with_ancestors
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.running.machine import ResourceLimits
from rankshift_assets.pipeline.running.training_time import TrainingTime
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.features import read_features
from rankshift_assets.pipeline.steps.fits import FitStep, ForwardFitStep, FurtherSplitStep, PlaceboStep, SubsampleStep
from rankshift_assets.pipeline.steps.source import CohortStep, Rejected
from rankshift_assets.pipeline.steps.training import TrainingStep
from rankshift_assets.pipeline.steps.tuning import TrialStep
from rankshift_assets.pipeline.wiring.data import DataSteps
from rankshift_assets.schemas import RANDOM, TEMPORAL, predictors_of
from rankshift_assets.sources.cells.schema import SettledColumn
from rankshift_assets.sources.checks import WildValues, wild_values
from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.release import Release
from rankshift_assets.training.fitting import Preprocessing
from rankshift_assets.training.timing import FitTime, Timer

READ_UP_TO_BYTES = 200_000_000
TIMING_SECONDS = 15
"""The seconds spent on timing sample fits, for all algorithms together. Three very slow fits can exceed it."""
WILD_WITHIN = 10_000_000
"""`rankshift plan` looks for implausible values only in this many rows at the start of the measurements."""
WANTS_A_GPU_FROM = 2 * 3600
"""The seconds of training networks on the CPU, with all workers busy, from which a plan advises a GPU."""


class StepCount(Result):
    asset: str
    cached: int
    would_run: int


class TrainingEstimate(Result):
    algorithm: str
    trials: int
    fits: int
    split_fits: int
    """The number of fits on the further random splits."""
    subsample_fits: int
    """The number of fits for the learning curve."""
    placebo_fits: int
    seconds: float
    critical_path: float
    """The seconds of the longest chain of dependent steps, which no number of workers can shorten."""
    could_use_a_gpu: bool
    """Whether the algorithm can train on a GPU, but is set to train on the CPU."""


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
    """The numbers of test periods and positives that a study will have, and how small a gap it could detect.

    `smallest_gaps` holds the least detectable difference in `metric` between two models that are much alike, and then
    between two that are less alike.
    """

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
    """A summary of the study's input data. It is None if the files are too large to read for a plan, in which case the
    training was timed on synthetic data."""
    training: list[TrainingEstimate]
    outdated: list[str]
    """The algorithms whose stored fits were made by other versions of rankshift or its libraries."""
    at_once: int
    evidence: ExpectedEvidence | None
    sample_size: SampleSize
    variants: dict[str, "Plan"] = field(default_factory=dict)
    """The plan of each sensitivity analysis, by its name, without the work that it shares with an earlier one."""
    data_differences: dict[str, DataDifferences] = field(default_factory=dict)
    """How the cases and the data warnings of each sensitivity analysis differ from the main study's, by its name."""

    @property
    def seconds_with_variants(self) -> float:
        """The seconds of training for the main study and all its sensitivity analyses, which run side by side."""
        plans = [self, *self.variants.values()]
        return replace(self, training=[estimate for plan in plans for estimate in plan.training]).seconds

    @property
    def seconds(self) -> float:
        spread = sum(estimate.seconds for estimate in self.training) / self.at_once
        return max(spread, *(estimate.critical_path for estimate in self.training))

    @property
    def network_seconds(self) -> float:
        """The part of the training time that is spent on the CPU by algorithms that could use a GPU."""
        return sum(estimate.seconds for estimate in self.training if estimate.could_use_a_gpu) / self.at_once

    @property
    def wants_a_gpu(self) -> bool:
        return self.network_seconds >= WANTS_A_GPU_FROM


def _make_data(project: Project, graph: Graph, store: Store, *, with_splits: bool) -> None:
    """Make the features and, if asked, the splits. The fingerprints of trials and fits are known only after both."""
    data = graph.data
    wanted: list[StudyStep] = [
        step for step in (data.summary, data.hourly, data.subgroups, data.reference_scores) if step
    ]
    if with_splits:
        wanted += [step.splits for step in graph.own_steps if isinstance(step, TrainingStep)]
    try:
        store.make_with_inputs(wanted, "plan", project.connect)
    except CheckFailed as error:
        raise InputError(str(error)) from None


def columns_as_read(settled: list[SettledColumn]) -> list[ColumnAsRead]:
    """Return each column once, with its type. Another type in which an SQL expression sees the column follows it."""
    uses_by_column: dict[tuple[str, str], list[SettledColumn]] = {}
    for use in settled:
        uses_by_column.setdefault((use.table, column_key(use.name)), []).append(use)
    columns = []
    for uses in uses_by_column.values():
        main, *others = sorted(uses, key=lambda use: bool(use.expression))
        other_types = dict.fromkeys(use.in_words for use in others if use.in_words != main.in_words)
        read_as = "; ".join([main.in_words, *(f"{words} in an SQL expression" for words in other_types)])
        columns.append(ColumnAsRead(table=main.table, column=main.name, read_as=read_as))
    return columns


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
    return InputSummary(
        columns=columns_as_read(data.settled_columns(store)),
        predictors=store.get(data.summary).result.predictors,
        rejected=rejected,
        wild=wild,
        warnings=warnings,
    )


def _fit_times(graph: Graph, names: set[str], store: Store) -> dict[str, FitTime]:
    """Time shortened fits of the named algorithms on samples of the cases, and return each one's time by size."""
    budget = graph.study.budget
    cohort = store.get(graph.data.cohort).frame("cohort")

    @functools.cache
    def timer(features: StudyStep, preprocessing: Preprocessing) -> Timer:
        return Timer(*read_features(store.get(features).path), cohort, budget.threads, preprocessing)

    seconds = TIMING_SECONDS / len(graph.algorithms)
    return {
        fit.algorithm.name: timer(fit.features, fit.preprocessing).fit_time(fit.algorithm, budget.trials, seconds)
        for fit in graph.tested_fits
        if isinstance(fit, FitStep) and fit.algorithm.name in names
    }


def critical_path(costs: dict[Step, float]) -> float:
    """Return the cost of the costliest chain of steps that each need the one before. Steps not named cost nothing."""
    reached: dict[Step, float] = {}
    for step in ancestry(costs):
        reached[step] = costs.get(step, 0) + max((reached[upstream] for upstream in step.inputs.values()), default=0)
    return max(reached.values(), default=0)


def _training_rows(step: TrainingStep, sizes: list[SplitSize]) -> int:
    """Return about how many cases a trial or a fit trains on, given the `sizes` of the study's splits.

    A design that `sizes` does not list is taken to be as large as the random or the temporal design.
    """
    by_design = {size.design: size.cases for size in sizes if size.split == "train"}
    design = step.splits.design
    if isinstance(design, Subsample):
        return round(design.share * by_design[RANDOM])
    return by_design.get(design.name) or by_design[RANDOM if type(step) is FurtherSplitStep else TEMPORAL]


def _training(algorithm: Algorithm, missing: list[TrainingStep], training_time: TrainingTime) -> TrainingEstimate:
    name = algorithm.name
    steps = [step for step in missing if step.algorithm.name == name]
    seconds: dict[Step, float] = {step: training_time.seconds(step) for step in steps}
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
        could_use_a_gpu=algorithm.learner.gpu and algorithm.device == "cpu",
    )


def _outdated(missing: list[TrainingStep], store: Store) -> list[str]:
    """Return the algorithms that have stored fits, all of which were made by other versions of the code."""
    names = []
    for step in {step.asset: step for step in missing if step.stage == "fit"}.values():
        stored = {manifest.code_version for manifest in store.manifests(step.asset)}
        if stored and step.code_version not in stored:
            names.append(step.algorithm.name)
    return list(dict.fromkeys(names))


def _expected(graph: Graph, splits: pd.DataFrame, sizes: list[SplitSize]) -> ExpectedEvidence:
    config = graph.study.analysis
    tested = {size.design: size for size in sizes if size.split == "test"}
    tests = [tested[design] for design in judging_designs(splits)]
    cases = sum(size.cases for size in tests)
    positives = sum(size.positives for size in tests)
    # Unequal weights of the periods lose information. This is the effective number of positives, as a share of all.
    efficiency = 1 / (positives * sum(period_weights(tests) ** 2 / [size.positives for size in tests]))
    return ExpectedEvidence(
        periods=len(tests),
        positives=positives,
        metric=config.metric,
        margin=config.margin or default_margin(config.metric),
        smallest_gaps=detectable_gaps(
            config.metric, round(efficiency * cases), round(efficiency * positives), len(graph.algorithms)
        ),
    )


def _stand_in(graph: Graph, folder: Path) -> Graph | None:
    """Return the study's graph on a small synthetic data set, written to `folder`, on which to time the training.

    The result is None if the real data are small enough to read, or if their kind of source has no synthetic version.
    """
    large = sum(file.stamp[0] for file in graph.release.files.values()) > READ_UP_TO_BYTES
    stand_in = graph.study.source.stand_in(folder) if large else None
    if stand_in is None:
        return None
    source, eras = stand_in
    study = graph.study.model_copy(update={"source": source, "eras": eras, "sensitivity_analyses": {}})
    release = source.find_release(Checksums(folder / "checksums"))
    return Graph(graph.snapshot.model_copy(update={"study": study, "release": release}))


def _work_keys(graph: Graph, store: Store) -> dict[Step, str]:
    """Return a key for each step of one analysis, such that two steps with the same key would do the same work.

    The key is the step's fingerprint in the store if that is known. A fit's fingerprint is unknown until its
    hyperparameter search has ended, so its key is a digest of its settings and of its inputs' keys.
    """
    keys: dict[Step, str] = {}
    for step in graph.own_steps:
        if fingerprint := store.fingerprint(step):
            keys[step] = fingerprint
            continue
        input_keys = {}
        for name, upstream in step.inputs.items():
            entry = store.find(upstream) if step.keyed_on_content else None
            input_keys[name] = (entry and entry.manifest.content) or keys.get(upstream, upstream.identity)
        keys[step] = digest([step.recipe, input_keys])
    return keys


def _plan_of_one_analysis(project: Project, graph: Graph, scratch_store: Store, planned: set[str]) -> Plan:
    """Return the plan of the main study or of one sensitivity analysis. Its data are made in `scratch_store`.

    `planned` holds the keys of the work that earlier analyses will do. That work counts as reused, and this analysis's
    is added to it.
    """
    sizes = project.preflight()
    stored = project.folder.store
    stand_in_folder = scratch_store.root / "stand-ins" / (project.variant or MAIN)
    stand_in = None if stored.find(graph.data.summary) else _stand_in(graph, stand_in_folder)
    timed = stand_in or graph
    _make_data(project, timed, scratch_store, with_splits=stand_in is None)
    if project.study.compute.cluster:
        # The sample fits are timed on this machine's CPU, whatever device the cluster's workers have.
        timed = Graph(timed.snapshot.model_copy(update={"device": "cpu"}))
    cached = {
        step
        for step in graph.own_steps
        if (entry := scratch_store.find(step)) and entry.path.is_relative_to(stored.root)
    }
    work_keys = _work_keys(graph, scratch_store)
    reused = cached | {step for step in graph.own_steps if work_keys[step] in planned}
    planned.update(work_keys.values())
    missing = [step for step in graph.own_steps if isinstance(step, TrainingStep) and step not in reused]
    finished = [step for step in graph.own_steps if isinstance(step, TrainingStep) and step in cached]
    never_trained = {step.algorithm.name for step in missing} - {step.algorithm.name for step in finished}
    fit_times = _fit_times(timed, never_trained, scratch_store)
    training_time = TrainingTime(lambda step: fit_times[step.algorithm.name].seconds(_training_rows(step, sizes)))
    for step in finished:
        training_time.record(step, scratch_store.get(step).manifest.cpu_seconds / step.threads)
    training = [_training(algorithm, missing, training_time) for algorithm in graph.algorithms]
    summary = None if stand_in else _summarise_input(graph, scratch_store)
    parameters = parameters_of(predictors_of(scratch_store.get(timed.data.summary).frame("features")))
    total = Counter(step.stage for step in graph.own_steps)
    kept = Counter(step.stage for step in reused)
    steps = [
        StepCount(asset=stage, cached=kept[stage], would_run=count - kept[stage]) for stage, count in total.items()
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


def _data_of(project: Project, steps: list[StudyStep], store: Store) -> AnalysisData:
    """Return the size of one analysis's cohort, and the warnings that the checks of its stored `steps` gave."""
    cohort = project.cohort()
    warnings = []
    cohort_warnings = []
    for step in steps:
        problems = [problem for problems in store.get(step).problems.values() for problem in problems]
        warnings += problems
        if isinstance(step, CohortStep):
            cohort_warnings += problems
    return AnalysisData(len(cohort), int((cohort["era"] == "test").sum()), warnings, cohort_warnings)


def _data_differences(project: Project, graph: Graph, name: str, store: Store) -> DataDifferences:
    """Return how the cases and the data warnings of the sensitivity analysis `name` differ from the main study's.

    A plan does not read large files, so only the warnings of steps that `store` has for both analyses are compared.
    """

    def checked_steps(data: DataSteps) -> list[StudyStep]:
        return with_ancestors([data.summary, data.subgroups, data.reference_scores])

    main_steps = checked_steps(graph.data)
    variant_steps = checked_steps(graph.variants[name].data)
    unread = {step.asset for step in [*main_steps, *variant_steps] if not store.find(step)}
    variant = project.variants[name]
    return data_differences(
        _data_of(project, [step for step in main_steps if step.asset not in unread], store),
        _data_of(variant, [step for step in variant_steps if step.asset not in unread], store),
        has_same_eras=variant.study.eras == project.study.eras,
    )


def make_plan(project: Project) -> Plan:
    """Return what a run of the study would do, and what each of its sensitivity analyses would add to that."""
    project.preflight()
    graph = Graph(project.snapshot(run_id="planned"))
    planned: set[str] = set()
    with tempfile.TemporaryDirectory(dir=project.folder.path) as scratch:
        scratch_store = Store(Path(scratch), beneath=project.folder.store.root)
        plan = _plan_of_one_analysis(project, graph, scratch_store, planned)
        variants = {}
        for name, variant in project.variants.items():
            with naming_the_variant(name):
                variants[name] = _plan_of_one_analysis(variant, graph.variants[name], scratch_store, planned)
        differences = {name: _data_differences(project, graph, name, scratch_store) for name in variants}
    return replace(plan, variants=variants, data_differences=differences)
