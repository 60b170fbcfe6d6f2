"""What all figures share: their size, their colours and marks, and how a figure becomes a file.

A figure is drawn at the width of one column of a paper, with no text under 8 points. The same drawing is then legible
in a column of 3.1 inches, on a phone and in print.
"""

import io
import itertools
import math
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from rankshift_assets.engine.results import Json
from rankshift_assets.report.font_subset import without_subset_font
from rankshift_assets.report.glyphs import make_drawable
from rankshift_assets.report.labels import POINTS, distinct, fitted, width_of
from rankshift_assets.report.names import SPLITS, DisplayNames
from rankshift_assets.schemas import HELD_OUT_SITES, RANDOM, TEMPORAL

# In inches.
WIDTH = 3.5
NAME_WIDTH = 1.2
LINE = 0.135
GREY = "#6B6B6B"
STRIPE = "#F1F1F1"
HIGHLIGHT = "#FCF0C8"
STAR = "\N{BLACK STAR}"
DIAMOND = "\N{WHITE DIAMOND}"
# Okabe and Ito's blue and vermilion for the designs; Paul Tol's muted scheme for the algorithms.
DESIGNS: dict[str, Json] = {
    RANDOM: {"color": "#0072B2", "marker": "o"},
    TEMPORAL: {"color": "#D55E00", "marker": "s"},
    HELD_OUT_SITES: {"color": "#D55E00", "marker": "s"},
}
COLOURS = ("#332288", "#CC6677", "#117733", "#66AACC", "#882255", "#BBAA44", "#44AA99", "#AA4499", "#999933")
MARKERS = "os^vP<X>"
RECOMMENDED: Json = {"color": "black", "marker": "*", "markersize": 7, "linewidth": 1.6, "zorder": 3}
SETTINGS: Any = {
    "font.size": POINTS,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.hinting": "none",
    "axes.titlesize": POINTS,
    "axes.titley": 1,
    "axes.titlepad": 4,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.borderpad": 0.1,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.3,
    # A dollar sign in a user's column name is not mathematics.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "rankshift",
    "pdf.fonttype": 42,
}
OPTIONS: Json = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 2}},
}


def looks(names: DisplayNames) -> dict[str, Json]:
    """Return each algorithm's line style. Nine colours and eight markers tell 72 algorithms apart."""
    pairs = zip(itertools.cycle(COLOURS), itertools.cycle(MARKERS), strict=False)
    others = ({"color": colour, "marker": marker} for colour, marker in pairs)
    return {name: RECOMMENDED if name == names.recommended else next(others) for name in names.algorithms}


def staggered_markers(position: int) -> tuple[float, float]:
    """Return Matplotlib's `markevery` for the curve at `position`, so that close curves' markers do not overlap."""
    return 0.03 * (position % 8), 0.25


def marked(names: DisplayNames, width: float = NAME_WIDTH) -> dict[str, str]:
    """Return each algorithm's label, with the symbols that `marks` explains."""
    labels = distinct([names.heading(key) for key in names.algorithms], width)
    signs = ((STAR, names.recommended), (DIAMOND, names.pick))
    return {
        key: f"{''.join(sign for sign, holder in signs if holder == key)} {label}".lstrip()
        for key, label in zip(names.algorithms, labels, strict=True)
    }


def marks(names: DisplayNames) -> str:
    """Return the legend's footer, which explains the star and the diamond."""
    meanings = ((f"{STAR} recommended", names.recommended), (f"{DIAMOND} the random split's pick", names.pick))
    return ";  ".join(text for text, holder in meanings if holder)


def title_of(recommended: str, width: float) -> str:
    """Return the title of a figure that shows the recommended algorithm alone."""
    return f"{STAR} {fitted(recommended, width - 1.1)} (recommended)"


def key_to(look: Json) -> Line2D:
    """Return a legend handle with this line style."""
    return Line2D([], [], **look)


def key_to_designs(designs: tuple[str, str]) -> dict[str, Artist]:
    """Return the legend handles of the two designs, by label."""
    return {SPLITS[design]: key_to(DESIGNS[design]) for design in designs}


def _grow(figure: Figure, inches: float) -> None:
    """Make the figure taller."""
    figure.set_figheight(figure.get_figheight() + inches)


def legend(figure: Figure, entries: dict[str, Artist], footer: str = "") -> None:
    """Add a legend under the figure, which grows to hold it."""
    widest = max(map(width_of, entries), default=0) + 0.33
    columns = max(min(int(WIDTH / widest), len(entries)), 1)
    if entries:
        lines = [label.count("\n") + 1.25 for label in entries]
        _grow(figure, LINE * max(part.sum() for part in np.array_split(lines, columns)))
        figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns, title=footer)
    elif footer:
        figure.supxlabel(footer, fontsize=POINTS)
    _grow(figure, 1.3 * LINE * (footer.count("\n") + 1) if footer else 0)


def legend_of_algorithms(figure: Figure, names: DisplayNames, others: dict[str, Artist] | None = None) -> None:
    """Add a legend of all algorithms, followed by `others`."""
    label = marked(names)
    look = looks(names)
    entries: dict[str, Artist] = {label[key]: key_to(look[key]) for key in names.algorithms}
    # The space keeps an entry apart from an algorithm of the same name.
    legend(figure, entries | {f"{text} ": key for text, key in (others or {}).items()}, marks(names))


def _thin_crowded_ticks(figure: Figure) -> None:
    """Drop x ticks until their labels no longer overlap."""
    for axes in figure.axes:
        if axes.axison and isinstance(axes.xaxis.get_major_locator(), MaxNLocator):
            (low, high) = axes.get_xlim()
            ticks = axes.get_xticks()
            inside = (low <= ticks) & (ticks <= high)
            texts = np.array(axes.xaxis.get_major_formatter().format_ticks(list(ticks)))[inside]
            room = (ticks[1] - ticks[0]) / (high - low) * axes.get_position().width * figure.get_figwidth()
            step = math.ceil((max(map(width_of, texts), default=0) + 0.04) / room)
            axes.set_xticks(ticks[inside][::step], list(texts[::step]))


def render(draw: Callable[[], Figure], *forms: str, synthetic: bool, dpi: int = 180) -> dict[str, bytes]:
    """Draw the figure, lay it out once, and return its bytes in each file format."""
    files: dict[str, bytes] = {}
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw()
        if synthetic:
            _grow(figure, 1.3 * LINE)
            figure.suptitle("Synthetic data", x=0.985, ha="right", fontsize=POINTS, color=GREY)
        ConstrainedLayoutEngine(w_pad=0.05, h_pad=0.04).execute(figure)
        _thin_crowded_ticks(figure)
        # An SVG's viewer brings its own fonts, so it comes first, with the text as it is.
        for form in sorted(forms, key=lambda form: form != "svg"):
            if form != "svg" and files.keys() <= {"svg"} and make_drawable(figure):
                ConstrainedLayoutEngine(w_pad=0.05, h_pad=0.04).execute(figure)
            buffer = io.BytesIO()
            figure.savefig(buffer, format=form, dpi=dpi, **OPTIONS[form])
            files[form] = without_subset_font(buffer.getvalue()) if form == "svg" else buffer.getvalue()
    return files
