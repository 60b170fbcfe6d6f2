"""The section on designs that take no part in the answer: a study's optional ones, and any in imported predictions."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS, heading, label
from rankshift_assets.report.cells import UNDEFINED, Number, Table
from rankshift_assets.report.names import capital
from rankshift_assets.report.results import Comparison, StudyResults, StudySummary
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import first_named, listed, told_apart
from rankshift_assets.schemas import DesignKind

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Other designs"
MOST_TICKS = 20
"""The most periods that are labelled on the time axis of the figure."""


def _rolling_table(comparison: Comparison, periods: list[str]) -> Table:
    """Return a table with each rolling split's best algorithm on its validation cases, and on its test cases.

    `periods` names the splits' test periods.
    """
    names = comparison.names
    rows = [
        {
            "Design": comparison.design_cell(split.design),
            "Tested on": period,
            "Selected": names.cell(split.pick) if split.pick else UNDEFINED,
            "Best on test patients": names.cell(split.test_winner),
        }
        for period, split in zip(periods, comparison.selection.extra_designs.rolling or [], strict=True)
    ]
    return Table("The algorithm that each rolling split selected, and the best on its test patients", rows)


def _imported_designs(comparison: Comparison, study: StudySummary) -> list[str]:
    """Return the names of the designs that came with imported predictions, and that the verdict does not use."""
    if study.budget:
        return []
    scored = sorted({row.design for row in comparison.ranking.scores})
    return [name for name in scored if comparison.design(name).kind in (DesignKind.OTHER, DesignKind.SITE)]


def _scores_table(comparison: Comparison, designs: list[str]) -> Table:
    """Return the table of each algorithm's rank and test scores under each of `designs`."""
    ranking = comparison.ranking
    all_scores = {(row.design, row.algorithm, row.metric): row for row in ranking.scores}
    rows = []
    for design in designs:
        for score in ranking.ranked(design):
            row: Json = {
                "Design": comparison.design_cell(design),
                "Rank": Number(score.rank, "g"),
                "Algorithm": comparison.names.cell(score.algorithm),
            }
            for metric in ranking.study_metrics:
                row[heading(metric)] = Number.of(all_scores[design, score.algorithm, metric])
            rows.append(row)
    metrics = [STUDY_METRICS[name] for name in ranking.study_metrics]
    prevalence_dependent = [metric.noun for metric in metrics if metric.moves_with_prevalence]
    note = f"{capital(listed(prevalence_dependent))} move with prevalence, so compare them within a design."
    return Table("Each algorithm's scores on the test patients of the other designs", rows, note)


def _draw_rank_over_time(comparison: Comparison, periods: list[str]) -> "Figure":
    """Draw each algorithm's rank in the test period of each rolling forward split. `periods` names those periods."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import WIDTH, curve_styles, legend_of_curves
    from rankshift_assets.report.text_width import width_of

    ranks_by_period = []
    for split in comparison.selection.extra_designs.rolling or []:
        ranks_by_period.append({row.algorithm: row.rank for row in comparison.ranking.ranked(split.design)})
    algorithm_count = len(ranks_by_period[0])
    labels = [period.replace(" to ", " to\n").replace(", ", ",\n") for period in periods]
    rotation = 0
    label_height = 0.3
    if len(periods) * (max(map(width_of, labels)) + 0.1) > WIDTH - 0.7:
        labels = periods
        rotation = 90
        label_height = max(map(width_of, periods))
    figure = Figure((WIDTH, 0.8 + label_height + 0.08 * algorithm_count))
    axes = figure.subplots()
    for algorithm, style in curve_styles(comparison.names).items():
        axes.plot([ranks[algorithm] for ranks in ranks_by_period], marker=".", **style)
    step = math.ceil(len(periods) / MOST_TICKS)
    axes.set_xticks(range(0, len(periods), step), labels[::step], rotation=rotation)
    axes.set(xlabel="Test period", ylabel="Rank", xlim=(-0.5, len(periods) - 0.5), ylim=(algorithm_count + 0.5, 0.5))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend_of_curves(figure, comparison.names)
    return figure


def _findings(comparison: Comparison, imported_designs: list[str]) -> list[str]:
    """Return a text on the winners under each kind of optional or imported design that the study has."""
    extra = comparison.selection.extra_designs
    names = comparison.names
    metric = label(comparison.metric)
    text = []
    if imported_designs:
        winners = []
        for design in imported_designs:
            winners.append(f"{names(comparison.ranking.ranked(design)[0].algorithm)} under '{design}'")
        text.append(f"The best {metric} was that of {first_named(winners)}. The answer does not use these designs.")
    if past := extra.past_random:
        text.append(
            f"A random split of the earlier eras alone, which a researcher could have made at the time, selected"
            f" {names(past.pick)}. On the latest patients, selecting by time instead changed the {metric} by"
            f" {Number.of(past.cost, '+.3f')}."
        )
    if extra.rolling:
        winners = list(dict.fromkeys(names(split.test_winner) for split in extra.rolling))
        periods = f"the {len(extra.rolling)} rolling periods" if len(extra.rolling) > 1 else "the one rolling period"
        text.append(f"In {periods}, first place went to {first_named(winners)}.")
    return text


def section(results: StudyResults) -> Section | None:
    comparison = results.comparison
    if not comparison:
        return None
    imported_designs = _imported_designs(comparison, results.study)
    text = _findings(comparison, imported_designs)
    if not text:
        return None
    rolling_splits = comparison.selection.extra_designs.rolling or []
    periods = told_apart([comparison.test_period(split.design, results.study) for split in rolling_splits])
    figures = {}
    if rolling_splits:
        caption = f"Ranks by {label(comparison.metric)} on successive test periods. Ranks also move by chance."
        figures["rank_over_time"] = Drawing(caption, lambda: _draw_rank_over_time(comparison, periods))
    return Section(
        TITLE,
        text[0],
        text[1:],
        figures=figures,
        tables={"given_scores": _scores_table(comparison, imported_designs)},
        files={"rolling": _rolling_table(comparison, periods)},
    )
