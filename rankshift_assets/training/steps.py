"""The steps of tuning and fitting: one for each trial, one to choose among them, one for each seed."""

import functools
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import optuna
import pandas as pd

from rankshift_assets import checks
from rankshift_assets.learners.catalogue import Contender
from rankshift_assets.learners.interface import Diverged
from rankshift_assets.steps import Check, Json, Step, Work, write_json
from rankshift_assets.study import Metric
from rankshift_assets.training import fitting, tuning

CODE = ("training", "learners/interface.py", "learners/catalogue.py")
PREDICTION_COLUMNS = ["case_id", "patient_id", "algorithm", "design", "seed", "split", "outcome", "risk"]


@functools.lru_cache(maxsize=4)
def _prepared(features: Path, splits: Path, cohort: Path) -> fitting.Prepared:
    """Stored folders never change, so the trials and fits of one process can share their data."""
    hourly = np.load(features / "hourly.npy", mmap_mode="r") if (features / "hourly.npy").exists() else None
    return fitting.prepare(
        pd.read_parquet(features / "features.parquet"),
        hourly,
        pd.read_parquet(splits / "splits.parquet"),
        pd.read_parquet(cohort / "cohort.parquet"),
    )


def _data(work: Work) -> fitting.Prepared:
    return _prepared(*(work.inputs[name].path for name in ("features", "splits", "cohort")))


def _trials(work: Work) -> list[Json]:
    return work.inputs["last_trial"].json("trials") if "last_trial" in work.inputs else []


def _trial(contender: Contender, work: Work, metric: Metric, threads: int, **identity: Any) -> Json:
    data, earlier = _data(work), _trials(work)
    params, score = tuning.propose(contender.space, earlier, metric), None
    started = time.process_time()
    try:
        learner = fitting.fit(contender, params, tuning.TUNING_SEED, threads, data)
        score = tuning.objective(metric, data.validation.outcome, fitting.predict(learner, data.validation.inputs))
    except Diverged:
        pass  # It counts as finished and uses budget. Otherwise it would be tried again for ever.
    trial = {"trial": len(earlier) + 1, "score": score, "cpu_seconds": time.process_time() - started, "params": params}
    write_json(work.folder / "trials.json", [*earlier, trial])
    return trial


def _choose(contender: Contender, design: str, work: Work, metric: Metric) -> Json:
    trials = _trials(work)
    chosen = tuning.best(trials, metric)
    return {
        "algorithm": contender.name,
        "design": design,
        "metric": metric,
        "best_validation_score": chosen["score"],
        "best_hyperparameters": chosen["params"],
        "family": contender.learner.family,
        "device": contender.identity.get("device", "cpu"),
        "search_space": tuning.describe(contender.space),
        "diverged": sum(trial["score"] is None for trial in trials),
        "cpu_seconds": sum(trial["cpu_seconds"] for trial in trials),
        "trials": trials,
    }


def _fit(contender: Contender, design: str, work: Work, seed: int, threads: int, keep_model: bool) -> Json:
    data, started = _data(work), time.process_time()
    learner = fitting.fit(contender, work.inputs["tuning"].summary["best_hyperparameters"], seed, threads, data)
    risks = {
        "validation": fitting.predict(learner, data.validation.inputs),
        "test": fitting.predict(learner, data.test),
    }
    summary: Json = {
        "algorithm": contender.name,
        "design": design,
        "seed": seed,
        "cpu_seconds": time.process_time() - started,
    }
    if keep_model:
        joblib.dump({"preprocessor": data.preprocessor, "learner": learner}, work.folder / "model.joblib", compress=1)
    # The risks are fixed by now. Only here do they meet the test outcomes.
    rows = pd.concat(
        pd.DataFrame({"case_id": data.case_id[split], "split": split, "risk": risk}) for split, risk in risks.items()
    )
    rows = rows.merge(work.cohort[["case_id", "patient_id", "outcome"]]).assign(
        algorithm=contender.name, design=design, seed=seed
    )
    work.save("predictions", rows[PREDICTION_COLUMNS])
    write_json(work.folder / "tuning.json", work.inputs["tuning"].summary)
    for split, part in rows.groupby("split"):
        for metric in ("auprc", "auroc"):
            summary[f"{split}_{metric}"] = tuning.objective(metric, part["outcome"], part["risk"])
    return summary


@dataclass(frozen=True)
class Training:
    """One algorithm on one set of splits. `data` holds the steps of the features, the splits and the cohort."""

    contender: Contender
    data: dict[str, Step]
    threads: int

    @property
    def _code(self) -> tuple[str, ...]:
        return (*CODE, *self.contender.learner.code)

    @property
    def _design(self) -> str:
        return self.data["splits"].part

    def tuning(self, asset: str, metric: Metric, trials: int) -> list[Step]:
        """A step for each trial, then the choice. No trial knows how many follow, so more can be added."""
        space = {
            name: [optuna.distributions.distribution_to_json(dimension.distribution), dimension.first]
            for name, dimension in self.contender.space.items()
        }
        settings = {"metric": metric, "threads": self.threads, "space": space, **self.contender.identity}
        steps: list[Step] = []
        for number in range(1, trials + 1):
            inputs = self.data | ({"last_trial": steps[-1]} if steps else {})
            steps.append(
                Step(asset, functools.partial(_trial, self.contender), self._code, inputs, settings, f"trial {number}")
            )
        choose = functools.partial(_choose, self.contender, self._design)
        return [*steps, Step(asset, choose, self._code, {"last_trial": steps[-1]}, {"metric": metric})]

    def fit(self, asset: str, tuned: Step, seed: int, *, placebo: bool = False) -> Step:
        settings = {"seed": seed, "threads": self.threads, "keep_model": not placebo}
        make = functools.partial(_fit, self.contender, self._design)
        return Step(
            asset, make, self._code, self.data | {"tuning": tuned}, settings, self._design if placebo else str(seed)
        )


def _gather(work: Work) -> Json:
    fits = work.all("fit/")
    predictions = pd.concat([entry.frame("predictions") for entry in fits], ignore_index=True)
    work.save("predictions", predictions)
    work.save("splits", pd.concat([entry.frame("splits") for entry in work.all("splits/")], ignore_index=True))
    write_json(work.folder / "tuning.json", [entry.json("tuning") for entry in fits if entry.summary["seed"] == 0])
    return {
        "rows": len(predictions),
        "splits": [size for entry in work.all("splits/") for size in entry.summary["sizes"]],
        "fits": [entry.summary | {key: entry.manifest[key] for key in ("fingerprint", "run_id")} for entry in fits],
    }


HELD_OUT = Check(
    "no_prediction_for_a_training_case",
    "No model is scored on a case that it was trained on.",
    lambda work: checks.predictions_for_training_cases(work.saved("predictions"), work.saved("splits")),
    blocking=True,
)


def predictions_step(fits: list[Step], splits: list[Step]) -> Step:
    inputs = {f"{step.asset}/{step.part}": step for step in [*fits, *splits]}
    return Step("predictions", _gather, CODE, inputs, checks=(HELD_OUT,))
