"""Values that few patients have, pooled with their neighbours (microaggregation), so that no model stores one."""

import numpy as np
import pandas as pd

from rankshift_assets.learners.interface import Labelled
from rankshift_assets.schemas import SMALLEST_COUNT


def is_common(rows: np.ndarray, patient: np.ndarray) -> bool:
    """Return whether the rows that are true belong to enough patients."""
    return len(pd.unique(patient[rows])) >= SMALLEST_COUNT


def _groups(weight: np.ndarray) -> np.ndarray:
    """Return each value's group: a run of neighbours that weighs `SMALLEST_COUNT` or more. The rest join the last."""
    total = weight.cumsum()
    next_start = (np.searchsorted(total, total - weight + SMALLEST_COUNT - 1e-6) + 1).tolist()
    starts = [0]
    at = next_start[0]
    while at < len(weight) and next_start[at] <= len(weight):
        starts.append(at)
        at = next_start[at]
    return np.searchsorted(starts, np.arange(len(weight)), side="right") - 1


def pooled(column: np.ndarray, patient: np.ndarray) -> np.ndarray:
    """Replace each value by that of its group of neighbours, which holds at least `SMALLEST_COUNT` patients.

    A value that so many have stays as it is. Any other group takes the mean of its middle half, which no outlier
    moves. A column that too few patients have is missing throughout. `patient` names each row's patient.
    """
    known = ~np.isnan(column)
    result = np.full(len(column), np.nan)
    if not is_common(known, patient):
        return result
    value_of_row, values = pd.factorize(column[known], sort=True)
    pairs = pd.unique(pd.factorize(patient[known])[0] * len(values) + value_of_row)
    who, value = np.divmod(pairs, len(values))
    patients = np.bincount(value)
    common = patients >= SMALLEST_COUNT
    # A patient with several values counts for a share of each, and so at most once in any group.
    weight = np.where(common, patients, np.bincount(value, 1 / np.bincount(who)[who]))
    group = _groups(weight)
    size = np.bincount(group, weight)
    total = weight.cumsum()
    low, high = ((size.cumsum() - share * size)[group] for share in (0.75, 0.25))
    in_middle = total.clip(low, high) - (total - weight).clip(low, high)
    level = np.bincount(group, in_middle * values) / np.bincount(group, in_middle)
    level[group[common]] = values[common]
    result[known] = level[group[value_of_row]]
    return result


def microaggregated_matrix(train: Labelled) -> np.ndarray:
    """Return the training matrix with rare values pooled. Trees need it, since they store values as thresholds."""
    matrix = train.inputs.matrix()
    patient = np.arange(len(matrix)) if train.patient is None else train.patient
    for at, column in enumerate(matrix.T):
        matrix[:, at] = np.nan_to_num(pooled(column, patient))
    return matrix
