"""How often the answer is wrong, and how often it is settled, on simulated cohorts that go through the whole product.

The truth is what the very models that were fitted score on large fresh samples of each period.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import joblib
import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from rankshift_assets.analysis.clinical import performance_checks
from rankshift_assets.analysis.metrics.scores import MetricSettings, score
from rankshift_assets.analysis.selection.regret import CONFIDENCE, PairwiseGaps, decide
from rankshift_assets.config.study import Study
from rankshift_assets.engine.step import Workspace, ancestry
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project

SHIFTS = ("none", "prevalence", "concept")
CASES, FRESH, YEARS = 4000, 20_000, np.arange(1, 6)
# How far the shift has gone in each year.
DRIFT = np.array([0, 0, 0.3, 0.7, 1])
PREDICTORS = list("abcdef")
BRIEF = {"rounds": 60, "patience": 10, "learning_rate": 0.15}
STUDY = {
    "name": "simulated",
    "source": {"kind": "tables", "cases": "cases.parquet", "outcome": "y", "time": "year", "predictors": PREDICTORS},
    "eras": {"train": [1, 3], "validation": [4, 4], "test": [5, 5]},
    "algorithms": [
        "logistic_regression",
        {"name": "lightgbm", "space": BRIEF | {"num_leaves": {"low": 3, "high": 8}, "feature_fraction": 0.8}},
        {"name": "qda", "class": "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis"},
        {"name": "naive_bayes", "class": "sklearn.naive_bayes.GaussianNB"},
    ],
    "budget": {"preset": "quick", "trials": 2, "seeds": 3},
    "analysis": {"resamples": 400},
}


def draw(rng, years, shift, strength, rise):
    """Risk has a linear part, and an interaction that two of the four algorithms can learn."""
    drift, x = DRIFT[years - 1], rng.normal(size=(len(years), len(PREDICTORS)))
    interaction = strength * x[:, 2] * x[:, 3]
    if shift == "concept":
        interaction *= 1 - 1.5 * drift
    # Raising the intercept alone changes the prevalence and not the order of the risks.
    intercept = -2.2 + (rise * drift if shift == "prevalence" else 0)
    outcome = rng.random(len(years)) < expit(intercept + x[:, 0] + 0.6 * x[:, 1] + interaction)
    return pd.DataFrame(x, columns=PREDICTORS).assign(year=years, y=outcome.astype(int))


def former_method(pick, estimates, margin):
    """That of commit c355455: the test era alone, and an upper bound that is simultaneous over the rivals."""
    standing = PairwiseGaps.of(pick, estimates)
    upper = (standing.gap + np.quantile((-standing.z).max(1), CONFIDENCE) * standing.se).max()
    return decide(standing.regret().model_copy(update={"upper": upper}), margin)


class Truth:
    def __init__(self, graph, store, fresh):
        self.graph, self.store, self.fresh = graph, store, fresh

    def risks(self, design, algorithm):
        """Of each seed's model, on fresh cases of the years that the design tests on."""
        for fit in self.graph.fits:
            if (fit.splits.design.name, fit.algorithm.name) == (design, algorithm):
                model = joblib.load(self.store.get(fit).path / "model.joblib")
                yield model["learner"].predict(model["preprocessor"](self.fresh[design]))

    def mean(self, design, algorithm, metric):
        cases = self.fresh[design].assign(outcome=self.fresh[design]["y"], weight=1.0)
        return np.mean(
            [score(cases.assign(risk=risk), MetricSettings(0.1))[metric] for risk in self.risks(design, algorithm)]
        )

    def is_sound(self, algorithm):
        """By the product's own limits, with no sampling error."""
        outcome, risk = self.fresh["temporal"]["y"], next(self.risks("temporal", algorithm)).clip(1e-6, 1 - 1e-6)
        slope = LogisticRegression(C=1e6).fit(logit(risk)[:, None], outcome).coef_[0, 0]
        auroc, promised = (self.mean(design, algorithm, "auroc") for design in ("temporal", "random"))
        return (
            auroc >= performance_checks.LEAST_AUROC
            and abs(np.log(outcome.mean() / risk.mean())) < np.log(performance_checks.RISKS_OFF[0])
            and abs(np.log(max(slope, 1e-9))) < np.log(performance_checks.SLOPE_OFF[0])
            and promised - auroc < performance_checks.LARGE_FALL
        )


