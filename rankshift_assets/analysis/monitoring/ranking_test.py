"""A test that detects when a model's AUROC has fallen. It uses ranks alone, so it serves points as well as risks.

After each block of cases, trailing windows of 50, 100, 200 and more outcomes are compared with all the earlier cases on
which the model was sound.
"""

import numpy as np

from rankshift_assets.analysis.monitoring.blocks import STEP_Z, BlockSeries, allowance_for_length, auroc_by_block
from rankshift_assets.analysis.monitoring.episodes import Episode, Findings, recovery_of
from rankshift_assets.analysis.monitoring.stream import Stream

LEAST_FALL = 0.05
"""The smallest fall of the AUROC that counts as a change."""
TOLERATED_FALL = 0.03
"""A fall in AUROC is detected only if it exceeds this value plus a margin of error that grows with the length of the
history. Otherwise chance would, in time, make a slight fall look like a large one."""
FEWEST_EVENTS = 50
"""The fewest events that the latest cases, and the earlier cases, must each hold for their AUROCs to be compared."""
EARLY_SIGN_Z = 2.6
"""The standard errors by which the latest window must be lower, to count as an early sign of a fall."""


def _auroc_of_every_score(stream: Stream, edges: np.ndarray, every_score: Stream) -> BlockSeries:
    """Return the AUROC of all of a log's scores, in the spans of time of the blocks that `edges` cuts from `stream`."""
    assert stream.time is not None
    assert every_score.time is not None
    starts = every_score.time.searchsorted(stream.time[edges[:-1]])
    end = every_score.time.searchsorted(stream.time[edges[-1] - 1], side="right")
    return auroc_by_block(every_score, np.append(starts, end))


def ranking_episodes(stream: Stream, edges: np.ndarray, every_score: Stream | None = None) -> Findings:
    """Return the runs of cases in which the model's AUROC was clearly lower than before.

    `edges` holds the index at which each block of consecutive cases starts, and then the end of the last block. If
    `stream` holds only some of a log's repeated scores, `every_score` holds them all, and must show the fall too.
    """
    if len(edges) < 3:
        return Findings([])
    every_block = auroc_by_block(stream, edges)
    blocks_of_log = None
    sound_blocks = np.arange(len(every_block))
    episodes: list[Episode] = []
    restart = 0
    known_after = 0
    while True:
        series = every_block.only(sound_blocks)
        earliest = max(restart, int(np.searchsorted(series.events, FEWEST_EVENTS)))
        splits, ends = series.windows(earliest, FEWEST_EVENTS)
        step, error = series.step(0, splits, ends)
        fall = -step
        if every_score is not None and (fall > np.maximum(EARLY_SIGN_Z * error, LEAST_FALL)).any():
            blocks_of_log = blocks_of_log or _auroc_of_every_score(stream, edges, every_score)
            step_in_log, _ = blocks_of_log.only(sound_blocks).step(0, splits, ends)
            fall = np.minimum(fall, -step_in_log)
        allowance = allowance_for_length(series.events[ends])
        hurdle = np.maximum(np.hypot(STEP_Z, allowance) * error, TOLERATED_FALL + allowance * error)
        alarms = np.flatnonzero(fall > np.maximum(hurdle, LEAST_FALL))
        if not len(alarms):
            is_sign = (ends == len(series)) & (fall > np.maximum(EARLY_SIGN_Z * error, LEAST_FALL))
            return Findings(episodes, "ranks_worse" if is_sign.any() else None)
        end = int(ends[alarms[0]])
        split = series.likeliest_split(0, earliest, end, direction=-1)
        start = int(edges[sound_blocks[split]])
        # No episode can be detected before the end of the previous one has been seen.
        seen_after = max(int(edges[sound_blocks[end - 1] + 1]), known_after)
        sound = float(series.mean(0, split))
        recovery = recovery_of(every_block, edges, start=start, seen_after=seen_after, sound=sound, limit=-LEAST_FALL)
        episodes.append(Episode("ranks_worse", start, seen_after, recovery))
        if recovery is None:
            return Findings(episodes)
        later_blocks = np.arange(np.searchsorted(edges, recovery.start), len(every_block))
        sound_blocks = np.append(sound_blocks[:split], later_blocks)
        restart = split
        known_after = recovery.seen_after
