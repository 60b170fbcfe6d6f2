"""Simulated cohorts, a study of each, and the truth that its verdict estimates.

The study makes the product's splits, trials and fits in memory, since storing them takes far longer than fitting.
A test holds its predictions to those of the product.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from rankshift_assets.analysis.metrics.scores import MetricSettings, Scorer
from rankshift_assets.config.study import Study
from rankshift_assets.designs.forward import dealt_anew, period_starts
from rankshift_assets.designs.kinds import designs_of, forward_designs_of, further_random_splits
from rankshift_assets.learners.algorithms import algorithms, user_code
from rankshift_assets.learners.interface import Labelled
from rankshift_assets.schemas import PREDICTIONS, TEMPORAL
from rankshift_assets.training import fitting, tuning
from rankshift_assets.training.preprocessing import Preprocessor

YEARS, PREDICTORS = np.arange(1, 6), list("abcdef")
FRESH_SPLITS, FRESH_FITS, FRESH_CASES = 40, 6, 20_000
# How far the shift has gone in each year.
DRIFT = np.array([0, 0, 0.3, 0.7, 1])
# By scenario, the interaction's factor in each year.
INTERACTION = {
    "none": np.ones(5),
    "prevalence": np.ones(5),
    "concept": 1 - 1.5 * DRIFT,
    "vanishing": np.array([1, 0, 0, 0, 0]),
}
GROUPS = {"sex": 2, "ethnicity": 5, "ward": 8}
BRIEF = {"rounds": 60, "patience": 10, "learning_rate": 0.15}
SEEDED = ["lightgbm"]
"""The other algorithms give the same fit under every seed."""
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
        "logistic_regression",
        {"name": "lightgbm", "space": BRIEF | {"num_leaves": {"low": 3, "high": 8}, "feature_fraction": 0.8}},
        {"name": "qda", "class": "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis"},
        {"name": "naive_bayes", "class": "sklearn.naive_bayes.GaussianNB"},
    ],
    "budget": {"preset": "quick", "trials": 2, "seeds": 3},
    "analysis": {"resamples": 400, "margin": 0.02},
}


@dataclass(frozen=True)
class Population:
    """Risk has a linear part, and an interaction that two of the four algorithms can learn."""

    scenario: str
    strength: float
    rise: float

    @classmethod
    def draw(cls, scenario, rng):
        strength = rng.uniform(2.5, 3.5) if scenario == "vanishing" else rng.uniform(0, 0.8)
        return cls(scenario, strength, rng.uniform(0.1, 0.7) if scenario == "prevalence" else 0)

    def cases(self, years, rng, groups=GROUPS):
        x = rng.normal(size=(len(years), len(PREDICTORS)))
        interaction = self.strength * INTERACTION[self.scenario][years - 1] * x[:, 2] * x[:, 3]
        # Raising the intercept alone changes the prevalence and not the order of the risks.
        risk = expit(-2.2 + self.rise * DRIFT[years - 1] + x[:, 0] + 0.6 * x[:, 1] + interaction)
        levels = {name: rng.choice(list("ABCDEFGH"[:count]), len(years)) for name, count in groups.items()}
        return pd.DataFrame(x, columns=PREDICTORS).assign(year=years, y=1 * (rng.random(len(years)) < risk), **levels)


def auprc(outcome, risk):
    return Scorer(outcome, risk, MetricSettings(0.1))(np.ones((len(risk), 1)))["auprc"][0]


class SimulatedStudy:
    """The study of one cohort, under any split seed."""

    def __init__(self, cases):
        ids, year = np.arange(1, len(cases) + 1), cases["year"]
        era = np.select([year <= 3, year == 4], ["train", "validation"], "test")
        columns = {"outcome": cases["y"], "time": year, "era": era, "returning": False, "weight": 1.0}
        self.cohort = pd.DataFrame({"case_id": ids, "patient_id": ids, **columns})
        self.features, self.subgroups = (cases[list(names)].assign(case_id=ids) for names in (PREDICTORS, GROUPS))
        self.study = Study.model_validate(STUDY)
        self.algorithms = algorithms(self.study, user_code(self.study), hourly=False, device="cpu")
        self._trials = {algorithm.name: self._proposals(algorithm) for algorithm in self.algorithms}

    def _proposals(self, algorithm):
        """With so few trials no proposal depends on a score, so every tuning tries the same ones."""
        numbers = range(1, self.study.budget.trials + 1)
        tried = [tuning.propose(algorithm.space, [], "auprc", number) for number in numbers]
        return [params for at, params in enumerate(tried) if params not in tried[:at]]

    def tune(self, algorithm, data, seed=tuning.TUNING_SEED):
        """The hyperparameters with the best validation score, that score, and the model that reached it."""
        trials = []
        for params in self._trials[algorithm.name]:
            model = fitting.fit(algorithm, params, seed, 1, data)
            trials.append((params, auprc(data.validation.outcome, model.risks(data.validation.inputs)), model))
        return max(trials, key=lambda trial: trial[1])

    def _tuned(self, splits):
        data = fitting.prepare(self.features, None, splits, self.cohort)
        return [self.tune(algorithm, data)[0] for algorithm in self.algorithms]

    def _predict(self, splits, tuned, seeds, sides=("validation", "test")):
        data, rows = fitting.prepare(self.features, None, splits, self.cohort), []
        cases = splits.merge(self.cohort[["case_id", "patient_id", "outcome"]])
        held_out = pd.concat(cases[cases["split"] == side] for side in sides)
        for seed in seeds:
            for algorithm, params in zip(self.algorithms, tuned, strict=True):
                model = fitting.fit(algorithm, params, seed, 1, data)
                risk = np.concatenate([model.risks(data.held_out[side]) for side in sides])
                rows.append(held_out.assign(algorithm=algorithm.name, seed=seed, risk=risk))
        return rows

    def predictions(self, split_seed):
        """All the study's predictions, and the splits of each forward period."""
        study = Study.model_validate(STUDY | {"designs": {"split_seed": split_seed}})
        seeds, periods = range(study.budget.seeds), len(period_starts(self.cohort, split_seed, study.returning))
        random, temporal = (design.split(self.cohort) for design in designs_of(study))
        tuned = self._tuned(random)
        rows = self._predict(random, tuned, seeds) + self._predict(temporal, self._tuned(temporal), seeds)
        for design in further_random_splits(study):
            rows += self._predict(design.split(self.cohort), tuned, [0])
        forward = {design.name: design.split(self.cohort) for design in forward_designs_of(study, periods)}
        tuned = self._tuned(forward["forward_1"])
        for splits in forward.values():
            for seed in seeds:
                dealt = dealt_anew(splits, self.cohort, split_seed, seed) if seed else splits
                rows += self._predict(dealt, tuned, [seed], ["test"])
        return PREDICTIONS.conform(pd.concat(rows, ignore_index=True)), forward | {TEMPORAL: temporal}


