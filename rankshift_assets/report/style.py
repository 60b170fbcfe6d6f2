"""What all figures share: their size, their colours and marks, and how a figure becomes a file.

A figure is drawn at the width of one column of a paper, with no text under 8 points. The same drawing is then legible
in a column of 3.1 inches, on a phone and in print.
"""

import io
import math
import warnings
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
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
from rankshift_assets.report.labels import distinct, fitted
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.report.text_width import FIGURE_FONT, FIGURE_FONT_SIZE, width_of

WIDTH = 3.5
"""The width of every figure, in inches."""
NAME_WIDTH = 1.2
"""The width of an algorithm's label in a figure, in inches."""
LINE = 0.135
"""The height of one line of text in a figure, in inches."""
GREY = "#6B6B6B"
STRIPE = "#F1F1F1"
HIGHLIGHT = "#FCF0C8"
"""The background of a row in which a model has a fault."""
TINT = "#E4F0F8"
"""The background of the recommended algorithm's row."""
STAR = "\N{BLACK STAR}"
DIAMOND = "\N{WHITE DIAMOND}"
MAIN: Json = {"color": "#0072B2", "marker": "o"}
"""The look of the model that a figure is about. Its blue and the contrasting orange suit colour-blind readers."""
CONTRAST: Json = {"color": "#D55E00", "marker": "s"}
"""The look of whatever a figure sets against its main model, such as an algorithm that is clearly worse."""
NEUTRAL: Json = {"color": GREY, "marker": "o", "markerfacecolor": "white"}
MAIN_CURVE: Json = {"color": MAIN["color"], "linewidth": 1.8, "zorder": 3}
OTHER_CURVE: Json = {"color": "#A6A6A6", "linewidth": 0.7, "zorder": 1}
BAND: Json = {"color": MAIN["color"], "alpha": 0.15, "linewidth": 0}
"""The look of the confidence band around the main model's curve."""
MARGIN: Json = {"color": "#009E73", "alpha": 0.2, "linewidth": 0}
"""The shading of the losses in score that are small enough not to matter."""
SETTINGS: Any = {
    "font.size": FIGURE_FONT_SIZE,
    "font.sans-serif": [FIGURE_FONT, "Verdana", "Arial"],
    "text.hinting": "none",
    "axes.titlesize": FIGURE_FONT_SIZE,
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
    # Matplotlib would otherwise read a dollar sign in a user's column name as the start of a formula.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "rankshift",
    "pdf.fonttype": 42,
}
SAVE_OPTIONS: Json = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 1, "compress_type": zlib.Z_RLE}},
}
"""The options for saving in each file format. Dates are left out, so that the same figure gives the same bytes.
Run-length encoding is the quickest way to compress a PNG file that is mostly white."""


def marked(names: DisplayNames, width: float = NAME_WIDTH) -> dict[str, str]:
    """Return each algorithm's label by its key. A star marks the recommended one, and a diamond `names.pick`."""
    texts = distinct([names.heading(key) for key in names.algorithms], width)
    labels = {}
    for key, text in zip(names.algorithms, texts, strict=True):
        symbols = ""
        if key == names.recommended:
            symbols += STAR
        if key == names.pick:
            symbols += DIAMOND
        labels[key] = f"{symbols} {text}".lstrip()
    return labels


def marks(names: DisplayNames) -> str:
    """Return the line of a legend that explains the star and the diamond in the algorithms' labels."""
    meanings = []
    if names.recommended:
        meanings.append(f"{STAR} recommended")
    if names.pick:
        meanings.append(f"{DIAMOND} selected on the random split")
    return ";  ".join(meanings)


def title_of(recommended: str, width: float) -> str:
    """Return the title of a figure that shows only the recommended algorithm, shortened to fit `width` inches."""
    return f"{STAR} {fitted(recommended, width - 1.1)} (recommended)"


def key_to(style: Json) -> Line2D:
    """Return a handle for a Matplotlib legend that shows the line and marker of `style`."""
    return Line2D([], [], **style)


def _grow(figure: Figure, inches: float) -> None:
    """Make the figure taller by `inches`."""
    figure.set_figheight(figure.get_figheight() + inches)


