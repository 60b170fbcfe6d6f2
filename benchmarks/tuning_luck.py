"""Whether the noise between a forward period's seeds covers the luck of tuning, on simulated cohorts.

LightGBM is tuned again and again on fresh splits of one cohort, and each time fitted with several seeds. All fits are
scored on the same fresh cases, so the patients' own noise, which would dilute a shortfall, plays no part.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import t
from threadpoolctl import threadpool_limits

from benchmarks.populations import NEXT_YEAR, PREDICTORS, YEARS, Population
from benchmarks.simulated_study import auprc
from rankshift_assets.config.study import Study
from rankshift_assets.learners.algorithms import algorithms, user_code
from rankshift_assets.learners.interface import Labelled
from rankshift_assets.training import fitting, tuning
from rankshift_assets.training.preprocessing import Preprocessor

CASES = 4000
FRESH_CASES = 10_000
BUDGETS = [(3, 3), (20, 5)]
"""Trials and seeds."""
STUDY = {
    "name": "luck",
    "source": {"kind": "tables", "cases": "cases.parquet", "outcome": "y", "time": "year", "predictors": PREDICTORS},
    "eras": {"train": [1, 4], "test": [5, 5]},
    "algorithms": ["lightgbm", "logistic_regression"],
    "budget": "quick",
}


def search(algorithm, data, count, offset):
    """The product's search. `offset` moves the seed of its fits."""
    trials = []
    for numbers in tuning.rounds(count):
        earlier = list(trials)
        for number in numbers:
            params = tuning.propose(algorithm.space, earlier, "auprc", number)
            risk = fitting.fit(algorithm, params, tuning.TUNING_SEED + offset, 1, data).risks(data.validation.inputs)
            score = auprc(data.validation.outcome, risk)
            trials.append(tuning.Trial(trial=number, score=score, cpu_seconds=0, params=params))
    return trials


def reruns_of(cohort, count):
    """A row for each rerun, budget, seed and way of choosing the seed's trial."""
    rng = np.random.default_rng(cohort)
    population = Population.draw("crossing", rng)
    cases = population.cases(rng.choice(YEARS, CASES), rng)
    fresh = population.cases(np.full(FRESH_CASES, NEXT_YEAR), rng)
    scale = Preprocessor.fit(cases[PREDICTORS])
    inputs = scale(cases)
    outcome = cases["y"].to_numpy()
    fresh_inputs = scale(fresh)
    study = Study.model_validate(STUDY)
    lightgbm = next(
        each for each in algorithms(study, user_code(study), hourly=False, device="cpu") if each.name == "lightgbm"
    )

    def fresh_split():
        splits = np.split(rng.permutation(CASES), [CASES * 70 // 85])
        return fitting.Prepared(scale, *(Labelled(inputs[rows], outcome[rows]) for rows in splits))

    for rerun in range(count):
        divisions = [fresh_split() for _ in range(max(seeds for _, seeds in BUDGETS))]
        trials = search(lightgbm, divisions[0], max(size for size, _ in BUDGETS), rerun)
        scores = {}
        for size, seeds in BUDGETS:
            chances = tuning.chances_of_winning(trials[:size], "auprc", divisions[0].validation.outcome.sum())
            for seed in range(seeds):
                for way, run in {"the best trial": 0, "contenders": seed}.items():
                    trial = tuning.contender(trials[:size], chances, run)
                    if (trial.trial, seed) not in scores:
                        model = fitting.fit(lightgbm, trial.params, 100 * rerun + seed, 1, divisions[seed])
                        scores[trial.trial, seed] = auprc(fresh["y"].to_numpy(), model.risks(fresh_inputs))
                    yield {
                        "cohort": cohort,
                        "trials": size,
                        "way": way,
                        "rerun": rerun,
                        "score": scores[trial.trial, seed],
                    }


def summary(rows):
    """The truth is the mean score of the best trial's fits over all of a cohort's reruns."""
    truth = rows[rows["way"] == "the best trial"].groupby(["cohort", "trials"])["score"].mean().rename("truth")
    runs = rows.groupby(["trials", "way", "cohort", "rerun"])["score"].agg(["mean", "sem", "count"]).join(truth)
    runs["error"] = runs["mean"] - runs["truth"]
    runs["covers"] = runs["error"].abs() <= t.ppf(0.975, runs["count"] - 1) * runs["sem"]
    return runs.groupby(["trials", "way"]).apply(
        lambda runs: pd.Series(
            {
                "claimed over true SD": np.sqrt((runs["sem"] ** 2).mean() / (runs["error"] ** 2).mean()),
                "true SD": np.sqrt((runs["error"] ** 2).mean()),
                "bias": runs["error"].mean(),
                "coverage": runs["covers"].mean(),
            }
        )
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=3)
    parser.add_argument("--reruns", type=int, default=20)
    asked = parser.parse_args()
    with threadpool_limits(1):
        rows = pd.DataFrame([row for cohort in range(asked.cohorts) for row in reruns_of(cohort, asked.reruns)])
    print("Simulated data:")
    print(summary(rows).round(4).to_string())


if __name__ == "__main__":
    main()
