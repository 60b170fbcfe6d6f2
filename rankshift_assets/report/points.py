"""Differences between scores as text, in points. One point is 0.01 of a score.

A confidence bound is rounded outwards, so that a sentence such as "at most 1.3 points" stays true.
"""

import math

from rankshift_assets.analysis.metrics.bootstrap import DIGITS
from rankshift_assets.analysis.selection.regret import Regret
from rankshift_assets.analysis.shift.performance_change import PerformanceChange

DIRECTIONS = {"fell": "fell", "rose": "rose", "unclear": "did not clearly change"}


def _decimals(difference: float) -> int:
    """Return how many decimals a difference needs, in points, so that a small difference is not printed as zero."""
    if abs(difference) >= 0.005 or not difference:
        return 1
    first_nonzero_decimal = -math.floor(math.log10(100 * abs(difference)))
    return min(max(2, first_nonzero_decimal), DIGITS)


def rounded(difference: float) -> str:
    """Format a difference in points, rounded to the nearest value: 0.0123 becomes "1.2"."""
    return f"{100 * difference:.{_decimals(difference)}f}"


def at_most(difference: float) -> str:
    """Format an upper bound in points, rounded up: 0.0123 becomes "1.3"."""
    decimals = _decimals(difference)
    rounded_up = math.ceil(round(difference * 10 ** (2 + decimals), 6)) / 10**decimals
    return f"{rounded_up:.{decimals}f}"


def at_least(difference: float) -> str:
    """Format a lower bound in points, rounded down: 0.0128 becomes "1.2"."""
    decimals = _decimals(difference)
    rounded_down = math.floor(round(difference * 10 ** (2 + decimals), 6)) / 10**decimals
    return f"{rounded_down:.{decimals}f}"


def span_of(regret: Regret) -> str:
    """Format the bounds of a gap to the best algorithm as "0.4 to 1.3", or as "at most 1.3" if the gap may be zero."""
    if regret.lower:
        return f"{at_least(regret.lower)} to {at_most(regret.upper)}"
    return f"at most {at_most(regret.upper)}"


def exactly(difference: float) -> str:
    """Format a setting such as the margin with its unit: 0.01 becomes "1 point", and 0.025 becomes "2.5 points"."""
    unit = "point" if difference == 0.01 else "points"
    return f"{100 * difference:g} {unit}"


def change_in_words(performance: PerformanceChange) -> str:
    """Return the end of a sentence on how a score changed, such as "fell, from 0.800 to 0.750 (-5.0 points, ...)"."""
    change = performance.change
    direction = DIRECTIONS[performance.direction]
    detail = f"{100 * change.estimate:+z.1f} points, 95% interval {100 * change.low:+z.1f} to {100 * change.high:+z.1f}"
    if performance.direction == "unclear" and not change.low <= 0 <= change.high:
        detail += "; that is too little to set against the luck of a split"
    return f"{direction}, from {performance.before:.3f} to {performance.after:.3f} ({detail})"
