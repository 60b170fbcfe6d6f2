"""The content of one section of a report, independent of the format that the section is shown in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rankshift_assets.report.cells import Table

MOST_BESIDE_TEXT = 15
"""A figure with more rows than this is too tall to stand beside a section's text, and should be folded away."""


@dataclass(frozen=True)
class Drawing:
    """A figure that has not been drawn yet, with its caption."""

    caption: str
    draw: Callable[[], Any]
    """A function that returns the Matplotlib figure. It imports Matplotlib itself, so that text alone is quick."""
    fold_title: str = ""
    """If this is set, report.html shows only these words until the reader opens the figure."""


@dataclass(frozen=True)
class Section:
    """One section of a report: its finding, text, figures and tables, with its own methods text and caveats.

    The page shows the text, then the figures, then the tables, and last whatever is folded away. The keys of `figures`,
    `tables` and `files` become file names. A table with no rows is left out.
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
    """A long text, which the page folds away."""
    paragraphs_title: str = ""
    """The words that stand for the folded `paragraphs`. By default they are the section's title and "in full"."""
    facts: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a name and a value, such as a file and its checksum."""
    links: dict[str, str] = field(default_factory=dict)
    """The text of each link to another file, with that file's path within the report's `shareable` folder."""
    methods: str = ""
    """A paragraph on how this section's numbers were computed, which is added to the report's methods text."""
    caveats: list[str] = field(default_factory=list)
    """The limitations of this section's findings, which are added to the report's list of caveats."""

    @property
    def words(self) -> str:
        """The section's text, captions and tables as the page has them, folded or not, in one string."""
        captions = [drawing.caption for drawing in self.figures.values()]
        tables = [table.words for table in self.tables.values() if table.rows]
        return " ".join([self.title, self.answer, *self.sentences, *self.points, *self.paragraphs, *captions, *tables])

    @property
    def open_tables(self) -> dict[str, Table]:
        """The tables that the page shows at once."""
        return {name: table for name, table in self.tables.items() if table.rows and not table.is_folded}

    @property
    def folded_tables(self) -> dict[str, Table]:
        return {name: table for name, table in self.tables.items() if table.rows and table.is_folded}

    @property
    def linked_tables(self) -> dict[str, Table]:
        """The tables in `files` that have any rows."""
        return {name: table for name, table in self.files.items() if table.rows}

    @property
    def open_figures(self) -> dict[str, Drawing]:
        """The figures that the page shows at once."""
        return {name: drawing for name, drawing in self.figures.items() if not drawing.fold_title}

    @property
    def folded_figures(self) -> dict[str, Drawing]:
        return {name: drawing for name, drawing in self.figures.items() if drawing.fold_title}
