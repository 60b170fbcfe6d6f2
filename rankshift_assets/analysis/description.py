"""The cohort by era, in aggregates with small counts withheld: flow, Table 1, drift and missingness."""

from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.shift.drift import VALUE, PredictorDrift, drift_between_eras
from rankshift_assets.engine.results import Json, Real, Result, omitted_if_none
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.censoring import (
    CensoringMethod,
    censoring_method,
    effective_size,
    has_horizon,
    prevalence,
)
from rankshift_assets.sources.eras import ERAS

SHARE_DECIMALS = 3
OUTCOMES = ("negative", "positive", "censored")


class EraSize(Result):
    era: str
    cases: int
    positives: int
    prevalence: Real = np.nan
    """Weighted for censoring."""
    effective_cases: int | None = omitted_if_none()
    """Kish's effective size to the nearest ten, where the cohort has censored cases."""


class FlowBox(Result):
    rules: list[str]
    cases: int
    removed: int


class Statistic(Result):
    """One cell of a table by era, rounded so that it gives no withheld count away."""

    kind: Literal["count", "quartiles", "masked", "none_known"] = "count"
    count: int | None = omitted_if_none()
    share: float | None = omitted_if_none()
    share_at_most: float | None = omitted_if_none()
    """Where only a few values are missing, the exact share would tell how many, so `share` is its least."""
    quartiles: tuple[float, float, float] | None = omitted_if_none()


WITHHELD = Statistic(kind="masked")


class ByEra(Result):
    train: Statistic
    validation: Statistic | None = omitted_if_none()
    test: Statistic | None = omitted_if_none()


class Characteristic(ByEra):
    characteristic: str


class ByOutcome(Result):
    characteristic: str
    negative: Statistic
    positive: Statistic
    censored: Statistic | None = omitted_if_none()


class Drift(ByEra):
    predictor: str
    aspect: str
    standardised_difference: Real
    no_difference: Literal["masked", "complete"] | None = omitted_if_none()
    """Why there is none: it would give a masked count away, or all cases went from one value to another."""


class Missingness(ByEra):
    predictor: str


class DataWarning(Result):
    check: str
    problems: list[str]


class CohortDescription(Result):
    cases: int
    positives: int
    predictors: int
    eras: list[EraSize]
    flow: list[FlowBox]
    table_one: list[Characteristic]
    table_one_by_outcome: list[ByOutcome]
    drift: list[Drift]
    missingness: list[Missingness]
    warnings: list[DataWarning]
    censoring_method: CensoringMethod | None = omitted_if_none()


class PeriodCount(Result):
    """A count from 1 to 9 is None."""

    period: str
    cases: int | None
    positives: int | None


