"""Forest plots: figures with one labelled row for each algorithm, subgroup, site or period."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS, SubgroupScores
from rankshift_assets.analysis.selection.sites import SiteScores
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Number
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.report.style import CONTRAST, GREY, LINE, MAIN, STRIPE, TINT, WIDTH, key_to, legend, marked

Groups = Sequence[SubgroupScores | SiteScores]


@dataclass(frozen=True)
class Rows:
    """A forest plot that is being drawn: one or more panels side by side, which share their labelled rows."""

    figure: Figure
    panels: list[Axes]
    centres: np.ndarray
    """The vertical position of each row's middle, in inches from the top."""
    heights: np.ndarray
    """The height of each row, in inches."""

    @classmethod
    def of(cls, labels: Sequence[str], titles: Sequence[str], least_height: float = 0.19) -> "Rows":
        """Create an empty plot with a row for each of `labels`, and a panel for each of the x-axis `titles`."""
        heights = np.array([max(least_height, LINE * (label.count("\n") + 1) + 0.025) for label in labels])
        centres = heights.cumsum() - heights / 2
        title_height = LINE * max(title.count("\n") for title in titles)
        figure = Figure((WIDTH, heights.sum() + title_height + 0.5))
        panels = list(figure.subplots(1, len(titles), squeeze=False)[0])
        for axes, title in zip(panels, titles, strict=True):
            axes.set(xlabel=title, ylim=(heights.sum(), 0), yticks=[])
            axes.spines.left.set_visible(False)
            axes.xaxis.set_major_locator(MaxNLocator(4 if len(titles) == 1 else 3, steps=[1, 2, 4, 5, 10]))
            axes.grid(axis="x", color="#E3E3E3", linewidth=0.5)
            axes.set_axisbelow(True)
            axes.margins(x=0.08)
        # The labels are drawn as plain text, which Matplotlib lays out much faster than tick labels.
        transform = panels[0].get_yaxis_transform()
        for middle, label in zip(centres, labels, strict=True):
            panels[0].text(-0.03, middle, label, transform=transform, ha="right", va="center", linespacing=1.1)
        return cls(figure, panels, centres, heights)

    @classmethod
    def of_algorithms(
        cls, names: DisplayNames, order: Sequence[str], titles: Sequence[str], least_height: float = 0.19
    ) -> "Rows":
        """Create an empty plot with a row for each algorithm in `order`, and highlight the recommended algorithm."""
        labels = marked(names)
        rows = cls.of([labels[key] for key in order], titles, least_height)
        if names.recommended in order:
            rows.shade(order.index(names.recommended), TINT)
        return rows

    def shade(self, row: int, colour: str = STRIPE) -> None:
        """Colour a row's background in all panels."""
        middle = self.centres[row]
        half = self.heights[row] / 2
        for axes in self.panels:
            axes.axhspan(middle - half, middle + half, color=colour, linewidth=0, zorder=0)

    def whiskers(self, panel: int, numbers: Sequence[Number | None], style: Json, offset: float = 0) -> None:
        """Draw each number as a point with a line for its interval, one in each row. None leaves its row empty.

        `offset` moves the points down by that many inches, so that several series can share a row.
        """
        known = [number or Number(math.nan) for number in numbers]
        positions = self.centres + offset
        axes = self.panels[panel]
        ends = np.ravel([(number.low, number.high, math.nan) for number in known])
        axes.plot(ends, positions.repeat(3), color=style["color"], linewidth=1.1)
        axes.plot([number.estimate for number in known], positions, **style, linestyle="")

    def whiskers_of_groups(
        self, panel: int, numbers: list[Number], groups: Groups, style: Json, offset: float = 0
    ) -> None:
        """Draw each group's number as a point with its interval. The point is hollow if the group has few events."""
        pairs = list(zip(numbers, groups, strict=True))
        with_many_events = [None if group.few_events else number for number, group in pairs]
        with_few_events = [number if group.few_events else None for number, group in pairs]
        self.whiskers(panel, with_many_events, style, offset)
        self.whiskers(panel, with_few_events, style | {"markerfacecolor": "white"}, offset)

    def remark(self, row: int, text: str) -> None:
        """Write grey text in a row of the first panel."""
        axes = self.panels[0]
        axes.text(0.04, self.centres[row], text, transform=axes.get_yaxis_transform(), va="center", color=GREY)

    def rule(self, panel: int, value: float) -> None:
        """Draw a vertical reference line."""
        self.panels[panel].axvline(value, color=GREY, linewidth=0.7, zorder=1)


def compared_in_groups(rows: Rows, groups: Groups, names: DisplayNames) -> None:
    """Draw each group's AUROC in the first panel of `rows`, and its observed over expected outcomes in the second.

    The points are those of the recommended algorithm, and also of the random split's pick if `names` has one.
    """
    styles = {}
    if names.pick:
        styles[names.pick] = CONTRAST
    styles[names.recommended or names.algorithms[0]] = MAIN
    offsets = (0.04, -0.04) if len(styles) > 1 else (0,)
    for offset, (algorithm, style) in zip(offsets, styles.items(), strict=True):
        for panel, metric in enumerate(("auroc", "observed_over_expected")):
            scores = [Number.of(group.scores[algorithm][metric] if group.scores else None) for group in groups]
            rows.whiskers_of_groups(panel, scores, groups, style, offset)
    rows.rule(1, 1)
    labels = marked(names)
    entries: dict[str, Artist] = {labels[key]: key_to(style) for key, style in reversed(styles.items())}
    if any(group.scores and group.few_events for group in groups):
        hollow = {"color": GREY, "marker": "o", "markerfacecolor": "white", "linestyle": ""}
        entries[f"Under {FEW_EVENTS} positives"] = key_to(hollow)
    legend(rows.figure, entries)
