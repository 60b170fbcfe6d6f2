"""How often the verdict is wrong, unsettled, or changed by the split seed, on simulated cohorts with real refits.

Each cohort is studied under two split seeds. Rows are added to a file as cohorts finish, so a run can be resumed.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.simulated_study import INTERACTION, STUDY, YEARS, Population, SimulatedStudy, Truth, auprc
from rankshift_assets.analysis.clinical.alerts import default_thresholds
from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, SLOPE_OFF
from rankshift_assets.analysis.clinical.measures import clinical_measures
from rankshift_assets.analysis.clinical.subgroups import LEAST_AUROC, subgroup_measures
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, seed_scores
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.expected_regret import SelectionEvidence, excess_regret, regret_bounds
from rankshift_assets.analysis.selection.ranking import rank
from rankshift_assets.analysis.selection.recommendation import AnalysisInputs, recommend
from rankshift_assets.analysis.selection.regret import decide
from rankshift_assets.analysis.selection.verdict import all_verdicts
from rankshift_assets.schemas import MAIN_DESIGNS, RANDOM, TEMPORAL

MARGIN, RESAMPLES = STUDY["analysis"]["margin"], STUDY["analysis"]["resamples"]
COHORTS = {4000: 200, 20_000: 50}
"""By their number of cases, how many each scenario has."""
LARGE_REGRET = 0.04


def is_sound(outcome, risk):
    """Whether a model is within the product's own limits, on cases too many to have much sampling error."""
    slope = LogisticRegression(C=1e6).fit(logit(risk.clip(1e-6, 1 - 1e-6))[:, None], outcome).coef_[0, 0]
    return bool(
        roc_auc_score(outcome, risk) >= LEAST_AUROC
        and abs(np.log(outcome.mean() / risk.mean())) < np.log(RISKS_OFF[0])
        and abs(np.log(max(slope, 1e-9))) < np.log(SLOPE_OFF[0])
    )


def recommendation(study, predictions):
    """The recommended algorithm, whether it is called unfit, and whether it is faulted in a subgroup."""
    test = predictions[(predictions["split"] == "test") & predictions["design"].isin(MAIN_DESIGNS)]
    latest = test[test["design"] == TEMPORAL]
    settings = MetricSettings(study.cohort["outcome"].mean(), default_thresholds(latest["outcome"].mean()), 0.1)
    resampled, evidence = Bootstrap(test, settings).run(RESAMPLES), SelectionEvidence(predictions, settings, RESAMPLES)
    ranking = rank(seed_scores(predictions, settings), resampled, "auprc", [], [])
    verdict = all_verdicts(predictions, ranking, evidence, new_patients=resampled, margin=MARGIN, placebo=None).verdict
    clinical = clinical_measures(latest, resampled)
    found = recommend(AnalysisInputs(predictions, resampled, clinical, settings, RESAMPLES), evidence, verdict)
    faults = subgroup_measures(latest, study.subgroups, settings, RESAMPLES, {}).subgroup_faults
    in_a_group = any(fault.algorithm == found.recommended for fault in faults)
    return found.recommended, bool(found.fitness[0].faults), in_a_group


def one_cohort(scenario, cases, number):
    """A row for each of two split seeds."""
    rng = np.random.default_rng([list(INTERACTION).index(scenario), cases, number])
    population = Population.draw(scenario, rng)
    study = SimulatedStudy(population.cases(rng.choice(YEARS, cases), rng))
    truth, names = Truth(study, population, rng), [algorithm.name for algorithm in study.algorithms]
    chance, scores, rows = truth.pick_probability(), {}, []
    for split_seed in (0, 1):
        predictions, periods = study.predictions(split_seed)
        evidence = SelectionEvidence(predictions, MetricSettings(0.1), RESAMPLES)
        true_scores = []
        for splits in periods.values():
            tested = tuple(splits["case_id"][splits["split"] == "test"])
            if tested not in scores:
                fresh = list(truth.fresh_risks(splits))
                scores[tested] = np.mean([[auprc(outcome, risk) for risk in risks] for outcome, risks in fresh], 0)
                if splits is periods[TEMPORAL]:
                    latest_outcome, latest_risks = fresh[0]
            true_scores.append(scores[tested])
        pooled = np.average(true_scores, 0, [size.positives for size in evidence.forward.sizes])
        regret = regret_bounds(evidence.gaps(RANDOM, "auprc"))
        excess = excess_regret(*(evidence.gaps(design, "auprc", period=TEMPORAL) for design in MAIN_DESIGNS))
        row = {"scenario": scenario, "cases": cases, "cohort": number, "truth": pooled.max() - chance @ pooled}
        row |= dict(regret) | {"result": decide(regret, MARGIN), "blamed": excess.lower > 0}
        if (scenario, split_seed) == ("none", 0):
            name, row["unfit"], row["subgroup_fault"] = recommendation(study, predictions)
            row["sound"] = is_sound(latest_outcome, latest_risks[names.index(name)])
        rows.append(row)
    return rows


def rates(runs):
    """The figures of one scenario and size. Shares are in percent."""
    result, truth, pairs = runs["result"], runs["truth"], runs.groupby("cohort")["result"].agg(set)
    sound = runs[runs["sound"].eq(True)]
    shares = {
        "lower bound covers": runs["lower"] <= truth + 1e-12,
        "upper bound covers": runs["upper"] >= truth - 1e-12,
        "false worse": (result == "worse") & (truth <= MARGIN),
        "false good_enough": (result == "good_enough") & (truth >= MARGIN),
        "two seeds are opposite": pairs == {"worse", "good_enough"},
        "two seeds agree": pairs.map(len) == 1,
        "inconclusive": result == "inconclusive",
        f"true regret is {LARGE_REGRET} or more": truth >= LARGE_REGRET,
        "worse, of those": result[truth >= LARGE_REGRET] == "worse",
        "random splitting is blamed": runs["blamed"],
        "a sound model is called unfit": sound["unfit"],
        "or faulted in a subgroup": sound[["unfit", "subgroup_fault"]].any(axis=1),
    }
    counts = {"cohorts": len(pairs), "with a sound model": len(sound)}
    means = {"mean true regret": truth.mean(), "mean estimate": runs["estimate"].mean()}
    return pd.Series(
        counts | {name: round(100 * each.astype(float).mean(), 1) for name, each in shares.items()} | means
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="where the rows are kept, as JSON lines")
    parser.add_argument("--share", type=float, default=1, help="of the cohorts to run; 0 only prints")
    parser.add_argument("--jobs", type=int, help="processes; by default one a core")
    asked = parser.parse_args()
    asked.file.touch()
    done = {(row["scenario"], row["cases"], row["cohort"]) for row in map(json.loads, asked.file.open())}
    wanted = [
        (scenario, cases, number)
        for scenario in INTERACTION
        for cases, count in COHORTS.items()
        for number in range(round(asked.share * count))
    ]
    # All scenarios advance together, so a run that is stopped early is balanced.
    waiting = sorted((each for each in wanted if each not in done), key=lambda each: each[2] / COHORTS[each[1]])
    with ProcessPoolExecutor(asked.jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        for rows in pool.map(one_cohort, *zip(*waiting, strict=True)):
            with asked.file.open("a") as file:
                file.writelines(json.dumps(row) + "\n" for row in rows)
    runs = pd.read_json(asked.file, lines=True)
    print("Simulated data:")
    print(runs.groupby(["cases", "scenario"]).apply(rates).T.round(4).to_string(float_format="{:g}".format))


if __name__ == "__main__":
    main()
