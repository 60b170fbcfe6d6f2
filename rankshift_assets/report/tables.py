"""Every table of the report. One with no rows is left out."""

from collections.abc import Callable

from rankshift_assets.analysis.clinical import FEW_EVENTS, Clinical
from rankshift_assets.analysis.description import MASKED, ByEra
from rankshift_assets.analysis.masking import SMALLEST_COUNT
from rankshift_assets.analysis.metrics import label
from rankshift_assets.analysis.prevalence import Changes
from rankshift_assets.analysis.ranking import MAIN_DESIGNS, Ranking
from rankshift_assets.analysis.verdict import Judgement
from rankshift_assets.engine.results import Json
from rankshift_assets.keys.eras import ERAS
from rankshift_assets.report.answer import periods, pooled_scores
from rankshift_assets.report.cells import CHANGE, PERCENT, Number, Table
from rankshift_assets.report.methods import checklist
from rankshift_assets.report.results import StudyResults

MASKING = f"Counts under {SMALLEST_COUNT}, and those that would give one away, are masked."
CLINICAL_LABELS = {"auroc": "AUROC", "auprc": "AUPRC", "brier": "Brier score", "observed_over_expected": "O/E"}


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def ranking(results: Ranking) -> Table:
    metric, rows = results.metric, []
    for pair in zip(*(results.ranked(design) for design in MAIN_DESIGNS), strict=True):
        row: Json = {}
        for design, score in zip(("Random", "Temporal"), pair, strict=True):
            row[f"{design} rank"] = Number(score.rank, "g")
            row[f"{design} design"] = score.algorithm
            row[f"{design} {label(metric)}"] = Number.of(score)
        rows.append(row)
    return Table(f"Both rankings, by test {label(metric)}", rows, "Mean over seeds, with its 95% interval.")


def ranking_under(results: Ranking, design: str) -> Table:
    rows = [
        {"Rank": Number(row.rank, "g"), "Algorithm": row.algorithm, label(results.metric): Number.of(row)}
        for row in results.ranked(design)
    ]
    return Table(f"The {design} design's ranking", rows)


def scores(results: Ranking) -> Table:
    found = {(row.design, row.algorithm, row.metric): row for row in results.scores}
    rows = [
        {"Design": design, "Algorithm": row.algorithm}
        | {
            label(metric): Number.of(found[design, row.algorithm, metric])
            for metric in ("auprc", "auroc", "auprc_at_reference")
        }
        | {f"SD of {label(results.metric)} across seeds": Number(row.sd, ".4f")}
        for design in MAIN_DESIGNS
        for row in results.ranked(design)
    ]
    return Table("Test scores", rows)


def reference_scores(results: Ranking) -> Table:
    rows = [
        {"Score": row.score, "Design": row.design, "Cases with the score": row.cases, "Of": row.of}
        | {label(metric): Number(getattr(row, metric)) for metric in ("auprc", "auroc")}
        | (dict.fromkeys(("Cases with the score", "AUPRC", "AUROC"), MASKED) if row.cases is None else {})
        for row in results.reference_scores
    ]
    return Table("Reference scores", rows, "Nothing is learnt, and they are not ranked. Higher is taken as riskier.")


def splits(results: StudyResults) -> Table:
    rows = [
        {"Design": row.design, "Split": row.split}
        | ({"Time": row.period} if row.period else {})
        | {"Cases": row.cases, "Positives": row.positives}
        | {"Prevalence": Number(row.positives / row.cases, PERCENT)}
        for row in results.splits or results.held_out
        if not row.design.startswith("random_")
    ]
    return Table("Sizes of the splits", rows)


def standings(results: Judgement) -> Table:
    rows = [
        {
            "Design": row.design,
            "Algorithm": row.algorithm,
            "Rank (95% interval)": Number(row.rank, "g", row.rank_low, row.rank_high),
            "In the best set": "yes" if row.in_best_set else "no",
            "Share of resamples won": Number(row.share_of_resamples_won, ".0%"),
        }
        for row in sorted(results.verdict.standings, key=lambda row: (row.design, row.rank))
    ]
    note = "The best set holds all that cannot be told from the best. The share won is descriptive, not a probability."
    return Table("How sure are the ranks?", rows, note)


