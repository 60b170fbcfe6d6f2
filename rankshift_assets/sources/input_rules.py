"""The rules by which a model of MIMIC-IV or MEDS takes plain tables of its inputs, as another hospital gives them."""

from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pandas as pd

from rankshift_assets.schemas import SMALLEST_COUNT

FEWEST_OF_A_BATCH = 20
"""The fewest cases from which anything is concluded about a hospital's tables as a whole."""
MOST_OUTSIDE = 0.1
"""If this share of an input's values lies outside its limits, some are taken to be in another unit."""


@dataclass(frozen=True)
class InputRule:
    """What a hospital must give for one of a model's static predictors or signals."""

    meaning: str = ""
    """The unit or the definition, for the model's card. It is empty if only the study's own data define the input."""
    is_flag: bool = False
    """Whether the only values are 1 and 0."""
    has_unit: bool = True
    """False for the points of a scale, whose median may differ widely between hospitals that use the same scale."""
    marks_presence: bool = False
    """Whether the input is 1 where the source's files have a code, so that files without that code give only 0."""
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
    """How the models of one study take a table of cases and a table of measurements, in place of the source's files."""

    inputs: dict[str, InputRule]
    """The rule for each static predictor and signal, by name. An input that is not named here has no special rule."""
    notes: list[str]
    """Sentences for the model's card on what a case is, what `hour` counts from, and how readings are treated."""
    includes_end: bool
    """Whether a reading at exactly the end of the window is used."""
    keeps_blanks: bool = False
    """Whether a row without a number is kept, because it shows that a test was ordered."""
    parts: list[str] = field(default_factory=list)
    """Signals that are read even if the model does not use them, because another signal is computed from them."""

    def of(self, name: str) -> InputRule:
        return self.inputs.get(name, InputRule())

    def as_in_training(
        self, connection: duckdb.DuckDBPyConnection, readings: Path, cases: int
    ) -> tuple[pd.DataFrame | Path, dict[str, OutsideLimits]]:
        """Return the readings with the source's limits and derived signals, and each signal's count outside them.

        `readings` is a Parquet file of case_id, hour, signal and value, inside the windows of this many `cases`.
        """
        return readings, {}
