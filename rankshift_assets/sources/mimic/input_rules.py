"""The units and limits with which another hospital must give a MIMIC-IV model its inputs as plain tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import duckdb
import pandas as pd

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import InputError
from rankshift_assets.sources.input_rules import FEWEST_OF_A_BATCH, InputRule, InputRules, OutsideLimits
from rankshift_assets.sources.mimic import codes, items
from rankshift_assets.sources.mimic.cohort import ADMISSION_FLAGS
from rankshift_assets.sources.mimic.extra_columns import MY_TABLE, ExtraColumns
from rankshift_assets.sources.mimic.extra_signals import ExtraSignal
from rankshift_assets.sources.mimic.files import query
from rankshift_assets.sources.mimic.window import STATIC_PREDICTORS

GCS_PARTS = ["gcs_eye", "gcs_verbal", "gcs_motor"]
GCS_ITEMS = {
    "gcs_verbal": items.Item("gcs_verbal", (), "points, and 0 while intubated", (items.Scale(0, 5),)),
    "gcs_total": items.Item("gcs_total", (), "points", (items.Scale(3, 15),)),
}
"""The valid ranges of the Glasgow Coma Scale's verbal score and total, when another hospital supplies them.

They differ from MIMIC-IV's files: a verbal score of 0 marks an intubated patient, and the total may be given directly.
"""
DIAGNOSED_IN = {
    "earlier-admissions": "an earlier admission",
    "this-admission": "this admission, at discharge",
}
LAST_VITAL_SIGNS = """
SELECT count(*), median(hour) FROM (
    SELECT max(hour) AS hour FROM usable WHERE list_contains($vitals, signal) GROUP BY case_id
)
"""
COUNTS = "SELECT signal, count_if(has_number AND value IS NULL), count_if(has_number) FROM usable GROUP BY signal"


@dataclass(frozen=True)
class MimicInputRules(InputRules):
    """Applies MIMIC-IV's limits to another hospital's readings, and sums the Glasgow Coma Scale as training did."""

    window_hours: int = 0
    signals: list[items.Item] = field(default_factory=list)
    """The signals that the tables may hold, with the ranges of their plausible values."""

    def _require_whole_windows(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Raise an `InputError` if most cases' vital signs end early in the window, as when the times are days."""
        vitals = [item.name for item in items.VITALS]
        ((cases, last_hour),) = connection.execute(LAST_VITAL_SIGNS, {"vitals": vitals}).fetchall()
        if cases >= FEWEST_OF_A_BATCH and last_hour < (self.window_hours - 1) / 2:
            raise InputError(
                f"measurements: most cases have no vital sign in the second half of the first {self.window_hours}"
                " hours, and the model learnt from whole windows. Give the times as hours since admission to the ICU,"
                " and leave out the cases whose window is not over."
            )

    def as_in_training(
        self, connection: duckdb.DuckDBPyConnection, readings: Path, cases: int
    ) -> tuple[pd.DataFrame | Path, dict[str, OutsideLimits]]:
        scales = [{"name": item.name, **asdict(scale)} for item in self.signals for scale in item.scales]
        connection.register("scales", pd.DataFrame(scales))
        connection.execute(f"CREATE TEMP VIEW given AS FROM {file_literal(readings)}")
        connection.execute(query("given_readings"))
        self._require_whole_windows(connection)
        counts = {name: OutsideLimits(outside, total) for name, outside, total in connection.sql(COUNTS).fetchall()}
        connection.execute(f"CREATE TEMP TABLE gcs AS {query('gcs')}", {"since": 0})
        # A part that one case lacks takes its normal value. If a whole hospital lacks a part, that would be made up.
        may_sum_parts = cases < FEWEST_OF_A_BATCH or all(name in counts for name in GCS_PARTS)
        rows = connection.execute(query("given_with_gcs"), {"may_sum_parts": may_sum_parts}).df()
        return rows, counts


