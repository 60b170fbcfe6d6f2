"""The types for a run of cases in which a model is miscalibrated or has a lower AUROC, and the test for its end."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rankshift_assets.analysis.monitoring.blocks import STEP_Z, BlockSeries, allowance_for_length

ChangeKind = Literal["too_low", "too_high", "ranks_worse"]
"""Whether the model's risks became too low or too high, or its AUROC fell."""

FEWEST_EVENTS_TO_RECOVER = 100
RECOVERED_SHARE = 0.5
"""A model counts as recovered when its metric has clearly stepped back towards normal, and is left off by less than
this share of the deviation that counts as a change."""
FADED_SHARE = 0.8
"""Even without a clear recovery, a detected change ends once the metric's mean deviation since the change began is
under this share of the deviation that counts as a change."""


@dataclass(frozen=True)
class Recovery:
    """The end of a period in which a model was off, as two positions among its cases in the order of time.

    `start` is the index of the first case after the period. `seen_after` is the number of cases, counted from the very
    first, that had been seen when the end was detected.
    """

    start: int
    seen_after: int


@dataclass(frozen=True)
class Episode:
    """A run of consecutive cases in which a model's risks are too low or too high, or in which its AUROC is lower."""

    kind: ChangeKind
    start: int
    """The estimated position of the first case that is affected."""
    seen_after: int
    """The number of cases, counted from the very first, that had been seen when the episode was detected."""
    recovery: Recovery | None


@dataclass(frozen=True)
class Findings:
    """The runs of cases in which one test, of calibration or of AUROC, found a model to be off, earliest first."""

    episodes: list[Episode]
    early_sign: ChangeKind | None = None
    """The kind of change to which the latest cases point, too weakly as yet for a detection."""


def recovery_of(
    series: BlockSeries, edges: np.ndarray, *, start: int, seen_after: int, sound: float, limit: float
) -> Recovery | None:
    """Return the end of the episode that began at the case `start`, or None if the episode goes on.

    `sound` is the figure of a model that is not off, and `limit` the signed distance from it that counts as off. The
    episode ends when the latest blocks have clearly stepped back to near `sound`. It also ends when later cases have
    brought its whole mean within the limit, as after an alarm that chance helped to raise.
    """
    first = int(np.searchsorted(edges, start, side="right")) - 1
    earliest = int(np.searchsorted(edges, seen_after))
    splits, ends = series.windows(earliest, FEWEST_EVENTS_TO_RECOVER)
    if not len(ends):
        return None
    direction = -1 if limit > 0 else 1
    step, error = series.step(first, splits, ends)
    hurdle = np.hypot(STEP_Z, allowance_for_length(series.events[ends] - series.events[first]))
    is_near_sound = (series.mean(splits, ends) - sound) / limit < RECOVERED_SHARE
    has_stepped_back = is_near_sound & (direction * step > hurdle * error)
    has_faded = (series.mean(first, ends) - sound) / limit < FADED_SHARE
    recovered = np.flatnonzero(has_stepped_back | has_faded)
    if not len(recovered):
        return None
    end = int(ends[recovered[0]])
    split = series.likeliest_split(first, earliest, end, direction)
    return Recovery(start=int(edges[split]), seen_after=int(edges[end]))
