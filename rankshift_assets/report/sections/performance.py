"""The change in performance from the random split to the split by time, as the section on the rankings shows it."""

from statistics import fmean
from typing import TYPE_CHECKING

from rankshift_assets.analysis.shift.relative_change import RelativeChanges
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import label
from rankshift_assets.report.cells import CHANGE, Number, Table
from rankshift_assets.report.names import DisplayNames, proper
from rankshift_assets.report.points import change_in_words
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.size_sentences import owed_to_size
from rankshift_assets.schemas import RANDOM, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRICS = ("auprc_at_reference", "auroc")


def caption(results: StudyResults) -> str:
    return (
        f"The protocol's change, from the one random test split to {results.names.tested}, with 95% intervals. Only the"
        " third view holds prevalence equal; dividing by it can show a loss where there is none."
    )


def _name_of_the_mean(results: RelativeChanges) -> str:
    """Return a label for the row of the mean that is no algorithm's name."""
    taken = {row.algorithm for row in results.change_by_algorithm}
    name = "Mean of all"
    while name in taken:
        name = f"{name} {len(taken)}"
    return name


def changes(results: RelativeChanges, names: DisplayNames = proper) -> Table:
    rows: dict[str, Json] = {}
    mean = {label(metric): Number.of(found, CHANGE) for metric, found in results.change_intervals.items()}
    for found in results.change_by_algorithm:
        row = rows.setdefault(found.algorithm, {"Algorithm": names.cell(found.algorithm)})
        row[label(found.metric)] = Number.of(found, CHANGE)
    title = f"Each algorithm's relative change from the one random test split to {names.tested}"
    return Table(title, [{"Algorithm": _name_of_the_mean(results)} | mean, *rows.values()])


def three_views(results: StudyResults) -> "Figure":
    """Draw the relative change in AUPRC: as it is, over prevalence, and at equal prevalence."""
    from matplotlib.ticker import PercentFormatter

    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, GREY, HIGHLIGHT, key_to, legend, marked, marks

    views: dict[str, tuple[str, Json]] = {
        "auprc": ("AUPRC (rises with prevalence)", DESIGNS[RANDOM]),
        "auprc_over_prevalence": ("AUPRC over prevalence (over-corrects)", {"color": GREY, "marker": "^"}),
        "auprc_at_reference": (
            f"AUPRC at an equal prevalence of {results.reference_prevalence:.1%}",
            DESIGNS[TEMPORAL],
        ),
    }
    order = results.algorithms
    names = results.names
    rows = Rows.of([_name_of_the_mean(results), *marked(names).values()], ["Relative change"], 0.27)
    rows.shade(0)
    rows.shade(1 + order.index(results.answer.recommended), HIGHLIGHT)
    each = {(row.metric, row.algorithm): row for row in results.change_by_algorithm}
    for shift, (metric, (_, look)) in zip((-0.065, 0, 0.065), views.items(), strict=True):
        found = [results.change_intervals[metric], *(each[metric, name] for name in order)]
        rows.whiskers(0, [Number.of(change) for change in found], look, shift)
    rows.rule(0, 0)
    rows.panels[0].xaxis.set_major_formatter(PercentFormatter(1))
    legend(rows.figure, {text: key_to(look) for text, look in views.values()}, marks(names))
    return rows.figure


def basis_of_the_protocol(results: StudyResults) -> str:
    """Say on which patients the protocol's mean changes rest."""
    test = next(row for row in results.held_out if (row.design, row.split) == (RANDOM, "test"))
    return (
        f"The mean changes start from the {test.cases:,} cases of one random test split, and their intervals leave out"
        " the luck of that split. The report's sentences use all the patients that random splits held out."
    )


def _why_the_protocol_differs(results: StudyResults, metric: str) -> str | None:
    """Explain a protocol's change whose interval points another way than the change from all held-out patients."""
    protocol = results.change_intervals[metric]
    overall = results.answer.average_change[metric]
    if overall.direction == ("fell" if protocol.high < 0 else "rose" if protocol.low > 0 else "unclear"):
        return None
    start = fmean(row.mean for row in results.scores if (row.design, row.metric) == (RANDOM, metric))
    if f"{start:.3f}" == f"{overall.before:.3f}":
        reason = "its interval leaves out the luck of the random split"
    else:
        reason = f"it starts from one random test split alone, which happened to score {start:.3f}"
    return f"The protocol's figure for {label(metric)}, {protocol.estimate:{CHANGE}}, reads otherwise because {reason}."


def sentences(results: StudyResults) -> list[str]:
    """Say how the algorithms' average scores changed. The first sentence is the finding."""
    average = results.answer.average_change
    size = results.answer.training_size
    return [
        f"From the patients held out at random to {results.names.tested}, with prevalence held equal, the average"
        f" AUPRC {change_in_words(average['auprc_at_reference'])}.",
        *owed_to_size(average["auprc_at_reference"], size),
        f"The average AUROC {change_in_words(average['auroc'])}.",
        *owed_to_size(average["auroc"], size),
        *filter(None, (_why_the_protocol_differs(results, metric) for metric in METRICS)),
    ]
