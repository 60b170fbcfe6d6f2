"""A study of one simulated cohort.

It makes the product's splits, trials and fits in memory, since storing them takes far longer than fitting. A test holds
its predictions to those of the product.
"""

import functools

import numpy as np
import pandas as pd

from benchmarks.populations import GROUPS, PREDICTORS
from rankshift_assets.analysis.metrics.scores import MetricSettings, Scorer
from rankshift_assets.config.study import Study
from rankshift_assets.designs.forward import dealt_anew, period_starts
from rankshift_assets.designs.kinds import (
    designs_of,
    forward_designs_of,
    further_random_splits,
    latest_design_of,
    subsamples_of,
)
from rankshift_assets.learners.algorithms import algorithms, user_code
from rankshift_assets.schemas import PREDICTIONS
from rankshift_assets.training import fitting, tuning

# A higher learning rate and smaller trees than those of `quick`, so that a fit takes a fifth of the time.
LIGHTGBM = {
    "learning_rate": {"low": 0.1, "high": 0.3, "log": True},
    "num_leaves": {"low": 4, "high": 16, "log": True},
    "feature_fraction": {"low": 0.5, "high": 1.0},
    "rounds": 200,
    "patience": 10,
}
STUDY = {
    "name": "simulated",
    "source": {
        "kind": "tables",
        "cases": "cases.parquet",
        "outcome": "y",
        "time": "year",
        "predictors": PREDICTORS,
        "subgroups": list(GROUPS),
    },
    "eras": {"train": [1, 3], "validation": [4, 4], "test": [5, 5]},
    "algorithms": [
        {"name": "lightgbm", "space": LIGHTGBM},
        "logistic_regression",
        {"name": "naive_bayes", "class": "sklearn.naive_bayes.GaussianNB"},
    ],
    "budget": "quick",
    "analysis": {"resamples": 400, "margin": 0.02, "updating": False},
}


def auprc(outcome, risk):
    return Scorer(outcome, risk, MetricSettings(0.1))(np.ones((len(risk), 1)))["auprc"][0]


@functools.cache
def the_algorithms():
    study = Study.model_validate(STUDY)
    return algorithms(study, user_code(study), hourly=False, device="cpu")


@functools.cache
def first_round(algorithm):
    """The hyperparameters of the search's trials. With so few, none depends on another's score."""
    trials = Study.model_validate(STUDY).budget.trials
    return [tuning.propose(algorithm.space, [], "auprc", number) for number in range(1, trials + 1)]


def search(algorithm, data, seed=tuning.TUNING_SEED):
    trials = []
    for number, params in enumerate(first_round(algorithm), 1):
        risk = fitting.fit(algorithm, params, seed, 1, data).risks(data.validation.inputs)
        score = auprc(data.validation.outcome, risk)
        trials.append(tuning.Trial(trial=number, score=score, cpu_seconds=0, params=params))
    return trials


class Tuned:
    """Every algorithm's search on one design."""

    def __init__(self, data):
        self.trials = {algorithm: search(algorithm, data) for algorithm in the_algorithms()}
        self.events = data.validation.outcome.sum()

    def hyperparameters(self, algorithm, rerun=0):
        trials = self.trials[algorithm]
        return tuning.contender(trials, tuning.chances_of_winning(trials, "auprc", self.events), rerun).params


class SimulatedStudy:
    """The study of one cohort, under any split seed."""

    def __init__(self, cases):
        ids = np.arange(1, len(cases) + 1)
        year = cases["year"]
        era = np.select([year <= 3, year == 4], ["train", "validation"], "test")
        columns = {"outcome": cases["y"], "time": year, "era": era, "returning": False, "weight": 1.0}
        self.cohort = pd.DataFrame({"case_id": ids, "patient_id": ids, **columns})
        self.features = cases[PREDICTORS].assign(case_id=ids)
        self.subgroups = cases[list(GROUPS)].assign(case_id=ids)
        self.seeds = range(Study.model_validate(STUDY).budget.seeds)
        # The temporal design is the same under every split seed.
        self.temporal, self._temporal_rows = self._tune_and_fit(designs_of(Study.model_validate(STUDY))[1])

    def prepared(self, splits):
        return fitting.prepare(self.features, None, splits, self.cohort)

    def predict(self, splits, data, tuned, *, seed=0, rerun=0, split_names=("test",)):
        cases = splits.merge(self.cohort[["case_id", "patient_id", "outcome"]])
        held_out = pd.concat(cases[cases["split"] == split] for split in split_names)
        held_out = held_out.assign(training_cases=(splits["split"] == "train").sum(), seed=seed)
        rows = []
        for algorithm in the_algorithms():
            model = fitting.fit(algorithm, tuned.hyperparameters(algorithm, rerun), seed, 1, data)
            risk = np.concatenate([model.risks(data.held_out[split]) for split in split_names])
            rows.append(held_out.assign(algorithm=algorithm.name, risk=risk))
        return pd.concat(rows)

    def _tune_and_fit(self, design):
        splits = design.split(self.cohort)
        data = self.prepared(splits)
        tuned = Tuned(data)
        return tuned, [
            self.predict(splits, data, tuned, seed=seed, split_names=("validation", "test")) for seed in self.seeds
        ]

    def forward_fits(self, splits, tuned, split_seed):
        for seed in self.seeds:
            dealt = dealt_anew(splits, self.cohort, split_seed, seed) if seed else splits
            rows = self.predict(dealt, self.prepared(dealt), tuned, seed=seed, rerun=seed)
            yield rows.assign(training_cases=(splits["split"] == "train").sum())

    def predictions(self, split_seed):
        study = Study.model_validate(STUDY | {"designs": {"split_seed": split_seed}})
        random, rows = self._tune_and_fit(designs_of(study)[0])
        for design in further_random_splits(study):
            splits = design.split(self.cohort)
            rows.append(
                self.predict(
                    splits, self.prepared(splits), random, rerun=design.number, split_names=("validation", "test")
                )
            )
        periods = len(period_starts(self.cohort, split_seed, study.returning))
        forward = [design.split(self.cohort) for design in forward_designs_of(study, periods)]
        earliest = Tuned(self.prepared(forward[0]))
        for splits in forward:
            rows += self.forward_fits(splits, earliest, split_seed)
        rows += self.forward_fits(latest_design_of(study).split(self.cohort), self.temporal, split_seed)
        for design in subsamples_of(study):
            splits = design.split(self.cohort)
            rows.append(self.predict(splits, self.prepared(splits), earliest, rerun=design.of_split))
        return PREDICTIONS.conform(pd.concat([*rows, *self._temporal_rows], ignore_index=True))
