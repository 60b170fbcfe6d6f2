"""The columns of the tables of cases, splits and predictions, and the names and kinds of the designs.

A design is one way of splitting the cases into training, validation and test sets.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import pandas as pd

from rankshift_assets.engine.results import Json, Result

SMALLEST_COUNT = 10
"""The fewest patients or cases that a shown count, or a value stored in a model, may describe.

A smaller count, other than zero, is masked, because it could identify a patient.
"""

RANDOM = "random"
"""The name of the design that splits the patients at random, whatever the time of their cases."""
TEMPORAL = "temporal"
"""The name of the design that trains on the earliest cases and tests on the latest."""
MAIN_DESIGNS = (RANDOM, TEMPORAL)
HELD_OUT_SITES = "held_out_sites"
"""The name under which the test cases of all folds of held-out sites are pooled as one design.

In a study that is not split by time, this design takes the place of the temporal design.
"""
FORWARD_LATEST = "forward_latest"
"""The name of the design that tests on the latest era, after learning from both the training and validation eras."""
EXTERNAL = "external"
"""The value in the column `design` that marks an external validation.

Such rows hold an already trained model's predictions for cases that the model was not trained on.
"""


def target_among(designs: Iterable[str]) -> str:
    """Return the name of the design on which models are finally judged, and with which the random split is compared.

    The temporal design is preferred, then external validation, and then the held-out sites.
    """
    present = set(designs)
    return next((design for design in (TEMPORAL, EXTERNAL) if design in present), HELD_OUT_SITES)


def target_in(table: pd.DataFrame) -> str:
    """Return the name of the design on which models are finally judged, from a table with a `design` column."""
    return target_among(table["design"].unique())


class DesignKind(StrEnum):
    """The families of designs. A family can have several numbered members, such as the folds of held-out sites."""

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
    """The name and kind of a design (a way of splitting the cases), with its fold number and repeat number.

    `fold` and `repeat` count from 1, and are 0 for a design that has no such number.
    """

    name: str
    kind: DesignKind
    fold: int = 0
    repeat: int = 0

    @classmethod
    def of(cls, kind: DesignKind, *, fold: int = 0, repeat: int = 0) -> Self:
        """Return the id for a kind of design and its numbers, with the standard name, such as `rolling_2`."""
        if kind == DesignKind.SUBSAMPLE:
            whole = cls.of(DesignKind.RANDOM, repeat=repeat)
            return cls(name=f"{kind}_{fold}_of_{whole.name}", kind=kind, fold=fold, repeat=repeat)
        number = fold or repeat
        return cls(name=f"{kind}_{number}" if number else str(kind), kind=kind, fold=fold, repeat=repeat)

    @classmethod
    def from_name(cls, name: str) -> Self:
        """Parse a design's name, such as `rolling_2`, into its kind and numbers. An unknown name has the kind OTHER."""
        if name in (*MAIN_DESIGNS, DesignKind.PAST_RANDOM, FORWARD_LATEST):
            return cls.of(DesignKind(name))
        if subsample := re.fullmatch(r"subsample_([1-9]\d{0,8})_of_random(?:_([1-9]\d{0,8}))?", name):
            return cls.of(DesignKind.SUBSAMPLE, fold=int(subsample[1]), repeat=int(subsample[2] or 0))
        numbered = re.fullmatch(r"(random|rolling|forward|site)_(\d{1,9})", name)
        if not numbered:
            return cls(name=name, kind=DesignKind.OTHER)
        kind = DesignKind(numbered[1])
        number = int(numbered[2])
        if kind == DesignKind.RANDOM:
            return cls(name=name, kind=kind, repeat=number)
        return cls(name=name, kind=kind, fold=number)

    @property
    def columns(self) -> Json:
        """This design's values for a table's columns `design`, `design_kind`, `fold` and `repeat`, by name."""
        return {"design": self.name, "design_kind": str(self.kind), "fold": self.fold, "repeat": self.repeat}


def designs_in(table: pd.DataFrame) -> list[DesignId]:
    """Return the distinct designs in a table of splits or predictions, sorted by fold, repeat and name."""
    rows = table.drop_duplicates("design").sort_values(["fold", "repeat", "design"])
    rows = rows.rename(columns={"design": "name", "design_kind": "kind"})
    return DesignId.rows_of(rows[list(DesignId.model_fields)])


def names_of_kind(designs: list[DesignId], kind: DesignKind) -> list[str]:
    return [design.name for design in designs if design.kind == kind]


def with_design_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with the columns `design_kind`, `fold` and `repeat`, parsed from the names in `design`."""
    designs = pd.DataFrame([DesignId.from_name(name).columns for name in table["design"].unique()])
    return table.merge(designs, "left")


def with_held_out_sites(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the predictions, plus a copy of the test rows of all held-out-site folds under one `design` name.

    That name is `held_out_sites`, and lets the folds be scored as one test set. If the predictions include a split by
    time, they are returned unchanged.
    """
    if target_in(predictions) == TEMPORAL:
        return predictions
    tested = predictions[(predictions["design_kind"] == DesignKind.SITE) & (predictions["split"] == "test")]
    return pd.concat([predictions, tested.assign(**DesignId.of(DesignKind.HELD_OUT_SITES).columns)], ignore_index=True)


