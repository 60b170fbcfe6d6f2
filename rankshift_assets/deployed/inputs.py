"""The form in which an exported model takes cases, and the names of the inputs of its ONNX file."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

RISK = "risk"
VALUES = "values"
MASK = "mask"


def input_names(predictors: Iterable[str]) -> dict[str, str]:
    """Return each predictor's input name in the ONNX file.

    This is the predictor's own name, except that the reserved names risk, values and mask get underscores added.
    """
    names = {name: name for name in predictors}
    for name in names.keys() & {RISK, VALUES, MASK}:
        names[name] += "_"
        while names[name] in names:
            names[name] += "_"
    return names


def as_array(column: pd.Series) -> np.ndarray:
    """Return a column as floats with NaN for a missing value, or as strings with "" for a missing value."""
    return column.to_numpy(float) if column.dtype.kind in "biuf" else column.to_numpy(object, na_value="")


@dataclass(frozen=True)
class ModelInputs:
    """The predictors of some cases, before imputation and scaling.

    Each of `columns` holds floats, with NaN for a missing value, or strings, with "" for a missing value. `hourly` has
    the shape (cases, hours, signals), with NaN where nothing was measured.
    """

    columns: dict[str, np.ndarray]
    hourly: np.ndarray | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, hourly: np.ndarray | None = None) -> "ModelInputs":
        return cls({str(name): as_array(column) for name, column in table.items()}, hourly)

    def __len__(self) -> int:
        if self.hourly is not None:
            return len(self.hourly)
        return len(next(iter(self.columns.values())))

    def __getitem__(self, rows: slice | np.ndarray) -> "ModelInputs":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return ModelInputs(columns, None if self.hourly is None else self.hourly[rows])

    def table(self) -> pd.DataFrame:
        columns = {
            name: pd.Series(values, dtype="str").replace("", np.nan) if values.dtype == object else values
            for name, values in self.columns.items()
        }
        return pd.DataFrame(columns, pd.RangeIndex(len(self)))
