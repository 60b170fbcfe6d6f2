"""Finds predictors that give the outcome away, and so were probably recorded after the prediction (data leakage)."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError, nearest
from rankshift_assets.features.hourly import Hourly
from rankshift_assets.features.leak_evidence import leak_evidence
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.interface import Signal
from rankshift_assets.sources.summary import predictor_names

HINT = (
    "such a predictor was probably recorded after the prediction, and a model of it would fail in use. Take it out of"
    " the study; or, if it was known in time, list it under 'source.known_in_time', where a signal's name stands for"
    " all its statistics"
)


def suspected_leaks(columns: Iterable[tuple[str, pd.Series]], cohort: pd.DataFrame) -> dict[str, str]:
    """Return the evidence against each named column that seems to leak the outcome, by the column's name.

    Each column is tested in the whole cohort and then in each era. Censored cases are ignored, as their outcome is
    unknown.
    """
    is_known = (cohort["weight"] > 0).to_numpy()
    rows_by_prefix = {"": np.flatnonzero(is_known)}
    if cohort["era"].nunique() > 1:
        for era in cohort["era"].unique():
            rows_by_prefix[f"in the {era} era, "] = np.flatnonzero(is_known & (cohort["era"] == era).to_numpy())
    outcomes = {prefix: cohort["outcome"].to_numpy(int)[rows] for prefix, rows in rows_by_prefix.items()}
    suspects = {}
    for name, column in columns:
        codes, values = pd.factorize(column, sort=True)
        for prefix, rows in rows_by_prefix.items():
            if evidence := leak_evidence(codes[rows] + 1, values, outcomes[prefix]):
                suspects[name] = prefix + evidence
                break
    return suspects


def _signal_summaries(values: np.ndarray) -> Iterator[tuple[str, pd.Series]]:
    """Yield named summaries of one signal that a sequence model could easily learn, such as the last value.

    `values` has the shape (cases, hours), and each summary has one number for each case.
    """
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
    for name, column in summaries.items():
        yield name, pd.Series(column)
    for hour, column in enumerate(values.T):
        yield f"value in hour {hour}", pd.Series(column)


def suspected_signals(hourly: Hourly, cohort: pd.DataFrame, vouched: list[str]) -> dict[str, str]:
    """Return the evidence against each signal of the hourly tensor that seems to leak the outcome, by name.

    The signals in `vouched` are skipped, because the user has declared that they were known at the prediction.
    """
    suspects = {}
    for channel, name in enumerate(hourly.channels):
        if name in vouched:
            continue
        summaries = _signal_summaries(hourly.values[:, :, channel].copy())
        if leaking := suspected_leaks(summaries, cohort):
            summary, evidence = next(iter(leaking.items()))
            suspects[name] = f"by its {summary}, {evidence}"
    return suspects


def vouched_for(names: list[str], predictors: list[str], signals: list[Signal]) -> dict[str, list[str]]:
    """Return the predictors that the user has exempted from the test for data leakage, by each name that covers them.

    `names` are the user's `source.known_in_time`. A signal's name covers all its statistics, as `lactate` covers
    `lactate_max`. Letter case and spaces in `names` do not matter, and an unknown name raises an `InputError`.
    """
    covered = {name: [name] for name in predictors}
    for signal in signals:
        covered[signal.name] = [*covered.get(signal.name, []), *predictor_names(signal)]
    vouched: dict[str, list[str]] = {}
    for name in names:
        matches = [name] if name in covered else [known for known in covered if column_key(known) == column_key(name)]
        if not matches:
            hint = nearest(name, covered)
            raise InputError(f"source.known_in_time: there is no predictor or signal '{name}'. {hint}")
        vouched |= {match: covered[match] for match in matches}
    return vouched


def refusal(suspects: dict[str, str]) -> list[str]:
    """Return the lines of the error for suspected leaks: one for each predictor, and then advice on what to do."""
    lines = [f"'{name}' looks like a leak: {evidence}" for name, evidence in suspects.items()]
    return [*lines, HINT] if lines else []
