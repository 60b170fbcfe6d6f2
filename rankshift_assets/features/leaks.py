"""Predictors that give the outcome away, and so were probably recorded after it.

A suspicion stops a study. So each rule asks for more than a strong but honest predictor would show by chance.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError, nearest
from rankshift_assets.features.hourly import Hourly
from rankshift_assets.features.summary import predictor_names
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.interface import Signal

LEAK_AUROC = 0.95
HONEST_AUROC = 0.85
HONEST_ODDS_RATIO = 10
MIN_CASES = 10
PURITY = 0.95
VALUE_SHARE = 0.05
ALPHA = 1e-4
HINT = (
    "such a predictor was probably recorded after the prediction, and a model of it would fail in use. Take it out of"
    " the study; or, if it was known in time, list it under 'source.known_in_time', where a signal's name stands for"
    " all its statistics"
)


def best_auroc(counts: np.ndarray) -> float:
    """Return the AUROC in the better direction, with the missing values first or last.

    AUROC = P(x+ > x-) + P(x+ = x-) / 2 (Hanley and McNeil 1982). `counts` is (2, 1 + values): the negative and the
    positive cases with no value, and with each value in rising order.
    """
    negatives, positives = counts / counts.sum(axis=1, keepdims=True)
    below = np.cumsum(negatives[1:]) - negatives[1:]
    above = negatives[1:].sum() - np.cumsum(negatives[1:])
    by_value = positives[1:] @ (below - above)
    by_being_known = negatives[0] - positives[0]
    return 0.5 + (abs(by_value) + abs(by_being_known)) / 2


def _auroc_threshold(negatives: int, positives: int) -> float:
    """Return `LEAK_AUROC` or, in a small sample, about four standard errors above `HONEST_AUROC` in log odds."""
    odds = HONEST_AUROC / (1 - HONEST_AUROC) * np.exp(7 * np.sqrt(1 / negatives + 1 / positives))
    return max(LEAK_AUROC, odds / (1 + odds))


def _contingency_table(codes: np.ndarray, outcome: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(outcome * size + codes, minlength=2 * size).reshape(2, size)


def _auroc_of_categories(codes: np.ndarray, outcome: np.ndarray, size: int) -> float:
    """Return the AUROC of each category's risk, taken from the other half of the cases lest it predict its own."""
    order = np.argsort(outcome, kind="stable")
    risk = np.empty(len(codes))
    for own, other in ((order[::2], order[1::2]), (order[1::2], order[::2])):
        counts = _contingency_table(codes[other], outcome[other], size)
        risk[own] = ((counts[1] + outcome.mean()) / (counts.sum(axis=0) + 1))[codes[own]]
    ranks, risks = pd.factorize(risk, sort=True)
    return best_auroc(_contingency_table(ranks + 1, outcome, len(risks) + 1))


def _nearly_separates(groups: np.ndarray, totals: np.ndarray, *, purity: float, share: float) -> np.ndarray:
    """Return, for each group of cases in the (2, groups) counts, whether being in it nearly settles the outcome.

    `purity` of the group are of one class, and are at least `share` of that class; where that class is the usual one,
    the other is a hundred times rarer than elsewhere. And an odds ratio of `HONEST_ODDS_RATIO` does not explain it.
    """
    from scipy.special import bdtrc

    size = groups[0] + groups[1]
    found = np.zeros(groups.shape[1], bool)
    if not (size >= MIN_CASES).any():
        return found
    for own, other in ((0, 1), (1, 0)):
        if not (is_large := groups[own] >= max(share * totals[own], 1)).any():
            continue
        # Two cases are added, since few cases elsewhere leave their odds in doubt.
        odds_elsewhere = (totals[own] - groups[own] + 2) / (totals[other] - groups[other] + 0.5)
        if totals[own] <= 1.5 * totals[other]:
            is_pure = groups[own] >= purity * size
        else:
            is_pure = groups[other] <= 0.01 * size / (1 + odds_elsewhere)
        if len(at := np.flatnonzero(is_pure & is_large)):
            by_chance = bdtrc(groups[own, at] - 1, size[at], 1 - 1 / (1 + HONEST_ODDS_RATIO * odds_elsewhere[at]))
            found[at] |= by_chance < ALPHA
    return found & (np.minimum(size, totals.sum() - size) >= MIN_CASES)


