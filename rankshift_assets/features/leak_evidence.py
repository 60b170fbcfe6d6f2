"""The statistical rules that say whether one predictor foretells the outcome too well to have been known in time.

A suspected leak stops a study. So each rule asks for more than a strong but honest predictor would show by chance.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

LEAK_AUROC = 0.95
"""In a large sample, a predictor that reaches this AUROC by itself is suspected of leaking the outcome."""
HONEST_AUROC = 0.85
"""The highest AUROC that is expected of a single predictor that does not leak the outcome."""
HONEST_ODDS_RATIO = 10
"""The highest odds ratio that is expected of a single predictor that does not leak the outcome."""
MIN_CASES = 10
"""The fewest cases that a group, or a class of the outcome, needs in order to count as evidence of a leak."""
PURITY = 0.95
"""The share of the cases with one value of a predictor that must have the same outcome to suggest a leak."""
VALUE_SHARE = 0.05
"""The least share of all positive cases, or of all negative cases, that one value must cover to suggest a leak."""
ALPHA = 1e-4
"""The p-value below which chance is ruled out as the reason why a group of cases nearly all have the same outcome."""


def best_auroc(counts: np.ndarray) -> np.ndarray:
    """Return the AUROC of a predictor, in its better direction and with missing values ranked first or last.

    `counts` has the shape (2, 1 + values), or (2, predictors, 1 + values) for several predictors. The first axis counts
    the negative cases and then the positive ones. The last counts the missing values, then each value in rising order.

    AUROC = P(x+ > x-) + P(x+ = x-) / 2 (Hanley and McNeil 1982).
    """
    negatives, positives = counts / counts.sum(axis=-1, keepdims=True)
    known_negatives = negatives[..., 1:]
    at_or_below = np.cumsum(known_negatives, axis=-1)
    below = at_or_below - known_negatives
    above = known_negatives.sum(axis=-1, keepdims=True) - at_or_below
    by_value = np.vecdot(positives[..., 1:], below - above)
    by_being_known = negatives[..., 0] - positives[..., 0]
    return 0.5 + (abs(by_value) + abs(by_being_known)) / 2


def _auroc_threshold(negatives: int, positives: int) -> float:
    """Return the AUROC at which a single predictor is suspected of a leak, for a sample of this size.

    The threshold is `LEAK_AUROC`. In a small sample it rises to about four standard errors above `HONEST_AUROC`, on the
    scale of log odds.
    """
    odds = HONEST_AUROC / (1 - HONEST_AUROC) * np.exp(7 * np.sqrt(1 / negatives + 1 / positives))
    return max(LEAK_AUROC, odds / (1 + odds))


def _contingency_table(codes: np.ndarray, outcome: np.ndarray, size: int) -> np.ndarray:
    """Return the number of cases by outcome (2 rows) and by code (`size` columns)."""
    return np.bincount(outcome * size + codes, minlength=2 * size).reshape(2, size)


def _auroc_of_categories(codes: np.ndarray, outcome: np.ndarray, size: int) -> np.ndarray:
    """Return the AUROC of a categorical predictor, with each case scored by the outcome's rate in its category.

    The rates for one half of the cases come from the other half, so that no case predicts its own outcome.
    """
    order = np.argsort(outcome, kind="stable")
    risk = np.empty(len(codes))
    for half, other_half in ((order[::2], order[1::2]), (order[1::2], order[::2])):
        counts = _contingency_table(codes[other_half], outcome[other_half], size)
        rate_by_category = (counts[1] + outcome.mean()) / (counts.sum(axis=0) + 1)
        risk[half] = rate_by_category[codes[half]]
    ranks, risks = pd.factorize(risk, sort=True)
    return best_auroc(_contingency_table(ranks + 1, outcome, len(risks) + 1))


def _nearly_separates(groups: np.ndarray, totals: np.ndarray, *, purity: float, share: float) -> np.ndarray:
    """Return, for each group of cases, whether belonging to the group nearly determines the outcome.

    `groups` counts negatives and positives along its first axis, and `totals` counts them in the whole sample.
    A group must meet three conditions for one class of the outcome:

    - The group holds at least `share` of that class.
    - At least `purity` of the group is of that class. If the class is the usual one, the other class must instead be a
      hundred times rarer in the group than elsewhere.
    - An odds ratio of `HONEST_ODDS_RATIO` would hardly ever give so pure a group.
    """
    size = groups[0] + groups[1]
    has_enough_cases = np.minimum(size, totals.sum() - size) >= MIN_CASES
    separates = np.zeros(size.shape, bool)
    for label, other in ((0, 1), (1, 0)):
        is_large = groups[label] >= max(share * totals[label], 1)
        # Two cases are added to the class outside the group, because odds from only a few cases are uncertain.
        odds_elsewhere = (totals[label] - groups[label] + 2) / (totals[other] - groups[other] + 0.5)
        if totals[label] <= 1.5 * totals[other]:
            is_pure = groups[label] >= purity * size
        else:
            is_pure = groups[other] <= 0.01 * size / (1 + odds_elsewhere)
        is_candidate = has_enough_cases & is_large & is_pure
        if is_candidate.any():
            from scipy.special import bdtrc

            honest_rate = 1 - 1 / (1 + HONEST_ODDS_RATIO * odds_elsewhere[is_candidate])
            p_value = bdtrc(groups[label][is_candidate] - 1, size[is_candidate], honest_rate)
            separates[is_candidate] |= p_value < ALPHA
    return separates


@dataclass(frozen=True)
class _Groups:
    """Groups of cases that were tested for nearly determining the outcome, with the result for each group."""

    counts: np.ndarray
    """The number of negative and of positive cases in each group. The first axis is the outcome."""
    separates: np.ndarray
    """Whether belonging to each group nearly determines the outcome."""

    @classmethod
    def tested(cls, counts: np.ndarray, totals: np.ndarray, *, purity: float, share: float) -> "_Groups":
        return cls(counts, _nearly_separates(counts, totals, purity=purity, share=share))


def _groups_by_value(counts: np.ndarray, totals: np.ndarray) -> _Groups:
    """Test the cases that have each value of a predictor. `counts` is as `best_auroc` takes it."""
    return _Groups.tested(counts[..., 1:], totals, purity=PURITY, share=VALUE_SHARE)


def _groups_across_values(counts: np.ndarray, totals: np.ndarray, *, is_number: bool) -> dict[str, _Groups]:
    """Test the cases with a missing value, with any value and, for a number, with the lowest and the highest values.

    The result is keyed by a description of the group. `counts` is as `best_auroc` takes it.
    """
    known = counts[..., 1:]
    # A test is missing for patients who die early, but also for some survivors. So where the outcome is rare, the
    # cases with a missing value suggest a leak at a lower purity.
    purity = np.clip(3 * totals.min() / max(totals.sum(), 1), 0.6, PURITY)
    groups = {
        "missing": _Groups.tested(counts[..., 0], totals, purity=purity, share=0),
        "recorded": _Groups.tested(known.sum(axis=-1), totals, purity=purity, share=0),
    }
    if is_number:
        for end, inwards in (("lowest", known), ("highest", known[..., ::-1])):
            # Only a run of extreme values with no case of the commoner class counts. A run with no case of the rarer
            # class is normal at the safe end of an honest predictor.
            is_in_run = np.cumsum(inwards[totals.argmax()], axis=-1) == 0
            run = inwards.sum(axis=-1, where=is_in_run)
            groups[f"at its {end}"] = _Groups.tested(run, totals, purity=1, share=0.25)
    return groups


def _separating_groups(counts: np.ndarray, values: pd.Index) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each group of cases whose outcome is nearly determined: its description, and its negatives and positives.

    A group is the cases with one value of the predictor, with a missing or a recorded value, or with the most extreme
    values. `counts` has a row for each outcome, a column for missing values, and then a column for each of `values`.
    """
    totals = counts.sum(axis=1)
    by_value = _groups_by_value(counts, totals)
    separating = np.flatnonzero(by_value.separates)
    for index in sorted(separating, key=lambda index: by_value.counts[0, index] / by_value.counts[:, index].sum()):
        value = values[index]
        description = f"'{value}'" if isinstance(value, str) else f"{value:g}"
        yield description, by_value.counts[:, index]
    is_number = pd.api.types.is_numeric_dtype(values)
    for description, group in _groups_across_values(counts, totals, is_number=is_number).items():
        if group.separates:
            yield description, group.counts


