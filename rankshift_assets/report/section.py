"""A section of the report that stands by itself: its finding first, then its text, figures and tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rankshift_assets.report.cells import Table


@dataclass(frozen=True)
class Drawing:
    """`draw` returns a Matplotlib figure. It imports the library itself, so that words alone cost no import."""

    caption: str
    draw: Callable[[], Any]


@dataclass(frozen=True)
class Section:
    """The keys of `figures`, `tables` and `files` name their files. A table with no rows is left out.

    The finding, the sentences, the points and the first figure are in view. The rest is folded away.
    """

    title: str
    answer: str
    sentences: list[str] = field(default_factory=list)
    figures: dict[str, Drawing] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    methods: str = ""
    points: list[str] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    files: dict[str, Table] = field(default_factory=dict)
    """Tables that are exported and linked to, but not shown."""
