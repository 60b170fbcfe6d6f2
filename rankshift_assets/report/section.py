"""The content of one section of a report, independent of the format that the section is shown in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rankshift_assets.report.cells import Table


@dataclass(frozen=True)
class Drawing:
    """A figure that has not been drawn yet, with its caption."""

    caption: str
    draw: Callable[[], Any]
    """A function that returns the Matplotlib figure. It imports Matplotlib itself, so that text alone is quick."""


@dataclass(frozen=True)
class Section:
    """One section of a report: its finding, text, figures and tables, with its own methods text and caveats.

    The page shows the finding, the sentences, the points and the first figure at once, and folds the rest away. The
    keys of `figures`, `tables` and `files` become file names. A table with no rows is left out.
    """

    title: str
    answer: str
    """The section's main finding, which replies to the question in its title."""
    sentences: list[str] = field(default_factory=list)
    figures: dict[str, Drawing] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    files: dict[str, Table] = field(default_factory=dict)
    """Tables that are written to files and linked to, but not shown on the page."""
    points: list[str] = field(default_factory=list)
    """The items of a bulleted list that follows the sentences."""
    paragraphs: list[str] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a name and a value, such as a file and its checksum."""
    links: dict[str, str] = field(default_factory=dict)
    """The text of each link to another file, with that file's path within the report's `shareable` folder."""
    methods: str = ""
    """A paragraph on how this section's numbers were computed, which is added to the report's methods text."""
    caveats: list[str] = field(default_factory=list)
    """The limitations of this section's findings, which are added to the report's list of caveats."""
    is_open: bool = False
    """Whether the section's details are unfolded when the page opens."""
