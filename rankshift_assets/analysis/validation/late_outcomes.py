"""Looks for outcomes that are recorded late, in a table whose cases read 0 until their event is entered.

Such a table has a shortfall of events that deepens towards its last day, or has no events at all in its last stretch.
A real change in the patients or the model more often looks like a level step. So curves of both shapes are fitted to
the latest cases, and late outcomes are suspected only if a deepening curve clearly fits best.
"""

import math

import numpy as np
import pandas as pd
from scipy.special import xlogy

from rankshift_assets.analysis.monitoring.stream import Time, published_time
from rankshift_assets.engine.results import Result, omitted_if_none

LEAST_DEVIANCE = 15.0
"""The drop in deviance, from a steady rate of events to a deepening shortfall, that makes the shortfall clear."""
LEAD_OVER_A_STEP = 1.0
"""The drop in deviance, from the best level step to a deepening shortfall, that rules out a level step."""
STEP_LEVELS = np.linspace(0.15, 1, 18)
"""A sudden, lasting drop in the rate of events is the rival explanation to late recording. These are the levels, as
shares of the earlier rate, to which such a drop is fitted."""
RAMP_FLOORS = (0.0, 0.3)
"""Late recording is modelled as a rate of events that falls steadily towards the table's last day. These are the shares
of the usual rate at which the fitted curves end."""
SHORTEST_WINDOW = 400
"""Late recording of outcomes is looked for in ever longer periods at the end of the table. This is the number of events
in the shortest period, and each next one has four times as many."""
BINS = 100
"""The number of bins of time, each with equally many expected events, in which a period's events are counted when
looking for outcomes that are recorded late."""
FEWEST_EXPECTED = 10
"""The fewest events that a model must expect, for a table without any event to be suspected."""


class LateOutcomes(Result):
    """A shortfall of events at the end of a table, of the shape that outcomes which are recorded late would give."""

    since: Time
    """The time from which events are lacking."""
    length: float
    """The time from `since` to the table's last case: in days for dates, and otherwise in the unit of the times."""
    stated_delay: float | None = omitted_if_none()
    """The study's delay for outcomes, if it states one. The cases within that delay had already been left out."""

    def _duration(self, length: float) -> str:
        return f"{length:,.6g} days" if isinstance(self.since, str) else f"{length:,.6g}"

    @property
    def what_to_state(self) -> str:
        """Sentences that say which delay for outcomes the user should give, and how."""
        option = "--outcome-delay (in a study file, analysis.outcome_delay)"
        if self.stated_delay is None:
            return (
                f"Say how long it takes until every outcome is known with {option}: the shortfall spans about"
                f" {self._duration(self.length)}. If the outcomes are complete, give 0."
            )
        return (
            f"The stated delay of {self._duration(self.stated_delay)} seems too short, as the shortfall reaches back"
            f" about {self._duration(self.stated_delay + self.length)}. Give a longer {option}, or 0 if the outcomes"
            " are complete."
        )

    @property
    def in_words(self) -> str:
        since = self.since if isinstance(self.since, str) else f"{self.since:.12g}"
        return (
            f"The cases from {since} on have clearly fewer events than expected, and the latest cases have the fewest."
            " That is what outcomes that are recorded late look like."
        )

    @property
    def refusal(self) -> str:
        """The message with which a command refuses the table."""
        return (
            f"{self.in_words} Counting those cases as free of the event would make a sound model look wrong."
            f" {self.what_to_state}"
        )


