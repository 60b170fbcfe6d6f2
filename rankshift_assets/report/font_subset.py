"""A copy of the figures' font that holds only the usual characters.

Matplotlib subsets the font anew for each PDF. Starting from all of DejaVu Sans, that doubles the time of a report.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import findfont, fontManager

FAMILY = "Figure Sans"
USUAL = "".join(map(chr, range(32, 127))) + "★◇…\N{MINUS SIGN}"
FAMILY_NAME = 1
FULL_NAME = 4
POSTSCRIPT_NAME = 6
TYPOGRAPHIC_FAMILY = 16


def _write_subset(path: Path) -> None:
    """Write the usual characters of DejaVu Sans as a font of another name."""
    options = subset.Options(hinting=False, notdef_outline=True, name_IDs=["*"], glyph_names=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=USUAL)
    with subset.load_font(str(findfont("DejaVu Sans")), options) as font:
        subsetter.subset(font)
        for record in font["name"].names:
            if record.nameID in (FAMILY_NAME, FULL_NAME, TYPOGRAPHIC_FAMILY):
                record.string = FAMILY
            elif record.nameID == POSTSCRIPT_NAME:
                record.string = FAMILY.replace(" ", "")
        font.save(path)


@contextmanager
def subset_font() -> Iterator[None]:
    """Draw figures with the subset, and take any other character from the whole font."""
    with tempfile.TemporaryDirectory() as folder, matplotlib.rc_context({"font.family": [FAMILY, "sans-serif"]}):
        _write_subset(Path(folder, "subset.ttf"))
        fontManager.addfont(Path(folder, "subset.ttf"))
        try:
            yield
        finally:
            fontManager.ttflist = [entry for entry in fontManager.ttflist if not entry.fname.startswith(folder)]


def without_subset_font(svg: bytes) -> bytes:
    """Remove the subset's name from an SVG, since no viewer has that font."""
    return svg.replace(f"'{FAMILY}', ".encode(), b"")
