"""Cases as an exported model takes them, and the names of its file's inputs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

RISK = "risk"
VALUES = "values"
MASK = "mask"


def input_names(predictors: Iterable[str]) -> dict[str, str]:
    """Return each predictor's name in the ONNX file: its own, with underscores added where the file needs that name."""
    names = {name: name for name in predictors}
    for name in names.keys() & {RISK, VALUES, MASK}:
        names[name] += "_"
        while names[name] in names:
            names[name] += "_"
    return names


def as_array(column: pd.Series) -> np.ndarray:
    """Return numbers with NaN for missing, or texts with "" for missing."""
    return column.to_numpy(float) if column.dtype.kind in "biuf" else column.to_numpy(object, na_value="")


@dataclass(frozen=True)
class ModelInputs:
    """Each column is as `as_array` gives it. `hourly` is (cases, hours, signals), with NaN for no reading."""

    columns: dict[str, np.ndarray]
    hourly: np.ndarray | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, hourly: np.ndarray | None = None) -> "ModelInputs":
        return cls({str(name): as_array(column) for name, column in table.items()}, hourly)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())) if self.hourly is None else self.hourly)

    def __getitem__(self, rows: slice | np.ndarray) -> "ModelInputs":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return ModelInputs(columns, None if self.hourly is None else self.hourly[rows])

    def table(self) -> pd.DataFrame:
        columns = {
            name: pd.Series(values, dtype="str").replace("", np.nan) if values.dtype == object else values
            for name, values in self.columns.items()
        }
        return pd.DataFrame(columns, pd.RangeIndex(len(self)))
