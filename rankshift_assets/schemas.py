"""The columns of the cohort, the splits and the predictions, and the values that identify a design."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import pandas as pd

from rankshift_assets.engine.results import Json, Result

SMALLEST_COUNT = 10
"""The fewest patients or cases that a shown count, or a value stored in a model, may describe.

A smaller count, other than zero, is masked, because it could identify a patient.
"""

RANDOM, TEMPORAL = MAIN_DESIGNS = ("random", "temporal")
"""The names of the protocol's two designs."""
HELD_OUT_SITES = "held_out_sites"
"""The test cases of all the folds of sites together. In a study without eras they stand in for the temporal design."""
FORWARD_LATEST = "forward_latest"
"""The forward design of the test era. Like an exported model, its models learn from all earlier cases."""
EXTERNAL = "external"
"""The design of an existing model's rows: all the cases that it did not learn from."""


def target_among(designs: Iterable[str]) -> str:
    """The design on which a model is judged, and that the random one is set against."""
    present = set(designs)
    return next((design for design in (TEMPORAL, EXTERNAL) if design in present), HELD_OUT_SITES)


def target_in(table: pd.DataFrame) -> str:
    return target_among(table["design"].unique())


class DesignKind(StrEnum):
    RANDOM = RANDOM
    TEMPORAL = TEMPORAL
    PAST_RANDOM = "past_random"
    ROLLING = "rolling"
    FORWARD = "forward"
    FORWARD_LATEST = FORWARD_LATEST
    SUBSAMPLE = "subsample"
    SITE = "site"
    HELD_OUT_SITES = HELD_OUT_SITES
    PLACEBO = "placebo"
    OTHER = "other"


class DesignId(Result):
    """A design's name, with what the name stands for. `fold` and `repeat` count from 1, and are 0 where it has none."""

    name: str
    kind: DesignKind
    fold: int = 0
    repeat: int = 0

    @classmethod
    def of(cls, kind: DesignKind, *, fold: int = 0, repeat: int = 0) -> Self:
        if kind == DesignKind.SUBSAMPLE:
            whole = cls.of(DesignKind.RANDOM, repeat=repeat)
            return cls(name=f"{kind}_{fold}_of_{whole.name}", kind=kind, fold=fold, repeat=repeat)
        number = fold or repeat
        return cls(name=f"{kind}_{number}" if number else str(kind), kind=kind, fold=fold, repeat=repeat)

    @classmethod
    def from_name(cls, name: str) -> Self:
        """The design that a file of predictions means by this name, as the manual lists them."""
        if name in (*MAIN_DESIGNS, DesignKind.PAST_RANDOM, FORWARD_LATEST):
            return cls.of(DesignKind(name))
        if parts := re.fullmatch(r"subsample_([1-9]\d{0,8})_of_random(?:_([1-9]\d{0,8}))?", name):
            return cls.of(DesignKind.SUBSAMPLE, fold=int(parts[1]), repeat=int(parts[2] or 0))
        if not (found := re.fullmatch(r"(random|rolling|forward|site)_(\d{1,9})", name)):
            return cls(name=name, kind=DesignKind.OTHER)
        kind = DesignKind(found[1])
        number = int(found[2])
        return cls(name=name, kind=kind, **{"repeat" if kind == DesignKind.RANDOM else "fold": number})

    @property
    def columns(self) -> Json:
        """Its values in a table of splits or predictions."""
        return {"design": self.name, "design_kind": str(self.kind), "fold": self.fold, "repeat": self.repeat}


def designs_in(table: pd.DataFrame) -> list[DesignId]:
    """The designs of a table of splits or predictions, in the order of their folds and repeats."""
    rows = table.drop_duplicates("design").sort_values(["fold", "repeat", "design"])
    return DesignId.rows_of(rows.rename(columns={"design": "name", "design_kind": "kind"})[list(DesignId.model_fields)])


def names_of_kind(designs: list[DesignId], kind: DesignKind) -> list[str]:
    return [design.name for design in designs if design.kind == kind]


