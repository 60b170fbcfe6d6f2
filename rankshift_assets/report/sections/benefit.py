"""The section on whether acting on the risks would do more good than harm, and what workload it brings."""

import math
from typing import TYPE_CHECKING

import numpy as np

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.clinical.performance_checks import LEAST_BENEFIT, PerformanceChecks
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.clinical_sentences import alert_sentences, named_alert, percent, share_in_words
from rankshift_assets.report.judged import JudgedModel
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.small_groups import alert_cells, joined, masking_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Would acting on the risks help, and at what workload?"
FEWEST_CURVE_POINTS = 3
PREDICTIVE_VALUES = "PPV is the share of alerts that are true. NPV is the share of other cases without the outcome."


def per_thousand(benefit: Interval) -> Number:
    return Number(1000 * benefit.estimate, ".1f", 1000 * benefit.low, 1000 * benefit.high)


def _row(results: JudgedModel, rates: AlertRates) -> Json:
    """Return a threshold's cells on the latest patients. Net benefit is known at the study's own thresholds."""
    benefit = results.measured(results.target)[rates.algorithm].net_benefit.get(f"{rates.threshold:g}")
    cells = alert_cells(rates)
    if benefit and math.isfinite(rates.alerts_per_1000.estimate):
        cells["Net benefit per 1,000"] = per_thousand(benefit)
    return cells


def _table(title: str, rows: list[Json]) -> Table:
    return Table(title, rows, joined(PREDICTIVE_VALUES, masking_note(rows)))


def decision_curves(results: JudgedModel, prevalence: float) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import GREY, WIDTH, key_to, legend_of_algorithms, looks

    look = looks(results.names)
    figure = Figure((WIDTH, 2.4))
    axes = figure.subplots()
    right = min(1.5 * max(results.thresholds), 0.999)
    for at, (name, row) in enumerate(results.measured(results.target).items()):
        curve = row.decision_curve
        axes.plot(curve.threshold, 1000 * np.array(curve.net_benefit), **look[name], markevery=(0.03 * (at % 8), 0.25))
    treat_all: Json = {"color": GREY, "linestyle": "--"}
    treat_none: Json = {"color": GREY, "linestyle": ":"}
    threshold = np.linspace(0, right, 200)
    axes.plot(threshold, 1000 * (prevalence - (1 - prevalence) * threshold / (1 - threshold)), **treat_all)
    axes.axhline(0, **treat_none)
    axes.set(xlim=(0, right), ylim=(-150 * prevalence, 1050 * prevalence))
    axes.set(xlabel="Risk at which one acts", ylabel="Net benefit per 1,000")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda share, _: percent(share))
    legend_of_algorithms(figure, results.names, {"Treat all": key_to(treat_all), "Treat none": key_to(treat_none)})
    return figure


