"""The section on whether acting on the risks would do more good than harm."""

from typing import TYPE_CHECKING

import numpy as np

from rankshift_assets.analysis.clinical.performance_checks import LEAST_BENEFIT, PerformanceChecks
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import SPLITS, design_cell
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import listed
from rankshift_assets.schemas import MAIN_DESIGNS, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Would acting on the risks help?"


def net_benefit(results: StudyResults) -> Table:
    rows = [
        {"Design": design_cell(row.design), "Algorithm": results.names.cell(row.algorithm)}
        | {f"At {threshold}": Number.of(benefit) for threshold, benefit in row.net_benefit.items()}
        for row in results.clinical
    ]
    return Table("Net benefit at the preset thresholds", rows)


def decision_curves(results: StudyResults) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from rankshift_assets.report.style import GREY, WIDTH, key_to, legend_of_algorithms, looks

    look, figure = looks(results.names), Figure((WIDTH, 3.9))
    highest = max(row.prevalence for row in results.clinical)
    treat_all, treat_none = ({"color": GREY, "linestyle": dashes} for dashes in ("--", ":"))
    for axes, design in zip(figure.subplots(2), MAIN_DESIGNS, strict=True):
        for at, (name, row) in enumerate(results.measured(design).items()):
            threshold = np.array(row.decision_curve.threshold)
            axes.plot(threshold, row.decision_curve.net_benefit, **look[name], markevery=(at % 10, 10))
        axes.plot(threshold, row.prevalence - (1 - row.prevalence) * threshold / (1 - threshold), **treat_all)
        axes.axhline(0, **treat_none)
        axes.set(title=SPLITS[design], ylabel="Net benefit", ylim=(-0.15 * highest, 1.05 * highest))
        axes.set_xlim(0, min(1, max(0.5, 2 * highest, *results.thresholds)))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel("Risk above which one acts")
    legend_of_algorithms(figure, results.names, {"Treat all": key_to(treat_all), "Treat none": key_to(treat_none)})
    return figure


def risk_by_outcome(results: StudyResults) -> "Figure":
    from matplotlib.ticker import PercentFormatter

    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import GREY, key_to, legend, marks

    order = results.algorithms
    rows = Rows.of_algorithms(results.names, order, [f"Risk,\n{SPLITS[each].lower()}" for each in MAIN_DESIGNS], 0.24)
    kinds = {"negatives": (GREY, -0.045), "positives": ("#009E73", 0.045)}
    top = 1.05 * max(row.risk_quantiles[kind][-1] for row in results.clinical for kind in kinds)
    for axes, design in zip(rows.panels, MAIN_DESIGNS, strict=True):
        measured = results.measured(design)
        for kind, (colour, shift) in kinds.items():
            lowest, low, middle, high, highest = np.array([measured[name].risk_quantiles[kind] for name in order]).T
            axes.hlines(rows.at + shift, lowest, highest, colour, linewidth=0.7)
            axes.hlines(rows.at + shift, low, high, colour, linewidth=4)
            axes.plot(middle, rows.at + shift, "|", color="black", markersize=5)
        axes.set_xlim(0, top or 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0 if top > 0.05 else 1))
    without, having = (key_to({"color": colour, "linewidth": 4}) for colour, _ in kinds.values())
    legend(rows.figure, {"Without the outcome": without, "With it": having}, marks(results.names))
    return rows.figure


def _risks(cuts: list[str], last: str) -> str:
    return listed([f"{100 * float(cut):g}%" for cut in cuts], last)


def _finding(results: StudyResults, fitness: PerformanceChecks) -> list[str]:
    gains, who = fitness.added_benefit, f"acting where {results.names(fitness.algorithm)} gives a risk above"
    if not (good := [cut for cut, gain in gains.items() if gain > LEAST_BENEFIT * fitness.prevalence]):
        return [f"No: on the latest patients, {who} {_risks(list(gains), 'or')} hardly beats treating all, or none."]
    own = results.measured(TEMPORAL)[fitness.algorithm].net_benefit
    unsure = [cut for cut in good if gains[cut] <= own[cut].estimate - own[cut].low]
    answer = f"On the latest patients, {who} {_risks(good, 'or')} did better than treating all, or none."
    if unsure:
        answer += f" At {_risks(unsure, 'and')} the gain is small, and may be chance."
    poor, best = [cut for cut in gains if cut not in good], max(good, key=gains.__getitem__)
    return [
        answer,
        *([f"At {_risks(poor, 'and')} it gained little, or did harm."] if poor else []),
        f"The gain was largest at {_risks([best], 'and')}: as if {Number(1000 * gains[best], '.1f')} more outcomes were"
        " caught in 1,000 cases with no more false alarms.",
        "Which threshold is right is a clinical judgement.",
    ]


def section(results: StudyResults) -> Section:
    answer, *text = _finding(results, results.answer.fitness[0])
    curves = "Net benefit of acting on a risk above the threshold, at each test set's own prevalence. Higher is better."
    risks = "Predicted risks by outcome: median, quartiles, and the 10th and 90th percentiles."
    figures = {
        "decision_curves": Drawing(curves, lambda: decision_curves(results)),
        "risk_by_outcome": Drawing(risks, lambda: risk_by_outcome(results)),
    }
    return Section(TITLE, answer, text, figures, {"net_benefit": net_benefit(results)})