def _in_words(item: items.Item) -> str:
    """Return an item's unit and the range of the values that are kept, as a phrase for the model's card."""
    scale = item.scales[0]
    bounds = []
    if math.isfinite(scale.low):
        bounds.append(f"{'at least' if scale.ends[0] == '[' else 'over'} {scale.low:g}")
    if math.isfinite(scale.high):
        bounds.append(f"{'at most' if scale.ends[1] == ']' else 'under'} {scale.high:g}")
    return f"{item.unit}; kept if {' and '.join(bounds)}" if bounds else item.unit


def _static_rules(comorbidities: str) -> dict[str, InputRule]:
    rules = {name: InputRule(meaning) for name, meaning in STATIC_PREDICTORS.items()}
    rules["sex"] = InputRule(STATIC_PREDICTORS["sex"], is_flag=True)
    rules["weight"] = InputRule(
        f"{STATIC_PREDICTORS['weight']}; kept from {items.LIGHTEST} to {items.HEAVIEST}",
        limits=(items.LIGHTEST, items.HEAVIEST),
    )
    for name in ADMISSION_FLAGS:
        rules[name] = InputRule(f"1 or 0: {STATIC_PREDICTORS[name].lower()}", is_flag=True)
    if comorbidities in DIAGNOSED_IN:
        meaning = f"1 or 0: this Charlson comorbidity was coded in {DIAGNOSED_IN[comorbidities]}"
        rules |= dict.fromkeys(codes.CHARLSON, InputRule(meaning, is_flag=True))
    return rules


def _origin_in_words(extra_columns: ExtraColumns) -> str:
    """Return sentences for a model's card on whether the study's own columns came from a file, a query or both."""
    not_exported = "That file is not exported, so ask the study's author how its columns were defined."
    if extra_columns.sql is None:
        return f"The study's own columns came from a file. {not_exported}"
    text = "The study's own columns came from the query below, on MIMIC-IV."
    if extra_columns.path:
        text += f" `{MY_TABLE}` is a file of the study's own. {not_exported}"
    return text


def mimic_input_rules(
    *,
    window_hours: int,
    min_hours: float,
    require_stored: bool,
    comorbidities: str,
    extra_signals: Mapping[str, ExtraSignal],
    categories: Sequence[str],
    extra_columns: ExtraColumns | None,
) -> MimicInputRules:
    """Return the unit, limits and definition of each input of a MIMIC-IV model, for a hospital that supplies them.

    The arguments are the settings of the study that trained the model.
    """
    signals = {item.name: item for item in (*items.VITALS, *items.LABS)} | GCS_ITEMS
    inputs = _static_rules(comorbidities) | dict.fromkeys(categories, InputRule("A category, spelt as in MIMIC-IV"))
    own_predictors = extra_columns.predictors if extra_columns else []
    inputs |= dict.fromkeys(own_predictors, InputRule("One of the study's own columns, which are described above"))
    for name, item in signals.items():
        inputs[name] = InputRule(_in_words(item), has_unit=name not in (*GCS_PARTS, "gcs_total"))
    for name, extra in extra_signals.items():
        signals[name] = extra.item(name)
        inputs[name] = InputRule(f"As MIMIC-IV records {extra.in_words()}")
    notes = [
        f"A case is an adult's first ICU stay that lasted at least {min_hours:g} hours, and that meets any further rule"
        " of the study. No such rule is applied to your tables, so leave out the other stays yourself.",
        f"`hour` counts from admission to the ICU. Readings from hour 0 to just before hour {window_hours} are used.",
        "A reading outside its limits counts as missing. A temperature between 70 and 120 is converted from"
        " Fahrenheit. A laboratory test with a blank value counts as ordered.",
        "Give the three parts of the Glasgow Coma Scale, from which `gcs_total` is summed as in training. A `gcs_total`"
        " of your own is used only for a case that lacks a part. Count an intubated patient's verbal part as 1 in it.",
    ]
    if require_stored:
        notes.append(f"Leave out any result that was reported at hour {window_hours} or later, as training did.")
    return MimicInputRules(
        inputs,
        notes,
        includes_end=False,
        keeps_blanks=True,
        parts=GCS_PARTS,
        own_columns=_origin_in_words(extra_columns) if extra_columns else "",
        query=extra_columns.sql if extra_columns else None,
        window_hours=window_hours,
        signals=list(signals.values()),
    )
