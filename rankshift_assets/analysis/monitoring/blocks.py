"""Cuts cases, in the order of time, into short blocks, and tests whether a metric steps up or down between blocks.

A block never splits cases of the same time, so no result depends on the order of tied rows. Later rows never change an
earlier block, so a change that was detected keeps its dates as the table grows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rankshift_assets.analysis.monitoring.figures import placements
from rankshift_assets.analysis.monitoring.stream import Stream

CASES_OF_EACH_CLASS = 10
"""Cases are cut, in the order of time, into blocks that each hold at least this many positives and this many
negatives."""
STEP_Z = 3.25
"""The number of standard errors by which a metric in the latest cases must differ from its earlier value to count as a
change. The limit rises once more than `EARLY_EVENTS` events have been seen."""
EARLY_EVENTS = 600
"""Once a model has been monitored for this many events, the tests for a change grow stricter, since a longer history
gives more chances of a false alarm."""


def time_edges(time: np.ndarray) -> np.ndarray:
    """Return the position of the first case of each distinct time in a sorted array, and then the array's length."""
    return np.flatnonzero(np.concatenate([[True], time[1:] != time[:-1], [True]]))


def block_edges(outcome: np.ndarray, edges_of_times: np.ndarray) -> np.ndarray:
    """Cut cases, in the order of time, into blocks that each have ten or more positives and ten or more negatives.

    Return the index of each block's first case, and then the end of the last complete block. `edges_of_times` holds the
    indices at which the time changes, which are the only places where a block may start.
    """
    positives = np.append(0, np.cumsum(outcome))[edges_of_times]
    negatives = edges_of_times - positives
    edges = []
    edge = 0
    while edge < len(edges_of_times):
        edges.append(edge)
        enough_positives = positives.searchsorted(positives[edge] + CASES_OF_EACH_CLASS)
        enough_negatives = negatives.searchsorted(negatives[edge] + CASES_OF_EACH_CLASS)
        edge = max(enough_positives, enough_negatives)
    return edges_of_times[edges]


def allowance_for_length(events: np.ndarray) -> np.ndarray:
    """Return the extra standard errors that a test for a change demands after this many events have been monitored.

    The result is 0 up to `EARLY_EVENTS` and then grows slowly, so that false alarms stay rare over a long history.
    """
    return np.sqrt(3 * np.log(np.maximum(events / EARLY_EVENTS, 1)))


@dataclass(frozen=True)
class BlockSeries:
    """A metric, such as AUROC, in each of a series of blocks of consecutive cases.

    The fields are cumulative sums that start at 0, so that the weighted mean over any run of blocks is quick to get.
    """

    events: np.ndarray
    """The cumulative sum, over the blocks, of each block's number of positives or of negatives, whichever is
    smaller."""
    size: np.ndarray
    """The cumulative sum, over the blocks, of the weight that each block has in a mean of the metric."""
    total: np.ndarray
    """The cumulative sum, over the blocks, of each block's weight times its value of the metric."""
    variance: np.ndarray
    """The cumulative sum, over the blocks, of the variance of each block's weight times its value of the metric."""

    @classmethod
    def of(cls, events: np.ndarray, size: np.ndarray, total: np.ndarray, variance: np.ndarray) -> Self:
        """Build the series from arrays with one value for each block, by taking their cumulative sums."""
        return cls(*(np.append(0, np.cumsum(values)) for values in (events, size, total, variance)))

    def __len__(self) -> int:
        return len(self.size) - 1

    def only(self, blocks: np.ndarray) -> "BlockSeries":
        """Return the series of the blocks with these numbers, as if no others lay between them."""
        return BlockSeries.of(*(np.diff(sums)[blocks] for sums in (self.events, self.size, self.total, self.variance)))

    def mean(self, start: np.ndarray | int, end: np.ndarray | int) -> np.ndarray:
        return (self.total[end] - self.total[start]) / (self.size[end] - self.size[start])

    def _variance_of_mean(self, start: np.ndarray | int, end: np.ndarray | int) -> np.ndarray:
        return (self.variance[end] - self.variance[start]) / (self.size[end] - self.size[start]) ** 2

    def step(self, start: int, split: np.ndarray, end: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """Return how much the metric's mean changes at the block `split`, and the standard error of that change.

        The change is the mean over the blocks from `split` to `end`, less the mean over those from `start` to `split`.
        """
        error = np.sqrt(self._variance_of_mean(start, split) + self._variance_of_mean(split, end))
        return self.mean(split, end) - self.mean(start, split), np.maximum(error, 1e-9)

    def likeliest_split(self, start: int, earliest: int, end: int, direction: int) -> int:
        """Return the index of the block at which the metric most clearly rises (`direction` 1) or falls (-1).

        The blocks from `start` to `end` are compared, and the result is `earliest` or later.
        """
        splits = np.arange(earliest, end)
        step = self.mean(splits, end) - self.mean(start, splits)
        balance = np.sqrt((self.size[splits] - self.size[start]) * (self.size[end] - self.size[splits]))
        return int(splits[np.argmax(direction * step * balance)])

    def windows(self, earliest: int, fewest_events: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and end indices of the runs of blocks that are to be tested for a change, as two arrays.

        For each block, one run that ends there reaches back far enough to hold `fewest_events` events, another twice as
        many, and so on. No run starts before the block `earliest`. The runs are in the order of their ends.
        """
        doublings = int(np.log2(max(self.events[-1] / fewest_events, 1)))
        lengths = fewest_events * 2 ** np.arange(doublings + 1)
        ends = np.repeat(np.arange(earliest + 1, len(self) + 1), len(lengths))
        wanted = self.events[ends] - np.resize(lengths, len(ends))
        starts = np.searchsorted(self.events, wanted, side="right") - 1
        fits = starts >= earliest
        return starts[fits], ends[fits]


def events_by_block(stream: Stream, edges: np.ndarray) -> np.ndarray:
    """Return the number of cases of the rarer class in each block."""
    positives = np.add.reduceat(stream.outcome[: edges[-1]], edges[:-1])
    return np.minimum(positives, np.diff(edges) - positives)


def auroc_by_block(stream: Stream, edges: np.ndarray) -> BlockSeries:
    """Return each block's AUROC, with DeLong's variance.

    Cases are ranked only within their block, so a shift of all the scores does not look like a worse ranking.
    """
    stream = stream.between(0, edges[-1])
    block = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    placement = placements(stream, block)
    positive_weight = stream.weight * stream.outcome
    auroc = np.bincount(block, positive_weight * placement) / np.bincount(block, positive_weight)
    variance = np.zeros(len(auroc))
    for class_weight in (positive_weight, stream.weight - positive_weight):
        count = np.bincount(block, class_weight > 0)
        squares = np.bincount(block, np.square(class_weight * (placement - auroc[block])))
        variance += squares / np.square(np.bincount(block, class_weight)) * count / (count - 1)
    events = events_by_block(stream, edges)
    return BlockSeries.of(events, events, events * auroc, events**2 * variance)


def log_odds_ratio_by_block(stream: Stream, edges: np.ndarray) -> BlockSeries:
    """Return each block's log ratio of the true odds to the model's odds, to first order: (O - E) / sum(p(1 - p))."""
    stream = stream.between(0, edges[-1])
    information = stream.weight * np.maximum(stream.score * (1 - stream.score), 1e-6)
    return BlockSeries.of(
        events_by_block(stream, edges),
        np.add.reduceat(information, edges[:-1]),
        np.add.reduceat(stream.weight * (stream.outcome - stream.score), edges[:-1]),
        np.add.reduceat(stream.weight * information, edges[:-1]),
    )
