"""The figures about rankings, prevalence and tuning."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from rankshift_assets.analysis.metrics import label
from rankshift_assets.analysis.ranking import MAIN_DESIGNS, Ranking
from rankshift_assets.engine.results import Json
from rankshift_assets.report import tables
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.style import DESIGNS, GREY, WIDTH, looks, short, whisker
from rankshift_assets.training.tuning import Tuned


def _looks(results: Ranking) -> dict[str, Json]:
    return looks(sorted({row.algorithm for row in results.scores}))


def slope_chart(results: Ranking) -> Figure:
    orders, look = [results.ranked(design) for design in MAIN_DESIGNS], _looks(results)
    picks = results.verdict.validation_picks if isinstance(results, StudyResults) else {}
    figure = Figure((WIDTH, 1.3 + 0.32 * len(look)))
    left, middle, right = figure.subplots(1, 3, width_ratios=(3, 1.6, 3))
    right.sharex(left)
    for axes, design, order in zip((left, right), MAIN_DESIGNS, orders, strict=True):
        for at, row in enumerate(order):
            whisker(axes, at, row, look[row.algorithm])
        names = [
            f"{row.rank:g}. {short(row.algorithm, 24)}{' (pick)' if picks.get(design) == row.algorithm else ''}"
            for row in order
        ]
        axes.set_yticks(range(len(order)), names)
        axes.set(title=f"{design.title()} design", xlabel=f"Test {label(results.metric)}, 95% interval")
        axes.tick_params(axis="y", length=0)
        axes.spines.left.set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.grid(axis="x", alpha=0.25)
    right.yaxis.tick_right()
    for name, style in look.items():
        middle.plot([0, 1], [[row.algorithm for row in order].index(name) for order in orders], **style)
    middle.set_title("Rank")
    middle.axis("off")
    for axes in (left, middle, right):
        axes.set_ylim(len(look) - 0.5, -0.5)
    return figure


def prevalence(results: StudyResults) -> Figure:
    look = _looks(results)
    titles = {
        "auprc": "AUPRC\n(rises with prevalence)",
        "auprc_over_prevalence": "AUPRC over prevalence\n(over-corrects)",
        "auprc_at_reference": f"AUPRC at {results.reference_prevalence:.1%}\n(prevalence held equal)",
    }
    figure = Figure((WIDTH, 1.7 + 0.28 * len(look)))
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    for axes, (metric, title) in zip(panels, titles.items(), strict=True):
        whisker(axes, -1, results.change_intervals[metric], {"color": "black", "marker": "*"})
        for row in results.change_by_algorithm:
            if row.metric == metric:
                whisker(axes, list(look).index(row.algorithm), row, look[row.algorithm])
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.axhline(-0.5, color=GREY, linewidth=0.4)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set_title(title)
    panels[0].set_yticks(range(-1, len(look)), ["Mean of all", *map(short, look)])
    panels[0].invert_yaxis()
    panels[1].set_xlabel("Relative change from the random design to the temporal, 95% interval")
    return figure


def compute(results: StudyResults) -> Figure | None:
    if not results.tuning:
        return None
    look, figure = _looks(results), Figure((WIDTH, 3.6))
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, design in zip(panels, MAIN_DESIGNS, strict=True):
        for row in sorted(results.ranked(design), key=lambda row: row.algorithm):
            seconds, style = max(results.tuned(design)[row.algorithm].cpu_seconds, 0.01), look[row.algorithm]
            axes.plot([seconds] * 2, [row.low, row.high], color=style["color"], alpha=0.5, linewidth=1)
            axes.plot(seconds, row.mean, **style, linestyle="", label=short(row.algorithm))
        axes.set(xscale="log", title=f"{design.title()} design", xlabel="CPU seconds of tuning")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    panels[0].set_ylabel(f"Test {label(results.metric)}, 95% interval")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def rank_over_time(results: StudyResults) -> Figure | None:
    if not (splits := tables.rolling(results).rows):
        return None
    ranks = [{row.algorithm: row.rank for row in results.ranked(split["Design"])} for split in splits]
    figure = Figure((WIDTH, 1.6 + 0.28 * len(ranks[0])))
    axes = figure.subplots()
    for name, style in _looks(results).items():
        axes.plot([rank[name] for rank in ranks], **style, label=short(name))
    axes.set_xticks(range(len(splits)), [split["Tested on"].replace(" to ", " to\n") for split in splits])
    axes.set(xlabel="Test period", ylabel=f"Rank by {label(results.metric)}", yticks=range(1, len(ranks[0]) + 1))
    axes.invert_yaxis()
    figure.legend(loc="outside right center")
    return figure


def tuning_curve(tuning: Tuned) -> Figure:
    figure = Figure((5, 2.6))
    axes, scores = figure.subplots(), np.array([trial.score for trial in tuning.trials], float)
    number, best = np.arange(1, len(scores) + 1), np.fmin if tuning.metric == "brier" else np.fmax
    axes.plot(number, scores, "o", color=DESIGNS["random"]["color"], label="Trial")
    axes.step(number, best.accumulate(scores), where="post", color=DESIGNS["temporal"]["color"], label="Best so far")
    axes.set(xlabel="Trial", ylabel=f"Validation {label(tuning.metric)}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return figure
