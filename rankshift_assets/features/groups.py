"""Groups a model's inputs for reporting, so that all the statistics and hours of one signal count as one predictor."""

from collections.abc import Sequence
from dataclasses import dataclass

from rankshift_assets.sources.interface import Signal
from rankshift_assets.sources.summary import predictor_names


@dataclass(frozen=True)
class PredictorGroup:
    """One predictor as a reader sees it: a single column, or a measured signal with all the inputs made from it."""

    name: str
    columns: list[str]
    """The group's columns in the table of summary features."""
    channel: int | None = None
    """The signal's index on the last axis of the hourly tensor, or None if the group is not in the tensor."""


def predictor_groups(columns: Sequence[str], signals: list[Signal], channels: list[str]) -> list[PredictorGroup]:
    """Return a model's table columns and hourly channels, grouped by the signal that they were made from.

    Any other column is a group by itself, unless it has a signal's name, in which case it joins that signal's group.
    """
    signal_of_column = {name: signal.name for signal in signals for name in predictor_names(signal)}
    columns_by_group: dict[str, list[str]] = {}
    for name in columns:
        columns_by_group.setdefault(signal_of_column.get(name, name), []).append(name)
    groups = []
    for name in dict.fromkeys([*columns_by_group, *channels]):
        channel = channels.index(name) if name in channels else None
        groups.append(PredictorGroup(name, columns_by_group.get(name, []), channel))
    return groups
