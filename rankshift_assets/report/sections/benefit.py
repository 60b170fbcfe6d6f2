"""The section on whether acting on a model's risks would do more good than harm, and how many alerts it would raise."""

import math
from typing import TYPE_CHECKING

import numpy as np

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.clinical.performance_checks import LEAST_BENEFIT
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Table
from rankshift_assets.report.clinical_sentences import (
    alert_sentences,
    alerts_per_1000,
    main_alert,
    percent,
    share_in_words,
)
from rankshift_assets.report.evaluated_model import EvaluatedModel
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.small_groups import alert_cells, masking_note
from rankshift_assets.report.thresholds_table import threshold_rows, thresholds_note, thresholds_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Would acting on the risks help, and at what workload?"
FEWEST_CURVE_POINTS = 3
"""The ROC and precision-recall curves are drawn only if some model's curve has at least this many points."""
ALERT_LINE: Json = {"color": "#D55E00", "linewidth": 0.8}


def _draw_decision_curves(model: EvaluatedModel, alert: AlertRates) -> "Figure":
    """Draw each model's net benefit by risk threshold, beside treating all and none, with a line at that of `alert`."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import GREY, WIDTH, curve_styles, key_to, legend_of_curves

    prevalence = model.checks.prevalence
    styles = curve_styles(model.names)
    figure = Figure((WIDTH, 2.4))
    axes = figure.subplots()
    for algorithm, measures in model.tested_measures.items():
        curve = measures.decision_curve
        net_benefit = 1000 * np.array(curve.net_benefit)
        axes.plot(curve.threshold, net_benefit, **styles[algorithm])
    treat_all: Json = {"color": GREY, "linestyle": "--"}
    treat_none: Json = {"color": GREY, "linestyle": ":"}
    right = min(max(1.5 * max(model.thresholds), 1.1 * alert.threshold), 0.999)
    threshold = np.linspace(0, right, 200)
    axes.plot(threshold, 1000 * (prevalence - (1 - prevalence) * threshold / (1 - threshold)), **treat_all)
    axes.axhline(0, **treat_none)
    axes.set(xlim=(0, right), ylim=(-150 * prevalence, 1050 * prevalence))
    axes.set(xlabel="Risk threshold", ylabel="Net benefit per 1,000")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda share, _: percent(share))
    axes.axvline(alert.threshold, **ALERT_LINE)
    entries = {"Treat all": treat_all, "Treat none": treat_none, f"Risk of {percent(alert.threshold)}": ALERT_LINE}
    legend_of_curves(figure, model.names, {label: key_to(style) for label, style in entries.items()})
    return figure


def _draw_operating_curves(model: EvaluatedModel, alert: AlertRates) -> "Figure":
    """Draw every tested model's ROC and precision-recall curves, with a ring at the threshold of `alert`."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import GREY, WIDTH, curve_styles, key_to, legend_of_curves

    prevalence = model.checks.prevalence
    styles = curve_styles(model.names)
    figure = Figure((WIDTH, 4.2))
    roc, precision_recall = figure.subplots(2)
    for curve in model.clinical.curves:
        style = styles[curve.algorithm]
        roc.plot([0, *np.subtract(1, curve.specificity), 1], [0, *curve.sensitivity, 1], **style)
        precision_recall.plot([*curve.sensitivity, 1], [*curve.ppv, prevalence], **style)
    chance = {"color": GREY, "linestyle": "--", "linewidth": 0.7}
    roc.plot([0, 1], [0, 1], **chance)
    precision_recall.axhline(prevalence, **chance)
    entries = {"Chance": key_to(chance)}
    if math.isfinite(alert.ppv.estimate):
        ring = ALERT_LINE | {"marker": "o", "markersize": 9, "fillstyle": "none", "linestyle": "", "zorder": 4}
        roc.plot(1 - alert.specificity.estimate, alert.sensitivity.estimate, **ring)
        precision_recall.plot(alert.sensitivity.estimate, alert.ppv.estimate, **ring)
        entries[f"Risk of {percent(alert.threshold)}"] = key_to(ring)
    roc.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="1 - specificity", ylabel="Sensitivity")
    top = min(precision_recall.get_ylim()[1], 1.02)
    precision_recall.set(xlim=(0, 1), ylim=(0, top), xlabel="Sensitivity", ylabel="PPV")
    for axis in (roc.xaxis, roc.yaxis, precision_recall.xaxis, precision_recall.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _: percent(share))
    legend_of_curves(figure, model.names, entries)
    return figure


def _percentages(thresholds: list[str], conjunction: str) -> str:
    return listed([percent(threshold) for threshold in thresholds], conjunction)


