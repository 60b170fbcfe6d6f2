"""What a simulated study's answer is judged against. None of it uses the product's statistics.

An algorithm's true score is that of the model that `export` writes, on fresh cases of the year after the cohort ends.
The true chances of being picked come from fresh random splits, each tuned afresh.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.populations import NEXT_YEAR, PREDICTORS, YEARS
from benchmarks.simulated_study import SimulatedStudy, auprc, search, the_algorithms
from rankshift_assets.analysis.shift.updating import final_fit
from rankshift_assets.learners.interface import Labelled
from rankshift_assets.training import fitting, tuning
from rankshift_assets.training.preprocessing import Preprocessor
from rankshift_assets.training.refitting import Predictors, SingleRefitter

FRESH_CASES = 30_000
FRESH_SPLITS = 16
SEEDED = ["lightgbm"]
"""The other algorithms give the same fit under every seed."""


class Truth:
    def __init__(self, study: SimulatedStudy, population, rng):
        self.study = study
        self.population = population
        self.rng = rng
        self.fresh = population.cases(np.full(FRESH_CASES, NEXT_YEAR), rng)

    def _exported_score(self, algorithm, cohort, features, split_seed):
        refitter = SingleRefitter(algorithm, self.study.temporal.hyperparameters(algorithm), Predictors(features))
        model = final_fit(refitter, cohort, None, split_seed).model
        return average_precision_score(self.fresh["y"], model.risks(Predictors(self.fresh[PREDICTORS])))

    def scores(self, split_seeds):
        """Each algorithm's exported model's AUPRC, as the mean over the exports of these split seeds."""
        cohort = self.study.cohort
        features = self.study.features[PREDICTORS]
        return {
            algorithm.name: np.mean([self._exported_score(algorithm, cohort, features, seed) for seed in split_seeds])
            for algorithm in the_algorithms()
        }

    def score_with_twice_the_cases(self, name):
        """The exported model's AUPRC if the cohort had as many cases again, from the same years."""
        more = self.population.cases(self.rng.choice(YEARS, len(self.study.cohort)), self.rng)
        cohort = pd.concat([self.study.cohort, self.study.cohort.assign(outcome=more["y"])], ignore_index=True)
        features = pd.concat([self.study.features[PREDICTORS], more[PREDICTORS]], ignore_index=True)
        algorithm = next(algorithm for algorithm in the_algorithms() if algorithm.name == name)
        return self._exported_score(algorithm, cohort.assign(patient_id=cohort.index), features, 0)

    def _fresh_split(self, inputs, outcome):
        """The training and validation cases of a 70/15/15 split, stratified by outcome."""
        classes = [self.rng.permutation(np.flatnonzero(outcome == value)) for value in (0, 1)]
        parts = [np.split(rows, [round(0.7 * len(rows)), round(0.85 * len(rows))]) for rows in classes]
        train, validation, _ = (np.concatenate(side) for side in zip(*parts, strict=True))
        return Labelled(inputs[train], outcome[train]), Labelled(inputs[validation], outcome[validation])

    def _validation_score(self, algorithm, data):
        """As in the protocol, it is the final fits' mean, and not the best trial's."""
        best = tuning.best(search(algorithm, data, int(self.rng.integers(2**20))), "auprc")
        if algorithm.name not in SEEDED:
            return best.score
        fits = (fitting.fit(algorithm, best.params, seed, 1, data) for seed in self.study.seeds)
        return np.mean([auprc(data.validation.outcome, fit.risks(data.validation.inputs)) for fit in fits])

    def pick_probability(self):
        scale = Preprocessor.fit(self.study.features[PREDICTORS])
        inputs = scale(self.study.features)
        outcome = self.study.cohort["outcome"].to_numpy()
        picks = []
        for _ in range(FRESH_SPLITS):
            data = fitting.Prepared(scale, *self._fresh_split(inputs, outcome))
            scores = {algorithm.name: self._validation_score(algorithm, data) for algorithm in the_algorithms()}
            picks.append(max(scores, key=scores.get))
        return {algorithm.name: picks.count(algorithm.name) / FRESH_SPLITS for algorithm in the_algorithms()}