def _log_likelihood(shapes: np.ndarray, events: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return the Poisson log likelihood, up to a constant, of the `events` in bins of time under each row of `shapes`.

    A row holds the factor by which each bin's `expected` events are multiplied. The overall level of the rate is fitted
    freely, so a model whose risks have always been off shows no shortfall.
    """
    with np.errstate(divide="ignore"):
        return xlogy(events, shapes).sum(-1) - xlogy(events.sum(), (shapes * expected).sum(-1))


def _length_of_shortfall(age: np.ndarray, events: np.ndarray, expected: np.ndarray) -> float | None:
    """Return how far back a deepening shortfall reaches, or None if there is none.

    The arrays have an entry for each distinct time, the latest first. `age` is the time before the last case.
    """
    bin_of_time = np.floor(BINS * (np.cumsum(expected) - expected) / expected.sum()).clip(0, BINS - 1)
    starts = np.flatnonzero(np.diff(bin_of_time, prepend=-1))
    if len(starts) < 2:
        return None
    start_age = age[starts]
    mean_age = np.add.reduceat(age, starts) / np.diff(starts, append=len(age))
    events = np.add.reduceat(events, starts)
    expected = np.add.reduceat(expected, starts)
    lengths = np.append(start_age[1:], age[-1] + start_age[1])
    is_recent = mean_age < lengths[:-1, None]
    steps = np.where(is_recent, STEP_LEVELS[:, None, None], 1.0)

    ramp = (mean_age / lengths[:, None]).clip(0, 1)
    # Where events are entered after a least delay, the latest cases have none and the ramp starts further back.
    delayed_ramp = (1.5 * mean_age / lengths[:, None] - 0.5).clip(0, 1)
    none_of_late = np.where(mean_age < lengths[:, None], 0.0, 1.0)
    none_of_late[-1] = 1
    deepening = np.array([none_of_late, delayed_ramp, *(floor + (1 - floor) * ramp for floor in RAMP_FLOORS)])

    fits = np.nan_to_num(_log_likelihood(deepening, events, expected), nan=-np.inf, neginf=-np.inf, posinf=-np.inf)
    over_steady = 2 * (fits.max() - _log_likelihood(np.ones(len(starts)), events, expected))
    over_a_step = 2 * (fits.max() - _log_likelihood(steps, events, expected).max())
    if over_steady < LEAST_DEVIANCE or over_a_step < LEAD_OVER_A_STEP:
        return None
    return float(lengths[fits.max(0).argmax()])


def suspect_late_outcomes(
    cases: pd.DataFrame, *, is_probability: bool, stated_delay: float | None = None
) -> LateOutcomes | None:
    """Return the shortfall of events at the end of `cases` if it looks like late outcomes, and otherwise None.

    The cases need `time`, `risk` and `outcome`, and no two may share an event. A score that is no probability expects
    the same number of events of every case. `stated_delay` is the delay for outcomes, if any, by which the latest cases
    were already left out.
    """
    if "time" not in cases or cases.empty:
        return None
    expected_of_case = cases["risk"].clip(lower=1e-6) if is_probability else 1.0
    by_time = cases[["outcome"]].assign(expected=expected_of_case).groupby(cases["time"]).sum()[::-1]
    times = by_time.index
    day = pd.Timedelta(days=1) if isinstance(times, pd.DatetimeIndex) else 1
    age = ((times[0] - times) / day).to_numpy(float)
    events = by_time["outcome"].to_numpy(float)
    expected = by_time["expected"].to_numpy()

    def finding(length: float) -> LateOutcomes:
        since = times[max(age.searchsorted(length) - 1, 0)]
        return LateOutcomes(since=published_time(since), length=math.ceil(length), stated_delay=stated_delay)

    if not events.any():
        return finding(age[-1] + 1) if is_probability and expected.sum() >= FEWEST_EXPECTED else None
    # Short stretches are examined too, since a long one may hold an older change that neither shape describes.
    events_so_far = np.cumsum(events)
    window_events = SHORTEST_WINDOW
    while True:
        window = slice(events_so_far.searchsorted(window_events, side="right"))
        length = _length_of_shortfall(age[window], events[window], expected[window]) if events[window].any() else None
        if length is not None:
            return finding(length)
        if window_events >= events_so_far[-1]:
            return None
        window_events *= 4
