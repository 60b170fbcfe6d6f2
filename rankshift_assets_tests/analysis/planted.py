"""Predictions and cohorts with a planted truth."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.shifts import PREDICTORS, planted
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, seed_scores
from rankshift_assets.analysis.selection.expected_regret import SelectionEvidence
from rankshift_assets.analysis.selection.ranking import rank
from rankshift_assets.analysis.selection.verdict import all_verdicts
from rankshift_assets.learners.algorithms import Algorithm
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.schemas import MAIN_DESIGNS, with_design_columns
from rankshift_assets.training.refitting import Predictors, SingleRefitter


def complete(cases):
    """None is censored, and none is of a returning patient."""
    cases = cases.assign(weight=1.0, returning=False)
    return with_design_columns(cases) if "design" in cases else cases


def binormal_predictions(strengths, *, cases=1500, seeds=2, noise=0.0, seed=0, splits=("validation", "test")):
    """Scorers of known strength. `strengths` maps each design to each algorithm's distance between the classes."""
    rng, parts = np.random.default_rng(seed), []
    for at, (design, split) in enumerate((design, split) for design in strengths for split in splits):
        case_id, outcome = at * cases + np.arange(cases), (rng.random(cases) < 0.2).astype(int)
        shared = rng.normal(size=cases)
        for algorithm, distance in strengths[design].items():
            own = np.sqrt(0.9) * shared + np.sqrt(0.1) * rng.normal(size=cases) + distance * outcome
            for number in range(seeds):
                risk = expit(own + noise * rng.normal(size=cases) - 2)
                names = {"algorithm": algorithm, "design": design, "seed": number, "split": split}
                parts.append(
                    pd.DataFrame({"case_id": case_id, "patient_id": case_id, **names, "outcome": outcome, "risk": risk})
                )
    return complete(pd.concat(parts, ignore_index=True))


def judge(rows, settings, metric="auprc", margin=None, resamples=200):
    """The verdict on these predictions, the evidence behind it, and the bootstrap of the protocol's test splits."""
    test = rows[(rows["split"] == "test") & rows["design"].isin(MAIN_DESIGNS)]
    resampled, evidence = Bootstrap(test, settings).run(resamples), SelectionEvidence(rows, settings, resamples, metric)
    ranking = rank(seed_scores(rows, settings), resampled, metric, [], [])
    found = all_verdicts(rows, ranking, evidence, new_patients=resampled, margin=margin, placebo=None)
    return found.verdict, evidence, resampled


def cohort_and_features(kind, cases=10_000, **how):
    drawn = planted(np.random.default_rng(0), kind, cases, **how)
    era = np.select([drawn["year"] < 7, drawn["year"] < 9], ["train", "validation"], "test")
    columns = {"outcome": drawn["y"], "time": drawn["year"], "era": era}
    return complete(pd.DataFrame({"case_id": drawn.index, "patient_id": drawn.index, **columns})), drawn[PREDICTORS]


def refitter(features, learner=BUILT_IN["logistic_regression"], hourly=None):
    return SingleRefitter(Algorithm("model", learner, {}), {"C": 1.0, "l1_ratio": 0.0}, Predictors(features, hourly))