def verdicts(results: Judgement) -> Table:
    rows = [
        {
            "Metric": _capital(label(found.metric)) + (" (primary)" if found is results.verdict else ""),
            "Random pick": found.validation_picks["random"],
            "Temporal pick": found.validation_picks["temporal"],
            "Cost of the random split": Number.of(found.cost),
            "Regret": Number(found.regret.estimate, ".3f", found.regret.lower, found.regret.upper),
            "SE of top gap": Number(found.regret.se_of_top_gap, ".4f"),
            "Margin": Number(found.margin, "g"),
            "Result": found.result.replace("_", " "),
        }
        for found in [results.verdict, *results.secondary_verdicts]
    ]
    return Table(
        "The test era alone, by metric",
        rows,
        "Cost is how far the temporal pick leads the random pick on later patients (95% interval). Regret is how far"
        " the best algorithm leads it (one-sided 95% bounds). Only the primary row is the verdict: the others have"
        " their metric's default margin, and are not corrected for their number.",
    )


def time_effect(results: Judgement) -> Table:
    verdict = results.verdict
    found = {"Bootstrap screen: p": Number(verdict.bootstrap_p)}
    if placebo := verdict.placebo:
        found |= {
            f"Placebo test, {placebo.runs} runs: p": Number(placebo.p),
            "Mean fall put down to training size and split noise": Number(placebo.fall_from_size_and_split, ".4f"),
            "Mean fall put down to time": Number(placebo.fall_from_time, ".4f"),
            "Tau-b of random with temporal, first seed": Number(placebo.tau_b),
            "Tau-b of random with the placebos: median (95% range)": Number.of(placebo.tau_b_of_placebos),
        }
    return Table(
        f"Did time move the gaps in {label(verdict.gap_metric)}?",
        [{"Measure": name, "Value": value} for name, value in found.items()],
        "Both test gaps, not order. Only the placebo test can blame time. A negative fall is a rise.",
    )


def changes(results: Changes) -> Table:
    rows: dict[str, Json] = {}
    mean = {label(metric): Number.of(found, CHANGE) for metric, found in results.change_intervals.items()}
    for found in results.change_by_algorithm:
        row = rows.setdefault(found.algorithm, {"Algorithm": found.algorithm})
        row[label(found.metric)] = Number.of(found, CHANGE)
    return Table(
        "Relative change from the random design to the temporal", [{"Algorithm": "Mean of all"} | mean, *rows.values()]
    )


def findings(results: StudyResults) -> Table:
    published = any(row.published for row in results.findings)
    rows = [
        {"Finding": row.finding, "This study": row.ours} | ({"Published": row.published} if published else {})
        for row in results.findings
    ]
    note = "A changed winner and a tau below 1 are common with no shift; the range of tau is no confidence interval."
    note += " The mean changes rest on one random test split, which can be lucky."
    return Table("Findings", rows, note)


def random_repeats(results: StudyResults) -> Table:
    rows = [
        {
            "Algorithm": row.algorithm,
            "Picked": row.picked,
            "First on test": row.won_on_test,
            "Of": row.splits,
        }
        for row in results.extra_designs.random_repeats or []
    ]
    return Table("How often each algorithm is picked by a random split", rows)


def past_random(results: StudyResults) -> Table:
    rows = []
    if found := results.extra_designs.past_random:
        regret = found.regret
        rows.append(
            {
                "Pick": found.pick,
                "Lead of the temporal pick": Number.of(found.cost),
                "Regret within this design": Number(regret.estimate, ".3f", regret.lower, regret.upper),
            }
        )
    note = "What a researcher could have done at the time. Its own models are scored on the later patients."
    return Table("A random split of the earlier eras alone", rows, note)


def rolling(results: StudyResults) -> Table:
    periods = {row.design: row.period for row in results.splits if row.split == "test"}
    rows = [
        {"Design": row.design, "Tested on": periods.get(row.design, row.design)}
        | {"Pick": row.pick, "First on test": row.test_winner}
        for row in results.extra_designs.rolling or []
    ]
    return Table("Rolling forward splits", rows)


def calibration(results: Clinical) -> Table:
    rows = [
        {
            "Design": row.design,
            "Algorithm": row.algorithm,
            "Slope": Number.of(row.slope, ".2f"),
            "Intercept": Number.of(row.intercept, ".2f"),
            "O/E": Number.of(row.observed_over_expected, ".2f"),
            "Brier score": Number.of(row.brier),
            "Log loss": Number(row.log_loss),
        }
        for row in results.clinical
    ]
    return Table("Calibration", rows, "Ideal: slope 1, intercept 0, observed over expected (O/E) 1. No recalibration.")