def one_run(run, shift):
    rng = np.random.default_rng([4, SHIFTS.index(shift), run])
    truths = {"shift": shift, "strength": rng.uniform(0, 0.8), "rise": rng.uniform(0.1, 0.7)}
    cases = draw(rng, rng.choice(YEARS, CASES), **truths)
    with tempfile.TemporaryDirectory() as scratch:
        cases.to_parquet(Path(scratch, "cases.parquet"))
        keys = STUDY | {"designs": {"split_seed": run}}
        project = Project(Study.model_validate(keys, context={"folder": Path(scratch)}), Path(scratch))
        graph, store = Graph(project.snapshot()), project.folder.store
        (step,) = graph.assets["verdict"]
        found = [store.make(each, "benchmark", duckdb.connect) for each in ancestry([step])][-1].result
        verdict, answer, pick = found.verdict, found.answer, found.verdict.validation_picks["random"]
        resampled = step.resamples.resampled(Workspace({step.resamples: store.get(step.resamples)}, None, None))

        tested = store.get(graph.predictions).frame("splits").query("split == 'test'").groupby("design")["case_id"]
        years = {design: rng.choice(cases["year"].to_numpy()[ids - 1], FRESH) for design, ids in tested}
        truth = Truth(graph, store, {design: draw(rng, each, **truths) for design, each in years.items()})
        periods, names = answer.pooled.by_period, [algorithm.name for algorithm in graph.algorithms]
        true = pd.DataFrame(
            {each.design: {name: truth.mean(each.design, name, "auprc") for name in names} for each in periods}
        )
        sound = truth.is_sound(answer.recommended)
    pooled = pd.Series(np.average(true, 1, [period.positives for period in periods]), names)
    regret, last_regret = pooled.max() - pooled[pick], true["temporal"].max() - true["temporal"][pick]
    result, warned = answer.pooled.result, bool(answer.fitness[0].faults)

    def among(condition, value):
        return value if condition else np.nan

    return {
        "pooled lower bound covers": answer.pooled.regret.lower <= regret,
        "pooled upper bound covers": answer.pooled.regret.upper >= regret,
        "false worse": result == "worse" and regret == 0,
        "false good_enough": result == "good_enough" and regret >= verdict.margin,
        "the pick is truly best": regret == 0,
        "worse, of those": among(regret == 0, result == "worse"),
        "the pick is truly past the margin": regret >= verdict.margin,
        "good_enough, of those": among(regret >= verdict.margin, result == "good_enough"),
        "the recommended model is sound": sound,
        "warned of unfitness, of those": among(sound, warned),
        "warned of unfitness, of the others": among(not sound, warned),
        "warned that the prevalence moved": answer.prevalence.moved,
        "average AUROC said to fall or rise": answer.average_change["auroc"].direction != "unclear",
        "the true best is recommended or as good": pooled.idxmax() in [answer.recommended, *answer.as_good],
        "test era alone: lower bound covers": verdict.regret.lower <= last_regret,
        "test era alone: upper bound covers": verdict.regret.upper >= last_regret,
        "inconclusive, pooled": result == "inconclusive",
        "inconclusive, test era alone": verdict.result == "inconclusive",
        "inconclusive, c355455's method": former_method(pick, resampled["temporal"]["auprc"], verdict.margin)
        == "inconclusive",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=200, help="for each kind of shift")
    parser.add_argument("--jobs", type=int, help="processes; by default one a core")
    asked, rates = parser.parse_args(), {}
    with ProcessPoolExecutor(asked.jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        for shift in SHIFTS:
            runs = pd.DataFrame(pool.map(one_run, range(asked.cohorts), [shift] * asked.cohorts))
            rates[shift] = 100 * runs.astype(float).mean()
            print(f"\nSimulated data, {asked.cohorts} cohorts each, in percent:", flush=True)
            print(pd.DataFrame(rates).round(1).to_string(), flush=True)


if __name__ == "__main__":
    main()
