"""One algorithm of a finished study, written as a folder that can score new cases."""

import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib

from rankshift_assets.analysis.shift.drift import TrainingProfile
from rankshift_assets.analysis.shift.updating import FinalFit, Updating, final_fit
from rankshift_assets.deployed.disclosure import Aliases, bare_lineage, write_pickle
from rankshift_assets.deployed.recipe import CARD, CODE, MEMBERS, PICKLE, RECIPE, Member, Recipe, UserClass
from rankshift_assets.designs.sizes import period_in_words
from rankshift_assets.engine.files import atomic_write
from rankshift_assets.engine.libraries import recorded_versions
from rankshift_assets.engine.results import write_json
from rankshift_assets.engine.step import ancestry
from rankshift_assets.engine.store import Store, write_record
from rankshift_assets.errors import InputError, RunFailed, nearest
from rankshift_assets.learners.user_code import UserCode
from rankshift_assets.migrations import FORMAT
from rankshift_assets.pipeline.assets.ensemble import AnyFit, trained_for
from rankshift_assets.pipeline.assets.models import FitStep
from rankshift_assets.pipeline.assets.recommended import UpdatingStep, refitter_of
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.results import LINEAGE
from rankshift_assets.report.model_card import ExportSummary, leak_warnings, model_card, warnings_of
from rankshift_assets.report.results import StudyResults, read_results
from rankshift_assets.schemas import predictors_of
from rankshift_assets.sources.interface import FittedSchema, ReadContext, Signal
from rankshift_assets.training.fitting import Fitted
from rankshift_assets.training.refitting import AveragedModel, FitFailed, FittedModel


def _without_folders(keys: Any) -> Any:
    if isinstance(keys, dict):
        return {name: _without_folders(value) for name, value in keys.items()}
    return Path("/", keys.name) if isinstance(keys, Path) else keys


def _tested_fit(graph: Graph, name: str) -> AnyFit:
    fits = {fit.algorithm.name: fit for fit in graph.tested_fits}
    if name.lower() not in fits:
        raise InputError(f"--algorithm: the study has no '{name}'. {nearest(name, fits)}")
    return fits[name.lower()]


def _stored_model(store: Store, fit: FitStep) -> FittedModel:
    with fit.algorithm.running():
        stored = joblib.load(store.get(fit).path / "model.joblib")
    return FittedModel(stored["preprocessor"], Fitted(fit.algorithm, stored["learner"]))


def _as_tested(store: Store, fit: AnyFit) -> FinalFit:
    models = tuple(_stored_model(store, each) for each in trained_for(fit))
    cohort, splits = store.get(fit.splits.cohort).frame("cohort"), store.get(fit.splits).frame("splits")
    trained_on = cohort[cohort["case_id"].isin(splits["case_id"][splits["split"] == "train"])]
    return FinalFit(AveragedModel(models) if fit.algorithm.members else models[0], trained_on)


def _updating(project: Project, graph: Graph, results: StudyResults, name: str, *, tested: bool) -> Updating | None:
    """Return the algorithm's own updating advice. The study backtests one; another is backtested here, and stored."""
    if results.updating is None or results.updating.algorithm == name:
        return results.updating
    if tested:
        return None
    step = next(step for step in graph.report.sections if isinstance(step, UpdatingStep))
    own = replace(step, replay=replace(step.replay, algorithm=name))
    store, run_id = project.folder.store, str(uuid.uuid4())
    store.make(own.replay, run_id, project.connect)
    return store.make(own, run_id, project.connect).result.updating


def _refitted(store: Store, fit: AnyFit, advice: str | None, split_seed: int) -> FinalFit:
    try:
        return final_fit(refitter_of(fit, store.get), store.get(fit.splits.cohort).frame("cohort"), advice, split_seed)
    except FitFailed as error:
        raise RunFailed(f"{error}. --tested exports the model that was tested.") from None


def _has_other_signals(graph: Graph, store: Store) -> bool:
    """Return whether the measurements may have had signals that gave no predictor."""
    long, step = getattr(graph.study.source, "measurements", None), graph.data.measurements
    if not long or not step or long.signals:
        return True
    kept = {each["name"] for each in store.get(step).json("signals")}
    return any(row.signal not in kept for row in store.get(step).result.rejected)


def _fitted_schema(project: Project, graph: Graph) -> FittedSchema:
    data, store = graph.data, project.folder.store
    static = predictors_of(store.get(data.static).frame("static_predictors"))
    given = ReadContext(graph.release, project.connect, store.get(data.cohort).frame("cohort"))
    return FittedSchema(
        static={name: "number" if column.dtype == float else "category" for name, column in static.items()},
        signals=[Signal(**each) for each in store.get(data.measurements).json("signals")] if data.measurements else [],
        columns=data.settled_columns(store),
        other_signals=_has_other_signals(graph, store),
        of_source=graph.study.source.settled_by_the_data(given, graph.study.eras),
    )


