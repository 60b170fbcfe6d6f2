"""A temporary copy of the figures' font that holds only common characters, which makes PDF figures faster to write.

Matplotlib extracts the characters that it needs from the font anew for each PDF. With the whole of DejaVu Sans, that
work doubles the time that a report takes.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import findfont, fontManager

from rankshift_assets.report.text_width import FIGURE_FONT

FAMILY = "Figure Sans"
COMMON_CHARACTERS = "".join(map(chr, range(32, 127))) + "★◇…\N{MINUS SIGN}"
# The next four numbers identify entries in the table of names of an OpenType font.
FAMILY_NAME = 1
FULL_NAME = 4
POSTSCRIPT_NAME = 6
TYPOGRAPHIC_FAMILY = 16


def _write_subset(path: Path) -> None:
    """Write a font file that holds only the common characters of the figures' font, under the name in `FAMILY`."""
    options = subset.Options(hinting=False, notdef_outline=True, name_IDs=["*"], glyph_names=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=COMMON_CHARACTERS)
    with subset.load_font(str(findfont(FIGURE_FONT)), options) as font:
        subsetter.subset(font)
        for record in font["name"].names:
            if record.nameID in (FAMILY_NAME, FULL_NAME, TYPOGRAPHIC_FAMILY):
                record.string = FAMILY
            elif record.nameID == POSTSCRIPT_NAME:
                record.string = FAMILY.replace(" ", "")
        font.save(path)


@contextmanager
def subset_font() -> Iterator[None]:
    """Within this context, Matplotlib draws with the reduced font, and takes rarer characters from the whole font."""
    with tempfile.TemporaryDirectory() as folder, matplotlib.rc_context({"font.family": [FAMILY, "sans-serif"]}):
        _write_subset(Path(folder, "subset.ttf"))
        fontManager.addfont(Path(folder, "subset.ttf"))
        try:
            yield
        finally:
            fontManager.ttflist = [entry for entry in fontManager.ttflist if not entry.fname.startswith(folder)]


def without_subset_font(svg: bytes) -> bytes:
    """Return an SVG file without the name of the temporary reduced font, which no viewer has installed."""
    return svg.replace(f"'{FAMILY}', ".encode(), b"")
