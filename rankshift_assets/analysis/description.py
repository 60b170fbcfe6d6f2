"""The cohort by era, in aggregates with small counts withheld: flow, Table 1, drift and missingness."""

from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.engine.results import Real, Result, unwritten_if_none
from rankshift_assets.keys.eras import ERAS
from rankshift_assets.sources.censoring import effective_size, prevalence

MASKED = "masked"
MOST_DRIFTED = 15


class EraSize(Result):
    era: str
    cases: int
    positives: int
    prevalence: Real = np.nan
    """Weighted for censoring."""
    effective_cases: int | None = unwritten_if_none()
    """Kish's effective size to the nearest ten, where the cohort has censored cases."""


class FlowBox(Result):
    rules: list[str]
    cases: int
    removed: int


class ByEra(Result):
    """The text of a table's cell for each era."""

    train: str
    validation: str
    test: str


class Characteristic(ByEra):
    characteristic: str


class Drift(ByEra):
    predictor: str
    aspect: str
    standardised_difference: Real
    no_difference: Literal["masked", "complete"] | None = unwritten_if_none()
    """Why there is none: it would give a masked count away, or all cases went from one value to another."""


class Missingness(ByEra):
    predictor: str


class Warned(Result):
    check: str
    problems: list[str]


class CohortDescription(Result):
    cases: int
    positives: int
    predictors: int
    eras: list[EraSize]
    flow: list[FlowBox]
    table_one: list[Characteristic]
    drift: list[Drift]
    missingness: list[Missingness]
    warnings: list[Warned]


def era_sizes(cohort: pd.DataFrame) -> list[EraSize]:
    sizes, is_censored = [], (cohort["weight"] == 0).any()
    for era in ERAS:
        cases = cohort[cohort["era"] == era]
        effective = round(round(effective_size(cases["weight"])), -1) if is_censored else None
        counts = {"cases": len(cases), "positives": cases["outcome"].sum()}
        sizes.append(EraSize(era=era, **counts, prevalence=prevalence(cases), effective_cases=effective))
    return sizes


def _must_join(boxes: list[FlowBox]) -> bool:
    """Whether the last box shows a small count, or follows one that removed nothing."""
    return len(boxes) > 1 and (masking.is_small(boxes[-1].removed) or (len(boxes) > 2 and not boxes[-2].removed))


def flow(attrition: pd.DataFrame) -> list[FlowBox]:
    """A rule that removes only a few cases shares a box with its neighbour, since subtraction would show the count."""
    boxes: list[FlowBox] = []
    for step, cases in attrition[["step", "cases"]].itertuples(index=False):
        boxes.append(FlowBox(rules=[step], cases=cases, removed=boxes[-1].cases - cases if boxes else 0))
        while _must_join(boxes):
            last, before = boxes.pop(), boxes.pop()
            removed = before.removed + last.removed if boxes else 0
            boxes.append(FlowBox(rules=before.rules + last.rules, cases=last.cases, removed=removed))
    return boxes


def _count(count: int, total: int) -> str:
    share = masking.share(count, total)
    return MASKED if share is None else f"{count:,} ({share:.1%})"


def _count_of_the_known(count: int, known: int, total: int) -> str:
    """Where only a few values are missing, the exact share would tell how many. So its range is given."""
    if not masking.is_small(total - known) or masking.share(count, known) is None:
        return _count(count, known)
    fewest = max(total - masking.SMALLEST_COUNT + 1, count)
    shares = dict.fromkeys(f"{count / possible:.1%}" for possible in (total - 1, fewest))
    return f"{count:,} ({' to '.join(shares)})"


def _typical(values: pd.Series) -> str:
    known = values.dropna()
    if len(known) < masking.SMALLEST_COUNT:
        return MASKED if len(known) else "none known"
    if known.isin([0, 1]).all():
        return _count_of_the_known(int(known.sum()), len(known), len(values))
    low, middle, high = (f"{float(f'{value:.3g}'):,g}" for value in known.quantile([0.25, 0.5, 0.75]))
    return f"{middle} ({low} to {high})"


def _level_cells(column: pd.Series, era: pd.Series) -> dict[str, pd.Series]:
    counts = pd.crosstab(masking.common_levels(column), era)
    return {
        each: counts[each].apply(_count, total=counts[each].sum()).mask(masking.withheld(counts[each]), MASKED)
        for each in ERAS
    }


