"""The figure of an existing model's O/E and AUROC over time, with its changes marked."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rankshift_assets.analysis.monitoring.changes import Change
from rankshift_assets.analysis.monitoring.stream import Time
from rankshift_assets.analysis.validation.calendar import span_of
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Number
from rankshift_assets.report.section import Drawing
from rankshift_assets.report.validation.changes import figure_of, metric_of

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LABELS = 4
"""The most periods that are labelled on the time axis. They are evenly spaced, and include the latest."""
SHADING: dict[str, Json] = {
    "active": {"color": "#D55E00", "alpha": 0.22, "linewidth": 0},
    "recovered": {"color": "#6B6B6B", "alpha": 0.18, "linewidth": 0},
}
SHADING_LABELS = {"active": "Active change", "recovered": "Ended"}
DETECTION: Json = {"color": "black", "linewidth": 0.8, "linestyle": ":"}
POINTS: Json = {"color": "#0072B2", "marker": "o", "linestyle": ""}


def _position(time: Time) -> float:
    """Return a time as a number on the time axis. A day is counted from 1970."""
    return (pd.Timestamp(time) - pd.Timestamp(0)) / pd.Timedelta(days=1) if isinstance(time, str) else time


def _mark(axes: "Axes", change: Change, first: float, last: float) -> None:
    """Mark one change of a model on a plot over time, whose axis runs from `first` to `last`.

    The change's period is shaded, with a vertical line at its detection and a horizontal one at its AUROC or O/E.
    """
    start = first if change.before is None else _position(change.since)
    end = last if change.ended is None else _position(change.ended)
    axes.axvspan(start, end, **SHADING[change.state])
    axes.axvline(_position(change.detected), **DETECTION)
    if figure := figure_of(change.kind, change.after):
        axes.hlines(figure.estimate, start, end, SHADING[change.state]["color"], linewidth=1.2)


def _draw(validation: ModelValidation) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    from rankshift_assets.report.style import GREY, WIDTH, key_to, legend

    periods = validation.periods
    are_dates = isinstance(validation.judged_until, str)
    spans = np.array([list(map(_position, span_of(period.period, are_dates=are_dates))) for period in periods])
    if validation.judged_until is not None and are_dates:
        spans[-1, 1] = max(min(spans[-1, 1], _position(validation.judged_until) + 1), spans[-1, 0] + 1)
    middles = spans.mean(axis=1)
    panels = {"AUROC": [Number.of(period.auroc) for period in periods]}
    if validation.model.is_probability:
        panels = {"O/E": [Number.of(period.observed_over_expected) for period in periods], **panels}
    figure = Figure((WIDTH, 0.7 + 0.9 * len(panels)))
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (metric, scores) in zip(column, panels.items(), strict=True):
        lows = [score.low for score in scores]
        highs = [score.high for score in scores]
        axes.vlines(middles, lows, highs, POINTS["color"], linewidth=1)
        axes.plot(middles, [score.estimate for score in scores], markersize=3.5 if len(periods) < 30 else 2, **POINTS)
        axes.set(ylabel=metric, xlim=(spans[0, 0], spans[-1, 1]))
        if metric == "O/E":
            axes.axhline(1, color=GREY, linewidth=0.7)
        for change in validation.changes:
            if metric_of(change.kind) == metric:
                _mark(axes, change, spans[0, 0], spans[-1, 1])
    labelled = np.arange(len(periods) - 1, -1, -math.ceil(len(periods) / MOST_LABELS))
    labels = [periods[number].period.removeprefix("week of ").replace(" to under ", " to ") for number in labelled]
    column[-1].set_xticks(middles[labelled], labels, rotation=30, ha="right", rotation_mode="anchor")
    entries: dict[str, Artist] = {}
    for state, label in SHADING_LABELS.items():
        if any(change.state == state for change in validation.changes):
            entries[label] = Patch(**SHADING[state])
    if entries:
        entries["Detected"] = key_to(DETECTION)
    legend(figure, entries)
    return figure


def period_drawing(validation: ModelValidation) -> Drawing | None:
    """Return the figure of a model's calibration and AUROC by period, or None if there is no series to draw."""
    if len(validation.periods) < 2 or not any(period.auroc for period in validation.periods):
        return None
    caption = "AUROC by period, with 95% intervals."
    if validation.model.is_probability:
        caption = "O/E and AUROC by period, with 95% intervals."
    if validation.changes:
        caption += " A line marks the level during each change."
    if not all(period.auroc for period in validation.periods):
        caption += " Periods with too few outcomes are blank."
    return Drawing(caption, lambda: _draw(validation))
