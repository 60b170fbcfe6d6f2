"""Exports one algorithm of a finished study as a folder that can score new cases."""

import datetime as dt
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from rankshift_assets.analysis.shift.batch_drift import TrainingProfile
from rankshift_assets.deployed.checksums import with_checksums
from rankshift_assets.deployed.disclosure import Aliases, bare_lineage
from rankshift_assets.deployed.equation import equation_of
from rankshift_assets.deployed.explanation import risk_limits, typical_case
from rankshift_assets.deployed.input_facts import input_facts
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.recipe import CARD, RECIPE, Origin, Recipe
from rankshift_assets.deployed.writing import ConvertedModel, files_of
from rankshift_assets.engine.files import atomic_write, remove_dead_drafts
from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.records import LINEAGE, ModelLineage, StepRecord, write_record
from rankshift_assets.engine.scratch import removed_on_termination
from rankshift_assets.engine.step import ancestry
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.learners.classic import LogisticRegression
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.final_model import FinalModel, final_model
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.features import read_features
from rankshift_assets.report.card import findings
from rankshift_assets.report.card.card import model_card
from rankshift_assets.report.results import StudyResults, read_results
from rankshift_assets.schemas import predictors_of
from rankshift_assets.sources.interface import FittedSchema, ReadContext, Signal
from rankshift_assets.training.fitting import Predictors
from rankshift_assets.training.preprocessing import RARE
from rankshift_assets.training.refitting import AveragedModel, FitFailed, FittedModel

CASES_CHECKED = 2000
OPENMP_THREADS = "OMP_NUM_THREADS"


def _without_folders(settings: Any) -> Any:
    """Return nested settings with each path cut down to its file name, since a folder's name can identify a person."""
    if isinstance(settings, dict):
        return {name: _without_folders(value) for name, value in settings.items()}
    return Path("/", settings.name) if isinstance(settings, Path) else settings


def _has_other_signals(graph: Graph, store: Store) -> bool:
    """Return whether the study's measurements may have held signals that did not become predictors."""
    measurements = getattr(graph.study.source, "measurements", None)
    step = graph.data.measurements
    if not measurements or not step or measurements.signals:
        return True
    kept = {signal["name"] for signal in store.get(step).json("signals")}
    return any(row.signal not in kept for row in store.get(step).result.rejected)


def _fitted_schema(project: Project, graph: Graph) -> FittedSchema:
    """Return the column types and signals that the study settled on, by which the export will read new cases."""
    data = graph.data
    store = project.folder.store
    static = predictors_of(store.get(data.static).frame("static_predictors"))
    context = ReadContext(graph.release, project.connect, store.get(data.cohort).frame("cohort"))
    return FittedSchema(
        static={name: "number" if column.dtype == float else "category" for name, column in static.items()},
        signals=[Signal(**signal) for signal in store.get(data.measurements).json("signals")]
        if data.measurements
        else [],
        columns=data.settled_columns(store),
        other_signals=_has_other_signals(graph, store),
        of_source=graph.study.source.settled_by_the_data(context, graph.study.eras),
    )


def _profiles(training: pd.DataFrame, members: list[FittedModel], patients: pd.Series) -> list[TrainingProfile]:
    """Return a summary of each predictor's values in training, with which the export will compare new cases."""
    levels = {}
    for member in members:
        for name, categories in member.preprocessor.categories.items():
            levels[name] = [level for level in categories if level not in ("", RARE)]
    return [TrainingProfile.of(training[name], patients.to_numpy(), levels.get(name)) for name in training]


