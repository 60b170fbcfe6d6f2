"""A section of the report that stands by itself: its finding first, then its text, figures and tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rankshift_assets.report.cells import Table
from rankshift_assets.sources.release import ReleaseRecord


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
    is_open: bool = False
    """Whether nothing is folded away."""


@dataclass(frozen=True)
class Page:
    """All that a report says: its first screen, and then its sections."""

    name: str
    title: str
    source: ReleaseRecord
    headline: str
    warnings: list[str]
    parts: list[tuple[str, list[str]]]
    """Questions, each with its sentences."""
    figure: Drawing | None
    question: str
    terms: dict[str, str]
    sections: list[Section]
    methods: str
    has_data_warnings: bool
    marks_recommended: bool