def with_design_columns(table: pd.DataFrame) -> pd.DataFrame:
    """A table that has only the designs' names, with their kinds, folds and repeats added."""
    return table.merge(pd.DataFrame([DesignId.from_name(name).columns for name in table["design"].unique()]), "left")


def with_held_out_sites(predictions: pd.DataFrame) -> pd.DataFrame:
    """The predictions, and where there is no temporal design the folds' test rows once more, as one design."""
    if target_in(predictions) == TEMPORAL:
        return predictions
    tested = predictions[(predictions["design_kind"] == DesignKind.SITE) & (predictions["split"] == "test")]
    return pd.concat([predictions, tested.assign(**DesignId.of(DesignKind.HELD_OUT_SITES).columns)], ignore_index=True)


def predictors_of(table: pd.DataFrame) -> pd.DataFrame:
    """A table of one row a case, without its `case_id`."""
    return table.drop(columns="case_id")


@dataclass(frozen=True)
class ColumnSpec:
    name: str
    description: str
    dtype: str | None = None
    """None where the source decides, as for an id."""
    optional: bool = False


@dataclass(frozen=True)
class TableSchema:
    columns: tuple[ColumnSpec, ...]

    def conform(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with the declared columns first and in their types. A required column must have every value."""
        declared = [column for column in self.columns if not column.optional or column.name in table]
        if gaps := [column.name for column in declared if not column.optional and table[column.name].isna().any()]:
            raise ValueError(f"values are missing in {', '.join(gaps)}")
        names = [column.name for column in declared]
        ordered = table[[*names, *table.columns.drop(names)]]
        return ordered.astype({column.name: column.dtype for column in declared if column.dtype})


_CASE = ColumnSpec("case_id", "The case: one prediction to be made")
_PATIENT = ColumnSpec("patient_id", "The patient, who may have several cases")
_OUTCOME = ColumnSpec("outcome", "1 for a positive; 0 for a negative or a censored case", "int64")
_WEIGHT = ColumnSpec("weight", "The inverse probability of censoring: 0 if censored, and 1 if no case is", "float64")
_RETURNING = ColumnSpec("returning", "Whether the patient has a case in an earlier era or split", "bool")
_DESIGN = ColumnSpec("design", "The design's name", "str")
_SPLIT = ColumnSpec("split", "train, validation or test", "str")
_DESIGN_VALUES = (
    ColumnSpec("design_kind", ", ".join(DesignKind), "str"),
    ColumnSpec("fold", "The period, the fold of sites or the subsample, from 1; or 0", "int64"),
    ColumnSpec("repeat", "The number of a further random split or of a placebo, from 1; or 0", "int64"),
)

COHORT = TableSchema(
    (
        _CASE,
        _PATIENT,
        _OUTCOME,
        ColumnSpec("time", "When the case began: a date or a number", optional=True),
        ColumnSpec("era", "train, validation or test. Without eras, all are train", "str"),
        _RETURNING,
        _WEIGHT,
        ColumnSpec("follow_up", "The time to the event, to censoring or to the horizon", "float64", optional=True),
        ColumnSpec("censored", "Whether follow-up ended before the horizon", "bool", optional=True),
        ColumnSpec("shared_risk", "The risk on which censoring is taken to depend", "float64", optional=True),
        ColumnSpec("time_end", "The latest that the case can have begun, where `time` is the earliest", optional=True),
        ColumnSpec("period", "The source's own period, which no design cuts in two", optional=True),
        ColumnSpec("site", "The hospital or region", optional=True),
    )
)
SPLITS = TableSchema((_CASE, _DESIGN, _SPLIT, _WEIGHT, _RETURNING, *_DESIGN_VALUES))
PREDICTIONS = TableSchema(
    (
        _CASE,
        _PATIENT,
        ColumnSpec("algorithm", "The algorithm's name", "str"),
        _DESIGN,
        ColumnSpec("seed", "The seed of the fit", "int64"),
        _SPLIT,
        _OUTCOME,
        ColumnSpec("risk", "The predicted probability of the outcome", "float64"),
        _WEIGHT,
        _RETURNING,
        *_DESIGN_VALUES,
        ColumnSpec("training_cases", "The size of the design's training split", "int64", optional=True),
    )
)