def _rows(name: str, column: pd.Series, era: pd.Series) -> list[Characteristic]:
    if pd.api.types.is_numeric_dtype(column):
        return [Characteristic(characteristic=name, **{each: _typical(column[era == each]) for each in ERAS})]
    cells = _level_cells(column, era)
    return [
        Characteristic(characteristic=f"{name}: {level}", **{each: cells[each][level] for each in ERAS})
        for level in cells["train"].index
    ]


def table_one(cohort: pd.DataFrame, characteristics: dict[str, pd.Series]) -> list[Characteristic]:
    era = cohort["era"]
    sizes = Characteristic(characteristic="Cases", **{each: f"{(era == each).sum():,}" for each in ERAS})
    rows = [sizes, *_rows("Positives", cohort["outcome"], era)]
    if (censored := cohort["weight"] == 0).any():
        risks = {each: f"{prevalence(cohort[era == each]):.1%}" for each in ERAS}
        rows = [sizes, *_rows("Positives seen", cohort["outcome"], era), *_rows("Censored", censored, era)]
        rows.append(Characteristic(characteristic="Risk by the horizon, weighted for censoring", **risks))
    if cohort["returning"].any():
        rows += _rows("Of a returning patient", cohort["returning"], era)
    return [*rows, *(row for name, column in characteristics.items() for row in _rows(name, column, era))]


def _standardised_difference(column: pd.Series, era: pd.Series) -> float:
    early, late = (column[era == each].dropna().astype(float) for each in ("train", "test"))
    if min(len(early), len(late)) < masking.SMALLEST_COUNT:
        return 0.0
    difference, spread = late.mean() - early.mean(), np.sqrt((early.var() + late.var()) / 2)
    if not spread:
        return float(np.sign(difference) * np.inf) if difference else 0.0
    return difference / spread


def _as_published(row: Drift) -> Drift:
    """A difference of two shares and one of them give the other."""
    hidden = {"standardised_difference": np.nan, "no_difference": MASKED}
    if MASKED in (row.train, row.test):
        return row.model_copy(update=hidden)
    if np.isinf(row.standardised_difference):
        return row.model_copy(update=hidden | {"no_difference": "complete"})
    return row.model_copy(update={"standardised_difference": round(row.standardised_difference, 2)})


def drift(features: pd.DataFrame, era: pd.Series) -> list[Drift]:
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
        if not pd.api.types.is_numeric_dtype(column):
            # Table 1 also withholds a count that would give a smaller one away.
            cells, level = _level_cells(column, era), aspect.removeprefix("share of ")
            level = masking.MISSING if aspect == "share missing" else level
            typical = {each: cells[each].get(level, typical[each]) for each in ERAS}
        about = {"predictor": name, "aspect": aspect, "standardised_difference": moved[aspect]}
        row = Drift.model_validate(about | typical)
        rows.append((abs(moved[aspect]), _as_published(row)))
    return [row for _, row in sorted(rows, key=lambda pair: -pair[0])[:MOST_DRIFTED]]


def missingness(features: pd.DataFrame, era: pd.Series) -> list[Missingness]:
    """The predictors that are ever missing."""
    counts, sizes = features.isna().groupby(era).sum(), era.value_counts()
    rows = []
    for name in counts.columns[counts.any()]:
        cells = {each: _count(counts[name][each], sizes[each]) for each in ERAS}
        if not pd.api.types.is_numeric_dtype(features[name]):
            cells = {each: levels[masking.MISSING] for each, levels in _level_cells(features[name], era).items()}
        rows.append(Missingness(predictor=name, **cells))
    return rows


def describe(
    cohort: pd.DataFrame,
    attrition: pd.DataFrame,
    features: pd.DataFrame,
    characteristics: dict[str, pd.Series],
    warnings: list[Warned],
) -> CohortDescription:
    """`features` holds the predictors alone, in the cohort's order."""
    return CohortDescription(
        cases=len(cohort),
        positives=cohort["outcome"].sum(),
        predictors=len(features.columns),
        eras=era_sizes(cohort),
        flow=flow(attrition),
        table_one=table_one(cohort, characteristics),
        drift=drift(features, cohort["era"]),
        missingness=missingness(features, cohort["era"]),
        warnings=warnings,
    )
