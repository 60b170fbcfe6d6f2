"""Differences in points, of which a score has 100. A bound is rounded outwards, so that what is said stays true."""

import math

from rankshift_assets.analysis.metrics.bootstrap import DIGITS
from rankshift_assets.analysis.shift.performance_change import PerformanceChange

DIRECTIONS = {"fell": "fell", "rose": "rose", "unclear": "did not clearly change"}


def _decimals(difference: float) -> int:
    """Return enough decimals that a small gap is not shown as none."""
    if abs(difference) >= 0.005 or not difference:
        return 1
    return min(max(2, -math.floor(math.log10(100 * abs(difference)))), DIGITS)


def rounded(difference: float) -> str:
    return f"{100 * difference:.{_decimals(difference)}f}"


def at_most(difference: float) -> str:
    decimals = _decimals(difference)
    return f"{math.ceil(round(difference * 10 ** (2 + decimals), 6)) / 10**decimals:.{decimals}f}"


def at_least(difference: float) -> str:
    decimals = _decimals(difference)
    return f"{math.floor(round(difference * 10 ** (2 + decimals), 6)) / 10**decimals:.{decimals}f}"


def exactly(difference: float) -> str:
    return f"{100 * difference:g} {'point' if difference == 0.01 else 'points'}"


def change_in_words(found: PerformanceChange) -> str:
    """Say how a score changed, as the end of a sentence."""
    change = found.change
    word = DIRECTIONS[found.direction]
    text = (
        f"{word}, from {found.before:.3f} to {found.after:.3f} ({100 * change.estimate:+z.1f} points, 95% interval"
        f" {100 * change.low:+z.1f} to {100 * change.high:+z.1f}"
    )
    if found.direction == "unclear" and not change.low <= 0 <= change.high:
        text += "; that is too little to set against the luck of a split"
    return f"{text})"
