"""A section of the report that stands by itself: its answer first, then its text, figures and tables."""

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
    """The keys of `figures` and `tables` name their files."""

    title: str
    answer: str
    sentences: list[str] = field(default_factory=list)
    figures: dict[str, Drawing] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    methods: str = ""
