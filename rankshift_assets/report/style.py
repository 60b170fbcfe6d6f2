"""What all figures share: colours that colour-blind readers can tell apart, and how a figure becomes a file."""

import io
import itertools
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rankshift_assets.analysis.ranking import BoundedScore
from rankshift_assets.analysis.resampling import Interval
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Number

WIDTH = 9.0
GREY = "#777777"
# Okabe and Ito's blue and vermilion for the designs; Paul Tol's muted scheme for the algorithms.
DESIGNS: dict[str, Json] = {
    "random": {"color": "#0072B2", "marker": "o", "linestyle": "--"},
    "temporal": {"color": "#D55E00", "marker": "s", "linestyle": "-"},
}
COLOURS = ("#332288", "#CC6677", "#117733", "#88CCEE", "#882255", "#DDCC77", "#44AA99", "#AA4499", "#999933", "#000000")
MARKERS = "osD^vP<X>ph"
SETTINGS: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    # A dollar sign in a user's column name is not mathematics.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "rankshift",
    "pdf.fonttype": 42,
}
NO_DATE: Json = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def looks(algorithms: list[str]) -> dict[str, Json]:
    styles = zip(algorithms, itertools.cycle(COLOURS), itertools.cycle(MARKERS), strict=False)
    return {name: {"color": colour, "marker": marker} for name, colour, marker in styles}


def short(text: str, most: int = 44) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}\N{HORIZONTAL ELLIPSIS}"


def whisker(axes: Axes, at: float, found: Interval | BoundedScore, look: Json) -> None:
    number = Number.of(found)
    axes.plot([number.low, number.high], [at, at], color=look["color"], linewidth=1.4)
    axes.plot([number.estimate], [at], color=look["color"], marker=look["marker"], linestyle="")


def render(draw: Callable[[], Figure | None], *forms: str, synthetic: bool) -> dict[str, bytes]:
    """The figure in each file format, or nothing where the results hold nothing to draw."""
    files = {}
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # An SVG's viewer brings the fonts of other scripts.
        if (figure := draw()) is None:
            return {}
        if synthetic:
            figure.suptitle("Synthetic data", x=0.995, ha="right", fontsize=8, color=GREY, style="italic")
        for form in forms:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=form, dpi=90, metadata=NO_DATE[form])
            files[form] = buffer.getvalue()
    return files
