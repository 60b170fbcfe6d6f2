"""The statistical rules that say whether one predictor foretells the outcome too well to have been known in time.

A suspected leak stops a study. So each rule asks for more than a strong but honest predictor would show by chance.
"""

from collections.abc import Iterator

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


def best_auroc(counts: np.ndarray) -> float:
    """Return the AUROC of one predictor, in its better direction and with missing values ranked first or last.

    `counts` has the shape (2, 1 + values). Row 0 counts the negative cases and row 1 the positive ones. Column 0 counts
    the missing values, and the other columns count each value in rising order.

    AUROC = P(x+ > x-) + P(x+ = x-) / 2 (Hanley and McNeil 1982).
    """
    negatives, positives = counts / counts.sum(axis=1, keepdims=True)
    below = np.cumsum(negatives[1:]) - negatives[1:]
    above = negatives[1:].sum() - np.cumsum(negatives[1:])
    by_value = positives[1:] @ (below - above)
    by_being_known = negatives[0] - positives[0]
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


def _auroc_of_categories(codes: np.ndarray, outcome: np.ndarray, size: int) -> float:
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

    `groups` counts negatives and positives in the shape (2, groups), and `totals` counts them in the whole sample.
    A group must meet three conditions for one class of the outcome:

    - The group holds at least `share` of that class.
    - At least `purity` of the group is of that class. If the class is the usual one, the other class must instead be a
      hundred times rarer in the group than elsewhere.
    - An odds ratio of `HONEST_ODDS_RATIO` would hardly ever give so pure a group.
    """
    from scipy.special import bdtrc

    size = groups[0] + groups[1]
    separates = np.zeros(groups.shape[1], bool)
    if not (size >= MIN_CASES).any():
        return separates
    for label, other in ((0, 1), (1, 0)):
        is_large = groups[label] >= max(share * totals[label], 1)
        if not is_large.any():
            continue
        # Two cases are added to the class outside the group, because odds from only a few cases are uncertain.
        odds_elsewhere = (totals[label] - groups[label] + 2) / (totals[other] - groups[other] + 0.5)
        if totals[label] <= 1.5 * totals[other]:
            is_pure = groups[label] >= purity * size
        else:
            is_pure = groups[other] <= 0.01 * size / (1 + odds_elsewhere)
        candidates = np.flatnonzero(is_pure & is_large)
        if len(candidates):
            honest_rate = 1 - 1 / (1 + HONEST_ODDS_RATIO * odds_elsewhere[candidates])
            p_value = bdtrc(groups[label, candidates] - 1, size[candidates], honest_rate)
            separates[candidates] |= p_value < ALPHA
    return separates & (np.minimum(size, totals.sum() - size) >= MIN_CASES)


def _separating_groups(counts: np.ndarray, values: pd.Index) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each group of cases whose outcome is nearly determined: its description, and its negatives and positives.

    A group is the cases with one value of the predictor, with a missing or a recorded value, or with the most extreme
    values. `counts` has a row for each outcome, a column for missing values, and then a column for each of `values`.
    """
    totals = counts.sum(axis=1)
    known = counts[:, 1:]
    common = np.flatnonzero(known[0] + known[1] >= max(MIN_CASES, VALUE_SHARE * totals.min()))
    separating = common[_nearly_separates(known[:, common], totals, purity=PURITY, share=VALUE_SHARE)]
    for index in sorted(separating, key=lambda index: known[0, index] / known[:, index].sum()):
        value = values[index]
        description = f"'{value}'" if isinstance(value, str) else f"{value:g}"
        yield description, known[:, index]
    # A test is missing for patients who die early, but also for some survivors. So where the outcome is rare, the
    # cases with a missing value suggest a leak at a lower purity.
    purity = np.clip(3 * totals.min() / max(totals.sum(), 1), 0.6, PURITY)
    for description, group in (("missing", counts[:, 0]), ("recorded", totals - counts[:, 0])):
        if _nearly_separates(group[:, None], totals, purity=purity, share=0).any():
            yield description, group
    if pd.api.types.is_numeric_dtype(values):
        for end, inwards in (("lowest", known), ("highest", known[:, ::-1])):
            # Only a run of extreme values with no case of the commoner class counts. A run with no case of the rarer
            # class is normal at the safe end of an honest predictor.
            has_commoner_class = inwards[totals.argmax()] > 0
            run_length = np.append(has_commoner_class, True).argmax()
            group = inwards[:, :run_length].sum(axis=1)
            if _nearly_separates(group[:, None], totals, purity=1, share=0.25).any():
                yield f"at its {end}", group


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
