"""Lists the periods in which a model was miscalibrated or had a lower AUROC, and measures it since the last change.

The list is worked out afresh from the cases as they now are. Nothing is carried over from an earlier run, so a change
that rested on wrong or missing outcomes goes away once those are corrected.
"""

from dataclasses import replace
from typing import Literal, Self

import numpy as np

from rankshift_assets.analysis.monitoring.blocks import block_edges, time_edges
from rankshift_assets.analysis.monitoring.calibration_charts import calibration_episodes
from rankshift_assets.analysis.monitoring.episodes import ChangeKind, Episode
from rankshift_assets.analysis.monitoring.figures import StretchFigures, figures_of
from rankshift_assets.analysis.monitoring.ranking_test import ranking_episodes
from rankshift_assets.analysis.monitoring.stream import Stream, Time, published_time, start_of_day
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.engine.results import Result, omitted_if_none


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
    """The time at which the model's last change began or ended, from which on its present performance is measured. A
    day counts from its midnight. It is None if all cases count."""
    judged_from: Time | None = omitted_if_none()
    """The time of the earliest case with a score and a known outcome. It is None if the cases have no times, and in
    results of an earlier rankshift."""
    judged_until: Time | None
    """The time of the latest case with a score and a known outcome, or None if the cases have no times."""

    @property
    def active_changes(self) -> list[Change]:
        return [change for change in self.changes if change.state == "active"]

    def without_counts(self) -> Self:
        """Return a copy in which no stretch of time gives its number of cases."""
        no_count = {"cases": None}
        changes = []
        for change in self.changes:
            before = change.before.model_copy(update=no_count) if change.before else None
            after = change.after.model_copy(update=no_count)
            changes.append(change.model_copy(update={"before": before, "after": after}))
        return self.model_copy(update={"changes": changes, "current": self.current.model_copy(update=no_count)})


def _first_of_the_day(times: np.ndarray, time: np.datetime64 | float) -> int:
    """Return the position of the first of the sorted `times` that lies on the day of `time`, or later."""
    return int(times.searchsorted(start_of_day(time)))


def _figures_between(stream: Stream, start: int, end: int, every_score: Stream | None) -> StretchFigures:
    """Return the figures of the cases from position `start` up to `end`.

    Given all of a log's repeated scores as `every_score`, the AUROC is that of all the scores in the same span of time.
    """
    figures = figures_of(stream.between(start, end))
    if every_score is None or not figures.auroc:
        return figures
    assert stream.time is not None
    assert every_score.time is not None
    first = _first_of_the_day(every_score.time, stream.time[start])
    last = len(every_score) if end == len(stream) else _first_of_the_day(every_score.time, stream.time[end])
    return figures.model_copy(update={"auroc": figures_of(every_score.between(first, last)).auroc})


def _in_whole_days(episode: Episode, time: np.ndarray) -> Episode:
    """Return the episode with its start and its end each moved back to the first case of the same day.

    Changes are published by their day, so only then can a reader select the very cases that were measured.
    """
    recovery = episode.recovery
    if recovery:
        recovery = replace(recovery, start=_first_of_the_day(time, time[recovery.start]))
    return replace(episode, start=_first_of_the_day(time, time[episode.start]), recovery=recovery)


def _changes(stream: Stream, time: np.ndarray, episodes: list[Episode], every_score: Stream | None) -> list[Change]:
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
                before=_figures_between(stream, before_from, episode.start, every_score) if episode.start else None,
                after=_figures_between(stream, episode.start, end, every_score),
            )
        )
        previous_start = episode.start
        previous_end = end
    return changes


def account_of(stream: Stream, monitor: MonitorConfig, every_score: Stream | None = None) -> tuple[Account, int]:
    """Test a model's cases for changes in AUROC and calibration, and return the changes with its present performance.

    The second value is the index in `stream` at which the last change began or ended, or 0 if there was none. If
    `stream` holds only some of a log's repeated scores, `every_score` holds them all. A fall in AUROC then counts only
    if all the scores show it too, and the AUROCs before and after a change are those of all the scores.
    """
    time = stream.time
    if time is None or not len(stream):
        account = Account(changes=[], early_signs=[], current=figures_of(stream), current_since=None, judged_until=None)
        return account, 0
    edges_of_times = time_edges(time)
    edges_of_blocks = block_edges(stream.outcome, edges_of_times)
    findings = [ranking_episodes(stream, edges_of_blocks, every_score)]
    if stream.is_probability:
        findings.append(calibration_episodes(stream, edges_of_times, edges_of_blocks, monitor))
    changes = []
    current_start = 0
    for finding in findings:
        episodes = [_in_whole_days(episode, time) for episode in finding.episodes]
        changes += _changes(stream, time, episodes, every_score)
        for episode in episodes:
            current_start = max(current_start, episode.recovery.start if episode.recovery else episode.start)
    account = Account(
        changes=sorted(changes, key=lambda change: (change.since, change.detected)),
        early_signs=[finding.early_sign for finding in findings if finding.early_sign],
        current=figures_of(stream.between(current_start, len(stream))),
        current_since=published_time(time[current_start]) if current_start else None,
        judged_from=published_time(time[0]),
        judged_until=published_time(time[-1]),
    )
    return account, current_start
