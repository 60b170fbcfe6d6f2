"""Migrations: what an earlier rankshift stored, brought to today's format in memory. No stored file is rewritten.

This is the only code that knows an older format. It works on plain data, and imports none of today's types.
"""

from pathlib import Path
from typing import Any, Literal

import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.migrations import format_1, format_2, models_1
from rankshift_assets.migrations.models_1 import training_profile
from rankshift_assets.migrations.pickles import forest_state, preprocessor_state, scaler_state, tokeniser_state

__all__ = [
    "FORMAT",
    "cost_under_an_earlier_method",
    "forest_state",
    "has_no_checksum",
    "preprocessor_state",
    "scaler_state",
    "table",
    "tokeniser_state",
    "training_profile",
    "upgrade",
]

FORMAT = 3

Kind = Literal["results", "record", "recipe"]


def _from_format_1(kind: Kind, stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    if kind == "recipe":
        return models_1.recipe(stored, folder)
    return format_1.results(stored) if kind == "results" else format_1.record(stored)


def _from_format_2(kind: Kind, stored: dict[str, Any]) -> dict[str, Any]:
    if kind == "recipe":
        return format_2.recipe(stored)
    return format_2.results(stored) if kind == "results" else format_2.record(stored)


def upgrade(kind: Kind, stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return the content of results.json, of a manifest or lineage.json, or of recipe.json, in today's format."""
    if stored["format"] > FORMAT:
        raise InputError(f"{folder} was written by a newer rankshift. Upgrade rankshift to open it.")
    if stored["format"] == 1:
        stored = _from_format_1(kind, stored, folder)
    if stored["format"] == 2:
        stored = _from_format_2(kind, stored)
    return stored


def table(name: str, frame: pd.DataFrame, stored_format: int) -> pd.DataFrame:
    """Return a published table with today's columns."""
    return format_1.table(name, frame) if stored_format == 1 else frame


def cost_under_an_earlier_method(result: str, method: str) -> str | None:
    """Return the words for a verdict that format 1 stored, such as "above zero (one split)", or None for any other.

    Format 1 judged only the one algorithm that a random split chose, and called any loss above zero `worse`.
    """
    if method != "single_pick":
        return None
    costs = {"worse": "above zero", "good_enough": "within the margin", "inconclusive": "cannot tell"}
    return f"{costs[result]} (one split)"


def has_no_checksum(record: dict[str, Any]) -> bool:
    """Return whether a manifest or a lineage is from before they held checksums."""
    return record["format"] == 1 and "sha256" not in record
