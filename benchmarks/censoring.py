"""Whether O/E stays honest under censoring, on simulated cohorts.

`--part growing`: censoring grows with time, and the cohorts go through a whole study. Nothing shifts, and logistic
regression is the right model. The truth is the fitted model's O/E on a large fresh sample that is not censored.

`--part by_risk`: censoring depends on risk. The model that is judged gives the true risks, so the true O/E is 1. It is
judged on a test era with Kaplan-Meier's weights, with a training study's, whose shared risk is learnt from the
predictors in a training era of the same size, and with those of `validate`, which come from the model's own risks.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import duckdb
import joblib
import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from rankshift_assets.analysis.clinical.leavers import sicker_leavers
from rankshift_assets.analysis.clinical.performance_checks import RISKS_OFF, SLOPE_OFF, deviates_from_one
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.validation.figures import as_predictions
from rankshift_assets.config.study import Study
from rankshift_assets.engine.step import ancestry
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project
from rankshift_assets.schemas import EXTERNAL
from rankshift_assets.sources.censoring import effective_size, reweighted, weighted_by_risk
from rankshift_assets.sources.shared_risk import weighted_by_predictors

CASES = 4000
FRESH = 100_000
HORIZON = 5
PREDICTORS = list("abc")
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
    x = rng.normal(size=(count, len(PREDICTORS)))
    year = rng.integers(1, 11, count)
    risk = expit(-1.3 + x @ [1, 0.6, 0])
    event_time = rng.exponential(HORIZON / -np.log1p(-risk))
    end = rng.uniform(1, 1 + 1.5 * (14 - year))
    columns = {"year": year, "risk": risk, "event": (event_time <= end).astype(int)}
    return pd.DataFrame(x, columns=PREDICTORS).assign(**columns, years=np.minimum(event_time, end))


def one_run(run):
    rng = np.random.default_rng([5, run])
    cases = draw(rng, CASES)
    fresh = draw(rng, FRESH)
    with tempfile.TemporaryDirectory() as scratch:
        cases.to_parquet(Path(scratch, "cases.parquet"))
        project = Project(Study.model_validate(STUDY, context={"folder": Path(scratch)}), Path(scratch))
        graph = Graph(project.snapshot())
        store = project.folder.store
        made = [store.make(step, "benchmark", duckdb.connect) for step in ancestry(graph.assets["clinical_measures"])]
        fit = store.get(graph.assets[f"fit/{MODEL}/temporal"][0])
        model = joblib.load(fit.path / "model.joblib")
        tested = fit.frame("predictions").query("split == 'test'")
    (found,) = (row for row in made[-1].result.clinical if (row.design, row.algorithm) == ("temporal", MODEL))
    truth = fresh["risk"].mean() / model["learner"].predict(model["preprocessor"](fresh)).mean()
    ratio = found.observed_over_expected
    complete = tested[tested["weight"] > 0]
    return {
        "censored in the test era": (tested["weight"] == 0).mean(),
        "the interval of O/E covers the truth": ratio.low <= truth <= ratio.high,
        "called miscalibrated": deviates_from_one(ratio, *RISKS_OFF) or deviates_from_one(found.slope, *SLOPE_OFF),
        "true O/E": truth,
        "estimated O/E": ratio.estimate,
        "O/E without the censored cases": complete["outcome"].sum() / complete["risk"].sum(),
    }


@dataclass(frozen=True)
class Scenario:
    """Cases are lost at a steady `rate` a year, times `hazard_ratio` for each SD of the log odds of their risk."""

    rate: float = 0
    hazard_ratio: float = 1
    power: int = 1
    """Of that number of SDs. With 2, both the sickest and the most well are lost."""
    years_of_entry: float | None = None
    """If given, cases enter evenly over so many years, and all follow-up ends with the last entry."""
    trend: float = 0
    """The rise in the log odds of risk from the first entry to the last, in SDs."""
    useless_predictors: int = 0
    """Beside the five that every scenario has. A fifth of their values are missing."""
    has_date_as_predictor: bool = False
    periods: int = 1
    """`validate` estimates G within each of them."""


SICK = Scenario(rate=0.0947, hazard_ratio=2)
INDEPENDENT = Scenario(rate=0.1015)
SCENARIOS = {
    "the sick": SICK,
    "the sick, fewer": replace(SICK, rate=0.0266),
    "the well": Scenario(rate=0.0916, hazard_ratio=0.5),
    "the latest, while risk trends": Scenario(years_of_entry=9.86, trend=0.45),
    "anyone": INDEPENDENT,
    "anyone; 200 useless predictors": replace(INDEPENDENT, useless_predictors=200),
    "the sick; 200 useless predictors": replace(SICK, useless_predictors=200),
    "the sick; 12 periods": replace(SICK, periods=12),
    "the sick and the well": Scenario(rate=0.06, hazard_ratio=1.5, power=2),
    "the latest; the date is a predictor": Scenario(years_of_entry=9.86, has_date_as_predictor=True),
}
CASES_OF_AN_ERA = 5000
RESAMPLES = 400


def draw_era(rng, scenario, count=CASES_OF_AN_ERA):
    """Return a table as a user would have it. Its predictors' names begin with x, and `risk` is the true risk."""
    entry = rng.uniform(size=count)
    effects = np.array([0.7, 0.5, 0.5, 0.1, 0])
    x = rng.normal(size=(count, len(effects))) + np.outer(scenario.trend * (entry - 0.5), effects)
    sickness = x @ effects
    risk = expit(-2.5 + 1.5 * sickness)
    event_time = rng.exponential(HORIZON / -np.log1p(-risk))
    if scenario.years_of_entry:
        end = scenario.years_of_entry * (1 - entry)
    else:
        end = rng.exponential(1 / (scenario.rate * scenario.hazard_ratio ** (sickness**scenario.power)))
    useless = rng.normal(size=(count, scenario.useless_predictors))
    useless[rng.uniform(size=useless.shape) < 0.2] = np.nan
    predictors = pd.DataFrame(np.hstack([x, useless])).add_prefix("x")
    columns = {"risk": risk, "event": (event_time <= end).astype(int), "years": np.minimum(event_time, end)}
    columns["period"] = (entry * scenario.periods).astype(int)
    if scenario.has_date_as_predictor:
        columns["x_date"] = entry
    return pd.concat([predictors, pd.DataFrame(columns)], axis=1)


