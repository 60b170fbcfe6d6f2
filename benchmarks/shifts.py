"""How often `shift` and `updating` find what was planted, on simulated cohorts that go through the whole product."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from rankshift_assets.config.study import Study
from rankshift_assets.engine.step import ancestry
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.project import Project

KINDS = ("none", "intercept", "case_mix", "concept")
PREDICTORS = list("abcdef")
EFFECTS = np.array([1.1, 0.9, 0.7, 0.4, 0, 0])
STUDY = {
    "name": "planted",
    "source": {"kind": "tables", "cases": "cases.parquet", "outcome": "y", "time": "year", "predictors": PREDICTORS},
    "eras": {"train": [1, 6], "validation": [7, 8], "test": [9, 10]},
    "designs": {"forward": False},
    "algorithms": ["logistic_regression", {"name": "lightgbm", "space": {"rounds": 100, "learning_rate": 0.1}}],
    "budget": {"preset": "quick", "trials": 1, "seeds": 2},
    "analysis": {"resamples": 100},
}


def planted(rng, kind, cases=10_000, culprit=0, interaction=0.0, since=7):
    """From the year `since`, the intercept rises, or the culprit's spread shrinks, or its effect vanishes.

    In the last two kinds `f`, which bears on nothing, drifts too.
    """
    year = rng.integers(1, 11, cases)
    x = rng.normal(size=(cases, len(PREDICTORS)))
    late = year >= since
    effects = np.tile(EFFECTS, (cases, 1))
    if kind == "case_mix":
        x[late, culprit] *= 0.4
    if kind == "concept":
        effects[late, culprit] = 0
    if kind in ("case_mix", "concept"):
        x[late, -1] += 0.8
    odds = -2 + 0.6 * (late & (kind == "intercept")) + (x * effects).sum(1) + interaction * x[:, 2] * x[:, 3]
    return pd.DataFrame(x, columns=PREDICTORS).assign(year=year, y=(rng.random(cases) < expit(odds)).astype(int))


def excludes_zero(part):
    return part is not None and not part.low <= 0 <= part.high


def one_run(run, kind, cases):
    rng = np.random.default_rng([13, KINDS.index(kind), run])
    culprit = run % 2
    with tempfile.TemporaryDirectory() as scratch:
        planted(rng, kind, cases, culprit, rng.uniform(0, 0.8)).to_parquet(Path(scratch, "cases.parquet"))
        project = Project(Study.model_validate(STUDY, context={"folder": Path(scratch)}), Path(scratch))
        graph = Graph(project.snapshot())
        store = project.folder.store
        wanted = [graph.assets[asset][-1] for asset in ("shift", "updating")]
        made = {step.asset: store.make(step, "benchmark", duckdb.connect).result for step in ancestry(wanted)}
    shift = made["shift"].shift
    advice = made["updating"].updating.recommended
    harm = {row.name: row.harm for row in shift.predictors}
    found = {
        "lightgbm was recommended": shift.algorithm == "lightgbm",
        "the total excludes zero": excludes_zero(shift.total),
        "case mix excludes zero": excludes_zero(shift.case_mix),
        "concept excludes zero": excludes_zero(shift.concept),
        "calibration's concept excludes zero": excludes_zero(shift.calibration.concept),
        "an innocent predictor is blamed": any(
            harm[name] == "yes" for name in PREDICTORS if kind in KINDS[:2] or name != PREDICTORS[culprit]
        ),
        "never": advice == "never",
        "recalibrate": advice == "recalibrate",
        "refit or window": advice in ("refit", "window"),
    }
    if kind in KINDS[2:]:
        cause, other = (shift.case_mix, shift.concept) if kind == "case_mix" else (shift.concept, shift.case_mix)
        found["the larger part is the planted one"] = cause is not None and cause.estimate < other.estimate
        found["the planted predictor is first"] = shift.predictors[0].name == PREDICTORS[culprit]
        found["the harmless drift is called harmless"] = harm["f"] == "no"
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100, help="for each kind of shift")
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, help="processes; by default one a core")
    asked = parser.parse_args()
    rates = {}
    with ProcessPoolExecutor(asked.jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        for kind in KINDS:
            runs = pool.map(one_run, range(asked.cohorts), [kind] * asked.cohorts, [asked.cases] * asked.cohorts)
            rates[kind] = 100 * pd.DataFrame(runs).mean()
            print(f"\nSimulated data, {asked.cohorts} cohorts of {asked.cases:,} cases each, in percent:", flush=True)
            print(pd.concat(rates, axis=1).round(1).to_string(), flush=True)


if __name__ == "__main__":
    main()
