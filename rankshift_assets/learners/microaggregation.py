"""Microaggregation: replaces values that few patients have by a value of their group, so that no model stores one."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rankshift_assets.schemas import SMALLEST_COUNT

if TYPE_CHECKING:
    from rankshift_assets.learners.interface import Labelled


def is_common(rows: np.ndarray, patient: np.ndarray) -> bool:
    """Return whether the rows that the boolean array `rows` selects belong to at least `SMALLEST_COUNT` patients."""
    return len(pd.unique(patient[rows])) >= SMALLEST_COUNT


def _groups(weight: np.ndarray) -> np.ndarray:
    """Return a group number for each sorted value, such that each group's weights sum to at least `SMALLEST_COUNT`.

    A group is a run of consecutive values. Values at the end that are too light for a group join the last group.
    """
    cumulative = weight.cumsum()
    next_start = (np.searchsorted(cumulative, cumulative - weight + SMALLEST_COUNT - 1e-6) + 1).tolist()
    starts = [0]
    start = next_start[0]
    while start < len(weight) and next_start[start] <= len(weight):
        starts.append(start)
        start = next_start[start]
    return np.searchsorted(starts, np.arange(len(weight)), side="right") - 1


def _interquartile_means(values: np.ndarray, weight: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Return, for each group of the sorted `values`, the weighted mean of the values in the group's middle half."""
    group_weight = np.bincount(group, weight)
    lower_quartile = (group_weight.cumsum() - 0.75 * group_weight)[group]
    upper_quartile = (group_weight.cumsum() - 0.25 * group_weight)[group]
    cumulative = weight.cumsum()
    ends = cumulative.clip(lower_quartile, upper_quartile)
    starts = (cumulative - weight).clip(lower_quartile, upper_quartile)
    weight_in_middle = ends - starts
    return np.bincount(group, weight_in_middle * values) / np.bincount(group, weight_in_middle)


def pooled(column: np.ndarray, patient: np.ndarray) -> np.ndarray:
    """Return the column with neighbouring values merged into groups of at least `SMALLEST_COUNT` patients each.

    A value that so many patients share is kept, and stands for its group. Any other group takes the mean of its middle
    half, which an outlier cannot move. If too few patients have any value, the whole result is NaN. `patient`
    identifies each row's patient.
    """
    is_known = ~np.isnan(column)
    result = np.full(len(column), np.nan)
    if not is_common(is_known, patient):
        return result
    value_of_row, values = pd.factorize(column[is_known], sort=True)
    patient_of_row, _ = pd.factorize(patient[is_known])
    distinct_pairs = pd.unique(patient_of_row * len(values) + value_of_row)
    patient_of_pair, value_of_pair = np.divmod(distinct_pairs, len(values))
    patients_with_value = np.bincount(value_of_pair)
    is_shared = patients_with_value >= SMALLEST_COUNT
    # A patient with n distinct values adds 1/n to the weight of each, and so counts at most once in any group.
    share_of_pair = 1 / np.bincount(patient_of_pair)[patient_of_pair]
    weight = np.where(is_shared, patients_with_value, np.bincount(value_of_pair, share_of_pair))
    group = _groups(weight)
    group_value = _interquartile_means(values, weight, group)
    group_value[group[is_shared]] = values[is_shared]
    result[is_known] = group_value[group[value_of_row]]
    return result


def microaggregated_matrix(train: "Labelled") -> np.ndarray:
    """Return the training matrix with each value that few patients have replaced by the value of its group.

    Tree models are fitted to this matrix, because their split thresholds would otherwise reveal patients' values.
    """
    matrix = train.inputs.matrix()
    patient = np.arange(len(matrix)) if train.patient is None else train.patient
    for index, column in enumerate(matrix.T):
        matrix[:, index] = np.nan_to_num(pooled(column, patient))
    return matrix