def leak_evidence(codes: np.ndarray, values: pd.Index, outcome: np.ndarray) -> str | None:
    """Return a phrase that says why one predictor seems to leak the outcome, or None if it does not.

    `codes` holds each case's position in the sorted `values`, counted from 1, or 0 for a missing value.
    """
    counts = _contingency_table(codes, outcome, len(values) + 1)
    totals = counts.sum(axis=1)
    for description, group in _separating_groups(counts, values):
        rest = totals - group
        rate_inside = group[1] / group.sum()
        rate_outside = rest[1] / rest.sum()
        return f"where it is {description}, {rate_inside:.0%} have the outcome, and {rate_outside:.0%} elsewhere"
    if totals.min() < MIN_CASES:
        return None
    is_number = pd.api.types.is_numeric_dtype(values)
    auroc = best_auroc(counts) if is_number else _auroc_of_categories(codes, outcome, len(values) + 1)
    return f"alone it has an AUROC of {auroc:.3f}" if auroc >= _auroc_threshold(*totals) else None


def _binned_counts(classes: list[np.ndarray]) -> np.ndarray:
    """Count each predictor's values in bins, as (2, predictors, 1 + bins), with the missing values first.

    `classes` holds the values of the negative and of the positive cases, each as (predictors, cases) with sorted rows.
    The lowest and highest value of each class, and any value that `VALUE_SHARE` of a class has, get bins of their own.
    Every other bin holds less than `VALUE_SHARE` of each class.
    """
    landmarks = []
    for values in classes:
        step = max(int(VALUE_SHARE * values.shape[1]), 1)
        landmarks.append(values[:, ::step])
        landmarks.append(np.fmax.reduce(values, axis=1, keepdims=True, initial=np.nan))
    starts = np.hstack(landmarks)
    # NaN sorts last, so an edge at NaN parts the known values from the missing ones.
    missing_edge = np.full((len(starts), 1), np.nan)
    edges = np.sort(np.hstack([starts, np.nextafter(starts, np.inf), missing_edge]))
    counts = []
    for values in classes:
        below_edges = np.array([row.searchsorted(row_edges) for row, row_edges in zip(values, edges, strict=True)])
        missing = values.shape[1] - below_edges[:, -1:]
        counts.append(np.hstack([missing, np.diff(below_edges)]))
    return np.array(counts)


def may_leak(values: np.ndarray, rows: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Return, for each numeric predictor, whether `leak_evidence` could find anything. False clears a predictor.

    `values` has the shape (predictors, cases), `rows` are the cases to test, and `outcome` has the outcome of each of
    `rows`. The rules are those of `leak_evidence`, applied to binned values of all predictors at once, which is much
    faster. The bins change no group that could be suspected, and change the AUROC by less than half of `VALUE_SHARE`.
    """
    classes = [values.take(rows[outcome == label], axis=1) for label in (0, 1)]
    for class_values in classes:
        class_values.sort()
    counts = _binned_counts(classes)
    totals = np.bincount(outcome, minlength=2)
    is_suspect = np.zeros(len(values), bool)
    is_suspect |= _groups_by_value(counts, totals).separates.any(axis=1)
    for groups in _groups_across_values(counts, totals, is_number=True).values():
        is_suspect |= groups.separates
    if totals.min() >= MIN_CASES:
        is_suspect |= best_auroc(counts) + VALUE_SHARE / 2 >= _auroc_threshold(*totals)
    return is_suspect
