"""Shiryaev-Roberts charts that detect when a model's risks have become too low or too high.

For each case, with risk p, outcome y, the odds ratio A to detect and the tolerance d:

    p0 = expit(logit p + log d)      L = A^y / (1 - p0 + A p0)      R = (R + 1) L, from R = 0

The chart for risks that are too high has 1/A and 1/d. While the true odds are within d of the model's, E[L] <= 1, so R
grows by at most 1 a case in expectation. By Doob's inequality a chart reaches N / level within N cases with a chance of
at most `level`, however often it is looked at. Past N cases the threshold grows with the root of the number of cases.

Cases of the same time enter together. Where cases are weighted for censoring, so is log L, and the bound is
approximate.
"""

import math

import numpy as np

from rankshift_assets.analysis.monitoring.blocks import log_odds_ratio_by_block
from rankshift_assets.analysis.monitoring.episodes import ChangeKind, Episode, Findings, recovery_of
from rankshift_assets.analysis.monitoring.stream import Stream
from rankshift_assets.config.study import MonitorConfig

ALTERNATIVES = {1.0: 0.8, 1 / 3: 0.2}
"""Each control chart is a mixture of two tests. A key is the power to which a test raises the odds ratio that is to be
detected, and its value is the test's weight. The smaller power finds slight miscalibration, given many cases."""
DIRECTIONS: dict[ChangeKind, int] = {"too_low": 1, "too_high": -1}
EARLY_SIGN = math.log(50)
"""A control chart for miscalibration gives an early warning once the logarithm of its statistic is within this distance
of the logarithm of its alarm threshold."""
LEAST_EVIDENCE_OF_A_START = 3.0
"""The log likelihood ratio by which the cases before a miscalibration's estimated start must favour a calibrated model.
With less evidence, the miscalibration is dated from the first case that the chart examined."""
LEAST_LIMIT = 0.1
"""To judge whether a miscalibration has ended, the log ratio of true to predicted odds is compared with the log of the
study's tolerance. That limit is never taken below this value, since no estimate is exactly right."""


def log_likelihood_ratios(stream: Stream, odds_ratio: float, tolerance: float) -> np.ndarray:
    """Return each case's log likelihood ratio for miscalibration, for use in a control chart.

    Under the null hypothesis the true odds are `tolerance` times the model's, and under the alternative a further
    `odds_ratio` times. Each ratio is multiplied by its censoring weight, scaled to the effective number of cases.
    """
    null_risk = tolerance * stream.score / (1 + (tolerance - 1) * stream.score)
    weight = stream.weight * stream.weight.sum() / np.square(stream.weight).sum()
    return weight * (stream.outcome * math.log(odds_ratio) - np.log1p((odds_ratio - 1) * null_risk))


def log_chart(evidence: np.ndarray, cases: np.ndarray) -> np.ndarray:
    """Return the logarithm of the Shiryaev-Roberts statistic after each distinct time.

    `evidence` is the cumulative log likelihood ratio, starting at 0, and `cases` the number of cases at each time.
    """
    return evidence[1:] + np.logaddexp.accumulate(np.log(cases) - evidence[:-1])


class _Chart:
    """A Shiryaev-Roberts control chart that detects risks that are too low (`direction` 1) or too high (-1).

    Its methods take and return a time as an index into the distinct times of the cases.
    """

    def __init__(self, stream: Stream, edges_of_times: np.ndarray, monitor: MonitorConfig, direction: int) -> None:
        self.cases = np.diff(edges_of_times)
        growth = np.sqrt(np.maximum(edges_of_times[1:] / monitor.cases, 1))
        self.log_threshold = np.log(growth * monitor.cases / monitor.level)
        self.evidence = []
        for power in ALTERNATIVES:
            odds_ratio = monitor.odds_ratio ** (direction * power)
            ratios = log_likelihood_ratios(stream, odds_ratio, monitor.tolerance**direction)
            self.evidence.append(np.append(0, np.cumsum(ratios))[edges_of_times])

    def _parts(self, restart: int, end: int) -> list[np.ndarray]:
        return [
            math.log(share) + log_chart(evidence[restart : end + 1], self.cases[restart:end])
            for evidence, share in zip(self.evidence, ALTERNATIVES.values(), strict=True)
        ]

    def excess(self, restart: int) -> np.ndarray:
        """Return the log of the chart's statistic over its alarm threshold, at each time from the index `restart` on.

        The statistic starts from 0 at `restart`. A positive value means that the threshold has been passed.
        """
        return np.logaddexp(*self._parts(restart, len(self.cases))) - self.log_threshold[restart:]

    def likeliest_start(self, restart: int, alarm: int) -> int:
        """Return the index of the time at which the miscalibration detected at the index `alarm` most likely began.

        It is where the cumulative log likelihood ratio was lowest since `restart`, or `restart` if that dip is slight.
        """
        leading = np.argmax([part[-1] for part in self._parts(restart, alarm + 1)])
        evidence = self.evidence[leading][restart : alarm + 1]
        if evidence[0] - evidence.min() < LEAST_EVIDENCE_OF_A_START:
            return restart
        return restart + int(evidence.argmin())


def calibration_episodes(
    stream: Stream, edges_of_times: np.ndarray, edges_of_blocks: np.ndarray, monitor: MonitorConfig
) -> Findings:
    """Return the episodes in which the risks were too low or too high. Both charts restart where an episode ends."""
    charts = {kind: _Chart(stream, edges_of_times, monitor, direction) for kind, direction in DIRECTIONS.items()}
    series = None
    episodes: list[Episode] = []
    restart = 0
    known_after = 0
    while True:
        excess = {kind: chart.excess(restart) for kind, chart in charts.items()}
        alarms = {kind: int(np.argmax(values >= 0)) for kind, values in excess.items() if values.max() >= 0}
        if not alarms:
            signs = [kind for kind, values in excess.items() if values[-1] > -EARLY_SIGN]
            return Findings(episodes, signs[0] if signs else None)
        kind = min(alarms, key=alarms.__getitem__)
        alarm = restart + alarms[kind]
        start = int(edges_of_times[charts[kind].likeliest_start(restart, alarm)])
        # No episode can be detected before the end of the previous one has been seen.
        seen_after = max(int(edges_of_times[alarm + 1]), known_after)
        recovery = None
        if seen_after < edges_of_blocks[-1]:
            series = series or log_odds_ratio_by_block(stream, edges_of_blocks)
            limit = DIRECTIONS[kind] * max(math.log(monitor.tolerance), LEAST_LIMIT)
            recovery = recovery_of(series, edges_of_blocks, start=start, seen_after=seen_after, sound=0, limit=limit)
        episodes.append(Episode(kind, start, seen_after, recovery))
        if recovery is None:
            return Findings(episodes)
        restart = int(np.searchsorted(edges_of_times, recovery.start))
        known_after = recovery.seen_after