class Truth:
    """One cohort's designs, repeated on fresh splits that are each tuned afresh, and scored on fresh cases."""

    def __init__(self, study, population, rng):
        self.study, self.population, self.rng = study, population, rng
        self.scale = Preprocessor.fit(study.features[PREDICTORS])
        self.inputs, self.outcome = self.scale(study.features), study.cohort["outcome"].to_numpy()

    def _dealt(self, rows, shares):
        """The training and validation rows of a fresh split of `rows`, stratified by outcome."""
        classes = [self.rng.permutation(rows[self.outcome[rows] == value]) for value in (0, 1)]
        parts = [np.split(own, np.round(np.cumsum(shares) * len(own)).astype(int)) for own in classes]
        return [np.concatenate(side) for side in zip(*parts, strict=True)][:2]

    def _prepared(self, train, validation):
        return fitting.Prepared(
            self.scale, *(Labelled(self.inputs[at], self.outcome[at]) for at in (train, validation))
        )

    def _tuned(self, data):
        seed = int(self.rng.integers(2**20))
        return [self.study.tune(algorithm, data, seed) for algorithm in self.study.algorithms]

    def _pick(self, data):
        """As in the protocol, the pick is by the final fits' mean validation score, and not by the best trial's."""
        scores = []
        for algorithm, (params, score, _) in zip(self.study.algorithms, self._tuned(data), strict=True):
            if algorithm.name in SEEDED:
                fits = (fitting.fit(algorithm, params, seed, 1, data) for seed in range(STUDY["budget"]["seeds"]))
                score = np.mean([auprc(data.validation.outcome, fit.risks(data.validation.inputs)) for fit in fits])
            scores.append(score)
        return np.argmax(scores)

    def pick_probability(self):
        splits = (self._dealt(np.arange(len(self.outcome)), [0.7, 0.15]) for _ in range(FRESH_SPLITS))
        picks = [self._pick(self._prepared(*split)) for split in splits]
        return np.bincount(picks, minlength=len(self.study.algorithms)) / FRESH_SPLITS

    def fresh_risks(self, splits):
        """Yield the outcomes of fresh cases of the years that `splits` tests on, and each algorithm's risks."""
        rows = {side: part.to_numpy() - 1 for side, part in splits.groupby("split")["case_id"]}
        past, years = np.append(rows["train"], rows["validation"]), self.study.cohort["time"].to_numpy()[rows["test"]]
        for _ in range(FRESH_FITS):
            by_era = splits["design"].iloc[0] == TEMPORAL
            sides = (rows["train"], rows["validation"]) if by_era else self._dealt(past, np.array([0.7, 0.15]) / 0.85)
            fresh = self.population.cases(self.rng.choice(years, FRESH_CASES), self.rng, groups={})
            inputs = self.scale(fresh)
            yield fresh["y"].to_numpy(), [model.risks(inputs) for _, _, model in self._tuned(self._prepared(*sides))]
