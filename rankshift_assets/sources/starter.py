"""The lines that every study file from `rankshift init` shares."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rankshift_assets.sources.eras import ERAS

MIN_MONTHS = 12
BUDGET = """\
# quick is a first look. For a paper use paper: 30 trials, 5 seeds and 19 placebos. `rankshift plan` estimates its time.
budget: quick
"""


def quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def era_lines(spans: Sequence[Sequence[object]]) -> str:
    """Return the YAML of `eras`. An empty span leaves its era to be filled in."""
    values = [f" [{span[0]}, {span[1]}]" if span else "" for span in spans]
    return "eras:\n" + "".join(f"  {era}:{value}\n" for era, value in zip(ERAS, values, strict=True))


def _in_units(times: pd.Series) -> pd.Series:
    """Round times down to whole numbers, or to months, or to days where there are few months."""
    if pd.api.types.is_datetime64_any_dtype(times):
        months = times.dt.strftime("%Y-%m")
        return months if months.nunique() >= MIN_MONTHS else times.dt.strftime("%Y-%m-%d")
    return (times // 1).astype("int64") if pd.api.types.is_numeric_dtype(times) else times.iloc[:0]


def proposed_spans(times: pd.Series) -> list[tuple[object, object]]:
    """Return eras with roughly 60, 20 and 20% of the cases, or none if there are too few times."""
    share = _in_units(times.dropna()).value_counts(normalize=True).sort_index().cumsum()
    if len(share) < 3:
        return []
    second = min(max(int((share - 0.8).abs().argmin()), 1), len(share) - 2)
    first = min(int((share - 0.6).abs().argmin()), second - 1)
    at = share.index
    # The very first and last day would be two patients'.
    start, end = (each[:7] if isinstance(each, str) else each for each in (at[0], at[-1]))
    return [(start, at[first]), (at[first + 1], at[second]), (at[second + 1], end)]


def proposed_eras(spans: Sequence[Sequence[object]]) -> str:
    if not spans:
        return "# Fill in [from, to] for each era. Both ends count.\n" + era_lines([(), (), ()])
    return "# Confirm: about 60, 20 and 20% of the cases. Both ends count.\n" + era_lines(spans)


def name_line(path: Path) -> str:
    name = re.sub("[^A-Za-z0-9]+", "-", path.name.partition(".")[0])[:64].strip("-")
    return f"name: {quoted(name or 'study')}\n"
