"""Finds predictors that give the outcome away, and so were probably recorded after the prediction (data leakage)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError, nearest
from rankshift_assets.features.hourly import Hourly
from rankshift_assets.features.leak_evidence import leak_evidence, may_leak
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.interface import Signal
from rankshift_assets.sources.summary import predictor_names

HINT = (
    "such a predictor was probably recorded after the prediction, and a model of it would fail in use. Take it out of"
    " the study; or, if it was known in time, list it under 'source.known_in_time', where a signal's name stands for"
    " all its statistics"
)
CELLS_PER_BLOCK = 1_000_000
"""The number of values, as cases times columns, that are screened for leaks at a time."""


@dataclass(frozen=True)
class _Sample:
    """The cases in which a leak is sought: those with a known outcome, in the whole cohort or in one era."""

    prefix: str
    """The words that name the sample at the start of the evidence, such as "in the test era, "."""
    rows: np.ndarray
    """The positions of the sample's cases in the cohort."""
    outcome: np.ndarray


def _samples(cohort: pd.DataFrame) -> list[_Sample]:
    """Return the whole cohort and then each era. Censored cases are left out, as their outcome is unknown."""
    is_known = (cohort["weight"] > 0).to_numpy()
    rows_by_prefix = {"": np.flatnonzero(is_known)}
    if cohort["era"].nunique() > 1:
        for era in cohort["era"].unique():
            rows_by_prefix[f"in the {era} era, "] = np.flatnonzero(is_known & (cohort["era"] == era).to_numpy())
    outcome = cohort["outcome"].to_numpy(int)
    return [_Sample(prefix, rows, outcome[rows]) for prefix, rows in rows_by_prefix.items()]


def _cleared_columns(table: pd.DataFrame, samples: list[_Sample]) -> set[str]:
    """Return the names of the columns of floats that a quick screen shows to leak the outcome in no sample."""
    names = table.columns[[dtype in (np.float32, np.float64) for dtype in table.dtypes]]
    columns_per_block = max(CELLS_PER_BLOCK // max(len(table), 1), 1)
    cleared: set[str] = set()
    for start in range(0, len(names), columns_per_block):
        block = names[start : start + columns_per_block]
        values = table[block].to_numpy().T
        is_suspect = np.any([may_leak(values, sample.rows, sample.outcome) for sample in samples], axis=0)
        cleared.update(block[~is_suspect])
    return cleared


def _leaking_columns(table: pd.DataFrame, samples: list[_Sample]) -> Iterator[tuple[str, str]]:
    """Yield the name of each column that seems to leak the outcome, with the evidence of the first such sample."""
    cleared = _cleared_columns(table, samples)
    for name in table.columns:
        if name in cleared:
            continue
        codes, values = pd.factorize(table[name], sort=True)
        for sample in samples:
            if evidence := leak_evidence(codes[sample.rows] + 1, values, sample.outcome):
                yield name, sample.prefix + evidence
                break


def suspected_leaks(predictors: pd.DataFrame, cohort: pd.DataFrame) -> dict[str, str]:
    """Return the evidence against each column of `predictors` that seems to leak the outcome, by the column's name.

    Each column is tested in the whole cohort and then in each era. Censored cases are ignored, as their outcome is
    unknown.
    """
    return dict(_leaking_columns(predictors, _samples(cohort)))


def _signal_summaries(values: np.ndarray) -> pd.DataFrame:
    """Return the summaries of one signal that a sequence model could easily learn, such as the last value.

    `values` has the shape (cases, hours), and the result has a row for each case.
    """
    by_hour = np.ascontiguousarray(values.T)
    observed = ~np.isnan(values)
    cases = np.arange(len(values))
    count = observed.sum(axis=1, dtype=float)
    last = values.shape[1] - 1 - observed[:, ::-1].argmax(axis=1)
    summaries = {
        "first value": values[cases, observed.argmax(axis=1)],
        "last value": values[cases, last],
        "lowest value": np.fmin.reduce(by_hour),
        "highest value": np.fmax.reduce(by_hour),
        "mean": np.nansum(values, axis=1) / np.where(count, count, np.nan),
        "number of hours with a reading": count,
        "last hour with a reading": np.where(count, last, np.nan),
    }
    for hour, hour_values in enumerate(by_hour):
        summaries[f"value in hour {hour}"] = hour_values
    return pd.DataFrame(summaries)


def suspected_signals(hourly: Hourly, cohort: pd.DataFrame, vouched: list[str]) -> dict[str, str]:
    """Return the evidence against each signal of the hourly tensor that seems to leak the outcome, by name.

    The signals in `vouched` are skipped, because the user has declared that they were known at the prediction.
    """
    samples = _samples(cohort)
    suspects = {}
    for channel, name in enumerate(hourly.channels):
        if name in vouched:
            continue
        summaries = _signal_summaries(hourly.values[:, :, channel].copy())
        for summary, evidence in _leaking_columns(summaries, samples):
            suspects[name] = f"by its {summary}, {evidence}"
            break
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
