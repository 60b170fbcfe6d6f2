"""Simulated cohorts, the study that runs on them, and the truth that its verdict estimates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import average_precision_score

from rankshift_assets.designs.forward import dealt_anew
from rankshift_assets.designs.shuffled import Random
from rankshift_assets.training import fitting, tuning

YEARS, PREDICTORS, FRESH_CASES = np.arange(1, 6), list("abcdef"), 20_000
# How far the shift has gone in each year.
DRIFT = np.array([0, 0, 0.3, 0.7, 1])
# By scenario, the interaction's factor in each year.
INTERACTION = {
    "none": np.ones(5),
    "prevalence": np.ones(5),
    "concept": 1 - 1.5 * DRIFT,
    "vanishing": np.array([1, 1, 0, 0, 0]),
}
GROUPS = {"sex": 2, "ethnicity": 5, "ward": 8}
BRIEF = {"rounds": 60, "patience": 10, "learning_rate": 0.15}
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
# No run of the benchmark has a split seed so high.
FRESH_SPLIT_SEED = 10**6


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

    def cases(self, years, rng):
        x = rng.normal(size=(len(years), len(PREDICTORS)))
        interaction = self.strength * INTERACTION[self.scenario][years - 1] * x[:, 2] * x[:, 3]
        # Raising the intercept alone changes the prevalence and not the order of the risks.
        risk = expit(-2.2 + self.rise * DRIFT[years - 1] + x[:, 0] + 0.6 * x[:, 1] + interaction)
        groups = {name: rng.choice(list("ABCDEFGH"[:levels]), len(years)) for name, levels in GROUPS.items()}
        return pd.DataFrame(x, columns=PREDICTORS).assign(year=years, y=1 * (rng.random(len(years)) < risk), **groups)


class Truth:
    """One cohort's design, repeated on fresh splits that are each tuned afresh, and scored on fresh cases."""

    def __init__(self, graph, store):
        self.algorithms, self.cohort = graph.algorithms, store.get(graph.data.cohort).frame("cohort")
        self.features = store.get(graph.data.summary).frame("features")
        # With so few trials no proposal depends on a score, so every tuning tries the same ones.
        self.tried = {step.algorithm.name: store.get(step).result.trials for step in graph.tunings}

    def _tuned(self, algorithm, data, seed):
        """The validation score and the model of the algorithm's best trial."""
        trials = {str(trial.params): trial.params for trial in self.tried[algorithm.name]}.values()
        fits = [fitting.fit(algorithm, params, seed, 1, data) for params in trials]
        scores = [tuning.objective("auprc", data.validation, fit.risks(data.validation.inputs)) for fit in fits]
        return max(scores), fits[np.argmax(scores)]

    def pick_probability(self, splits):
        picks = []
        for number in range(splits):
            sides = Random(FRESH_SPLIT_SEED, number).split(self.cohort)
            data = fitting.prepare(self.features, None, sides, self.cohort)
            picks.append(np.argmax([self._tuned(algorithm, data, number)[0] for algorithm in self.algorithms]))
        return np.bincount(picks, minlength=len(self.algorithms)) / splits

    def scores(self, sides, fresh, fits, *, deal_anew):
        """Each algorithm's mean AUPRC on the `fresh` cases of one period."""
        scores = []
        for seed in range(fits):
            dealt = dealt_anew(sides, self.cohort, FRESH_SPLIT_SEED, seed) if deal_anew else sides
            data = fitting.prepare(self.features, None, dealt, self.cohort)
            inputs = data.preprocessor(fresh[PREDICTORS])
            models = [self._tuned(algorithm, data, seed)[1] for algorithm in self.algorithms]
            scores.append([average_precision_score(fresh["y"], model.risks(inputs)) for model in models])
        return np.mean(scores, 0)
