"""The parts that all study files written by `rankshift init` have in common: the name, the eras and the budget."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rankshift_assets.sources.eras import ERAS

MIN_MONTHS = 12
"""The fewest distinct months for which eras are proposed in months. With fewer, they are proposed in days."""
PURPOSE_OF_ERAS = "# Models learn from the first era, are tuned on the second era, and are tested on the third era.\n"
BUDGET = """\
# The budget sets how much tuning and training is done. `quick` is for a first look. For results that you will publish,
# write `paper`, which takes much longer. `rankshift plan` estimates how long the study will take.
budget: quick
"""


def quoted(text: object) -> str:
    """Return a value as a double-quoted YAML string."""
    return json.dumps(str(text), ensure_ascii=False)


def era_lines(spans: Sequence[Sequence[object]]) -> str:
    """Return the `eras` section as YAML, from a (first, last) span for each era. An empty span leaves a blank."""
    text = "eras:\n"
    for era, span in zip(ERAS, spans, strict=True):
        value = f" [{span[0]}, {span[1]}]" if span else ""
        text += f"  {era}:{value}\n"
    return text


def _in_units(times: pd.Series) -> pd.Series:
    """Round numeric times down to whole numbers, and dates to months, or to days if they cover few months.

    Times of any other type give an empty series.
    """
    if pd.api.types.is_datetime64_any_dtype(times):
        months = times.dt.strftime("%Y-%m")
        return months if months.nunique() >= MIN_MONTHS else times.dt.strftime("%Y-%m-%d")
    if pd.api.types.is_numeric_dtype(times):
        return (times // 1).astype("int64")
    return times.iloc[:0]


def _without_day(time: object) -> object:
    """Return a day such as "2020-12-31" as its month, and a month or a number unchanged."""
    return time[: len("2020-12")] if isinstance(time, str) else time


def proposed_spans(times: pd.Series) -> list[tuple[object, object]]:
    """Return the (first, last) times of three eras that hold about 60%, 20% and 20% of the cases.

    The list is empty if there are fewer than three distinct times.
    """
    share_so_far = _in_units(times.dropna()).value_counts(normalize=True).sort_index().cumsum()
    units = share_so_far.index
    if len(units) < 3:
        return []
    nearest_to_80 = int((share_so_far - 0.8).abs().argmin())
    nearest_to_60 = int((share_so_far - 0.6).abs().argmin())
    validation_end = min(max(nearest_to_80, 1), len(units) - 2)
    training_end = min(nearest_to_60, validation_end - 1)
    # The outer ends are given as months, because the very first and last day could each identify a patient.
    return [
        (_without_day(units[0]), units[training_end]),
        (units[training_end + 1], units[validation_end]),
        (units[validation_end + 1], _without_day(units[-1])),
    ]


def proposed_eras(spans: Sequence[Sequence[object]]) -> str:
    """Return the `eras` section as YAML, with a comment that asks the user to confirm the spans or to fill them in."""
    if not spans:
        request = "# Fill in [from, to] for each era, such as [2015, 2019]. An era includes both of its ends.\n"
        return PURPOSE_OF_ERAS + request + era_lines([(), (), ()])
    request = "# Confirm these eras, which hold about 60%, 20% and 20% of the cases. An era includes both its ends.\n"
    return PURPOSE_OF_ERAS + request + era_lines(spans)


def name_line(path: Path) -> str:
    """Return the YAML line that names a study after its data file or folder."""
    name = re.sub("[^A-Za-z0-9]+", "-", path.name.partition(".")[0])[:64].strip("-")
    return f"name: {quoted(name or 'study')}\n"
