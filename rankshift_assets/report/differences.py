"""Differences between scores as text, in the score's own units, such as "0.012" of AUPRC.

Rounding never changes what a number shows: an upper bound is rounded up, and an interval gets as many decimals
as it takes for each end to stay on its own side of zero and of the margin.
"""

import math
from collections.abc import Sequence

from rankshift_assets.analysis.metrics.bootstrap import DIGITS, Interval
from rankshift_assets.analysis.selection.regret import Regret
from rankshift_assets.analysis.shift.performance_change import PerformanceChange
from rankshift_assets.report.cells import Number

DIRECTIONS = {"fell": "fell", "rose": "rose", "unclear": "did not clearly change,"}


def _decimals(difference: float) -> int:
    """Return how many decimals a difference needs, so that a small difference is not printed as zero."""
    if abs(difference) >= 0.005 or not difference or not math.isfinite(difference):
        return 3
    first_nonzero_decimal = -math.floor(math.log10(abs(difference)))
    return min(max(4, first_nonzero_decimal), DIGITS)


def _decimals_of_interval(low: float, high: float, limits: Sequence[float]) -> int:
    """Return the fewest decimals at which neither end of an interval is rounded onto or across any of the `limits`."""
    for decimals in range(_decimals(max(abs(low), abs(high))), DIGITS):
        pairs = [(end, round(end, decimals), limit) for end in (low, high) for limit in limits]
        if all((end > limit, end < limit) == (printed > limit, printed < limit) for end, printed, limit in pairs):
            return decimals
    return DIGITS


def rounded(difference: float) -> str:
    """Format a difference, rounded to the nearest value: 0.0123 becomes "0.012"."""
    return f"{difference:z.{_decimals(difference)}f}"


def at_most(difference: float) -> str:
    """Format an upper bound, rounded up: 0.0123 becomes "0.013"."""
    decimals = _decimals(difference)
    rounded_up = math.ceil(round(difference * 10**decimals, 6)) / 10**decimals
    return f"{rounded_up:.{decimals}f}"


def exactly(difference: float) -> str:
    """Format a setting such as the margin with all its digits and no more: 0.020 becomes "0.02"."""
    return f"{difference:.{DIGITS}f}".rstrip("0").rstrip(".")


def gap(regret: Regret, margin: float) -> str:
    """Format a gap to the best algorithm, such as "0.008 (90% interval 0 to 0.013)".

    The two bounds are each one-sided 95%, so together they make a 90% interval.
    """
    decimals = _decimals_of_interval(regret.lower, regret.upper, limits=(0, margin))
    estimate, lower, upper = (
        f"{value:.{decimals}f}" if value else "0" for value in (regret.estimate, regret.lower, regret.upper)
    )
    return f"{estimate} (90% interval {lower} to {upper})"


def gap_cell(regret: Regret, margin: float, least_decimals: int = 3) -> Number:
    """Return a gap as a table cell, with the decimals at which its interval agrees with the judgement beside it."""
    decimals = _decimals_of_interval(regret.lower, regret.upper, limits=(0, margin))
    return Number.of(regret, f".{max(least_decimals, decimals)}f")


def signed_cell(change: Interval) -> Number:
    """Return a change as a table cell, with decimals that keep each end of its interval on its side of zero."""
    if not any(round(value, DIGITS) for value in (change.estimate, change.low, change.high)):
        return Number(0, "g")
    return Number.of(change, f"+z.{max(4, _decimals_of_interval(change.low, change.high, limits=(0,)))}f")


def signed(change: Interval, kind_of_interval: str = "95%") -> str:
    """Format a change in a score, such as "+0.012 (95% interval +0.004 to +0.020)"."""
    form = f"+z.{_decimals_of_interval(change.low, change.high, limits=(0,))}f"
    return f"{change.estimate:{form}} ({kind_of_interval} interval {change.low:{form}} to {change.high:{form}})"


def change_in_words(performance: PerformanceChange) -> str:
    """Return the end of a sentence on how a score changed, such as "fell from 0.800 to 0.750, a difference of ...".

    The interval is the one that judged the change, so it leaves out zero only if the score is said to have moved.
    """
    words = f"{DIRECTIONS[performance.direction]} from {performance.before:.3f} to {performance.after:.3f}"
    if performance.conservative_change is None:
        return words
    return f"{words}, a difference of {signed(performance.conservative_change, 'conservative')}"


def change_in_brief(performance: PerformanceChange) -> str:
    """Return the words of `change_in_words`, but without the two scores if they do not clearly differ."""
    if performance.direction != "unclear" or performance.conservative_change is None:
        return change_in_words(performance)
    return f"did not clearly change: {signed(performance.conservative_change, 'conservative')}"
