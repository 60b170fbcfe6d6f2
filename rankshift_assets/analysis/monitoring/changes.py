"""Lists the periods in which a model was miscalibrated or had a lower AUROC, and measures it since the last change.

The list is worked out afresh from the cases as they now are. Nothing is carried over from an earlier run, so a change
that rested on wrong or missing outcomes goes away once those are corrected.
"""

from typing import Literal

import numpy as np

from rankshift_assets.analysis.monitoring.blocks import block_edges, time_edges
from rankshift_assets.analysis.monitoring.calibration_charts import calibration_episodes
from rankshift_assets.analysis.monitoring.episodes import ChangeKind, Episode
from rankshift_assets.analysis.monitoring.figures import StretchFigures, figures_of
from rankshift_assets.analysis.monitoring.ranking_test import ranking_episodes
from rankshift_assets.analysis.monitoring.stream import Stream, Time, published_time
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.engine.results import Result


class Change(Result):
    """A stretch of time in which a model's risks were too low or too high, or in which it ranked cases worse."""

    kind: ChangeKind
    since: Time
    """The estimated time at which the model's calibration or AUROC began to be off, which may be well before that was
    detected."""
    detected: Time
    """The time of the case at which the evidence for the change first passed the alarm's threshold."""
    state: Literal["active", "recovered"]
    ended: Time | None = None
    """The estimated time at which the model recovered from this change, or None while the change is active."""
    recovery_detected: Time | None = None
    before: StretchFigures | None
    """The model's AUROC, O/E and calibration slope in the period before the change, or None if the model was off from
    the first case on."""
    after: StretchFigures
    """The model's AUROC, O/E and calibration slope from the change's start to its end or, while it is active, to the
    latest case."""


class Account(Result):
    """The periods in which a model was miscalibrated or had a lower AUROC, in the order of time.

    `current` holds the model's AUROC, O/E and calibration slope since the last such period began or ended.
    """

    changes: list[Change]
    early_signs: list[ChangeKind]
    """The kinds of change to which the latest cases point, too weakly as yet for a detection."""
    current: StretchFigures
    current_since: Time | None
    """The time at which the model's last change began or ended, from which on its present performance is measured. It
    is None if all cases count."""
    judged_until: Time | None
    """The time of the latest case with a score and a known outcome, or None if the cases have no times."""

    @property
    def active_changes(self) -> list[Change]:
        return [change for change in self.changes if change.state == "active"]


def _changes(stream: Stream, time: np.ndarray, episodes: list[Episode]) -> list[Change]:
    """Convert episodes, which are given by case indices, to changes with dates and with metrics before and after."""
    changes = []
    previous_start = 0
    previous_end = 0
    for episode in episodes:
        recovery = episode.recovery
        end = recovery.start if recovery else len(stream)
        before_from = previous_end if previous_end < episode.start else previous_start
        changes.append(
            Change(
                kind=episode.kind,
                since=published_time(time[episode.start]),
                detected=published_time(time[episode.seen_after - 1]),
                state="recovered" if recovery else "active",
                ended=published_time(time[recovery.start]) if recovery else None,
                recovery_detected=published_time(time[recovery.seen_after - 1]) if recovery else None,
                before=figures_of(stream.between(before_from, episode.start)) if episode.start else None,
                after=figures_of(stream.between(episode.start, end)),
            )
        )
        previous_start = episode.start
        previous_end = end
    return changes


def account_of(stream: Stream, monitor: MonitorConfig) -> tuple[Account, int]:
    """Test a model's cases for changes in AUROC and calibration, and return the changes with its present performance.

    The second value is the index in `stream` at which the last change began or ended, or 0 if there was none.
    """
    time = stream.time
    if time is None or not len(stream):
        account = Account(changes=[], early_signs=[], current=figures_of(stream), current_since=None, judged_until=None)
        return account, 0
    edges_of_times = time_edges(time)
    edges_of_blocks = block_edges(stream.outcome, edges_of_times)
    findings = [ranking_episodes(stream, edges_of_blocks)]
    if stream.is_probability:
        findings.append(calibration_episodes(stream, edges_of_times, edges_of_blocks, monitor))
    changes = []
    current_start = 0
    for finding in findings:
        changes += _changes(stream, time, finding.episodes)
        for episode in finding.episodes:
            current_start = max(current_start, episode.recovery.start if episode.recovery else episode.start)
    account = Account(
        changes=sorted(changes, key=lambda change: (change.since, change.detected)),
        early_signs=[finding.early_sign for finding in findings if finding.early_sign],
        current=figures_of(stream.between(current_start, len(stream))),
        current_since=published_time(time[current_start]) if current_start else None,
        judged_until=published_time(time[-1]),
    )
    return account, current_start