def net_benefit(results: StudyResults) -> Table:
    rows: dict[tuple[str, str], Json] = {}
    for found in results.scores:
        if found.design in MAIN_DESIGNS and found.metric.startswith("net_benefit"):
            row = rows.setdefault(
                (found.design, found.algorithm), {"Design": found.design, "Algorithm": found.algorithm}
            )
            row[f"At {found.metric.rpartition('_')[2]}"] = Number.of(found)
    return Table("Net benefit at the preset thresholds", [rows[key] for key in sorted(rows)])


def _subgroup_rows(results: StudyResults, algorithms: Callable[[str], list[str]]) -> list[Json]:
    return [
        {
            "Subgroup": f"{row.subgroup}: {row.level}",
            "Design": row.design,
            "Algorithm": algorithm,
            "Cases": MASKED if row.cases is None else row.cases,
            "Positives": MASKED if row.positives is None else row.positives,
            "Few events": "yes" if row.few_events else "no",
        }
        | {CLINICAL_LABELS[metric]: Number.of(found, ".2f") for metric, found in row.scores.get(algorithm, {}).items()}
        for row in results.subgroups
        for algorithm in algorithms(row.design)
    ]


def subgroups(results: StudyResults) -> Table:
    note = (
        f"Few events means under {FEW_EVENTS}. A group with under {SMALLEST_COUNT} positives or negatives has no"
        f" scores. {MASKING}"
    )
    rows = _subgroup_rows(results, lambda design: [results.verdict.validation_picks[design]])
    return Table("Each design's pick, by subgroup", rows, note)


def subgroups_of_all(results: StudyResults) -> Table:
    return Table("Every algorithm, by subgroup", _subgroup_rows(results, lambda _: results.algorithms))


def _by_era(results: StudyResults, row: ByEra) -> Json:
    return {f"{era.title()} ({results.study.era(era)})": getattr(row, era) for era in ERAS}


def table_one(results: StudyResults) -> Table:
    found = results.cohort.table_one if results.cohort else []
    rows = [{"Characteristic": row.characteristic} | _by_era(results, row) for row in found]
    return Table("Table 1. The cohort by era", rows, f"Count (share), or median (quartiles). {MASKING}")


def drift(results: StudyResults) -> Table:
    rows = [
        {"Predictor": row.predictor, "What moved": row.aspect}
        | {"Standardised difference": Number(row.standardised_difference, "+.2f")}
        | _by_era(results, row)
        for row in (results.cohort.drift if results.cohort else [])
    ]
    note = "Test era less training era, over their pooled SD, with values cut at the 1st and 99th percentiles."
    return Table("The predictors that drifted most", rows, note)


def missingness(results: StudyResults) -> Table:
    found = results.cohort.missingness if results.cohort else []
    rows = [{"Predictor": row.predictor} | _by_era(results, row) for row in found]
    return Table("Missing values by era", rows, f"Predictors that are never missing are not listed. {MASKING}")


def hyperparameters(results: StudyResults) -> Table:
    rows: dict[tuple[str, str], Json] = {}
    for tuned in (row for row in results.tuning if row.design in MAIN_DESIGNS):
        for name, space in tuned.search_space.items():
            row: Json = {"Algorithm": tuned.algorithm, "Hyperparameter": name, "Searched": space}
            chosen = tuned.best_hyperparameters[name]
            row = rows.setdefault((tuned.algorithm, name), row)
            row[f"Chosen, {tuned.design}"] = Number(chosen, ".4g") if isinstance(chosen, float) else str(chosen)
    return Table("Search spaces and chosen hyperparameters", list(rows.values()))


def tuning(results: StudyResults) -> Table:
    rows = [
        {
            "Algorithm": row.algorithm,
            "Design": row.design,
            "Trials": len(row.trials),
            "Diverged": row.diverged,
            "Best validation score": Number(row.best_validation_score),
            "CPU seconds": Number(row.cpu_seconds, ",.1f"),
            "Device": row.device,
        }
        for row in results.tuning
        if row.design in MAIN_DESIGNS
    ]
    return Table("Tuning", rows)


def by_period(results: StudyResults) -> Table:
    return periods(results, results.splits)


def tripod(results: StudyResults) -> Table:
    return Table(
        "TRIPOD+AI items that this report answers", checklist(results), "The others are the authors' to answer."
    )


BUILDERS = (
    *(pooled_scores, by_period),
    *(ranking, scores, reference_scores, splits, standings, verdicts, time_effect, changes, findings),
    *(random_repeats, past_random, rolling, calibration, net_benefit, subgroups, subgroups_of_all),
    *(table_one, drift, missingness, hyperparameters, tuning, tripod),
)


def all_tables(results: StudyResults) -> dict[str, Table]:
    return {build.__name__: table for build in BUILDERS if (table := build(results)).rows}
