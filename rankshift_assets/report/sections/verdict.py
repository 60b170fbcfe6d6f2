"""The section on which algorithm each design tends to pick, and on what that choice costs in later periods."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.selection.recommendation import VerdictFindings
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import heading, label
from rankshift_assets.report import points
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import SPLITS, capital, names_in
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import RESULTS, listed, told_apart
from rankshift_assets.schemas import RANDOM, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "What does each way of picking cost?"


def algorithms(selection: VerdictFindings) -> Table:
    """Return the table of each algorithm's score over all later periods or unseen sites.

    A last column says whether the algorithm is recommended, cannot be told from the recommended one, or is behind.
    """
    findings = selection.findings
    verdict = selection.verdict
    names = names_in(findings, verdict)
    rows = []
    for row in findings.algorithms:
        if row.algorithm == findings.recommended:
            advice = "recommended"
        elif row.algorithm in findings.as_good:
            advice = "cannot be told from it"
        else:
            advice = "behind in the test era" if row.behind_in_test_era else "behind"
        score = Number.of(row.score)
        rows.append({"Algorithm": names.cell(row.algorithm), heading(verdict.metric): score, "Advice": advice})
    title = "All later periods together" if verdict.periods else "The mean over the unseen sites, each scored apart"
    if findings.training_size:
        title += ", at the export's size"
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
    return Table("The chance of being picked", rows)


def _pooled_scores(selection: VerdictFindings) -> Table:
    """Return the table of each algorithm's score over all later periods, its gap to the best, and its pick chances."""
    chances_by_design = selection.verdict.pick_probability or {}
    rows = algorithms(selection).rows
    for row, result in zip(rows, selection.findings.algorithms, strict=True):
        row["Behind the best by"] = Number.of(result.regret)
        for design, chance in chances_by_design.items():
            row[f"Picked, {SPLITS[design].lower()}"] = Number(chance[result.algorithm], ".0%")
    at_size = " at the export's size" if selection.findings.training_size else ""
    note = f"The weighted mean of the periods' scores{at_size}. The bounds on a gap are each one-sided 95%."
    return Table("All later periods together", rows, note)


def _by_period(comparison: Comparison, study: StudySummary) -> Table:
    """Return the table of the cost of a random split in each later period. It has no rows if there is one period."""
    periods = comparison.verdict.by_period
    times = told_apart([comparison.test_period(period.design, study) for period in periods])
    rows = [
        {
            "Period": time,
            "Design": comparison.design_cell(period.design),
            "Cases": period.cases,
            "Positives": period.positives,
            "Weight": Number(period.weight, ".0%"),
            "First": comparison.names.cell(period.first),
            "Cost of a random split": Number.of(period.regret),
            "Result": RESULTS[period.result],
        }
        for time, period in zip(times, periods, strict=True)
    ]
    note = "The cost is the expected regret. The bounds are each one-sided 95%, and not corrected for their number."
    return Table("Period by period", rows if len(rows) > 1 else [], note)


def _by_metric(selection: VerdictFindings) -> Table:
    """Return the table of the cost of picking on a random split in each metric, the primary metric first."""
    rows = []
    for verdict in [selection.verdict, *selection.secondary_verdicts]:
        metric = capital(label(verdict.metric))
        rows.append(
            {
                "Metric": f"{metric} (primary)" if verdict is selection.verdict else metric,
                "Expected regret": Number.of(verdict.regret),
                "Margin": Number(verdict.margin, "g"),
                "Result": RESULTS[verdict.result],
            }
        )
    note = "Only the primary row is the verdict. The others have their metric's default margin."
    return Table("The cost of picking on a random split, by metric", rows, note)


def _draw_chance_against_score(comparison: Comparison) -> "Figure":
    """Draw each algorithm's chance of being picked against its score on later patients, in one panel per design."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    from rankshift_assets.report.style import WIDTH, legend_of_algorithms, looks

    chances_by_design = comparison.verdict.pick_probability or {}
    styles = looks(comparison.names)
    figure = Figure((WIDTH, 0.6 + 1.3 * len(chances_by_design)))
    panels = figure.subplots(len(chances_by_design), sharex=True, squeeze=False)[:, 0]
    for axes, (design, chance) in zip(panels, chances_by_design.items(), strict=True):
        for row in comparison.recommendation.algorithms:
            style = styles[row.algorithm]
            axes.vlines(row.score.estimate, 0, chance[row.algorithm], style["color"], linewidth=0.8)
            axes.plot(row.score.estimate, chance[row.algorithm], **style, clip_on=False)
        axes.set(title=SPLITS[design], ylabel="Chance of\nbeing picked", ylim=(0, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    panels[-1].set_xlabel(f"{capital(label(comparison.metric))} on later patients")
    legend_of_algorithms(figure, comparison.names)
    return figure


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
    caption = "How likely each design is to pick an algorithm, against that algorithm's score over the later periods."
    return Section(
        TITLE,
        _cost_of_both_designs(verdict),
        text,
        figures={"pick_probability": Drawing(caption, lambda: _draw_chance_against_score(comparison))},
        tables={"pooled_scores": _pooled_scores(comparison.selection), "by_period": _by_period(comparison, study)},
        files={"verdicts": _by_metric(comparison.selection)},
    )