def operating_curves(results: JudgedModel, named: AlertRates, prevalence: float) -> "Figure":
    """Draw the ROC and precision-recall curves, with a ring at the threshold that the text names."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import GREY, WIDTH, key_to, legend_of_algorithms, looks

    look = looks(results.names)
    figure = Figure((WIDTH, 4.2))
    roc, precision_recall = figure.subplots(2)
    for at, curve in enumerate(results.curves):
        style = look[curve.algorithm] | {"markevery": (0.03 * (at % 8), 0.25)}
        roc.plot([0, *np.subtract(1, curve.specificity), 1], [0, *curve.sensitivity, 1], **style)
        precision_recall.plot([*curve.sensitivity, 1], [*curve.ppv, prevalence], **style)
    chance = {"color": GREY, "linestyle": "--", "linewidth": 0.7}
    roc.plot([0, 1], [0, 1], **chance)
    precision_recall.axhline(prevalence, **chance)
    entries = {"Chance": key_to(chance)}
    if math.isfinite(named.ppv.estimate):
        ring = {"color": "#D55E00", "marker": "o", "markersize": 9, "fillstyle": "none", "linestyle": "", "zorder": 4}
        roc.plot(1 - named.specificity.estimate, named.sensitivity.estimate, **ring)
        precision_recall.plot(named.sensitivity.estimate, named.ppv.estimate, **ring)
        entries[f"Risk of {percent(named.threshold)}"] = key_to(ring)
    roc.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="1 - specificity", ylabel="Sensitivity")
    top = min(precision_recall.get_ylim()[1], 1.02)
    precision_recall.set(xlim=(0, 1), ylim=(0, top), xlabel="Sensitivity", ylabel="PPV")
    for axis in (*(axes.xaxis for axes in figure.axes), *(axes.yaxis for axes in figure.axes)):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _: percent(share))
    legend_of_algorithms(figure, results.names, {**entries})
    return figure


def _risks(thresholds: list[str], last: str) -> str:
    return listed([percent(threshold) for threshold in thresholds], last)


def _benefit(results: JudgedModel, checks: PerformanceChecks) -> list[str]:
    gains = checks.added_benefit
    who = f"acting where {results.names(checks.algorithm)} gives a risk of at least"
    if not (good := [cut for cut, gain in gains.items() if gain > LEAST_BENEFIT * checks.prevalence]):
        return [f"No: on {results.names.tested}, {who} {_risks(list(gains), 'or')} hardly beats treating all, or none."]
    text = [f"On {results.names.tested}, {who} {_risks(good, 'or')} did better than treating all, or none."]
    own = results.measured(results.target)[checks.algorithm].net_benefit
    if unsure := [cut for cut in good if gains[cut] <= own[cut].estimate - own[cut].low]:
        text[0] += f" At {_risks(unsure, 'and')} the gain may be chance."
    if poor := [cut for cut in gains if cut not in good]:
        text.append(f"At {_risks(poor, 'and')} it gained little, or did harm.")
    return text


def _over_periods(results: JudgedModel, named: AlertRates) -> list[str]:
    rows = [
        row for row in results.alerts_by_period if (row.algorithm, row.threshold) == (named.algorithm, named.threshold)
    ]
    if not rows or any(math.isnan(row.ppv.estimate) for row in rows):
        return []
    workload = [row.alerts_per_1000.estimate for row in rows]
    false = [1 - row.ppv.estimate for row in rows]
    return [
        f"From period to period the alerts ran from {min(workload):.3g} to {max(workload):.3g} in 1,000 cases, and the"
        f" false ones from {share_in_words(min(false))} to {share_in_words(max(false))}."
    ]


def section(results: JudgedModel) -> Section:
    checks = results.checks
    names = results.names
    named = named_alert(results, checks)
    (answer, *text) = _benefit(results, checks)
    text += [*alert_sentences(results, checks), *_over_periods(results, named)]
    if not results.chosen_alerts:
        text.append("Which threshold is right is a clinical judgement: set yours with analysis.alert.")
    caption = (
        f"Net benefit on {results.names.tested}: outcomes caught, less the weighted false alerts. Higher is better."
    )
    figures = {"decision_curves": Drawing(caption, lambda: decision_curves(results, checks.prevalence))}
    if any(len(curve.ppv) >= FEWEST_CURVE_POINTS for curve in results.curves):
        caption = f"ROC and precision-recall curves on {results.names.tested}, in steps of ten outcomes or more."
        figures["curves"] = Drawing(caption, lambda: operating_curves(results, named, checks.prevalence))
    else:
        text.append("The outcomes or the distinct risks are too few for ROC and precision-recall curves.")
    own = [_row(results, row) for row in results.alerts if row.algorithm == checks.algorithm]
    of_all = [{"Algorithm": names.cell(row.algorithm)} | _row(results, row) for row in results.alerts]
    by_period = [
        {"Period": results.periods[row.design], "Algorithm": names.cell(row.algorithm)} | alert_cells(row)
        for row in results.alerts_by_period
    ]
    files = {"alerts": _table(f"Alerts of every algorithm on {results.names.tested}", of_all)}
    if by_period:
        files["alerts_by_period"] = _table("Alerts by period, each with a model fitted before it", by_period)
    shown = _table(f"{names.heading(checks.algorithm)} on {results.names.tested}, by threshold", own)
    return Section(TITLE, answer, text, figures, {"alerts_recommended": shown}, files=files)