def split_by(table: pd.DataFrame, column: str) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Yield each value of a column with its rows, as `groupby` does. A table with a single value is not copied."""
    values = table[column].unique()
    if len(values) == 1:
        yield values[0], table
    else:
        yield from table.groupby(column)


def predictors_of(table: pd.DataFrame) -> pd.DataFrame:
    """Return the predictor columns of a table of features: every column except `case_id`."""
    return table.drop(columns="case_id")


@dataclass(frozen=True)
class ColumnSpec:
    """The declaration of one column of a table. Dagster's UI shows the description."""

    name: str
    description: str
    dtype: str | None = None
    """The pandas type. It is None where the type depends on the data source, as for an id."""
    optional: bool = False


@dataclass(frozen=True)
class TableSchema:
    """The declared columns of a table, in order."""

    columns: tuple[ColumnSpec, ...]

    def conform(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table with the declared columns first, cast to their declared types.

        Raise a ValueError if a required column has a missing value.
        """
        declared = [column for column in self.columns if not column.optional or column.name in table]
        incomplete = [column.name for column in declared if not column.optional and table[column.name].isna().any()]
        if incomplete:
            raise ValueError(f"values are missing in {', '.join(incomplete)}")
        names = [column.name for column in declared]
        ordered = table[[*names, *table.columns.drop(names)]]
        return ordered.astype({column.name: column.dtype for column in declared if column.dtype})


_CASE = ColumnSpec("case_id", "The id of the case. A case is one prediction to be made, such as for one ICU stay.")
_PATIENT = ColumnSpec("patient_id", "The id of the patient, who may have several cases.")
_OUTCOME = ColumnSpec("outcome", "1 if the outcome occurred. 0 if it did not, or if the case was censored.", "int64")
_WEIGHT = ColumnSpec(
    "weight",
    "The weight that corrects for censoring: 1 over the chance of being followed for long enough. It is 0 for a"
    " censored case, and 1 for every case if none is censored.",
    "float64",
)
_RETURNING = ColumnSpec("returning", "Whether the patient also has a case in an earlier era or split.", "bool")
_DESIGN = ColumnSpec("design", "The name of the way the cases were split, such as random or temporal.", "str")
_SPLIT = ColumnSpec("split", "The set that the design puts the case in: train, validation or test.", "str")
_DESIGN_VALUES = (
    ColumnSpec("design_kind", f"The family of the design, which is one of: {', '.join(DesignKind)}.", "str"),
    ColumnSpec(
        "fold",
        "The number of the design's test period, fold of sites or subsample, counted from 1. Otherwise 0.",
        "int64",
    ),
    ColumnSpec(
        "repeat", "The number of a repeated random split or of a placebo, counted from 1. Otherwise 0.", "int64"
    ),
)

COHORT = TableSchema(
    (
        _CASE,
        _PATIENT,
        _OUTCOME,
        ColumnSpec("time", "When the case began, as a date or as a number such as a year.", optional=True),
        ColumnSpec(
            "era",
            "The span of time that the case lies in: train, validation or test. In a study without eras, always train.",
            "str",
        ),
        _RETURNING,
        _WEIGHT,
        ColumnSpec(
            "follow_up",
            "How long the case was followed: until the event, censoring or the horizon, whichever came first.",
            "float64",
            optional=True,
        ),
        ColumnSpec("censored", "Whether follow-up ended before the horizon, with no event.", "bool", optional=True),
        ColumnSpec(
            "shared_risk",
            "The estimated risk of the outcome that is used to model censoring. It is the same for every algorithm.",
            "float64",
            optional=True,
        ),
        ColumnSpec(
            "time_end",
            "The latest time at which the case may have begun, if that is known only roughly. `time` is the earliest.",
            optional=True,
        ),
        ColumnSpec(
            "period",
            "The data source's own unit of time, such as MIMIC-IV's groups of three years. No design divides one.",
            optional=True,
        ),
        ColumnSpec("encounter_id", "In a log of repeated scores, the encounter that was scored.", optional=True),
        ColumnSpec(
            "encounter_is_open",
            "In a log of repeated scores, whether another score of this encounter has no known outcome yet.",
            "bool",
            optional=True,
        ),
        ColumnSpec(
            "lead_hours",
            "The hours from the score to the event, if the table has event times. Empty where there was no event.",
            "float64",
            optional=True,
        ),
        ColumnSpec("site", "The hospital or region that the case comes from.", optional=True),
    )
)
"""The table of a study's cases, with one row for each case."""

SPLITS = TableSchema((_CASE, _DESIGN, _SPLIT, _WEIGHT, _RETURNING, *_DESIGN_VALUES))
"""The table that assigns cases to training, validation and test, with one row for each case and design."""
PREDICTIONS = TableSchema(
    (
        _CASE,
        _PATIENT,
        ColumnSpec("algorithm", "The name of the algorithm or existing model that gave the risk.", "str"),
        _DESIGN,
        ColumnSpec("seed", "The random seed with which the model was fitted.", "int64"),
        _SPLIT,
        _OUTCOME,
        ColumnSpec("risk", "The predicted probability of the outcome.", "float64"),
        _WEIGHT,
        _RETURNING,
        *_DESIGN_VALUES,
        ColumnSpec("training_cases", "The number of cases that the model was trained on.", "int64", optional=True),
    )
)
"""The table of predicted risks, with one row for each case, algorithm, design and seed."""