def _separating_groups(counts: np.ndarray, values: pd.Index) -> Iterator[tuple[str, np.ndarray]]:
    """Yield what marks each group that settles the outcome, with its counts: a value, an absence, or an extreme."""
    totals = counts.sum(axis=1)
    known = counts[:, 1:]
    common = np.flatnonzero(known[0] + known[1] >= max(MIN_CASES, VALUE_SHARE * totals.min()))
    telling = common[_nearly_separates(known[:, common], totals, purity=PURITY, share=VALUE_SHARE)]
    for at in sorted(telling, key=lambda at: known[0, at] / known[:, at].sum()):
        yield (f"'{values[at]}'" if isinstance(values[at], str) else f"{values[at]:g}"), known[:, at]
    # Those who die early miss a test, and so do some others. So less is asked of an absence, where events are rare.
    purity = np.clip(3 * totals.min() / max(totals.sum(), 1), 0.6, PURITY)
    for state, group in (("missing", counts[:, 0]), ("recorded", totals - counts[:, 0])):
        if _nearly_separates(group[:, None], totals, purity=purity, share=0).any():
            yield state, group
    if pd.api.types.is_numeric_dtype(values):
        for end, inwards in (("lowest", known), ("highest", known[:, ::-1])):
            # Up to the first case of the commoner class. An honest predictor's safe end often has no event at all.
            group = inwards[:, : np.append(inwards[totals.argmax()] > 0, True).argmax()].sum(axis=1)
            if _nearly_separates(group[:, None], totals, purity=1, share=0.25).any():
                yield f"at its {end}", group


def _evidence(codes: np.ndarray, values: pd.Index, outcome: np.ndarray) -> str | None:
    """Return why a predictor is suspected in these cases. `codes` has each one's place in `values` from 1, or 0."""
    counts = _contingency_table(codes, outcome, len(values) + 1)
    totals = counts.sum(axis=1)
    for state, group in _separating_groups(counts, values):
        inside = group[1] / group.sum()
        outside = (totals - group)[1] / (totals - group).sum()
        return f"where it is {state}, {inside:.0%} have the outcome, and {outside:.0%} elsewhere"
    if totals.min() < MIN_CASES:
        return None
    is_number = pd.api.types.is_numeric_dtype(values)
    area = best_auroc(counts) if is_number else _auroc_of_categories(codes, outcome, len(values) + 1)
    return f"alone it has an AUROC of {area:.3f}" if area >= _auroc_threshold(*totals) else None


def suspected_leaks(columns: Iterable[tuple[str, pd.Series]], cohort: pd.DataFrame) -> dict[str, str]:
    """Return the evidence against each suspected column, which is judged on the whole cohort and on each era.

    A censored case, whose weight is 0, has no outcome to judge by.
    """
    judged = (cohort["weight"] > 0).to_numpy()
    samples = {"": judged}
    if cohort["era"].nunique() > 1:
        samples |= {f"in the {era} era, ": judged & (cohort["era"] == era).to_numpy() for era in cohort["era"].unique()}
    rows = {place: np.flatnonzero(cases) for place, cases in samples.items()}
    outcomes = {place: cohort["outcome"].to_numpy(int)[at] for place, at in rows.items()}
    found = {}
    for name, column in columns:
        codes, values = pd.factorize(column, sort=True)
        for place, at in rows.items():
            if evidence := _evidence(codes[at] + 1, values, outcomes[place]):
                found[name] = place + evidence
                break
    return found


def _signal_summaries(values: np.ndarray) -> Iterator[tuple[str, pd.Series]]:
    """Yield what a sequence model can readily take from one signal's (cases, hours) values."""
    observed = ~np.isnan(values)
    cases = np.arange(len(values))
    count = observed.sum(axis=1)
    last = values.shape[1] - 1 - observed[:, ::-1].argmax(axis=1)
    summaries = {
        "first value": values[cases, observed.argmax(axis=1)],
        "last value": values[cases, last],
        "lowest value": np.fmin.reduce(values, axis=1),
        "highest value": np.fmax.reduce(values, axis=1),
        "mean": np.nansum(values, axis=1) / np.where(count, count, np.nan),
        "number of hours with a reading": count,
        "last hour with a reading": np.where(count, last, np.nan),
    }
    for name, column in (summaries | {f"value in hour {hour}": each for hour, each in enumerate(values.T)}).items():
        yield name, pd.Series(column)


def suspected_signals(hourly: Hourly, cohort: pd.DataFrame, vouched: list[str]) -> dict[str, str]:
    """Return the evidence against each suspected channel of the tensor that is not vouched for."""
    found = {}
    for at, name in enumerate(hourly.channels):
        if name not in vouched and (
            views := suspected_leaks(_signal_summaries(hourly.values[:, :, at].copy()), cohort)
        ):
            view, evidence = next(iter(views.items()))
            found[name] = f"by its {view}, {evidence}"
    return found


def vouched_for(names: list[str], predictors: list[str], signals: list[Signal]) -> dict[str, list[str]]:
    """Return each name of `known_in_time` as the study spells it, with the predictors that it stands for."""
    known = {name: [name] for name in predictors}
    for signal in signals:
        known[signal.name] = [*known.get(signal.name, []), *predictor_names(signal)]
    vouched: dict[str, list[str]] = {}
    for name in names:
        matches = [name] if name in known else [each for each in known if column_key(each) == column_key(name)]
        if not matches:
            raise InputError(f"source.known_in_time: there is no predictor or signal '{name}'. {nearest(name, known)}")
        vouched |= {each: known[each] for each in matches}
    return vouched


def refusal(suspects: dict[str, str]) -> list[str]:
    """Return an error line for each suspected leak, and then the hint."""
    lines = [f"'{name}' looks like a leak: {evidence}" for name, evidence in suspects.items()]
    return [*lines, HINT] if lines else []
