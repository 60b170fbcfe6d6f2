"""How often the verdict across sites is wrong, where two algorithms are equal on average but not at each site."""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from rankshift_assets.analysis.metrics.bootstrap import Bootstrap
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.regret import PairwiseGaps
from rankshift_assets.analysis.selection.sites import site_means
from rankshift_assets.schemas import with_design_columns


def held_out_rows(rng, sites, spread, lead=0.0, cases=1000):
    """Binormal scorers. At each site the rival's distance between the classes is the pick's, `lead`, and some noise."""
    site = np.repeat(np.arange(sites), (cases * rng.lognormal(0, 0.6, sites)).astype(int))
    outcome = (rng.random(len(site)) < 0.2).astype(int)
    shared = rng.normal(size=len(site))
    half_gap = (lead + spread * rng.normal(size=sites))[site] / 2
    rows = pd.DataFrame({"case_id": range(len(site)), "patient_id": range(len(site)), "outcome": outcome})
    rows = rows.assign(site=[f"h{each}" for each in site], design=[f"site_{1 + each % 3}" for each in site])
    parts = []
    for name, distance in {"pick": 1.2 - half_gap, "rival": 1.2 + half_gap}.items():
        score = 0.95 * shared + 0.31 * rng.normal(size=len(site)) + distance * outcome
        parts.append(rows.assign(algorithm=name, seed=0, split="test", weight=1.0, risk=expit(score - 2)))
    return with_design_columns(pd.concat(parts, ignore_index=True))


def one_run(rng, sites, spread):
    rows = held_out_rows(rng, sites, spread)
    measures = MetricSettings(0.2)
    regret = site_means(rows, "auroc", measures).regret("pick")
    of_patients = Bootstrap(rows.assign(design="all"), measures).run(200)["all"]["auroc"]
    return {
        "false worse": regret.lower > 0,
        "false worse, resampling patients alone": PairwiseGaps.of("pick", of_patients).regret().lower > 0,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=200, help="for each row")
    cohorts = parser.parse_args().cohorts
    rng = np.random.default_rng(0)
    rates = {
        (sites, spread): 100 * pd.DataFrame([one_run(rng, sites, spread) for _ in range(cohorts)]).mean()
        for sites in (3, 6, 20)
        for spread in (0, 0.2)
    }
    print(f"Simulated data, {cohorts} cohorts each, in percent:")
    print(pd.DataFrame(rates).T.rename_axis(["sites", "spread"]).round(1).to_string())


if __name__ == "__main__":
    main()
