"""Predictors as a reader thinks of them: a column, or a signal with all its statistics and hours."""

from collections.abc import Sequence
from dataclasses import dataclass

from rankshift_assets.features.summary import predictor_names
from rankshift_assets.sources.interface import Signal


@dataclass(frozen=True)
class PredictorGroup:
    """`columns` are in the summary table, and `channel` is its place in the hourly tensor."""

    name: str
    columns: list[str]
    channel: int | None = None


def predictor_groups(columns: Sequence[str], signals: list[Signal], channels: list[str]) -> list[PredictorGroup]:
    """Group the columns and channels that a model reads. A column with a signal's name joins that signal."""
    signal_of = {name: signal.name for signal in signals for name in predictor_names(signal)}
    members: dict[str, list[str]] = {}
    for name in columns:
        members.setdefault(signal_of.get(name, name), []).append(name)
    return [
        PredictorGroup(name, members.get(name, []), channels.index(name) if name in channels else None)
        for name in dict.fromkeys([*members, *channels])
    ]