def counts_over_time(cohort: pd.DataFrame) -> list[PeriodCount]:
    """Return the cases and outcomes of each month, or of each whole number where times are numbers."""
    if "time" not in cohort:
        return []
    if pd.api.types.is_datetime64_any_dtype(time := cohort["time"]):
        period = time.dt.to_period("M")
        periods = pd.period_range(period.min(), period.max())
    else:
        period = (time // 1).astype("int64")
        periods = pd.Index(sorted(period.unique()))
    counts = cohort.groupby(period)["outcome"].agg(["size", "sum"]).reindex(periods, fill_value=0)
    no_cases = masking.withheld(counts["size"])
    no_positives = masking.withheld(counts["sum"])
    return [
        PeriodCount(
            period=str(name),
            cases=None if no_cases[name] else cases,
            positives=None if no_cases[name] or no_positives[name] else positives,
        )
        for name, cases, positives in counts.itertuples()
    ]


def _present(era: pd.Series) -> list[str]:
    found = set(era.unique())
    return [each for each in (*ERAS, *OUTCOMES) if each in found]


def era_sizes(cohort: pd.DataFrame) -> list[EraSize]:
    sizes = []
    is_censored = (cohort["weight"] == 0).any()
    for era in _present(cohort["era"]):
        cases = cohort[cohort["era"] == era]
        effective = round(round(effective_size(cases["weight"])), -1) if is_censored else None
        counts = {"cases": len(cases), "positives": cases["outcome"].sum()}
        sizes.append(EraSize(era=era, **counts, prevalence=prevalence(cases), effective_cases=effective))
    return sizes


def _must_join(boxes: list[FlowBox]) -> bool:
    """Whether the last box shows a small count, or follows one that removed nothing."""
    return len(boxes) > 1 and (masking.is_small(boxes[-1].removed) or (len(boxes) > 2 and not boxes[-2].removed))


def flow(attrition: pd.DataFrame) -> list[FlowBox]:
    """Return the boxes of the flow chart. A rule that removes only a few cases shares a box, to hide that count."""
    boxes: list[FlowBox] = []
    for step, cases in attrition[["step", "cases"]].itertuples(index=False):
        boxes.append(FlowBox(rules=[step], cases=cases, removed=boxes[-1].cases - cases if boxes else 0))
        while _must_join(boxes):
            last = boxes.pop()
            before = boxes.pop()
            removed = before.removed + last.removed if boxes else 0
            boxes.append(FlowBox(rules=before.rules + last.rules, cases=last.cases, removed=removed))
    return boxes


def _count(count: int, total: int) -> Statistic:
    share = masking.share(count, total)
    return WITHHELD if share is None else Statistic(count=count, share=round(share, SHARE_DECIMALS))


def _count_of_the_known(count: int, known: int, total: int) -> Statistic:
    if not masking.is_small(total - known) or masking.share(count, known) is None:
        return _count(count, known)
    fewest = max(total - SMALLEST_COUNT + 1, count)
    least, most = (round(count / possible, SHARE_DECIMALS) for possible in (total - 1, fewest))
    return Statistic(count=count, share=least, share_at_most=most if most > least else None)


def _summary(values: pd.Series) -> Statistic:
    """Return the count of a flag, or the quartiles of a number to three digits."""
    known = values.dropna()
    if len(known) < SMALLEST_COUNT:
        return WITHHELD if len(known) else Statistic(kind="none_known")
    if known.isin([0, 1]).all():
        return _count_of_the_known(int(known.sum()), len(known), len(values))
    low, middle, high = (float(f"{value:.3g}") for value in known.quantile([0.25, 0.5, 0.75]))
    return Statistic(kind="quartiles", quartiles=(low, middle, high))


def _summaries(column: pd.Series, era: pd.Series) -> Json:
    return {each: _summary(column[era == each]) for each in _present(era)}


def _level_counts(column: pd.Series, era: pd.Series) -> dict[str, Json]:
    """Count the cases by level and era. A count that would give a smaller one away is withheld too."""
    counts = pd.crosstab(masking.common_levels(column), era)
    withheld = counts.apply(masking.withheld)
    return {
        level: {each: WITHHELD if withheld[each][level] else _count(row[each], counts[each].sum()) for each in counts}
        for level, row in counts.iterrows()
    }


def _cells(name: str, column: pd.Series, group: pd.Series) -> dict[str, Json]:
    """Return a column's statistics in each group, by the title of their row."""
    if pd.api.types.is_numeric_dtype(column):
        return {name: _summaries(column, group)}
    return {f"{name}: {level}": cells for level, cells in _level_counts(column, group).items()}


def _rows(name: str, column: pd.Series, era: pd.Series) -> list[Characteristic]:
    return [Characteristic(characteristic=title, **cells) for title, cells in _cells(name, column, era).items()]


def table_one_by_outcome(cohort: pd.DataFrame, characteristics: dict[str, pd.Series]) -> list[ByOutcome]:
    """Describe the cases by their outcome.

    A row has the same total here as in the table by era. So it is masked whole if either table masks a part of it.
    """
    outcome = cohort["outcome"].map(dict(enumerate(OUTCOMES))).mask(cohort["weight"] == 0, "censored")
    counts = outcome.value_counts()
    if counts.min() < SMALLEST_COUNT or not {"negative", "positive"} <= set(counts.index):
        return []
    rows = [ByOutcome(characteristic="Cases", **{name: Statistic(count=count) for name, count in counts.items()})]
    for name, column in characteristics.items():
        by_era = _cells(name, column, cohort["era"])
        for title, cells in _cells(name, column, outcome).items():
            both = [*cells.values(), *by_era[title].values()]
            if any(cell == WITHHELD or cell.share_at_most for cell in both):
                cells = {key: cell if cell.quartiles else WITHHELD for key, cell in cells.items()}
            rows.append(ByOutcome(characteristic=title, **cells))
    return rows


def table_one(cohort: pd.DataFrame, characteristics: dict[str, pd.Series]) -> list[Characteristic]:
    era = cohort["era"]
    sizes = Characteristic(
        characteristic="Cases", **{each: Statistic(count=(era == each).sum()) for each in _present(era)}
    )
    rows = [sizes, *_rows("Positives", cohort["outcome"], era)]
    if (censored := cohort["weight"] == 0).any():
        risks = {
            each: Statistic(share=round(prevalence(cohort[era == each]), SHARE_DECIMALS)) for each in _present(era)
        }
        rows = [sizes, *_rows("Positives seen", cohort["outcome"], era), *_rows("Censored", censored, era)]
        rows.append(Characteristic(characteristic="Risk by the horizon, weighted for censoring", **risks))
    if has_horizon(cohort):
        rows += _rows("Follow-up, to the horizon at most", cohort["follow_up"], era)
    if cohort["returning"].any():
        rows += _rows("Of a returning patient", cohort["returning"], era)
    return [*rows, *(row for name, column in characteristics.items() for row in _rows(name, column, era))]


def _drift_row(name: str, column: pd.Series, era: pd.Series, drift: PredictorDrift) -> Drift:
    shown = column if drift.aspect == VALUE else column.isna().astype(float)
    levels = {} if pd.api.types.is_numeric_dtype(column) else _level_counts(column, era)
    cells = levels[drift.level] if drift.level in levels else _summaries(shown, era)
    # A difference of two shares and one of them give the other.
    is_masked = WITHHELD in (cells["train"], cells["test"])
    difference = drift.standardised_difference
    why_none: Literal["masked", "complete"] | None = (
        "masked" if is_masked else "complete" if np.isinf(difference) else None
    )
    rounded = np.nan if why_none else round(difference, 2)
    return Drift(predictor=name, aspect=drift.aspect, standardised_difference=rounded, no_difference=why_none, **cells)


def most_drifted(features: pd.DataFrame, era: pd.Series) -> list[Drift]:
    """Return the predictors that drifted from the training era to the test era, the largest effect size first."""
    drift = drift_between_eras(features, era) if "test" in _present(era) else {}
    names = sorted((name for name in drift if drift[name].drifted), key=lambda name: -drift[name].effect_size)
    return [_drift_row(name, features[name], era, drift[name]) for name in names]


def missingness(features: pd.DataFrame, era: pd.Series) -> list[Missingness]:
    """Return the missing values by era, for each predictor that has any."""
    counts = features.isna().groupby(era).sum()
    sizes = era.value_counts()
    rows = []
    for name in counts.columns[counts.any()]:
        cells = {each: _count(counts[name][each], sizes[each]) for each in _present(era)}
        if not pd.api.types.is_numeric_dtype(features[name]):
            cells = _level_counts(features[name], era)[masking.MISSING]
        rows.append(Missingness(predictor=name, **cells))
    return rows


def describe(
    cohort: pd.DataFrame,
    attrition: pd.DataFrame,
    features: pd.DataFrame,
    characteristics: dict[str, pd.Series],
    warnings: list[DataWarning],
) -> CohortDescription:
    """Describe the cohort by era. `features` holds the predictors alone, in the cohort's order."""
    return CohortDescription(
        cases=len(cohort),
        positives=cohort["outcome"].sum(),
        predictors=len(features.columns),
        eras=era_sizes(cohort),
        flow=flow(attrition),
        table_one=table_one(cohort, characteristics),
        table_one_by_outcome=table_one_by_outcome(cohort, characteristics),
        drift=most_drifted(features, cohort["era"]),
        missingness=missingness(features, cohort["era"]),
        warnings=warnings,
        censoring_method=censoring_method(cohort),
    )