def draw_eras(rng, scenario, count=CASES_OF_AN_ERA):
    eras = [draw_era(rng, scenario, count).assign(year=year) for year in (1, 2)]
    return pd.concat(eras, ignore_index=True).rename_axis("id").reset_index()


def cohort_of(table):
    """Return the cohort that a study reads from a table of `draw_eras`."""
    columns = {
        "case_id": table["id"],
        "patient_id": table["id"],
        "era": table["year"].map({1: "train", 2: "test"}),
        "outcome": table["event"] * (table["years"] <= HORIZON),
        "follow_up": table["years"].clip(upper=HORIZON),
        "censored": (table["event"] == 0) & (table["years"] < HORIZON),
        "risk": table["risk"],
    }
    return pd.DataFrame(columns)


def weighted_three_ways(table):
    """Return the cases of the test era, by the way in which they were weighted."""
    cohort = cohort_of(table)
    is_tested = cohort["era"] == "test"
    by_period = cohort.assign(era=table["period"])[is_tested]
    return {
        "Kaplan-Meier": reweighted(cohort[is_tested]),
        "study": weighted_by_predictors(cohort, table.filter(regex="^x"), ~is_tested)[is_tested],
        "validate": weighted_by_risk(by_period, by_period["risk"]),
    }


def one_cohort(name, number):
    rng = np.random.default_rng([16, list(SCENARIOS).index(name), number])
    rows = []
    for way, cases in weighted_three_ways(draw_eras(rng, SCENARIOS[name])).items():
        resampled = Bootstrap(as_predictions(cases, "true"), MetricSettings(0.1)).run(RESAMPLES)
        ratio = resampled[EXTERNAL]["observed_over_expected"].interval_of("true")
        figures = {
            "censored": cases["censored"].mean(),
            "O/E": ratio.estimate,
            "covers": ratio.low <= 1 <= ratio.high,
            "effective size": effective_size(cases["weight"]),
            "largest weight": cases["weight"].max(),
            "warns": sicker_leavers(cases, "era") is not None,
        }
        rows.append({"who is censored": name, "weights": way, **figures})
    return pd.DataFrame(rows)


def by_risk(pool, cohorts):
    runs = pd.concat(pool.map(one_cohort, *zip(*product(SCENARIOS, range(cohorts)), strict=True), chunksize=20))
    groups = runs.groupby(["who is censored", "weights"], sort=False)
    return groups.mean().assign(**{"SD of O/E": groups["O/E"].std()})


def growing(pool, cohorts):
    return pd.DataFrame(pool.map(one_run, range(cohorts))).astype(float).mean()


def main():
    parts = {"growing": growing, "by_risk": by_risk}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts, help="by default both")
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--jobs", type=int, help="processes; by default one a core")
    asked = parser.parse_args()
    with ProcessPoolExecutor(asked.jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        for part in [asked.part] if asked.part else parts:
            means = parts[part](pool, asked.cohorts)
            print(f"Simulated data, the mean of {asked.cohorts} cohorts:\n{means.round(3).to_string()}")


if __name__ == "__main__":
    main()
