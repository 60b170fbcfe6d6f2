"""The section on whether the predicted risks come true."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.measures import CalibrationCurve, Clinical, ClinicalMeasures
from rankshift_assets.report.cautions import miscalibration, outcomes_per_hundred
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import SPLITS, DisplayNames, design_cell, proper
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.schemas import MAIN_DESIGNS, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TITLE = "Do the predicted risks come true?"


def calibration(results: Clinical, names: DisplayNames = proper) -> Table:
    rows = [
        {
            "Design": design_cell(row.design),
            "Algorithm": names.cell(row.algorithm),
            "Slope": Number.of(row.slope, ".2f"),
            "Intercept": Number.of(row.intercept, ".2f"),
            "O/E": Number.of(row.observed_over_expected, ".2f"),
            "Brier score": Number.of(row.brier),
            "Log loss": Number(row.log_loss),
        }
        for row in results.clinical
    ]
    return Table("Calibration", rows, "Ideal: slope 1, intercept 0, observed over expected (O/E) 1. No recalibration.")


def _is_drawn(curve: CalibrationCurve) -> bool:
    return sum(map(math.isfinite, curve.observed)) > 1


def _frame(axes: "Axes", curves: list[CalibrationCurve], *, with_band: bool) -> None:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from rankshift_assets.report.style import GREY

    values = [value for curve in curves for value in (*curve.risk, *curve.observed)]
    if with_band:
        values += [value for curve in curves for value in curve.high or []]
    top = min(1, 1.05 * max(filter(math.isfinite, values), default=1))
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7, linestyle="--")
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk", ylabel="Share with the outcome")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if top > 0.05 else 1))


def of_the_recommended(own: ClinicalMeasures, names: DisplayNames) -> "Figure":
    from matplotlib.figure import Figure

    from rankshift_assets.report.style import DESIGNS, GREY, WIDTH, key_to, legend, title_of

    figure, curve, colour = Figure((WIDTH, 2.9)), own.calibration_curve, DESIGNS[TEMPORAL]["color"]
    axes = figure.subplots()
    _frame(axes, [curve], with_band=True)
    (line,) = axes.plot(curve.risk, curve.observed, color=colour, linewidth=1.5)
    entries: dict[str, Artist] = {"Observed": line, "Ideal": key_to({"color": GREY, "linestyle": "--"})}
    if curve.low and curve.high:
        entries["95% band"] = axes.fill_between(curve.risk, curve.low, curve.high, color=colour, alpha=0.2, linewidth=0)
    axes.set_title(title_of(names.heading(own.algorithm), 2.8))
    legend(figure, entries)
    return figure


def of_all(results: StudyResults) -> "Figure":
    from matplotlib.figure import Figure

    from rankshift_assets.report.style import WIDTH, legend_of_algorithms, looks

    figure, look = Figure((WIDTH, 4.8)), looks(results.names)
    for axes, design in zip(figure.subplots(2), MAIN_DESIGNS, strict=True):
        _frame(axes, [row.calibration_curve for row in results.clinical], with_band=False)
        axes.set_title(SPLITS[design])
        for at, (name, row) in enumerate(results.measured(design).items()):
            curve = row.calibration_curve
            axes.plot(curve.risk, curve.observed, **look[name], markevery=slice(at % 10, None, 10))
    legend_of_algorithms(figure, results.names)
    return figure


def section(results: StudyResults) -> Section:
    fitness, names = results.answer.fitness[0], results.names
    name, own = names(fitness.algorithm), results.measured(TEMPORAL)[fitness.algorithm]
    if "miscalibrated" in fitness.faults:
        answer, text = f"No: on the latest patients {name} {miscalibration(fitness)}", []
    else:
        answer = f"On the latest patients the risks of {name} show no error that is both large and clear."
        text = [outcomes_per_hundred(fitness)]
    if math.isfinite(fitness.slope.estimate):
        slope = Number.of(fitness.slope, ".2f")
        text.append(f"The calibration slope is {slope}: under 1 risks are too extreme, and over 1 too close together.")
    figures = {}
    if _is_drawn(own.calibration_curve):
        caption = (
            f"Calibration of {name} on the latest patients (LOWESS, mean over seeds). Under the dashed line its risks"
            " are too high, and above it too low. The band holds for each risk by itself."
        )
        figures["calibration_recommended"] = Drawing(caption, lambda: of_the_recommended(own, names))
    else:
        text.append("Its risks lie too close together for a curve to be drawn.")
    caption = "Calibration of every algorithm (LOWESS, mean over seeds). On the dashed line, predicted risks come true."
    if not all(_is_drawn(row.calibration_curve) for row in results.clinical):
        caption += " A model whose risks lie too close together has no curve."
    figures["calibration"] = Drawing(caption, lambda: of_all(results))
    return Section(TITLE, answer, text, figures, {"calibration": calibration(results, names)})
