"""The section on whether performance fell from the random split to the split by time."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.metrics.scores import label
from rankshift_assets.analysis.shift.relative_change import RelativeChanges
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import CHANGE, Number, Table
from rankshift_assets.report.names import DisplayNames, proper
from rankshift_assets.report.points import change_in_words
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import NEW_PATIENTS
from rankshift_assets.schemas import RANDOM, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Did performance fall?"


def _name_of_the_mean(results: RelativeChanges) -> str:
    """One that no algorithm has."""
    taken, name = {row.algorithm for row in results.change_by_algorithm}, "Mean of all"
    while name in taken:
        name = f"{name} {len(taken)}"
    return name


def changes(results: RelativeChanges, names: DisplayNames = proper) -> Table:
    rows: dict[str, Json] = {}
    mean = {label(metric): Number.of(found, CHANGE) for metric, found in results.change_intervals.items()}
    for found in results.change_by_algorithm:
        row = rows.setdefault(found.algorithm, {"Algorithm": names.cell(found.algorithm)})
        row[label(found.metric)] = Number.of(found, CHANGE)
    title = "Relative change from the random test split to the latest patients"
    return Table(title, [{"Algorithm": _name_of_the_mean(results)} | mean, *rows.values()])


def three_views(results: StudyResults) -> "Figure":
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
    order, names = results.algorithms, results.names
    rows = Rows.of([_name_of_the_mean(results), *marked(names).values()], ["Relative change"], 0.27)
    rows.shade(0)
    rows.shade(1 + order.index(results.the_answer.recommended), HIGHLIGHT)
    each = {(row.metric, row.algorithm): row for row in results.change_by_algorithm}
    for shift, (metric, (_, look)) in zip((-0.065, 0, 0.065), views.items(), strict=True):
        found = [results.change_intervals[metric], *(each[metric, name] for name in order)]
        rows.whiskers(0, [Number.of(change) for change in found], look, shift)
    rows.rule(0, 0)
    rows.panels[0].xaxis.set_major_formatter(PercentFormatter(1))
    legend(rows.figure, {text: key_to(look) for text, look in views.values()}, marks(names))
    return rows.figure


def section(results: StudyResults) -> Section:
    answer, names = results.the_answer, results.names
    caption = (
        "Three views of the change from the random test split alone, with 95% intervals. One such split can be lucky,"
        " so take a rise or a fall from the text and not from here. AUPRC rises when the outcome becomes more common."
        " Dividing it by the prevalence over-corrects, and can show a loss where there is none. Only the third view"
        " holds prevalence equal, though not the case mix."
    )
    own, average = answer.fitness[0].own_change, answer.average_change
    finding = [
        f"From the random split's held-out patients to the latest ones, the AUROC of {names(answer.recommended)}"
        f" {change_in_words(own)}."
    ]
    text = [f"Their AUPRC at equal prevalence {change_in_words(average['auprc_at_reference'])}."]
    of_all = f"The average AUROC of all the algorithms {change_in_words(average['auroc'])}."
    if own.direction == average["auroc"].direction:
        text.insert(0, of_all)
    else:
        finding.append(of_all)
    return Section(
        TITLE,
        " ".join(finding),
        [*text, NEW_PATIENTS] if results.has_returning_patients else text,
        {"prevalence": Drawing(caption, lambda: three_views(results))},
        {"changes": changes(results, names)},
    )
