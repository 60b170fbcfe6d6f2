"""Tuning and fitting on a synthetic cohort of the published study's size."""

import json
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import joblib
import optuna
from sklearn.metrics import average_precision_score

from benchmarks import measuring
from rankshift_assets.config.loading import load_study
from rankshift_assets.engine.step import ancestry
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.training import fitting
from rankshift_assets.training.tuning import TUNING_SEED

PATIENTS = 41_000  # They leave a cohort of about 32,300 stays.
BOOSTERS = ("catboost", "xgboost", "lightgbm")
DESIGNS = ("random", "temporal")


def opened(study, out):
    project = Project(load_study(Path(study)), Path(out))
    return project, Graph(project.snapshot())


def make(study, out, asset):
    project, graph = opened(study, out)
    return [project.folder.store.make(step, "benchmark", project.connect) for step in ancestry(graph.assets[asset])][-1]


def _make_all(study, out, assets):
    with ProcessPoolExecutor(joblib.cpu_count()) as pool:
        return list(pool.map(make, [study] * len(assets), [out] * len(assets), assets))


def fresh(folder, **keys):
    """The study, with no trial or fit stored."""
    study = measuring.study(folder, measuring.release(folder, PATIENTS), **keys)
    out = folder / "training"
    for stage in ("tuning", "fit"):
        shutil.rmtree(out / "bench/store" / stage, ignore_errors=True)
    measuring.command(measuring.RANKSHIFT, "run", study, "--until", "features", "--out", out)
    make(study, out, "splits")
    return study, out


def our_boosters(study, out, *names):
    """Each algorithm and design on a core of its own, as in a run, but without Dagster."""
    started = time.perf_counter()
    _make_all(study, out, [f"fit/{name}/{design}" for name in names for design in DESIGNS])
    return time.perf_counter() - started


def _wrapper(name, params, seed, train, validation):
    """The library's scikit-learn wrapper with its default of all cores."""
    params = dict(params)
    rounds = params.pop("rounds")
    patience = params.pop("patience")
    if name == "xgboost":
        from xgboost import XGBClassifier

        model = XGBClassifier(**params, n_estimators=rounds, early_stopping_rounds=patience, random_state=seed)
        return model.fit(*train, eval_set=[validation], verbose=False)
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        fixed = {"bagging_freq": 1, "verbosity": -1, "n_jobs": joblib.cpu_count()}
        model = LGBMClassifier(**params, **fixed, n_estimators=rounds, early_stopping_round=patience, random_state=seed)
        return model.fit(*train, eval_set=[validation])
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(
        **params, iterations=rounds, early_stopping_rounds=patience, random_seed=seed, allow_writing_files=False
    )
    return model.fit(*train, eval_set=validation, verbose=False)


def plain_booster(study, out, name):
    """An Optuna loop that is handed the hyperparameters of our trials."""
    (project, graph) = opened(study, out)
    started = time.perf_counter()
    store = project.folder.store
    for design in DESIGNS:
        tuned = store.get(graph.assets[f"tuning/{name}/{design}"][-1]).result
        tables = (
            store.get(graph.data.summary).frame("features"),
            None,
            store.get(graph.splits.main[design]).frame("splits"),
        )
        data = fitting.prepare(*tables, store.get(graph.data.cohort).frame("cohort"))
        train, validation = ((part.inputs.matrix(), part.outcome) for part in (data.train, data.validation))
        search = optuna.create_study(direction="maximize")
        for trial in tuned.trials:
            model = _wrapper(name, trial.params, TUNING_SEED, train, validation)
            search.tell(search.ask(), average_precision_score(validation[1], model.predict_proba(validation[0])[:, 1]))
        for seed in range(project.study.budget.seeds):
            _wrapper(name, tuned.best_hyperparameters, seed, train, validation).predict_proba(
                data.held_out["test"].matrix()
            )
    return time.perf_counter() - started


def boosters(folder):
    budget = {"preset": "quick", "seeds": 5}
    in_turn = 0.0
    study, out = fresh(folder, budget=budget)
    for name in BOOSTERS:
        ours, plain = (measuring.function(timed, study, out, name) for timed in (our_boosters, plain_booster))
        measuring.side_by_side(f"{name}, 3 trials and 5 seeds under both designs", ours, "a plain Optuna loop", plain)
        in_turn += plain.seconds
    ours = measuring.function(our_boosters, *fresh(folder, budget=budget), *BOOSTERS)
    print(f"All three: {ours} | the loops in turn: {in_turn:.2f} s | {in_turn / ours.seconds:.2f} times as fast")


def whole_study(folder):
    study = measuring.study(folder, measuring.release(folder, PATIENTS))
    out = folder / "whole"
    shutil.rmtree(out, ignore_errors=True)
    run = measuring.command(measuring.RANKSHIFT, "run", study, "--out", out)
    steps = json.loads((out / "bench/current/lineage.json").read_text())["steps"]
    own = sum(
        step["summary"]["cpu_seconds"] for step in steps if step["asset"].startswith(("tuning", "fit")) and step["part"]
    )
    cases = next(step["summary"]["cases"] for step in steps if step["asset"] == "cohort")
    ideal = own / joblib.cpu_count()
    print(
        f"A quick study of {cases:,} stays: {run} | its trials and fits over the cores: {ideal:,.0f} s"
        f" | {run.seconds / ideal:.2f} times that"
    )
    print(run.output.partition("\n\n")[0])
    print(f"A run with nothing to do: {measuring.command(measuring.RANKSHIFT, 'run', study, '--out', out)}")
    print(f"rankshift --help: {measuring.command(measuring.RANKSHIFT, '--help').seconds:.2f} s", flush=True)
