"""The rules by which a model of MIMIC-IV or MEDS takes plain tables of its inputs, as another hospital gives them."""

from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pandas as pd

from rankshift_assets.schemas import SMALLEST_COUNT

FEWEST_OF_A_BATCH = 20
"""The fewest new cases from which the data as a whole are judged, as in concluding that an input is absent."""
MOST_OUTSIDE = 0.1
"""The share of a model input's new values that must lie outside its plausible limits to suggest another unit."""


@dataclass(frozen=True)
class InputRule:
    """The definition and valid values of one model input, such as heart rate, for a hospital that supplies it."""

    meaning: str = ""
    """The unit or the definition, for the model's card. It is empty if only the study's own data define the input."""
    is_flag: bool = False
    """Whether the only values are 1 and 0."""
    has_unit: bool = True
    """False for the points of a scale, whose median may differ widely between hospitals that use the same scale."""
    marks_presence: bool = False
    """Whether the input is 1 if a case's record holds a certain code, and 0 otherwise.

    Data that never use the code then give 0 for every case, and no missing value that would reveal the problem.
    """
    limits: tuple[float, float] | None = None
    """The lowest and highest value of a static predictor that training kept. Any other value counts as missing."""


@dataclass(frozen=True)
class OutsideLimits:
    """How many of an input's values lay outside the limits that training applied, and so count as missing."""

    outside: int
    total: int

    @property
    def are_many(self) -> bool:
        """Whether too many values lay outside the limits for stray errors to explain them."""
        return self.outside >= max(SMALLEST_COUNT, MOST_OUTSIDE * self.total)


@dataclass(frozen=True)
class InputRules:
    """The units, limits and timing rules for giving a MIMIC-IV or MEDS model its inputs as two plain tables.

    Another hospital has no files in the training data's format, and so supplies a table of cases and a table of
    measurements. These rules make their values mean what they meant in training.
    """

    inputs: dict[str, InputRule]
    """The rule for each static predictor and signal, by name. An input that is not named here has no special rule."""
    notes: list[str]
    """Sentences for the model's card on what a case is, what `hour` counts from, and how readings are treated."""
    includes_end: bool
    """Whether a reading at exactly the end of the window is used."""
    keeps_blanks: bool = False
    """Whether a row without a number is kept, because it shows that a test was ordered."""
    parts: list[str] = field(default_factory=list)
    """The signals that are read even if the model does not use them, because another is computed from them.

    The three parts of the Glasgow Coma Scale, which give its total, are an example.
    """
    own_columns: str = ""
    """Sentences for the model's card on where the columns that its study added came from. It is empty without any."""
    query: str | None = None
    """The SQL that made the columns which the model's study added. A study refuses a query with a patient's id."""

    def of(self, name: str) -> InputRule:
        return self.inputs.get(name, InputRule())

    def as_in_training(
        self, connection: duckdb.DuckDBPyConnection, readings: Path, cases: int
    ) -> tuple[pd.DataFrame | Path, dict[str, OutsideLimits]]:
        """Clean a hospital's readings as the training data were cleaned, and count each signal's implausible values.

        Return the cleaned readings, and the counts by signal. This base class changes and counts nothing. `readings` is
        a Parquet file of case_id, hour, signal and value, and `cases` is the number of cases that it covers.
        """
        return readings, {}