def benefit_in_words(model: EvaluatedModel) -> list[str]:
    """Return sentences on the thresholds at which acting on the model beats both treating all and treating none.

    Each threshold is named once: its gain is clear, or is smaller than the net benefit's margin of error, or is too
    small to matter.
    """
    gains = model.checks.added_benefit
    net_benefits = model.tested_measures[model.algorithm].net_benefit
    clear = []
    uncertain = []
    useless = []
    for threshold, gain in gains.items():
        if gain <= LEAST_BENEFIT * model.checks.prevalence:
            useless.append(threshold)
        elif gain <= net_benefits[threshold].estimate - net_benefits[threshold].low:
            uncertain.append(threshold)
        else:
            clear.append(threshold)
    opening = f"on {model.names.tested}, acting on {model.names(model.algorithm)} at a risk threshold of"
    if clear:
        text = [f"Yes: {opening} {_percentages(clear, 'or')} did better than treating all or none."]
        if uncertain:
            text.append(f"At {_percentages(uncertain, 'and')} the gain is uncertain.")
    elif uncertain:
        thresholds = _percentages(uncertain, "or")
        text = [f"Cannot tell: {opening} {thresholds} may beat treating all or none, but the gain is uncertain."]
    else:
        return [f"No: {opening} {_percentages(useless, 'or')} hardly beats treating all or none."]
    if useless:
        text.append(f"At {_percentages(useless, 'and')} it gained little or did harm.")
    return text


def _range_in_words(lowest: str, highest: str) -> str:
    return lowest if lowest == highest else f"{lowest} to {highest}"


def _range_over_periods(model: EvaluatedModel, alert: AlertRates) -> list[str]:
    """Return a sentence on how the workload and the false alerts varied between periods, if all have figures."""
    periods = [
        row
        for row in model.clinical.alerts_by_period
        if row.algorithm == alert.algorithm and row.threshold == alert.threshold
    ]
    if not periods or any(math.isnan(row.ppv.estimate) for row in periods):
        return []
    periods.sort(key=lambda row: row.alerts_per_1000.estimate)
    false_shares = [1 - row.ppv.estimate for row in periods]
    workload = _range_in_words(alerts_per_1000(periods[0]), alerts_per_1000(periods[-1]))
    false_share = _range_in_words(share_in_words(min(false_shares)), share_in_words(max(false_shares)))
    return [f"Over the separate periods it raised {workload} alerts in 1,000 cases, of which {false_share} were false."]


def _alerts_of_all_algorithms(model: EvaluatedModel) -> dict[str, Table]:
    """Return the tables of every algorithm's alerts, on the test patients and period by period, by file name."""
    names = model.names
    rows = []
    for algorithm in dict.fromkeys(row.algorithm for row in model.clinical.alerts):
        rows += [{"Algorithm": names.cell(algorithm)} | row for row in threshold_rows(model.clinical, algorithm)]
    note = thresholds_note(model.clinical, rows)
    files = {"alerts": Table(f"Alerts of every algorithm on {names.tested}", rows, note)}
    by_period = [
        {"Period": model.periods[row.design], "Algorithm": names.cell(row.algorithm)} | alert_cells(row)
        for row in model.clinical.alerts_by_period
    ]
    if by_period:
        files["alerts_by_period"] = Table(
            "Alerts by period, each with a model fitted before it", by_period, masking_note(by_period)
        )
    return files


def section(model: EvaluatedModel) -> Section:
    clinical = model.clinical
    patients = model.names.tested
    alert = main_alert(clinical, model.checks)
    answer, *text = benefit_in_words(model)
    text += alert_sentences(clinical, model.checks)
    text += _range_over_periods(model, alert)
    if not clinical.chosen_alerts:
        text.append("Which threshold is right is a clinical judgement: set yours with analysis.alert.")
    caption = f"Net benefit on {patients}. Higher is better."
    figures = {"decision_curves": Drawing(caption, lambda: _draw_decision_curves(model, alert))}
    if any(len(curve.ppv) >= FEWEST_CURVE_POINTS for curve in clinical.curves):
        caption = f"ROC and precision-recall curves on {patients}, in steps of ten outcomes or more."
        figures["curves"] = Drawing(
            caption, lambda: _draw_operating_curves(model, alert), fold_title="ROC and precision-recall curves"
        )
    table = thresholds_table(f"{model.names.heading(model.algorithm)} on {patients}, by threshold", clinical, alert)
    return Section(
        TITLE,
        answer,
        text,
        figures=figures,
        tables={"alerts_recommended": table},
        files=_alerts_of_all_algorithms(model),
    )
