"""How often the recommendation and the verdict are wrong or unsettled, on simulated cohorts with real tuning and fits.

Each cohort is studied under two split seeds. Its predictions and its truth are kept in the folder, so a run can be
resumed, and a change to the statistics can be judged without fitting again.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.populations import SCENARIOS, YEARS, Population
from benchmarks.simulated_study import STUDY, SimulatedStudy
from benchmarks.truth import Truth
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.expected_regret import SelectionEvidence, excess_regret
from rankshift_assets.analysis.selection.recommendation import algorithm_results, contenders_for_best
from rankshift_assets.analysis.selection.regret import decide, regret_bounds
from rankshift_assets.schemas import MAIN_DESIGNS, RANDOM

MARGIN = STUDY["analysis"]["margin"]
RESAMPLES = STUDY["analysis"]["resamples"]
COHORTS = {6000: 100, 20_000: 30}
"""By their number of cases, how many each scenario has."""
SPLIT_SEEDS = (0, 1)
SMALL_REGRET = 0.01
LARGE_REGRET = 0.04
LEAD = ("lightgbm", "logistic_regression")
"""The lead that is measured is that of the first over the second."""


def simulate(folder, scenario, cases, number):
    """Study one cohort and work out its truth. The truth is written last, and marks the folder as complete."""
    rng = np.random.default_rng([SCENARIOS.index(scenario), cases, number])
    population = Population.draw(scenario, rng)
    study = SimulatedStudy(population.cases(rng.choice(YEARS, cases), rng))
    truth = Truth(study, population, rng)
    known = {"scores": truth.scores(SPLIT_SEEDS), "chances": truth.pick_probability()}
    best = max(known["scores"], key=known["scores"].get)
    known["from_doubling"] = truth.score_with_twice_the_cases(best) - known["scores"][best]
    folder.mkdir(parents=True, exist_ok=True)
    for split_seed in SPLIT_SEEDS:
        study.predictions(split_seed).to_parquet(folder / f"{split_seed}.parquet")
    (folder / "truth.json").write_text(json.dumps(known))


def judged(predictions, truth):
    """One run's answer, beside the truth."""
    scores = pd.Series(truth["scores"])
    best = scores.idxmax()
    evidence = SelectionEvidence(predictions, MetricSettings(0.1), RESAMPLES, "auprc")
    forecast = evidence.forecast
    results = algorithm_results(forecast, forecast.in_period(forecast.latest, "auprc"), "auprc")
    contenders = contenders_for_best(results)
    claimed = {row.algorithm: row.score.estimate for row in results}
    regret = regret_bounds(evidence.gaps(RANDOM, "auprc"))
    excess = excess_regret(*(evidence.gaps(design, "auprc", period=forecast.latest) for design in MAIN_DESIGNS))
    size = next(row for row in forecast.curves.training_size("auprc", MARGIN).algorithms if row.algorithm == best)
    return dict(regret) | {
        "truth": scores.max() - scores @ pd.Series(truth["chances"]),
        "result": decide(regret, MARGIN),
        "blamed": excess.lower > 0,
        "lead": claimed[LEAD[0]] - claimed[LEAD[1]],
        "true lead": scores[LEAD[0]] - scores[LEAD[1]],
        "loss": scores.max() - scores[contenders[0]],
        "best is called behind": best not in contenders,
        "from doubling": size.from_doubling.estimate,
        "true from doubling": truth["from_doubling"],
        "more cases": size.more_cases,
    }


def one_cohort(root, scenario, cases, number):
    """A row for each split seed."""
    folder = root / f"{scenario}-{cases}-{number}"
    if not (folder / "truth.json").exists():
        simulate(folder, scenario, cases, number)
    truth = json.loads((folder / "truth.json").read_text())
    names = {"scenario": scenario, "cases": cases, "cohort": number}
    return [names | judged(pd.read_parquet(folder / f"{seed}.parquet"), truth) for seed in SPLIT_SEEDS]


def rates(runs):
    """The figures of one scenario and size. Shares are in percent."""
    result = runs["result"]
    truth = runs["truth"]
    pairs = runs.groupby("cohort")["result"].agg(set)
    means = {
        "cohorts": len(pairs),
        "true lead": runs["true lead"].mean(),
        "bias of the lead": (runs["lead"] - runs["true lead"]).mean(),
        "the recommendation's loss": runs["loss"].mean(),
        "true regret": truth.mean(),
        "estimated regret": runs["estimate"].mean(),
        "true gain from twice the cases": runs["true from doubling"].mean(),
        "estimated gain": runs["from doubling"].mean(),
    }
    shares = {
        "the best is called behind": runs["best is called behind"],
        "lower bound covers": runs["lower"] <= truth + 1e-12,
        "upper bound covers": runs["upper"] >= truth - 1e-12,
        "false worse": (result == "worse") & (truth <= MARGIN),
        "false good_enough": (result == "good_enough") & (truth >= MARGIN),
        "two seeds are opposite": pairs == {"worse", "good_enough"},
        "two seeds agree": pairs.map(len) == 1,
        "inconclusive": result == "inconclusive",
        f"inconclusive, where the true regret is under {SMALL_REGRET}": result[truth < SMALL_REGRET] == "inconclusive",
        f"true regret is {LARGE_REGRET} or more": truth >= LARGE_REGRET,
        "worse, of those": result[truth >= LARGE_REGRET] == "worse",
        "random splitting is blamed": runs["blamed"],
        "more cases are said to help": runs["more cases"] == "help",
        "or to add little": runs["more cases"] == "add_little",
    }
    return pd.Series(means | {name: round(100 * share.astype(float).mean(), 1) for name, share in shares.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the predictions are kept; they take 3 GB")
    parser.add_argument("--share", type=float, default=1, help="of the cohorts to run")
    parser.add_argument("--jobs", type=int, help="processes; by default one a core")
    asked = parser.parse_args()
    wanted = [
        (asked.folder, scenario, cases, number)
        for scenario in SCENARIOS
        for cases, count in COHORTS.items()
        for number in range(round(asked.share * count))
    ]
    with ProcessPoolExecutor(asked.jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        runs = pd.DataFrame([row for rows in pool.map(one_cohort, *zip(*wanted, strict=True)) for row in rows])
    runs.to_csv(asked.folder / "runs.csv", index=False)
    print("Simulated data:")
    print(runs.groupby(["cases", "scenario"]).apply(rates).T.round(4).to_string(float_format="{:g}".format))


if __name__ == "__main__":
    main()