def _copy_code(own: UserCode, target: Path) -> UserClass:
    """Copy a user's modules as the study's fits used them."""
    for name, root in own.roots.items():
        for path, text in own.files.items():
            if Path(path) == Path(root, f"{name}.py") or Path(path).is_relative_to(Path(root, name)):
                (copy := target / Path(path).relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(text, encoding="utf-8")
    return UserClass(import_path=own.import_path, modules=list(own.roots), data=own.data_of_export())


def _save(model: FittedModel, aliases: Aliases, folder: Path) -> Member:
    algorithm, learner = model.fitted.algorithm, model.fitted.learner
    learner.device = "cpu"
    folder.mkdir(parents=True, exist_ok=True)
    with algorithm.running():
        stored = {"preprocessor": aliases.preprocessor(model.preprocessor), "learner": learner}
        write_pickle(stored, folder / PICKLE)
    own_class = _copy_code(algorithm.own, folder / CODE) if algorithm.own else None
    return Member(algorithm=algorithm.name, own_class=own_class)


def _cautions(results: StudyResults, name: str, final: FinalFit) -> list[str]:
    """Return the warnings that go with every risk. A recalibrated model is rid of that on its calibration."""
    repaired = ["miscalibrated"] if final.recalibration else []
    own = (each for each in warnings_of(results, name) if each.kind not in repaired)
    return [*leak_warnings(results), *(f"The study warned of this algorithm. {each.text}" for each in own)]


def _write(folder: Path, project: Project, graph: Graph, name: str | None, *, tested: bool) -> ExportSummary:
    store, study, data = project.folder.store, graph.study, graph.data
    results = read_results(store.get(graph.report).path)
    fit = _tested_fit(graph, name or results.answer.recommended)
    updating = _updating(project, graph, results, fit.algorithm.name, tested=tested)
    advice = updating.recommended if updating else None
    final = _as_tested(store, fit) if tested else _refitted(store, fit, advice, study.designs.split_seed)
    algorithm, learnt, trained = fit.algorithm, _fitted_schema(project, graph), trained_for(fit)
    hourly = data.hourly if any(each.algorithm.learner.hourly for each in trained) else None
    channels = [each.signal for each in store.get(hourly).result.channels] if hourly else []
    models = final.model.members if isinstance(final.model, AveragedModel) else (final.model,)
    aliases = Aliases(learnt.signals, channels, [each.preprocessor for each in models])
    if algorithm.members:
        members = [_save(each, aliases, folder / MEMBERS / each.fitted.algorithm.name) for each in models]
        own_class = None
    else:
        members, own_class = [], _save(models[0], aliases, folder).own_class
    training = predictors_of(store.get(data.summary).frame("features")).iloc[final.trained_on.index]
    training = training.drop(columns=list(aliases.predictors), errors="ignore")
    # What a sequence model reads beside the tensor is a part of the summary table.
    features: Any = hourly if all(each.algorithm.learner.hourly for each in trained) else data.summary
    packages = [each.algorithm.own.packages for each in trained if each.algorithm.own]
    recipe = Recipe(
        study=study.name,
        algorithm=algorithm.name,
        synthetic=results.source.synthetic,
        # These two lists may name a signal that few patients have, and scoring reads neither.
        source=_without_folders(study.source.model_dump(exclude={"codes": True, "measurements": {"signals"}})),
        eras=study.eras,
        learnt=aliases.schema(learnt),
        window_hours=data.measurements.window if data.measurements else 0,
        columns=aliases.columns(list(predictors_of(store.get(features).frame("features")).columns)),
        channels=[aliases.signals.get(name, name) for name in channels] or None,
        profiles=[
            TrainingProfile.of(column, final.trained_on["patient_id"].to_numpy()) for _, column in training.items()
        ],
        recalibration=final.recalibration,
        own_class=own_class,
        versions=recorded_versions() | {name: version for each in packages for name, version in each.items()},
        members=members,
        cautions=_cautions(results, algorithm.name, final),
    )
    write_json(folder / RECIPE, recipe)
    steps = bare_lineage(store.lineage([graph.report]))
    write_record(folder / LINEAGE, {"format": FORMAT, "files": [], "sizes": {}, "sha256": {}, "steps": steps})
    exported = ExportSummary(
        algorithm=algorithm.name,
        is_tested=tested,
        period=period_in_words(final.trained_on) if study.has_eras else None,
        cases=len(final.trained_on),
        recalibrated_on=final.recalibrated_on,
        inputs=[name for name in learnt.static if name in recipe.columns],
        signals=[signal.name for signal in learnt.signals if signal.name not in aliases.signals],
        members=algorithm.members,
        updating=updating,
    )
    (folder / CARD).write_text(model_card(results, exported), encoding="utf-8")
    return exported


def export(project: Project, to: Path, algorithm: str | None = None, *, tested: bool = False) -> ExportSummary:
    """Write the model's folder. It appears whole or not at all, and only its owner can read it."""
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise InputError(f"{to} is not an empty folder. Choose another --to, as a model in use may lie there.")
    graph = Graph(project.as_published().snapshot())
    if not all(map(project.folder.store.find, ancestry([graph.report]))):
        raise InputError(
            f"{project.folder.path} has no results of the study as it is now, or they are damaged. Run it first."
        )
    with atomic_write(to.resolve()) as draft:
        draft.mkdir()
        return _write(draft, project, graph, algorithm, tested=tested)
