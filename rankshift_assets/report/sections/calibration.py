"""The section on calibration: whether the outcomes happen as often as a model's risks predict."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.measures import ClinicalMeasures
from rankshift_assets.report.cautions import miscalibration, outcomes_per_hundred
from rankshift_assets.report.cells import UNDEFINED, Number, Table
from rankshift_assets.report.evaluated_model import EvaluatedModel
from rankshift_assets.report.names import DisplayNames, design_cell, proper
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sections import subgroups

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TITLE = "Are the risks well calibrated?"
NO_SLOPE = "the risks are constant, separate the outcomes perfectly, or are too far off for a fit"


def calibration(clinical: Clinical, names: DisplayNames = proper) -> Table:
    """Return the table of every algorithm's calibration slope, intercept, O/E, Brier score and log loss, by design."""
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
        for row in clinical.clinical
    ]
    note = "Ideal: slope 1, intercept 0, observed over expected (O/E) 1. No recalibration."
    if any(math.isnan(row.slope.estimate) or math.isnan(row.intercept.estimate) for row in clinical.clinical):
        note += f" {UNDEFINED}: {NO_SLOPE}."
    return Table("Calibration of every model on each design's test patients", rows, note)


def _draw_risk_by_outcome(axes: "Axes", measures: ClinicalMeasures) -> None:
    """Draw two box plots of a model's predicted risks: for the cases without the outcome, and for the others."""
    for row, outcome in enumerate(("negatives", "positives")):
        lowest, low, median, high, highest = measures.risk_quantiles[outcome]
        axes.hlines([row, row], [lowest, low], [highest, high], "black", linewidth=[0.7, 4])
        axes.plot(median, row, "|", color="white", markersize=4)
    axes.set(ylim=(-0.6, 1.6), xlabel="Predicted risk")
    axes.set_yticks([0, 1], ["Negatives", "Positives"])


def _draw_calibration(model: EvaluatedModel) -> "Figure":
    """Draw the calibration curve, confidence band and risks of `model`, with the other models' curves in grey."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import BAND, GREY, WIDTH, curve_styles, legend_of_curves

    figure = Figure((WIDTH, 2.55))
    styles = curve_styles(model.names)
    axes, risk_axes = figure.subplots(2, sharex=True, height_ratios=[6, 1])
    for algorithm, row in model.tested_measures.items():
        line = row.calibration_curve
        axes.plot(line.risk, line.observed, **styles[algorithm])
    ideal = {"color": GREY, "linewidth": 0.7, "linestyle": "--"}
    axes.plot([0, 1], [0, 1], **ideal)
    measures = model.tested_measures[model.algorithm]
    curve = measures.calibration_curve
    if curve.low and curve.high:
        axes.fill_between(curve.risk, curve.low, curve.high, **BAND)
    right = max(*curve.risk, measures.risk_quantiles["positives"][-1])
    top = max(value for value in [right, *(curve.high or [])] if math.isfinite(value))
    axes.set(xlim=(0, min(1.05 * right, 1)), ylim=(0, min(1.05 * top, 1)), ylabel="Observed risk")
    _draw_risk_by_outcome(risk_axes, measures)
    for axis in (risk_axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    legend_of_curves(figure, model.names)
    return figure


def section(model: EvaluatedModel) -> Section:
    checks = model.checks
    name = model.names(model.algorithm)
    patients = model.names.tested
    text = []
    if "miscalibrated" in checks.faults:
        fault = miscalibration(checks, with_advice=model.gives_advice, class_weights=model.class_weights)
        answer = f"No: on {patients} {name} {fault}"
    else:
        answer = f"On {patients} as a whole, {name} is not clearly miscalibrated."
        text.append(outcomes_per_hundred(checks))
        faults = [fault for fault in model.clinical.subgroup_faults if fault.algorithm == model.algorithm]
        if any(fault.metric != "auroc" for fault in faults):
            answer += f" It is miscalibrated in some subgroups: see '{subgroups.TITLE}'"
    if not math.isfinite(checks.slope.estimate):
        text.append(f"It has no calibration slope: {NO_SLOPE}.")
    elif not checks.slope_is_off:
        slope = Number.of(checks.slope, ".2f")
        text.append(f"The calibration slope is {slope}, and is ideally 1.")
    figures = {}
    curve = model.tested_measures[model.algorithm].calibration_curve
    curve_points = [observed for observed in curve.observed if math.isfinite(observed)]
    if len(curve_points) > 1:
        caption = (
            f"Smoothed calibration curve of {name} on {patients}, with its 95% band. Below the dashed line, the risks"
            " are too high. The boxes span the 10th to 90th percentiles of risk."
        )
        figures["calibration"] = Drawing(caption, lambda: _draw_calibration(model))
    else:
        text.append("Its risks lie too close together for a curve to be drawn.")
    files = {"calibration": calibration(model.clinical, model.names)}
    return Section(TITLE, answer, text, figures=figures, files=files)
