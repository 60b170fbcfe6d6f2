"""The figures about patients: calibration, net benefit, risks, subgroups and the cohort's flow."""

import math
import textwrap

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rankshift_assets.analysis.clinical import FEW_EVENTS, ClinicalMeasures
from rankshift_assets.analysis.ranking import MAIN_DESIGNS
from rankshift_assets.engine.results import Json
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.style import DESIGNS, GREY, WIDTH, looks, short, whisker

PANELS_ACROSS = 5


def _line(design: str) -> Json:
    return DESIGNS[design] | {"marker": ""}


def _of_design(results: StudyResults, design: str) -> list[ClinicalMeasures]:
    return [row for row in results.clinical if row.design == design]


def calibration(results: StudyResults) -> Figure:
    names = results.algorithms
    down = math.ceil(len(names) / PANELS_ACROSS)
    across = math.ceil(len(names) / down)
    figure = Figure((WIDTH, 0.9 + min(WIDTH / across, 3) * down))
    panels = figure.subplots(down, across, squeeze=False).ravel()
    curves = [row.calibration_curve for row in results.clinical]
    drawn = [value for curve in curves for value in (*curve.risk, *curve.observed) if math.isfinite(value)]
    top = min(1, 0.05 + max(drawn, default=1))
    for axes, name in zip(panels, names, strict=False):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
        axes.set(title=short(name, 22), xlim=(0, top), ylim=(0, top), aspect=1)
    for row in results.clinical:
        curve = row.calibration_curve
        panels[names.index(row.algorithm)].plot(curve.risk, np.array(curve.observed, float), **_line(row.design))
    for axes in panels[len(names) :]:
        axes.axis("off")
    figure.supylabel("Observed share", fontsize=9)
    handles = [Line2D([], [], **_line(design), label=f"{design.title()} design") for design in MAIN_DESIGNS]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, title="Predicted risk")
    return figure


def decision_curves(results: StudyResults) -> Figure:
    look, figure = looks(results.algorithms), Figure((WIDTH, 3.8))
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    highest = max(row.prevalence for row in results.clinical)
    for axes, design in zip(panels, MAIN_DESIGNS, strict=True):
        handles = []
        for at, row in enumerate(_of_design(results, design)):
            threshold, style = np.array(row.decision_curve.threshold), look[row.algorithm]
            handles += axes.plot(
                threshold,
                row.decision_curve.net_benefit,
                **style,
                linewidth=1,
                markersize=4,
                markevery=(at % 10, 10),
            )
        treat_all = row.prevalence - (1 - row.prevalence) * threshold / (1 - threshold)
        handles += axes.plot(threshold, treat_all, color=GREY, linestyle="--")
        handles.append(axes.axhline(0, color=GREY, linestyle=":"))
        axes.set(title=f"{design.title()} design", xlabel="Risk threshold", ylim=(-0.15 * highest, 1.05 * highest))
    panels[0].set(ylabel="Net benefit", xlim=(0, min(1, max(0.5, 2 * highest, *results.thresholds))))
    figure.legend(handles, [*map(short, look), "Treat all", "Treat none"], loc="outside right center")
    return figure


def risk_by_outcome(results: StudyResults) -> Figure:
    names, colours = results.algorithms, {"negatives": "#BBBBBB", "positives": "#009E73"}
    figure = Figure((WIDTH, 1.5 + 0.36 * len(names)))
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, design in zip(panels, MAIN_DESIGNS, strict=True):
        for shift, (kind, colour) in zip((-0.18, 0.18), colours.items(), strict=True):
            boxes = [
                dict(zip(("whislo", "q1", "med", "q3", "whishi"), row.risk_quantiles[kind], strict=True))
                for row in _of_design(results, design)
            ]
            axes.bxp(
                boxes,
                np.arange(len(names)) + shift,
                widths=0.3,
                orientation="horizontal",
                showfliers=False,
                manage_ticks=False,
                patch_artist=True,
                boxprops={"facecolor": colour},
                medianprops={"color": "black"},
                label=kind.title(),
            )
        axes.set(title=f"{design.title()} design", xlabel="Predicted risk")
    panels[0].set_yticks(range(len(names)), map(short, names))
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def subgroups(results: StudyResults) -> Figure | None:
    if not (rows := [row for row in results.subgroups if row.scores]):
        return None
    picks = results.verdict.validation_picks
    levels = list(dict.fromkeys((row.subgroup, row.level) for row in rows))
    figure = Figure((WIDTH, 1.5 + 0.3 * len(levels)))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, metric, title in zip(panels, ("auroc", "observed_over_expected"), ("AUROC", "O/E"), strict=True):
        for row in rows:
            at = levels.index((row.subgroup, row.level)) + (0.16 if row.design == "temporal" else -0.16)
            whisker(axes, at, row.scores[picks[row.design]][metric], DESIGNS[row.design])
            if row.few_events:
                axes.lines[-1].set_markerfacecolor("white")
        axes.set_xlabel(f"{title}, 95% interval")
    panels[1].axvline(1, color=GREY, linewidth=0.8)
    panels[0].set_yticks(range(len(levels)), [short(": ".join(level)) for level in levels])
    panels[0].set_ylim(len(levels) - 0.5, -0.5)
    handles = [Line2D([], [], **DESIGNS[design], label=f"{design.title()}: {short(picks[design])}") for design in picks]
    handles.append(Line2D([], [], color=GREY, marker="o", mfc="white", ls="", label=f"Under {FEW_EVENTS} events"))
    figure.legend(handles=handles, loc="outside lower center", ncols=3)
    return figure


def cohort_flow(results: StudyResults) -> Figure | None:
    if results.cohort is None:
        return None
    boxes, frame = results.cohort.flow, {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": GREY}
    texts = [textwrap.fill("; ".join(box.rules), 75) + f"\n{box.cases:,} cases" for box in boxes]
    # The vertical unit is a line of text.
    heights = np.array([text.count("\n") + 1 for text in texts]) + 1
    tops = np.cumsum([0, *(heights + 2)])
    figure = Figure((WIDTH, 0.17 * (tops[-1] + 7)))
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(tops[-1] + 5, -1))
    axes.axis("off")
    arrow = {"arrowstyle": "->", "color": GREY}
    for at, (box, text) in enumerate(zip(boxes, texts, strict=True)):
        axes.text(0.5, tops[at] + heights[at] / 2, text, ha="center", va="center", bbox=frame)
        if at:
            axes.annotate("", (0.5, tops[at]), (0.5, tops[at] - 2), arrowprops=arrow)
            axes.text(0.52, tops[at] - 1, f"{box.removed:,} left out", va="center", color=GREY)
    for across, era in zip((0.2, 0.5, 0.8), results.cohort.eras, strict=True):
        text = f"{era.era.title()}: {results.study.era(era.era)}\n{era.cases:,} cases"
        axes.text(across, tops[-1] + 2, f"{text}\n{era.positives:,} positives", ha="center", va="center", bbox=frame)
        axes.annotate("", (across, tops[-1]), (0.5, tops[-1] - 2), arrowprops=arrow)
    return figure
