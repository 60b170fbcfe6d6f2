"""A figure with one labelled row for each algorithm, group or period."""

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
from rankshift_assets.report.style import DESIGNS, GREY, HIGHLIGHT, LINE, STRIPE, WIDTH, key_to, legend, marked, marks
from rankshift_assets.schemas import RANDOM, TEMPORAL

Groups = Sequence[SubgroupScores | SiteScores]


@dataclass(frozen=True)
class Rows:
    """A forest plot: panels side by side that share their rows. `at` is each row's middle, in inches."""

    figure: Figure
    panels: list[Axes]
    at: np.ndarray
    heights: np.ndarray

    @classmethod
    def of(cls, labels: Sequence[str], titles: Sequence[str], least_height: float = 0.19) -> "Rows":
        """Create the empty panels, with `labels` to their left and `titles` under them."""
        heights = np.array([max(least_height, LINE * (label.count("\n") + 1) + 0.025) for label in labels])
        at = heights.cumsum() - heights / 2
        below = LINE * max(title.count("\n") for title in titles)
        figure = Figure((WIDTH, heights.sum() + below + 0.5))
        panels = list(figure.subplots(1, len(titles), squeeze=False)[0])
        for axes, title in zip(panels, titles, strict=True):
            axes.set(xlabel=title, ylim=(heights.sum(), 0), yticks=[])
            axes.spines.left.set_visible(False)
            axes.xaxis.set_major_locator(MaxNLocator(4 if len(titles) == 1 else 2, steps=[1, 2, 4, 5, 10]))
            axes.grid(axis="x", color="#E3E3E3", linewidth=0.5)
            axes.set_axisbelow(True)
            axes.margins(x=0.08)
        # Plain text is laid out much faster than as many ticks.
        for middle, label in zip(at, labels, strict=True):
            place = panels[0].get_yaxis_transform()
            panels[0].text(-0.03, middle, label, transform=place, ha="right", va="center", linespacing=1.1)
        return cls(figure, panels, at, heights)

    @classmethod
    def of_algorithms(
        cls, names: DisplayNames, order: Sequence[str], titles: Sequence[str], least_height: float = 0.19
    ) -> "Rows":
        """Create one row for each algorithm, with the recommended one highlighted."""
        label = marked(names)
        rows = cls.of([label[key] for key in order], titles, least_height)
        if names.recommended in order:
            rows.shade(order.index(names.recommended), HIGHLIGHT)
        return rows

    def shade(self, row: int, colour: str = STRIPE) -> None:
        """Colour a row's background in all panels."""
        middle = self.at[row]
        half = self.heights[row] / 2
        for axes in self.panels:
            axes.axhspan(middle - half, middle + half, color=colour, linewidth=0, zorder=0)

    def whiskers(self, panel: int, numbers: Sequence[Number | None], look: Json, shift: float = 0) -> None:
        """Draw an estimate and its interval in each row. None leaves the row empty."""
        known = [number or Number(math.nan) for number in numbers]
        at = self.at + shift
        axes = self.panels[panel]
        ends = np.ravel([(number.low, number.high, math.nan) for number in known])
        axes.plot(ends, at.repeat(3), color=look["color"], linewidth=1.1)
        axes.plot([number.estimate for number in known], at, **look, linestyle="")

    def whiskers_of_groups(
        self, panel: int, numbers: list[Number], groups: Groups, look: Json, shift: float = 0
    ) -> None:
        """Draw whiskers, with a hollow marker for a group with few events."""
        for few, own_look in ((False, look), (True, look | {"markerfacecolor": "white"})):
            own = [number if group.few_events == few else None for number, group in zip(numbers, groups, strict=True)]
            self.whiskers(panel, own, own_look, shift)

    def remark(self, row: int, text: str) -> None:
        """Write grey text in a row of the first panel."""
        axes = self.panels[0]
        axes.text(0.04, self.at[row], text, transform=axes.get_yaxis_transform(), va="center", color=GREY)

    def rule(self, panel: int, value: float) -> None:
        """Draw a vertical reference line."""
        self.panels[panel].axvline(value, color=GREY, linewidth=0.7, zorder=1)


def compared_in_groups(rows: Rows, groups: Groups, names: DisplayNames) -> None:
    """Draw AUROC and O/E in the first two panels, for the recommended algorithm and the random split's pick."""
    judged = names.recommended or names.algorithms[0]
    looks = {key: DESIGNS[design] for key, design in ((names.pick, RANDOM), (judged, TEMPORAL)) if key}
    for shift, (key, look) in zip((0.04, -0.04) if len(looks) > 1 else (0,), looks.items(), strict=True):
        for panel, metric in enumerate(("auroc", "observed_over_expected")):
            found = [Number.of(group.scores[key][metric] if group.scores else None) for group in groups]
            rows.whiskers_of_groups(panel, found, groups, look, shift)
    rows.rule(1, 1)
    label = marked(names)
    entries: dict[str, Artist] = {label[key]: key_to(look) for key, look in reversed(looks.items())}
    if any(group.scores and group.few_events for group in groups):
        hollow = {"color": GREY, "marker": "o", "markerfacecolor": "white", "linestyle": ""}
        entries[f"Under {FEW_EVENTS} positives"] = key_to(hollow)
    legend(rows.figure, entries, marks(names))
