"""The section on the verdict's detail: how each design picks, what that costs, and in which periods."""

from typing import TYPE_CHECKING

from rankshift_assets.metrics import heading, label
from rankshift_assets.report import points
from rankshift_assets.report.answer import AnswerResults
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import SPLITS, capital
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import RESULTS, listed, told_apart
from rankshift_assets.schemas import RANDOM, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "What does each way of picking cost?"


def algorithms(results: AnswerResults) -> Table:
    """Each algorithm's score over all later periods, and the advice on it."""
    answer = results.answer
    metric = heading(results.verdict.metric)
    advice = dict.fromkeys(answer.as_good, "cannot be told from it") | {answer.recommended: "recommended"}
    rows = [
        {
            "Algorithm": results.names.cell(row.algorithm),
            metric: Number.of(row.score),
            "Advice": advice.get(row.algorithm, "behind in the test era" if row.behind_in_test_era else "behind"),
        }
        for row in answer.algorithms
    ]
    title = "The mean over the unseen sites, each scored apart"
    if results.verdict.periods:
        title = "All later periods together"
    if answer.training_size:
        title += ", at the export's size"
    return Table(title, rows)


def chances(results: AnswerResults) -> Table:
    """Each algorithm's chance of being picked under each design."""
    by_design = results.verdict.pick_probability or {}
    rows = [
        {"Algorithm": results.names.cell(row.algorithm)}
        | {SPLITS[design]: Number(chance[row.algorithm], ".0%") for design, chance in by_design.items()}
        for row in results.answer.algorithms
    ]
    return Table("The chance of being picked", rows)


def pooled_scores(results: AnswerResults) -> Table:
    rows = [
        scored
        | {"Behind the best by": Number.of(row.regret)}
        | {f"Picked, {name.lower()}": cell for name, cell in picked.items() if name != "Algorithm"}
        for scored, picked, row in zip(
            algorithms(results).rows, chances(results).rows, results.answer.algorithms, strict=True
        )
    ]
    at_size = " at the export's size" if results.answer.training_size else ""
    note = f"The weighted mean of the periods' scores{at_size}. The bounds on a gap are each one-sided 95%."
    return Table("All later periods together", rows, note)


def by_period(results: StudyResults) -> Table:
    periods = results.verdict.by_period
    rows = [
        {
            "Period": time,
            "Design": results.design_cell(row.design),
            "Cases": row.cases,
            "Positives": row.positives,
            "Weight": Number(row.weight, ".0%"),
            "First": results.names.cell(row.first),
            "Cost of a random split": Number.of(row.regret),
            "Result": RESULTS[row.result],
        }
        for time, row in zip(told_apart([results.tested_on(row.design) for row in periods]), periods, strict=True)
    ]
    note = "The cost is the expected regret. The bounds are each one-sided 95%, and not corrected for their number."
    return Table("Period by period", rows if len(rows) > 1 else [], note)


def by_metric(results: AnswerResults) -> Table:
    rows = [
        {
            "Metric": capital(label(found.metric)) + (" (primary)" if found is results.verdict else ""),
            "Expected regret": Number.of(found.regret),
            "Margin": Number(found.margin, "g"),
            "Result": RESULTS[found.result],
        }
        for found in [results.verdict, *results.secondary_verdicts]
    ]
    note = "Only the primary row is the verdict. The others have their metric's default margin."
    return Table("The cost of picking on a random split, by metric", rows, note)


def chance_against_score(results: StudyResults) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    from rankshift_assets.report.style import WIDTH, legend_of_algorithms, looks

    by_design = results.verdict.pick_probability or {}
    look = looks(results.names)
    figure = Figure((WIDTH, 0.6 + 1.3 * len(by_design)))
    panels = figure.subplots(len(by_design), sharex=True, squeeze=False)[:, 0]
    for axes, (design, chance) in zip(panels, by_design.items(), strict=True):
        for row in results.answer.algorithms:
            own = look[row.algorithm]
            height = chance[row.algorithm]
            axes.vlines(row.score.estimate, 0, height, own["color"], linewidth=0.8)
            axes.plot(row.score.estimate, height, **own, clip_on=False)
        axes.set(title=SPLITS[design], ylabel="Chance of\nbeing picked", ylim=(0, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel(f"{capital(label(results.metric))} on later patients")
    legend_of_algorithms(figure, results.names)
    return figure


def _both_designs(results: StudyResults) -> str:
    verdict = results.verdict
    metric = label(results.metric)
    if not (verdict.temporal_regret and (excess := verdict.excess_regret)):
        return "Without validation rows, only the random split's way of picking can be judged."
    random, temporal = (
        f"{100 * each.estimate:.1f}" for each in (verdict.by_period[-1].regret, verdict.temporal_regret)
    )
    how = "clearly less" if excess.lower > 0 else "clearly more" if excess.upper < 0 else "not clearly another amount"
    return (
        f"On the latest patients, picking on a random split costs about {random} points of {metric}, and picking on a"
        f" split by time about {temporal} (at most {points.at_most(verdict.temporal_regret.upper)}), which is {how}."
    )


def section(results: StudyResults) -> Section:
    verdict = results.verdict
    names = results.names
    random, temporal = (names(verdict.validation_picks[design]) for design in (RANDOM, TEMPORAL))
    text = [f"This study's own random split picked {random}, and its split by time {temporal}."]
    if verdict.random_splits > 1:
        text.append(
            f"One pick is partly chance, so the cost is that expected from {verdict.random_splits} random splits."
        )
    if verdict.periods > 1:
        found = [period.result for period in verdict.by_period]
        alone = listed([f"{words} in {found.count(result)}" for result, words in RESULTS.items() if result in found])
        text.append(f"Taken one at a time, it was {alone} of the {verdict.periods} periods.")
    caption = "How likely each design is to pick an algorithm, against that algorithm's score over the later periods."
    return Section(
        TITLE,
        _both_designs(results),
        text,
        {"pick_probability": Drawing(caption, lambda: chance_against_score(results))},
        {"pooled_scores": pooled_scores(results), "by_period": by_period(results)},
        files={"verdicts": by_metric(results)},
    )
