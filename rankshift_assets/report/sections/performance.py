"""The sentences, table and figure on how performance changed from the random split to the split by time or by site.

The sentences are part of the section on the rankings, and the figure of the section on the published study.
"""

from statistics import fmean
from typing import TYPE_CHECKING

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.ranking import Ranking
from rankshift_assets.analysis.shift.relative_change import RelativeChanges
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import label
from rankshift_assets.report.cells import CHANGE, Number, Table
from rankshift_assets.report.differences import change_in_brief
from rankshift_assets.report.names import DisplayNames, proper
from rankshift_assets.report.results import Comparison
from rankshift_assets.report.section import Drawing
from rankshift_assets.report.size_sentences import owed_to_size
from rankshift_assets.schemas import RANDOM

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOTABLE_SHARE = 0.2
"""The report mentions the effect of training size on a score if it is at least this share of the score's change."""


def _name_of_the_mean(relative: RelativeChanges) -> str:
    """Return the label of the row that averages all algorithms, chosen to differ from every algorithm's name."""
    taken = {row.algorithm for row in relative.change_by_algorithm}
    name = "Mean of all"
    while name in taken:
        name = f"{name} {len(taken)}"
    return name


def changes(relative: RelativeChanges, names: DisplayNames = proper) -> Table:
    """Return the table of the relative change in each metric, first on average and then for each algorithm."""
    mean_row: Json = {"Algorithm": _name_of_the_mean(relative)}
    for metric, mean_change in relative.change_intervals.items():
        mean_row[label(metric)] = Number.of(mean_change, CHANGE)
    rows: dict[str, Json] = {}
    for change in relative.change_by_algorithm:
        row = rows.setdefault(change.algorithm, {"Algorithm": names.cell(change.algorithm)})
        row[label(change.metric)] = Number.of(change, CHANGE)
    title = f"Each algorithm's relative change from the one random test split to {names.tested}"
    return Table(title, [mean_row, *rows.values()])


def _draw_change_in_auprc(comparison: Comparison) -> "Figure":
    from matplotlib.ticker import PercentFormatter

    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import CONTRAST, GREY, MAIN, TINT, key_to, legend, marked, marks

    adjustment = comparison.adjustment
    at_reference = f"AUPRC at an equal prevalence of {adjustment.reference_prevalence:.1%}"
    views: list[tuple[str, str, Json, float]] = [
        ("auprc", "AUPRC (rises with prevalence)", CONTRAST, -0.065),
        ("auprc_over_prevalence", "AUPRC over prevalence (over-corrects)", {"color": GREY, "marker": "^"}, 0),
        ("auprc_at_reference", at_reference, MAIN, 0.065),
    ]
    algorithms = comparison.algorithms
    names = comparison.names
    rows = Rows.of([_name_of_the_mean(adjustment), *marked(names).values()], ["Relative change"], 0.27)
    rows.shade(0)
    rows.shade(1 + algorithms.index(comparison.recommendation.recommended), TINT)
    by_algorithm = {(row.metric, row.algorithm): row for row in adjustment.change_by_algorithm}
    for metric, _, style, offset in views:
        intervals = [adjustment.change_intervals[metric], *(by_algorithm[metric, name] for name in algorithms)]
        rows.whiskers(0, [Number.of(interval) for interval in intervals], style, offset)
    rows.rule(0, 0)
    rows.panels[0].xaxis.set_major_formatter(PercentFormatter(1))
    legend(rows.figure, {text: key_to(style) for _, text, style, _ in views}, marks(names))
    return rows.figure


def change_in_auprc(comparison: Comparison) -> Drawing:
    """Return the figure of the relative change in AUPRC: raw, divided by prevalence, and at an equal prevalence."""
    caption = (
        f"Relative change in AUPRC from one random test split to {comparison.names.tested}, as the published study"
        " measures it, with 95% intervals. Dividing by prevalence can show a loss where there is none."
    )
    return Drawing(
        caption, lambda: _draw_change_in_auprc(comparison), "Change in AUPRC, with and without adjusting for prevalence"
    )


def basis_of_the_protocol(ranking: Ranking) -> str:
    """Return the note, for the table of changes in score, that they are measured from one random test split alone."""
    test = next(row for row in ranking.held_out if row.design == RANDOM and row.split == "test")
    return (
        f"The mean changes start from the {test.cases:,} cases of one random test split, and their intervals leave out"
        " the luck of that split. The report's sentences use all the patients that random splits held out."
    )


def _direction(change: Interval) -> str:
    if change.high < 0:
        return "fell"
    return "rose" if change.low > 0 else "unclear"


def _why_the_protocol_differs(comparison: Comparison, metric: str) -> list[str]:
    """Return a sentence on why two estimates of the change in `metric` point different ways, if they do.

    The published protocol's estimate starts from one random test split. The other starts from all held-out patients.
    """
    protocol = comparison.adjustment.change_intervals[metric]
    overall = comparison.recommendation.average_change[metric]
    if overall.direction == _direction(protocol):
        return []
    start = fmean(row.mean for row in comparison.ranking.scores if row.design == RANDOM and row.metric == metric)
    if f"{start:.3f}" == f"{overall.before:.3f}":
        reason = "its interval leaves out the luck of the random split"
    else:
        reason = f"it starts from one random test split alone, which happened to score {start:.3f}"
    estimate = f"{protocol.estimate:{CHANGE}}"
    return [f"The published protocol's measure of that change, {estimate}, differs because {reason}."]


def _average_change(comparison: Comparison, metric: str, subject: str) -> list[str]:
    """Return a sentence on how the algorithms' mean score in `metric` changed. `subject` opens that sentence.

    A second sentence gives the effect of the smaller training set, if that effect is a notable part of the change.
    """
    average = comparison.recommendation.average_change[metric]
    text = [f"{subject} {change_in_brief(average)}."]
    if average.from_size and average.direction != "unclear":
        is_notable = abs(average.from_size.estimate) >= NOTABLE_SHARE * abs(average.change.estimate)
        if is_notable:
            text += owed_to_size(average, comparison.recommendation.training_size)
    if comparison.published_study:
        text += _why_the_protocol_differs(comparison, metric)
    return text


def sentences(comparison: Comparison) -> list[str]:
    """Return sentences on how the algorithms' mean AUROC and AUPRC changed from the random split to the other split."""
    opening = f"From patients held out at random to {comparison.names.tested}, the algorithms' mean AUROC"
    at_reference = "Their mean prevalence-adjusted AUPRC"
    if comparison.recommendation.average_change["auprc_at_reference"].direction != "unclear":
        at_reference += f" (at {comparison.adjustment.reference_prevalence:.1%}; the table below is not adjusted)"
    return [
        *_average_change(comparison, "auroc", opening),
        *_average_change(comparison, "auprc_at_reference", at_reference),
    ]
