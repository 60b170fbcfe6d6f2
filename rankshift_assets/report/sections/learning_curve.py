"""The section on the learning curves: whether more training cases would help, and how much training size explains."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.selection.learning_curve import TrainingSize
from rankshift_assets.analysis.selection.recommendation import VerdictFindings
from rankshift_assets.metrics import label
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import SPLITS, capital, names_in
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.size_sentences import would_more_cases_help

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Would more cases help?"
METHODS = (
    "Each algorithm was also trained on an eighth, a quarter and a half of a random split's training patients. Learning"
    " curves were fitted to those scores, with a shortfall proportional to one over the square root of the training"
    " size. The scores behind the regret and the recommendation were adjusted along those curves to the size of a"
    " final model, and the error of that adjustment entered the bounds."
)


def curves(selection: VerdictFindings) -> "Figure":
    """Draw each algorithm's score against its number of training cases, with a band for the recommended algorithm."""
    from matplotlib.figure import Figure

    from rankshift_assets.report.style import BAND, GREY, WIDTH, curve_styles, legend_of_curves

    names = names_in(selection.findings, selection.verdict)
    figure = Figure((WIDTH, 1.7))
    axes = figure.subplots()
    for algorithm, style in curve_styles(names).items():
        curve = [point for point in selection.learning_curve if point.algorithm == algorithm]
        cases = [point.training_cases for point in curve]
        axes.plot(cases, [point.score.estimate for point in curve], **style)
        if algorithm == names.recommended:
            lows = [point.score.low for point in curve]
            highs = [point.score.high for point in curve]
            axes.fill_between(cases, lows, highs, **BAND)
    if size := selection.findings.training_size:
        axes.axvline(size.export, color=GREY, linestyle=":")
    axes.set(xscale="log", xlabel="Training cases", ylabel=capital(label(selection.verdict.metric)))
    axes.set_xticks(cases, [f"{count:,}" for count in cases])
    axes.minorticks_off()
    legend_of_curves(figure, names)
    return figure


def _curve_points(comparison: Comparison) -> Table:
    metric = capital(label(comparison.metric))
    rows = [
        {
            "Algorithm": comparison.names.cell(point.algorithm),
            "Training cases": point.training_cases,
            metric: Number.of(point.score),
        }
        for point in comparison.selection.learning_curve
    ]
    return Table(
        "Each algorithm's learning curve", rows, "On patients who were held out at random, with 95% intervals."
    )


def _size_effects(comparison: Comparison, size: TrainingSize) -> Table:
    """Return the table of how much each algorithm's score changes with the number of training cases alone."""
    effects = {row.algorithm: row for row in size.algorithms}
    rows = [
        {
            "Algorithm": comparison.names.cell(row.algorithm),
            "With twice the cases": Number.of(effects[row.algorithm].from_doubling, "+.3f"),
            "Between the two splits": Number.of(effects[row.algorithm].between_designs, "+.3f"),
        }
        for row in comparison.recommendation.algorithms
    ]
    note = (
        f"The first change is from {size.export:,} training cases to {2 * size.export:,}, which is past what was"
        f" measured. The second is from the random split's {size.random:,} to the {size.compared:,} of the"
        f" {SPLITS[comparison.verdict.target].lower()}. Both have 95% intervals."
    )
    return Table(f"The change in {label(comparison.metric)} that training size alone makes", rows, note)


def section(comparison: Comparison, study: StudySummary) -> Section | None:
    size = comparison.recommendation.training_size
    if not size:
        return None
    algorithm = comparison.recommendation.recommended
    margin = comparison.verdict.margin
    finding, *detail = would_more_cases_help(size, algorithm, comparison.metric, comparison.names, margin)
    caption = (
        "Learning curves on patients held out at random, with a 95% band. The dotted line marks the training size of an"
        " exported model."
    )
    return Section(
        TITLE,
        finding,
        detail,
        figures={"learning_curve": Drawing(caption, lambda: curves(comparison.selection))},
        files={"size_effects": _size_effects(comparison, size), "learning_curve": _curve_points(comparison)},
        methods=METHODS,
    )
