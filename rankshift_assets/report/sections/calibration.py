"""The section on whether the predicted risks come true."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.measures import ClinicalMeasures
from rankshift_assets.report.cautions import miscalibration, outcomes_per_hundred
from rankshift_assets.report.cells import UNDEFINED, Number, Table
from rankshift_assets.report.judged import JudgedModel
from rankshift_assets.report.names import DisplayNames, design_cell, proper
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sections import subgroups

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TITLE = "Do the predicted risks come true?"
NO_SLOPE = "the risks are constant, part the outcomes fully, or are too far off for a fit"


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
    note = "Ideal: slope 1, intercept 0, observed over expected (O/E) 1. No recalibration."
    if any(math.isnan(row.slope.estimate + row.intercept.estimate) for row in results.clinical):
        note += f" {UNDEFINED}: {NO_SLOPE}."
    return Table("Calibration of every algorithm", rows, note)


def _risk_by_outcome(axes: "Axes", own: ClinicalMeasures) -> None:
    for row, quantiles in enumerate((own.risk_quantiles["negatives"], own.risk_quantiles["positives"])):
        lowest, low, median, high, highest = quantiles
        axes.hlines([row, row], [lowest, low], [highest, high], "black", linewidth=[0.7, 5])
        axes.plot(median, row, "|", color="white", markersize=4)
    axes.set(ylim=(-0.6, 1.6), xlabel="Predicted risk")
    axes.set_yticks([0, 1], ["Without", "With"])


def calibration_plot(results: JudgedModel, own: ClinicalMeasures) -> "Figure":
    """Draw every algorithm's curve on the latest patients, with the band and the spread of risks of `own`."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import GREY, WIDTH, key_to, legend_of_algorithms, looks

    figure = Figure((WIDTH, 3.2))
    look = looks(results.names)
    curve = own.calibration_curve
    axes, strip = figure.subplots(2, sharex=True, height_ratios=[6, 1])
    for at, (name, row) in enumerate(results.measured(results.target).items()):
        line = row.calibration_curve
        alpha = 1 if row is own else 0.6
        axes.plot(line.risk, line.observed, **look[name], alpha=alpha, markevery=(0.03 * (at % 8), 0.25))
    ideal = {"color": GREY, "linewidth": 0.7, "linestyle": "--"}
    axes.plot([0, 1], [0, 1], **ideal)
    entries: dict[str, Artist] = {"Ideal": key_to(ideal)}
    if curve.low and curve.high:
        entries["95% band"] = axes.fill_between(curve.risk, curve.low, curve.high, color=GREY, alpha=0.2, linewidth=0)
    right = max(*curve.risk, own.risk_quantiles["positives"][-1])
    top = max(filter(math.isfinite, [right, *(curve.high or [])]))
    axes.set(xlim=(0, min(1.05 * right, 1)), ylim=(0, min(1.05 * top, 1)), ylabel="Share with the outcome")
    _risk_by_outcome(strip, own)
    for axis in (strip.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    legend_of_algorithms(figure, results.names, entries)
    return figure


def section(results: JudgedModel) -> Section:
    checks = results.checks
    names = results.names
    name = names(checks.algorithm)
    own = results.measured(results.target)[checks.algorithm]
    if "miscalibrated" in checks.faults:
        answer = f"No: on {results.names.tested} {name} {miscalibration(checks)}"
        text = []
    else:
        answer = f"Over all {results.names.tested}, the risks of {name} show no error that is both large and clear."
        text = [outcomes_per_hundred(checks)]
        if any(fault.algorithm == checks.algorithm and fault.metric != "auroc" for fault in results.subgroup_faults):
            answer += f" In part of them they do: see '{subgroups.TITLE}'"
    if not math.isfinite(checks.slope.estimate):
        text.append(f"It has no calibration slope: {NO_SLOPE}.")
    elif not checks.slope_is_off:
        slope = Number.of(checks.slope, ".2f")
        text.append(f"The calibration slope is {slope}: under 1 risks are too extreme, and over 1 too close together.")
    figures = {}
    if sum(map(math.isfinite, own.calibration_curve.observed)) > 1:
        caption = (
            f"Calibration on {results.names.tested} (LOWESS). Under the dashed line risks are too high. The band is"
            f" that of {name}, as are the risks of cases with and without the outcome (10th to 90th percentile,"
            " quartiles)."
        )
        figures["calibration"] = Drawing(caption, lambda: calibration_plot(results, own))
    else:
        text.append("Its risks lie too close together for a curve to be drawn.")
    return Section(TITLE, answer, text, figures, files={"calibration": calibration(results, names)})
