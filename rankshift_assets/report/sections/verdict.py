"""The section on which algorithm each design tends to pick, and on what that choice costs in later periods."""

from dataclasses import replace

from rankshift_assets.analysis.selection.recommendation import VerdictFindings
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import heading, label
from rankshift_assets.report import points
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import SPLITS, capital, design_cell, names_in
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import Section
from rankshift_assets.report.sentences import RESULTS, listed, told_apart
from rankshift_assets.schemas import RANDOM, TEMPORAL

TITLE = "What does each way of picking cost?"


def algorithms(selection: VerdictFindings) -> Table:
    """Return the table of each algorithm's score over all later periods or unseen sites.

    A last column says whether the algorithm is recommended, not clearly worse than the best, or clearly worse.
    """
    findings = selection.findings
    verdict = selection.verdict
    names = names_in(findings, verdict)
    column = f"Forecast {label(verdict.metric)}" if findings.training_size else heading(verdict.metric)
    rows = []
    for row in findings.algorithms:
        if row.algorithm == findings.recommended:
            advice = "recommended"
        elif row.algorithm in findings.as_good:
            advice = "not clearly worse"
        else:
            advice = "clearly worse"
        score = Number.of(row.score)
        rows.append({"Algorithm": names.cell(row.algorithm), column: score, "Advice": advice})
    subject = "Forecast for an exported model of each algorithm" if findings.training_size else "Each algorithm"
    title = f"{subject}, on later patients" if verdict.periods else f"{subject}, averaged over the unseen sites"
    return Table(title, rows)


def chances(selection: VerdictFindings) -> Table:
    """Return the table of each algorithm's chance of being picked under each design."""
    names = names_in(selection.findings, selection.verdict)
    chances_by_design = selection.verdict.pick_probability or {}
    rows = []
    for result in selection.findings.algorithms:
        row: Json = {"Algorithm": names.cell(result.algorithm)}
        for design, chance in chances_by_design.items():
            row[SPLITS[design]] = Number(chance[result.algorithm], ".0%")
        rows.append(row)
    return Table("Each algorithm's chance of being selected", rows)


def _pooled_scores(selection: VerdictFindings) -> Table:
    """Return the table of each algorithm's score over all later periods, its gap to the best, and its pick chances."""
    chances_by_design = selection.verdict.pick_probability or {}
    table = algorithms(selection)
    for row, result in zip(table.rows, selection.findings.algorithms, strict=True):
        row["Gap to the best"] = Number.of(result.regret)
        row["Advice"] = row.pop("Advice")
        for design, chance in chances_by_design.items():
            row[f"Selected, {design_cell(design).text.lower()}"] = Number(chance[result.algorithm], ".0%")
    note = "Scores have 95% intervals, and gaps 90% intervals. Selected is how often each kind of split selects it."
    if selection.verdict.periods > 1:
        note += " The periods are averaged, but being clearly worse in the latest alone also rules an algorithm out."
    return replace(table, note=note)


def _by_period(comparison: Comparison, study: StudySummary) -> Table:
    """Return the table of the cost of a random split in each later period. It has no rows if there is one period."""
    periods = comparison.verdict.by_period
    times = told_apart([comparison.test_period(period.design, study) for period in periods])
    rows = [
        {
            "Period": time,
            "Cases": period.cases,
            "Positives": period.positives,
            "Weight": Number(period.weight, ".0%"),
            "Best algorithm": comparison.names.cell(period.first),
            "Loss": Number.of(period.regret),
            "Result": RESULTS[period.result],
        }
        for time, period in zip(times, periods, strict=True)
    ]
    note = "The 90% intervals are not corrected for the number of periods."
    title = f"The {label(comparison.metric)} lost by selecting on a random split, in each later period"
    return Table(title, rows if len(rows) > 1 else [], note, is_folded=True)


def _by_metric(selection: VerdictFindings) -> Table:
    """Return the table of the cost of picking on a random split in each metric, the primary metric first."""
    rows = []
    for verdict in [selection.verdict, *selection.secondary_verdicts]:
        metric = capital(label(verdict.metric))
        rows.append(
            {
                "Metric": f"{metric} (primary)" if verdict is selection.verdict else metric,
                "Loss": Number.of(verdict.regret),
                "Margin": Number(verdict.margin, "g"),
                "Result": RESULTS[verdict.result],
            }
        )
    note = "The intervals are 90%. Only the primary row is the verdict; the others have their metric's default margin."
    return Table("The loss from selecting on a random split, by metric", rows, note)


def _cost_of_both_designs(verdict: Verdict) -> str:
    """Return a sentence that compares the costs of picking an algorithm on a random split and on a split by time."""
    temporal = verdict.temporal_regret
    excess = verdict.excess_regret
    if not (temporal and excess):
        return "Without validation rows, only the random split's way of picking can be judged."
    if excess.lower > 0:
        relation = "clearly less"
    elif excess.upper < 0:
        relation = "clearly more"
    else:
        relation = "not clearly another amount"
    random = verdict.by_period[-1].regret
    return (
        f"On the latest patients, picking on a random split costs about {100 * random.estimate:.1f} points of"
        f" {label(verdict.metric)}, and picking on a split by time about {100 * temporal.estimate:.1f} (at most"
        f" {points.at_most(temporal.upper)}), which is {relation}."
    )


def basis_of_the_cost(verdict: Verdict) -> str:
    """Return sentences on why a design's cost is not simply each algorithm's chance times its gap in the table."""
    if verdict.random_splits > 1:
        basis = "the random split's cost is corrected for the later patients on whom those splits picked."
    else:
        basis = (
            "the random split's cost is measured without the later patients on whom that split picked. Without them the"
            " gaps differ, and among few patients another algorithm can even come first."
        )
    text = f"A cost need not equal the table's chances times its gaps, because {basis}"
    if verdict.periods > 1:
        text += " The table is also of all later periods, and not of the latest patients alone."
    return text


def section(comparison: Comparison, study: StudySummary) -> Section | None:
    verdict = comparison.verdict
    if not verdict.periods:
        return None
    random_pick = comparison.names(verdict.validation_picks[RANDOM])
    temporal_pick = comparison.names(verdict.validation_picks[TEMPORAL])
    text = [f"This study's own random split picked {random_pick}, and its split by time {temporal_pick}."]
    if verdict.random_splits > 1:
        text.append(
            f"One pick is partly chance, so the cost is that expected from {verdict.random_splits} random splits."
        )
    if verdict.periods > 1:
        outcomes = [period.result for period in verdict.by_period]
        tallies = [f"{words} in {outcomes.count(result)}" for result, words in RESULTS.items() if result in outcomes]
        text.append(f"Taken one at a time, it was {listed(tallies)} of the {verdict.periods} periods.")
    text.append(basis_of_the_cost(verdict))
    return Section(
        TITLE,
        _cost_of_both_designs(verdict),
        text,
        tables={"pooled_scores": _pooled_scores(comparison.selection), "by_period": _by_period(comparison, study)},
        files={"verdicts": _by_metric(comparison.selection)},
    )