def legend(figure: Figure, entries: dict[str, Artist], footer: str = "") -> None:
    """Add a legend under a figure, and make the figure taller to hold it. `entries` maps labels to legend handles."""
    widest = max(map(width_of, entries), default=0) + 0.33
    columns = max(min(int(WIDTH / widest), len(entries)), 1)
    if entries:
        lines = [label.count("\n") + 1.25 for label in entries]
        _grow(figure, LINE * max(part.sum() for part in np.array_split(lines, columns)))
        figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns, title=footer)
    elif footer:
        figure.supxlabel(footer, fontsize=FIGURE_FONT_SIZE)
    if footer:
        _grow(figure, 1.3 * LINE * (footer.count("\n") + 1))


def curve_styles(names: DisplayNames) -> dict[str, Json]:
    """Return the line style of each algorithm by its key: in colour for the recommended one, and grey for the rest.

    If no algorithm is recommended, as in the validation of one model, the first is in colour.
    """
    main = names.recommended or names.algorithms[0]
    return {name: MAIN_CURVE if name == main else OTHER_CURVE for name in names.algorithms}


def legend_of_curves(figure: Figure, names: DisplayNames, others: Mapping[str, Artist] | None = None) -> None:
    """Add the legend for curves that are drawn in `curve_styles`, followed by the legend handles in `others`."""
    main = names.recommended or names.algorithms[0]
    labels = marked(replace(names, pick=None))
    entries: dict[str, Artist] = {labels[main]: key_to(MAIN_CURVE)}
    if len(names.algorithms) == 2:
        other = next(name for name in names.algorithms if name != main)
        entries[labels[other]] = key_to(OTHER_CURVE)
    elif len(names.algorithms) > 2:
        entries["Other algorithms"] = key_to(OTHER_CURVE)
    for label, handle in (others or {}).items():
        # The trailing space keeps this entry from replacing that of an algorithm with the same name.
        entries[f"{label} "] = handle
    legend(figure, entries)


def _thin_crowded_ticks(figure: Figure) -> None:
    """Keep only as many ticks on each x-axis as have room for their labels."""
    for axes in figure.axes:
        if axes.axison and isinstance(axes.xaxis.get_major_locator(), MaxNLocator):
            low, high = axes.get_xlim()
            ticks = axes.get_xticks()
            inside = (low <= ticks) & (ticks <= high)
            texts = np.array(axes.xaxis.get_major_formatter().format_ticks(list(ticks)))[inside]
            room = (ticks[1] - ticks[0]) / (high - low) * axes.get_position().width * figure.get_figwidth()
            step = math.ceil((max(map(width_of, texts), default=0) + 0.04) / room)
            axes.set_xticks(ticks[inside][::step], list(texts[::step]))


def _lay_out(figure: Figure) -> None:
    ConstrainedLayoutEngine(w_pad=0.05, h_pad=0.04).execute(figure)


def _saved(figure: Figure, form: str, dpi: int) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=form, dpi=dpi, **SAVE_OPTIONS[form])
    return buffer.getvalue()


def render(draw: Callable[[], Figure], *forms: str, synthetic: bool, dpi: int = 180) -> dict[str, bytes]:
    """Call `draw`, and return the figure's bytes in each of the file formats `forms`, such as "png" and "svg".

    A figure of `synthetic` data says so in its corner.
    """
    files = {}
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw()
        if synthetic:
            _grow(figure, 1.3 * LINE)
            figure.suptitle("Synthetic data", x=0.985, ha="right", fontsize=FIGURE_FONT_SIZE, color=GREY)
        _lay_out(figure)
        _thin_crowded_ticks(figure)
        # The viewer of an SVG brings its own fonts, so the SVG is saved before any text is respelt for lack of a font.
        if "svg" in forms:
            files["svg"] = without_subset_font(_saved(figure, "svg", dpi))
        other_forms = [form for form in forms if form != "svg"]
        if other_forms and make_drawable(figure):
            _lay_out(figure)
        for form in other_forms:
            files[form] = _saved(figure, form, dpi)
    return files
