"""A copy of the figures' font that holds only the usual characters.

Each PDF embeds the part of a font that it uses. Cutting that from all of DejaVu Sans took half of a figure's time.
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
FAMILY_NAME, FULL_NAME, POSTSCRIPT_NAME, TYPOGRAPHIC_FAMILY = 1, 4, 6, 16


def _write(path: Path) -> None:
    options = subset.Options(hinting=False, notdef_outline=True, name_IDs=["*"], glyph_names=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    cutter = subset.Subsetter(options)
    cutter.populate(text=USUAL)
    with subset.load_font(str(findfont("DejaVu Sans")), options) as font:
        cutter.subset(font)
        for record in font["name"].names:
            if record.nameID in (FAMILY_NAME, FULL_NAME, TYPOGRAPHIC_FAMILY):
                record.string = FAMILY
            elif record.nameID == POSTSCRIPT_NAME:
                record.string = FAMILY.replace(" ", "")
        font.save(path)


@contextmanager
def light_font() -> Iterator[None]:
    """Figures that are drawn inside take any other character from the whole font."""
    with tempfile.TemporaryDirectory() as folder, matplotlib.rc_context({"font.family": [FAMILY, "sans-serif"]}):
        _write(Path(folder, "light.ttf"))
        fontManager.addfont(Path(folder, "light.ttf"))
        try:
            yield
        finally:
            fontManager.ttflist = [entry for entry in fontManager.ttflist if not entry.fname.startswith(folder)]


def for_any_viewer(svg: bytes) -> bytes:
    """An SVG names its fonts, and no viewer has this one."""
    return svg.replace(f"'{FAMILY}', ".encode(), b"")
