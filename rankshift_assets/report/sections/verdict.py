"""The section on which algorithm each design tends to pick, and on what that choice costs in later periods."""

from dataclasses import replace

from rankshift_assets.analysis.selection.recommendation import VerdictFindings
from rankshift_assets.analysis.selection.sensitivity import standing_of
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import label
from rankshift_assets.report import cost_sentences
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.cost import RESULTS
from rankshift_assets.report.differences import gap_cell
from rankshift_assets.report.names import SPLITS, capital, design_cell, names_in
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.rivals import STANDINGS
from rankshift_assets.report.section import Section
from rankshift_assets.report.sentences import told_apart

TITLE = "What does selecting on a random split cost?"


def algorithms(selection: VerdictFindings) -> Table:
    """Return the table of each algorithm's score over all later periods or unseen sites.

    The score is not the one that the rankings measure, so it has its own heading and no interval. A last column says
    how the algorithm stands to the recommended one.
    """
    findings = selection.findings
    verdict = selection.verdict
    names = names_in(findings, verdict)
    column = f"{'Adjusted' if findings.training_size else 'Mean'} {label(verdict.metric)}"
    rows = []
    for row in findings.algorithms:
        advice = STANDINGS[standing_of(row.algorithm, findings, verdict.margin)]
        rows.append({"Algorithm": names.cell(row.algorithm), column: Number(row.score.estimate), "Advice": advice})
    title = f"Each algorithm's mean score {'on later patients' if verdict.periods else 'at the unseen sites'}"
    if findings.training_size:
        title += ", adjusted to an exported model's training size"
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
        row["Gap to the best"] = gap_cell(result.regret, selection.verdict.margin)
        row["Advice"] = row.pop("Advice")
        for design, chance in chances_by_design.items():
            row[f"Selected, {design_cell(design).text.lower()}"] = Number(chance[result.algorithm], ".0%")
    findings = selection.findings
    note = "The gaps have 90% intervals. The last columns say how often each kind of split selects the algorithm."
    if size := findings.training_size:
        at_most = "at most " if selection.verdict.periods > 1 else ""
        note += f" The adjustment is from {at_most}{size.tested:,} training cases to {size.export:,}."
    if any(result.behind_in_test_era and result.regret.lower <= 0 for result in findings.algorithms):
        note += " An algorithm also counts as clearly worse if it is so in the latest period alone."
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
            "Loss": gap_cell(period.regret, comparison.verdict.margin),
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
                "Loss": gap_cell(verdict.regret, verdict.margin),
                "Margin": Number(verdict.margin, "g"),
                "Result": RESULTS[verdict.result],
            }
        )
    note = "The intervals are 90%. Only the primary row is the verdict; the others have their metric's default margin."
    return Table("The loss from selecting on a random split, by metric", rows, note)


def basis_of_the_cost(verdict: Verdict) -> str:
    """Return a sentence on what the loss averages, and why it is not just each algorithm's chance times its gap."""
    basis = "but is corrected for patients who were used both to select and to test"
    if verdict.random_splits == 1:
        basis = "but measures the gaps again without the patients who were used to select"
    return f"That loss averages the table's gaps over the random selections, {basis}."


def section(comparison: Comparison, study: StudySummary) -> Section | None:
    verdict = comparison.verdict
    if not verdict.periods:
        return None
    _, finding = cost_sentences.reply_of(verdict, "the algorithm that a random split selects")
    text = cost_sentences.behind_the_reply(comparison.recommendation, verdict, comparison.adjustment.seeds)
    return Section(
        TITLE,
        finding,
        [basis_of_the_cost(verdict), *text],
        tables={"pooled_scores": _pooled_scores(comparison.selection), "by_period": _by_period(comparison, study)},
        files={"verdicts": _by_metric(comparison.selection)},
    )
