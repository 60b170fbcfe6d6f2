"""How often an algorithm is wrongly called behind, and the placebo test is wrong, on simulated data."""

import argparse
import functools
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy import integrate, optimize
from scipy.special import expit
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Estimates, seed_noise
from rankshift_assets.analysis.metrics.scores import MetricSettings, score
from rankshift_assets.analysis.selection.permutation_test import LEVEL, placebo_p
from rankshift_assets.analysis.selection.regret import PairwiseGaps
from rankshift_assets.config.study import Study
from rankshift_assets.designs.in_time import Temporal
from rankshift_assets.designs.shuffled import Placebo
from rankshift_assets.learners.algorithms import algorithms, user_code
from rankshift_assets.training import fitting, tuning

CASES = 5934
PREVALENCE = 0.136
REFERENCE = 0.112
CORRELATION = 0.9
RESAMPLES = 500
RIVALS = [0.5502, 0.546, 0.535, 0.525, 0.518, 0.510, 0.500, 0.490, 0.475]
# True AUPRC at the reference prevalence. The first algorithm is the one that is judged.
REGRETS = {
    "regret 0.03, rivals spread from 0.475 to 0.550": [0.5202, *RIVALS],
    "regret 0.03, one rival ahead and eight tied with it": [0.5202, 0.5502, *[0.5202] * 8],
}
SEED_SDS = {
    "all 0.01": np.full(10, 0.01),
    "0.001 to 0.039": np.linspace(0.001, 0.0393, 10),
    "one 0.039, nine 0.002": np.array([0.0393, *[0.002] * 9]),
}
SHIFTS = ("none", "prevalence", "concept")
COHORT = 2000
PLACEBOS = 19


def distance_for(auprc):
    def area(distance):
        def precision(recall):
            return REFERENCE * recall / (REFERENCE * recall + (1 - REFERENCE) * norm.cdf(norm.ppf(recall) - distance))

        return integrate.quad(precision, 0, 1)[0]

    return optimize.brentq(lambda distance: area(distance) - auprc, 0.5, 3)


def one_test_set(distances, rng):
    outcome = (rng.random(CASES) < PREVALENCE).astype(int)
    shared = rng.normal(size=CASES)
    cases = {"case_id": range(CASES), "patient_id": range(CASES), "outcome": outcome, "design": "temporal", "seed": 0}
    scores = np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * rng.normal(size=(len(distances), CASES))
    rows = pd.concat(
        pd.DataFrame(cases | {"algorithm": str(at), "weight": 1.0, "risk": expit(own + distance * outcome)})
        for at, (own, distance) in enumerate(zip(scores, distances, strict=True))
    )
    return Bootstrap(rows, MetricSettings(REFERENCE), rng.integers(2**32)).run(RESAMPLES)["temporal"]["auprc"]


def pooled_alone(by_seed, rng):
    """The plainer seed term that rankshift does not use."""
    spread = np.sqrt(by_seed.var(1, ddof=1).mean() / by_seed.shape[1])
    return spread * rng.standard_t(by_seed.size - len(by_seed), (RESAMPLES, len(by_seed)))


def is_behind(estimates, at):
    return PairwiseGaps.of(str(at), estimates).regret().lower > 0


def tied_run(run, distance):
    """All ten are equal, so each is a true best. They take turns to be judged."""
    rng = np.random.default_rng([3, run])
    found = {}
    tied = one_test_set([distance] * 10, rng)
    pick = run % 10
    for name, sds in SEED_SDS.items():
        for seeds in (2, 3, 5):
            by_seed = rng.normal(0, sds[:, None], (10, seeds))
            ours, plain = (
                Estimates(tied.algorithms, tied.value + by_seed.mean(1), tied.draws + by_seed.mean(1) + noise)
                for noise in (seed_noise(by_seed, RESAMPLES, rng), pooled_alone(by_seed, rng))
            )
            found[name, seeds] = {
                "behind": is_behind(ours, pick),
                "behind, if the noisiest": is_behind(ours, sds.argmax()),
                "behind, pooled SD alone": is_behind(plain, pick),
            }
    return found


