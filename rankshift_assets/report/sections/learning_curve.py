"""The section on the learning curves: whether more cases would help, and what the designs' training sizes explain."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.selection.learning_curve import TrainingSize
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import label
from rankshift_assets.report.answer import AnswerResults
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import SPLITS, capital
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.size_sentences import would_more_cases_help

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "How do the algorithms gain from more cases?"
METHODS = (
    "For the learning curves, each algorithm was also fitted on subsamples of a random split's training patients, and"
    " set against that split's full-size fit on the same held-out patients. The loss was taken to fall with the square"
    " root of the number of training cases. That curve raised each score on which the recommendation rests to the"
    " training size of an exported model, and its error entered the bounds."
)


def curves(results: AnswerResults) -> "Figure":
    from matplotlib.figure import Figure

    from rankshift_assets.report.style import GREY, WIDTH, key_to, legend_of_algorithms, looks

    figure = Figure((WIDTH, 2.3))
    axes = figure.subplots()
    for name, look in looks(results.names).items():
        points = [row for row in results.learning_curve if row.algorithm == name]
        cases = [row.training_cases for row in points]
        axes.plot(cases, [row.score.estimate for row in points], **look)
        if name == results.answer.recommended:
            lows = [row.score.low for row in points]
            highs = [row.score.high for row in points]
            axes.fill_between(cases, lows, highs, color=GREY, alpha=0.15, linewidth=0)
    export_line: Json = {"color": GREY, "linestyle": ":"}
    if size := results.answer.training_size:
        axes.axvline(size.export, **export_line)
    axes.set(xscale="log", xlabel="Training cases", ylabel=capital(label(results.verdict.metric)))
    axes.set_xticks(cases, [f"{count:,}" for count in cases])
    axes.minorticks_off()
    legend_of_algorithms(figure, results.names, {"The export's size": key_to(export_line)})
    return figure


def measured(results: AnswerResults) -> Table:
    metric = capital(label(results.verdict.metric))
    rows = [
        {
            "Algorithm": results.names.cell(row.algorithm),
            "Training cases": row.training_cases,
            metric: Number.of(row.score),
        }
        for row in results.learning_curve
    ]
    return Table("The learning curves", rows, "On patients who were held out at random, with 95% intervals.")


def effects(results: AnswerResults, size: TrainingSize) -> Table:
    by_algorithm = {row.algorithm: row for row in size.algorithms}
    in_order = [by_algorithm[row.algorithm] for row in results.answer.algorithms]
    rows = [
        {
            "Algorithm": results.names.cell(row.algorithm),
            "With twice the cases": Number.of(row.from_doubling, "+.3f"),
            "Between the two splits": Number.of(row.between_designs, "+.3f"),
        }
        for row in in_order
    ]
    note = (
        f"The first change is from {size.export:,} training cases to {2 * size.export:,}, which is past what was"
        f" measured. The second is from the random split's {size.random:,} to the {size.compared:,} of the"
        f" {SPLITS[results.verdict.target].lower()}. Both have 95% intervals."
    )
    return Table(f"The change in {label(results.verdict.metric)} that training size alone makes", rows, note)


def section(results: AnswerResults) -> Section | None:
    if not (size := results.answer.training_size):
        return None
    metric = results.verdict.metric
    finding, *detail = would_more_cases_help(size, results.answer.recommended, metric, results.names)
    caption = (
        f"Each algorithm's {label(metric)} against the number of cases that it learnt from. The patients were held out"
        " at random, so this shows the effect of size alone, and not which algorithm holds on other patients. The band"
        " is the recommended algorithm's 95% interval. All algorithms learnt from the same subsamples, so they share"
        " the luck of each."
    )
    return Section(
        TITLE,
        finding,
        detail,
        figures={"learning_curve": Drawing(caption, lambda: curves(results))},
        tables={"size_effects": effects(results, size)},
        files={"learning_curve": measured(results)},
        methods=METHODS,
    )
