"""The cohort by era, in aggregates with small counts withheld: flow, Table 1, drift and missingness."""

import numpy as np
import pandas as pd

from rankshift_assets.checks import ERAS
from rankshift_assets.evaluation import masking
from rankshift_assets.steps import Json

MASKED = "masked"
MOST_DRIFTED = 15


def flow(attrition: pd.DataFrame) -> list[Json]:
    """A rule that removes only a few cases shares a box with its neighbour, since subtraction would show the count."""
    boxes = [{"rules": [attrition["step"].iloc[0]], "cases": attrition["cases"].iloc[0], "removed": 0}]
    for step, cases in attrition[["step", "cases"]].iloc[1:].itertuples(index=False):
        removed = boxes[-1]["cases"] - cases
        boxes.append({"rules": [step], "cases": cases, "removed": removed})
        while len(boxes) > 1 and (
            masking.is_small(boxes[-1]["removed"]) or (len(boxes) > 2 and not boxes[-2]["removed"])
        ):
            last = boxes.pop()
            boxes[-1] = {
                "rules": boxes[-1]["rules"] + last["rules"],
                "cases": last["cases"],
                "removed": (boxes[-1]["removed"] + last["removed"]) * (len(boxes) > 1),
            }
    return boxes


def _count(count: int, total: int) -> str:
    share = masking.share(count, total)
    return MASKED if share is None else f"{count:,} ({share:.1%})"


def _typical(values: pd.Series) -> str:
    known = values.dropna()
    if len(known) < masking.SMALLEST_COUNT:
        return MASKED if len(known) else "none known"
    if known.isin([0, 1]).all():
        return _count(int(known.sum()), len(known))
    low, middle, high = (f"{float(f'{value:.3g}'):,g}" for value in known.quantile([0.25, 0.5, 0.75]))
    return f"{middle} ({low} to {high})"


def _rows(name: str, column: pd.Series, era: pd.Series) -> list[Json]:
    if pd.api.types.is_numeric_dtype(column):
        return [{"characteristic": name} | {each: _typical(column[era == each]) for each in ERAS}]
    counts = pd.crosstab(masking.common_levels(column), era)
    cells = {
        each: counts[each].apply(_count, total=counts[each].sum()).mask(masking.withheld(counts[each]), MASKED)
        for each in ERAS
    }
    return [
        {"characteristic": f"{name}: {level}"} | {each: cells[each][level] for each in ERAS} for level in counts.index
    ]


def table_one(cohort: pd.DataFrame, characteristics: dict[str, pd.Series]) -> list[Json]:
    era = cohort["era"]
    sizes = {"characteristic": "Cases"} | {each: f"{(era == each).sum():,}" for each in ERAS}
    columns = [("Positives", cohort["outcome"]), *characteristics.items()]
    return [sizes, *(row for name, column in columns for row in _rows(name, column, era))]


def _standardised_difference(column: pd.Series, era: pd.Series) -> float:
    early, late = (column[era == each].dropna().astype(float) for each in ("train", "test"))
    if min(len(early), len(late)) < masking.SMALLEST_COUNT:
        return 0.0
    difference, spread = late.mean() - early.mean(), np.sqrt((early.var() + late.var()) / 2)
    if not spread:
        return float(np.sign(difference) * np.inf) if difference else 0.0
    return difference / spread


def drift(features: pd.DataFrame, era: pd.Series) -> list[Json]:
    """The largest standardised differences from the training era to the test era, one for each predictor."""
    rows = []
    for name, column in features.items():
        if pd.api.types.is_numeric_dtype(column):
            # A few wild values would swell the SD and hide a shift.
            tame = column.clip(*column.quantile([0.01, 0.99])) if column.nunique() > 2 else column
            aspects = {"value": tame}
        else:
            levels = masking.common_levels(column)
            aspects = {f"share of {level}": levels == level for level in levels.cat.categories}
        aspects["share missing"] = column.isna()
        moved = {aspect: _standardised_difference(values, era) for aspect, values in aspects.items()}
        aspect = max(moved, key=lambda aspect: abs(moved[aspect]))
        shown = column if aspect == "value" else aspects[aspect].astype(float)
        typical = {each: _typical(shown[era == each]) for each in ERAS}
        rows.append({"predictor": name, "aspect": aspect, "standardised_difference": moved[aspect], **typical})
    return sorted(rows, key=lambda row: -abs(row["standardised_difference"]))[:MOST_DRIFTED]


def missingness(features: pd.DataFrame, era: pd.Series) -> list[Json]:
    """The predictors that are ever missing."""
    counts, sizes = features.isna().groupby(era).sum(), era.value_counts()
    return [
        {"predictor": name} | {each: _count(counts[name][each], sizes[each]) for each in ERAS}
        for name in features
        if counts[name].any()
    ]