def regret_run(run, distances):
    return is_behind(one_test_set(distances, np.random.default_rng([1, run])), 0)


def small_cohort(shift, rng):
    """Risk has a linear part and an interaction. Under the concept shift the interaction is gone in the test era."""
    x = rng.normal(size=(COHORT, 6))
    era = rng.choice(["train", "validation", "test"], COHORT, p=[0.55, 0.15, 0.3])
    interaction = 1.5 * x[:, 2] * x[:, 3] * ~((era == "test") & (shift == "concept"))
    outcome = (rng.random(COHORT) < expit(-2.2 + x[:, 0] + 0.6 * x[:, 1] + interaction)).astype(int)
    if shift == "prevalence":
        era[outcome == 1] = rng.choice(["train", "validation", "test"], outcome.sum(), p=[0.4, 0.15, 0.45])
    cohort = pd.DataFrame({"case_id": range(COHORT), "patient_id": range(COHORT), "outcome": outcome, "era": era})
    return cohort.assign(weight=1.0, returning=False), pd.DataFrame(x, columns=list("abcdef")).assign(
        case_id=range(COHORT)
    )


@functools.cache
def fast_algorithms():
    entries = [
        "logistic_regression",
        {"name": "lightgbm", "space": {"learning_rate": 0.2, "num_leaves": 6, "rounds": 40, "feature_fraction": 1.0}},
        {"name": "qda", "class": "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis"},
        {"name": "naive_bayes", "class": "sklearn.naive_bayes.GaussianNB"},
    ]
    keys = {"name": "x", "source": {"kind": "mimic-iv", "path": "."}, "algorithms": entries, "budget": "quick"}
    study = Study(**keys)
    return [
        (each, tuning.propose(each.space, [], "auprc")) for each in algorithms(study, user_code(study), hourly=False)
    ]


def placebo_run(run, shift):
    cohort, features = small_cohort(shift, np.random.default_rng([2, SHIFTS.index(shift), run]))
    measures = MetricSettings(cohort["outcome"].mean())
    scores = []
    for design in [Temporal(), *(Placebo(run, number) for number in range(1, PLACEBOS + 1))]:
        data = fitting.prepare(features, None, design.split(cohort), cohort)
        tested = cohort.iloc[data.case_id["test"]]
        row = []
        for algorithm, params in fast_algorithms():
            learner = algorithm.build(params, 0, 1)
            learner.fit(data.train, data.validation)
            row.append(
                score(tested.assign(risk=learner.predict(data.held_out["test"])), measures)["auprc_at_reference"]
            )
        scores.append(row)
    return placebo_p(np.array(scores[0]), np.array(scores[1:])) <= LEVEL


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--jobs", type=int, help="processes; by default one a core")
    asked = parser.parse_args()

    def repeat(function, count, setting):
        with ProcessPoolExecutor(asked.jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
            return list(pool.map(function, range(count), [setting] * count))

    print(f"Simulated data. No true difference, {asked.runs} runs, in percent:")
    rows = defaultdict(list)
    for run in repeat(tied_run, asked.runs, distance_for(0.55)):
        for setting, found in run.items():
            rows[setting].append(found)
    rates = pd.DataFrame({setting: pd.DataFrame(found).mean() * 100 for setting, found in rows.items()})
    print(rates.T.rename_axis(["seed SDs", "seeds"]).round(1).to_string(), flush=True)
    for name, truth in REGRETS.items():
        found = np.mean(repeat(regret_run, asked.runs, [distance_for(auprc) for auprc in truth]))
        print(f"{name}: called behind in {found:.1%}", flush=True)
    for shift in SHIFTS:
        rejected = np.mean(repeat(placebo_run, asked.cohorts, shift))
        print(f"Placebo test, shift '{shift}', {asked.cohorts} cohorts: rejects {rejected:.1%}", flush=True)


if __name__ == "__main__":
    main()
