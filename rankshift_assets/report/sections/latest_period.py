"""The section on the verdict of the test era alone."""

from rankshift_assets.analysis.metrics.scores import label
from rankshift_assets.analysis.selection.verdict import Verdicts
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import DisplayNames, capital, proper
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section
from rankshift_assets.report.sentences import HEADLINES, NEW_PATIENTS, of_the_pick, of_time
from rankshift_assets.schemas import RANDOM, TEMPORAL

TITLE = "The verdict on the latest patients alone"


def verdicts(results: Verdicts, names: DisplayNames = proper) -> Table:
    rows = [
        {
            "Metric": capital(label(found.metric)) + (" (primary)" if found is results.verdict else ""),
            "Random pick": names.cell(found.validation_picks[RANDOM]),
            "Temporal pick": names.cell(found.validation_picks[TEMPORAL]),
            "Cost of the random split": Number.of(found.cost),
            "Regret": Number.of(found.regret),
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


def time_effect(results: Verdicts) -> Table:
    verdict = results.verdict
    found = {"Bootstrap screen: p": Number(verdict.bootstrap_p, ".2g")}
    note = (
        "The screen resamples the patients and trains nothing again. It tests gaps, not order, and cannot blame time."
    )
    if placebo := verdict.placebo:
        found |= {
            f"Placebo test, {placebo.runs} runs: p": Number(placebo.p, ".2g"),
            "Mean fall put down to training size and split noise": Number(placebo.fall_from_size_and_split, ".4f"),
            "Mean fall put down to time": Number(placebo.fall_from_time, ".4f"),
            "Tau-b of random with temporal, first seed": Number(placebo.tau_b),
            "Tau-b of random with the placebos: median (95% range)": Number.of(placebo.tau_b_of_placebos),
        }
        note += " The placebo test can: it trains again with the eras shuffled. A negative fall is a rise."
    rows = [{"Measure": name, "Value": value} for name, value in found.items()]
    return Table(f"Did time move the gaps in {label(verdict.gap_metric)}?", rows, note)


def findings(results: StudyResults) -> Table:
    published = any(row.published for row in results.findings)
    rows = [
        {"Finding": row.finding, "This study": row.ours} | ({"Published": row.published} if published else {})
        for row in results.findings
    ]
    note = "A changed winner and a tau below 1 are common with no shift; the range of tau is no confidence interval."
    note += " The mean changes rest on one random test split, which can be lucky."
    if published:
        note += " The published study lists neither its predictors nor its search spaces, so ours may differ."
    return Table("Findings", rows, note)


def section(results: StudyResults) -> Section:
    verdict, names, pooled = results.verdict, results.names, results.the_answer.pooled
    answer = f"{HEADLINES[verdict.result]}, judged on the test era alone."
    if pooled and pooled.result != verdict.result:
        answer += f" The answer at the top differs because it rests on {pooled.periods} periods, and this on one."
    tables = {"verdicts": verdicts(results, names), "time_effect": time_effect(results), "findings": findings(results)}
    sentences = [of_the_pick(verdict), of_time(verdict)]
    if results.has_returning_patients:
        sentences.append(NEW_PATIENTS)
    return Section(TITLE, answer, sentences, tables=tables)