def _converted(project: Project, graph: Graph, results: StudyResults, final: FinalModel) -> ConvertedModel:
    """Build the export's recipe, and convert the final model to files in memory."""
    store = project.folder.store
    study = graph.study
    data = graph.data
    name = final.algorithm.name
    reads_hours = [member.fitted.learner.hourly for member in final.members]
    learnt = _fitted_schema(project, graph)
    hourly = store.get(data.hourly) if data.hourly and any(reads_hours) else None
    channels = [channel.signal for channel in hourly.result.channels] if hourly else []
    aliases = Aliases(learnt.signals, channels, [member.preprocessor for member in final.members])
    members = [FittedModel(aliases.preprocessor(member.preprocessor), member.fitted) for member in final.members]
    summary = predictors_of(store.get(data.summary).frame("features")).rename(columns=aliases.predictors)
    # A sequence model's static predictors are also columns of the summary table, so that table serves every member.
    static, tensor = read_features(hourly.path) if hourly else (summary, None)
    columns = list(predictors_of(static) if all(reads_hours) else summary)
    unread = list(aliases.originals)
    if not any(member.fitted.algorithm.static_predictors for member in members):
        columns = []
        unread += learnt.static
    predictors = Predictors(summary, tensor)
    patients = final.fit.trained_on["patient_id"]
    training = predictors.at(patients.index.to_numpy())
    stride = math.ceil(len(summary) / CASES_CHECKED)
    real = predictors.at(summary.index.to_numpy()[::stride])
    model = AveragedModel(tuple(members))
    first = members[0]
    versions = dict(recorded_versions())
    for member in members:
        if member.fitted.algorithm.user_code:
            versions |= member.fitted.algorithm.user_code.packages
    is_regression = type(first.fitted.learner) is LogisticRegression and len(members) == 1
    recipe = Recipe(
        study=study.name,
        algorithm=name,
        members=list(final.algorithm.members),
        synthetic=results.source.synthetic and not results.source.synthetic_model,
        origin=Origin(
            date=dt.date.today().isoformat(),
            results=project.folder.results_of([graph.report]).name,
            release=results.source.release,
        ),
        description=results.study.description,
        outcome=study.title.outcome,
        # The lists of codes and signals are left out: they may name a rare signal, and scoring does not need them.
        source=_without_folders(study.source.model_dump(exclude={"codes": True, "measurements": {"signals"}})),
        eras=study.eras,
        outcome_delay=study.analysis.outcome_delay,
        learnt=aliases.schema(learnt),
        window_hours=data.measurements.window if data.measurements else 0,
        columns=columns,
        channels=[aliases.signals.get(signal, signal) for signal in channels] or None,
        files=files_of(name, members),
        sha256=None,
        versions=versions,
        has_checks=True,
        recalibrations=final.recalibrations,
        alert=final.alert(results, Predictors(summary.rename(columns=aliases.originals), tensor)),
        equation=equation_of(first.preprocessor, first.fitted.learner) if is_regression else None,
        baseline=typical_case(training.table[columns], training.hourly, patients.to_numpy()),
        risk_limits=risk_limits(model.risks(real)),
        training=final.training,
        profiles=_profiles(training.table.drop(columns=unread, errors="ignore"), members, patients),
        tested=findings.tested_figures(results, name),
        advice=findings.advice(results, name, final.updating),
        cautions=findings.cautions(
            results, name, is_tested=final.training.is_tested, class_weights=final.training.class_weights
        ),
    )
    if rules := recipe.input_rules:
        facts = input_facts(recipe, rules, model.risks, training, patients.to_numpy())
        recipe = recipe.model_copy(update={"input_facts": facts})
    return ConvertedModel.of(recipe, members, ModelInputs.of(real.table[columns], real.hourly))


def require_empty(to: Path) -> None:
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise InputError(f"{to} is not an empty folder. Choose another --to, as a model in use may lie there.")


def write_model(to: Path, recipe: Recipe, steps: list[StepRecord], write_files: Callable[[Path], None]) -> Recipe:
    """Write a model's folder, whole or not at all, and return its recipe with the checksums of its files."""
    remove_dead_drafts(to.resolve().parent)
    with atomic_write(to.resolve()) as draft, removed_on_termination(draft.parent):
        draft.mkdir()
        write_files(draft)
        recipe = with_checksums(recipe, draft)
        write_record(draft / RECIPE, recipe)
        write_record(draft / LINEAGE, ModelLineage(steps=list(steps)))
        (draft / CARD).write_text(model_card(recipe), encoding="utf-8")
    return recipe


@contextmanager
def _one_thread() -> Iterator[None]:
    """Limit the numerical libraries to one thread, as in a run's workers, unless a fit asks for more.

    On macOS, PyTorch and the boosting libraries each bring a copy of OpenMP, and threads from two copies can crash the
    process.
    """
    before = os.environ.get(OPENMP_THREADS)
    # The environment variable limits libraries that are loaded later, and threadpoolctl those that are already loaded.
    os.environ[OPENMP_THREADS] = "1"
    try:
        with threadpool_limits(1):
            yield
    finally:
        if before is None:
            del os.environ[OPENMP_THREADS]
        else:
            os.environ[OPENMP_THREADS] = before


def published_graph(project: Project) -> Graph:
    """Return the study's graph of steps, or raise an InputError unless the results of every step are stored."""
    if not project.study.trains:
        raise InputError("This study has 'algorithms: []', so it has no model of its own to export.")
    graph = Graph(project.as_published().snapshot())
    if not all(map(project.folder.store.find, ancestry([graph.report]))):
        raise InputError(
            f"{project.folder.path} has no results of the study as it is now, or they are damaged. Run it first."
        )
    return graph


@_one_thread()
def export(
    project: Project, to: Path, algorithm: str | None = None, *, tested: bool = False, graph: Graph | None = None
) -> Recipe:
    """Write a model to the folder `to`, which only its owner can read, and return the model's recipe.

    `algorithm` is by default the recommended one. With `tested`, the fit that the study tested is exported instead of a
    refit. Nothing is written until the model has passed all its checks.
    """
    require_empty(to)
    graph = graph or published_graph(project)
    store = project.folder.store
    report: StudyStep = graph.report
    results = read_results(store.get(report).path)
    try:
        final = final_model(project, graph, results, algorithm, tested=tested)
        converted = _converted(project, graph, results, final)
    except FitFailed as error:
        hint = "" if tested else " --tested exports the model that was tested."
        raise RunFailed(f"{error}.{hint}") from None
    return write_model(to, converted.recipe, bare_lineage(store.lineage([graph.report])), converted.write)
