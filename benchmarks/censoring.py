"""Whether O/E stays honest where censoring grows with time, on simulated cohorts that go through the product.

Nothing shifts, and logistic regression is the right model. The truth is the fitted model's O/E on a large fresh sample
that is not censored.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import joblib
import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from rankshift_assets.analysis.clinical.performance_checks import RISKS_OFF, SLOPE_OFF, deviates_from_one
from rankshift_assets.config.study import Study
from rankshift_assets.engine.step import ancestry
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project

CASES, FRESH, HORIZON, PREDICTORS = 4000, 100_000, 5, list("abc")
MODEL = "logistic_regression"
STUDY = {
    "name": "censored",
    "source": {
        "kind": "tables",
        "cases": "cases.parquet",
        "outcome": {"event": "event", "follow_up": "years", "horizon": HORIZON},
        "time": "year",
        "predictors": PREDICTORS,
    },
    "eras": {"train": [1, 6], "validation": [7, 8], "test": [9, 10]},
    "designs": {"forward": False},
    "algorithms": [{"name": MODEL, "space": {"C": 10.0}}, {"name": "bayes", "class": "sklearn.naive_bayes.GaussianNB"}],
    "budget": {"preset": "quick", "trials": 1, "seeds": 1},
    "analysis": {"resamples": 500},
}


def draw(rng, count):
    """Follow-up ends at random, the sooner the later a case began. `risk` is the true risk by the horizon."""
    x, year = rng.normal(size=(count, len(PREDICTORS))), rng.integers(1, 11, count)
    risk = expit(-1.3 + x @ [1, 0.6, 0])
    event_time = rng.exponential(HORIZON / -np.log1p(-risk))
    end = rng.uniform(1, 1 + 1.5 * (14 - year))
    columns = {"year": year, "risk": risk, "event": (event_time <= end).astype(int)}
    return pd.DataFrame(x, columns=PREDICTORS).assign(**columns, years=np.minimum(event_time, end))


def one_run(run):
    rng = np.random.default_rng([5, run])
    cases, fresh = draw(rng, CASES), draw(rng, FRESH)
    with tempfile.TemporaryDirectory() as scratch:
        cases.to_parquet(Path(scratch, "cases.parquet"))
        project = Project(Study.model_validate(STUDY, context={"folder": Path(scratch)}), Path(scratch))
        graph, store = Graph(project.snapshot()), project.folder.store
        made = [store.make(step, "benchmark", duckdb.connect) for step in ancestry(graph.assets["clinical_measures"])]
        fit = store.get(graph.assets[f"fit/{MODEL}/temporal"][0])
        model, tested = joblib.load(fit.path / "model.joblib"), fit.frame("predictions").query("split == 'test'")
    (found,) = (row for row in made[-1].result.clinical if (row.design, row.algorithm) == ("temporal", MODEL))
    truth = fresh["risk"].mean() / model["learner"].predict(model["preprocessor"](fresh)).mean()
    ratio, complete = found.observed_over_expected, tested[tested["weight"] > 0]
    return {
        "censored in the test era": (tested["weight"] == 0).mean(),
        "the interval of O/E covers the truth": ratio.low <= truth <= ratio.high,
        "called miscalibrated": deviates_from_one(ratio, *RISKS_OFF) or deviates_from_one(found.slope, *SLOPE_OFF),
        "true O/E": truth,
        "estimated O/E": ratio.estimate,
        "O/E without the censored cases": complete["outcome"].sum() / complete["risk"].sum(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--jobs", type=int, help="processes; by default one a core")
    asked = parser.parse_args()
    with ProcessPoolExecutor(asked.jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        runs = pd.DataFrame(pool.map(one_run, range(asked.cohorts)))
    print(f"Simulated data, the mean of {asked.cohorts} cohorts:\n{runs.astype(float).mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
