"""Describes a cohort by era in a flow chart, Table 1, and tables of drift and missing values, masking small counts."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.shift.drift import VALUE, PredictorDrift, drift_between_eras
from rankshift_assets.engine.results import Real, Result, omitted_if_none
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
SIDES = ("included", "excluded")


class EraSize(Result):
    era: str
    cases: int
    positives: int
    prevalence: Real = np.nan
    """The share of the era's cases that have the outcome, weighted for censoring."""
    effective_cases: int | None = omitted_if_none()
    """Kish's effective number of cases under the censoring weights, to the nearest ten, if any case is censored."""


class FlowBox(Result):
    """One box of the cohort's flow chart: the inclusion rules applied, the cases that remain, and the cases removed."""

    rules: list[str]
    cases: int
    removed: int


class Statistic(Result):
    """One cell of a table that describes the cohort, rounded so that it reveals no withheld count."""

    kind: Literal["count", "quartiles", "masked", "none_known"] = "count"
    count: int | None = omitted_if_none()
    share: float | None = omitted_if_none()
    share_at_most: float | None = omitted_if_none()
    """The upper end of a range that starts at `share`. A range is given where the exact share would reveal a small
    number of missing values."""
    quartiles: tuple[float, float, float] | None = omitted_if_none()


WITHHELD = Statistic(kind="masked")
Cells = dict[str, Any]
"""One row of a table that describes the cohort: a `Statistic` for each column, keyed by the column's name, such as the
era "train"."""


class ByEra(Result):
    """A table's row with one statistic for each era that the cohort has."""

    train: Statistic
    validation: Statistic | None = omitted_if_none()
    test: Statistic | None = omitted_if_none()


class Characteristic(ByEra):
    """One row of Table 1: a characteristic of the cases in each era."""

    characteristic: str


class ByOutcome(Result):
    """One characteristic among the cases without the outcome, those with it, and any that are censored."""

    characteristic: str
    negative: Statistic
    positive: Statistic
    censored: Statistic | None = omitted_if_none()


class Drift(ByEra):
    """A predictor that drifted from the training era to the test era, with its most changed aspect in each era."""

    predictor: str
    aspect: str
    standardised_difference: Real
    no_difference: Literal["masked", "complete"] | None = omitted_if_none()
    """Why the standardised difference is not given: `masked` if it would reveal a masked count, or `complete` if all
    cases went from one value to another, which makes the difference infinite."""


class Missingness(ByEra):
    """The number and the share of cases that lack one predictor, in each era."""

    predictor: str


class RuleLoss(ByEra):
    """The number of cases that one or more consecutive inclusion rules removed in each era.

    Each count comes with its share of the era's cases that had passed all the earlier rules.
    """

    rules: list[str]


class UnevenLoss(Result):
    """An inclusion rule that left out a far larger share of one era's cases than of another's."""

    rule: str
    shares: dict[str, float]
    """The share of the cases that reached the rule and were left out, by era. Each is rounded to the nearest 5%, so
    that no count follows from it."""


class BySide(Result):
    """One characteristic among the cases of the cohort, and among those that the inclusion rules left out."""

    characteristic: str
    included: Statistic
    excluded: Statistic


class DataWarning(Result):
    """The problems that one check of the data found, none of which stopped the study."""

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
    losses_by_era: list[RuleLoss] | None = omitted_if_none()
    uneven_losses: list[UnevenLoss] | None = omitted_if_none()
    included_and_excluded: list[BySide] | None = omitted_if_none()


class PeriodCount(Result):
    """The numbers of cases and of positives in one period. A count that is withheld for privacy is None."""

    period: str
    cases: int | None
    positives: int | None


def counts_over_time(cohort: pd.DataFrame) -> list[PeriodCount]:
    """Return the cases and positives of each month or, where times are numbers, of each whole unit of time."""
    if "time" not in cohort:
        return []
    time = cohort["time"]
    if pd.api.types.is_datetime64_any_dtype(time):
        period = time.dt.to_period("M")
        periods = pd.period_range(period.min(), period.max())
    else:
        period = (time // 1).astype("int64")
        periods = pd.Index(sorted(period.unique()))
    counts = cohort.groupby(period)["outcome"].agg(["size", "sum"]).reindex(periods, fill_value=0)
    hides_cases = masking.withheld(counts["size"])
    hides_positives = masking.withheld(counts["sum"])
    return [
        PeriodCount(
            period=str(name),
            cases=None if hides_cases[name] else cases,
            positives=None if hides_cases[name] or hides_positives[name] else positives,
        )
        for name, cases, positives in counts.itertuples()
    ]


def _groups_in(group: pd.Series) -> list[str]:
    """Return the distinct values of `group` in the order in which tables show them as columns.

    The values are eras, kinds of outcome, or "included" and "excluded".
    """
    present = set(group.unique())
    return [name for name in (*ERAS, *OUTCOMES, *SIDES) if name in present]


def era_sizes(cohort: pd.DataFrame) -> list[EraSize]:
    sizes = []
    is_censored = (cohort["weight"] == 0).any()
    for era in _groups_in(cohort["era"]):
        cases = cohort[cohort["era"] == era]
        effective = round(round(effective_size(cases["weight"])), -1) if is_censored else None
        sizes.append(
            EraSize(
                era=era,
                cases=len(cases),
                positives=cases["outcome"].sum(),
                prevalence=prevalence(cases),
                effective_cases=effective,
            )
        )
    return sizes


def _must_join(boxes: list[FlowBox]) -> bool:
    """Return whether the last box of the flow chart must be merged with the box before it.

    The boxes are merged if the last one removed too few cases to publish, or if the one before it removed none.
    """
    if len(boxes) < 2:
        return False
    if masking.is_small(boxes[-1].removed):
        return True
    return len(boxes) > 2 and boxes[-2].removed == 0


def flow(attrition: pd.DataFrame) -> list[FlowBox]:
    """Return the boxes of the cohort's flow chart, from the cases that remain after each inclusion rule.

    A rule that removes only a few cases shares a box with another rule, so that the small count is not published.
    """
    boxes: list[FlowBox] = []
    for step, cases in attrition[["step", "cases"]].itertuples(index=False):
        removed = boxes[-1].cases - cases if boxes else 0
        boxes.append(FlowBox(rules=[step], cases=cases, removed=removed))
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
    """Return a table cell with `count` and its share of the `known` values, which are the `total` less those missing.

    If one to nine values are missing, the exact share would reveal how many, so the share is given as a range.
    """
    if not masking.is_small(total - known) or masking.share(count, known) is None:
        return _count(count, known)
    most_known = total - 1
    fewest_known = max(total - SMALLEST_COUNT + 1, count)
    least = round(count / most_known, SHARE_DECIMALS)
    most = round(count / fewest_known, SHARE_DECIMALS)
    return Statistic(count=count, share=least, share_at_most=most if most > least else None)


def _summary(values: pd.Series) -> Statistic:
    """Return the count of a 0/1 flag, or the quartiles of a number to three significant digits."""
    known = values.dropna()
    if len(known) < SMALLEST_COUNT:
        return WITHHELD if len(known) else Statistic(kind="none_known")
    if known.isin([0, 1]).all():
        return _count_of_the_known(int(known.sum()), len(known), len(values))
    low, middle, high = (float(f"{value:.3g}") for value in known.quantile([0.25, 0.5, 0.75]))
    return Statistic(kind="quartiles", quartiles=(low, middle, high))


def _summaries(column: pd.Series, group: pd.Series) -> Cells:
    return {name: _summary(column[group == name]) for name in _groups_in(group)}


def _level_counts(column: pd.Series, group: pd.Series) -> dict[str, Cells]:
    """Return the cases of each category in each group. A count that would reveal a small one is withheld too."""
    return counts_by_level(masking.common_levels(column), group)


def counts_by_level(levels: pd.Series, group: pd.Series) -> dict[str, Cells]:
    """Return the masked count of each category in each group, for a column whose rare categories are already pooled."""
    counts = pd.crosstab(levels, group)
    is_withheld = counts.apply(masking.withheld)
    by_level: dict[str, Cells] = {level: {} for level in counts.index}
    for name, in_group in counts.items():
        for level, count in in_group.items():
            by_level[level][name] = WITHHELD if is_withheld[name][level] else _count(count, in_group.sum())
    return by_level


def statistics_by_group(name: str, column: pd.Series, group: pd.Series) -> dict[str, Cells]:
    """Return a column's statistics in each group, keyed by the title of their row. Each category gets a row."""
    if pd.api.types.is_numeric_dtype(column):
        return {name: _summaries(column, group)}
    return {f"{name}: {level}": cells for level, cells in _level_counts(column, group).items()}


def _table_one_rows(name: str, column: pd.Series, era: pd.Series) -> list[Characteristic]:
    return [
        Characteristic(characteristic=title, **cells) for title, cells in statistics_by_group(name, column, era).items()
    ]


def table_one_by_outcome(cohort: pd.DataFrame, characteristics: dict[str, pd.Series]) -> list[ByOutcome]:
    """Return the rows of a table that describes the cases with and without the outcome.

    A row has the same total here as in Table 1 by era. So if either table masks a count of a row, all that row's counts
    are masked here. The table is empty if any kind of outcome has too few cases.
    """
    outcome = cohort["outcome"].map(dict(enumerate(OUTCOMES))).mask(cohort["weight"] == 0, "censored")
    counts = outcome.value_counts()
    if counts.min() < SMALLEST_COUNT or not {"negative", "positive"} <= set(counts.index):
        return []
    rows = [ByOutcome(characteristic="Cases", **{name: Statistic(count=count) for name, count in counts.items()})]
    for name, column in characteristics.items():
        by_era = statistics_by_group(name, column, cohort["era"])
        for title, cells in statistics_by_group(name, column, outcome).items():
            cells_of_both_tables = [*cells.values(), *by_era[title].values()]
            if any(cell == WITHHELD or cell.share_at_most for cell in cells_of_both_tables):
                cells = {key: cell if cell.quartiles else WITHHELD for key, cell in cells.items()}
            rows.append(ByOutcome(characteristic=title, **cells))
    return rows


def table_one(cohort: pd.DataFrame, characteristics: dict[str, pd.Series]) -> list[Characteristic]:
    """Return the rows of Table 1: the cases, their outcomes and their `characteristics` in each era."""
    era = cohort["era"]
    sizes = {name: Statistic(count=(era == name).sum()) for name in _groups_in(era)}
    rows = [Characteristic(characteristic="Cases", **sizes)]
    is_censored = cohort["weight"] == 0
    if is_censored.any():
        risks = {}
        for name in _groups_in(era):
            risks[name] = Statistic(share=round(prevalence(cohort[era == name]), SHARE_DECIMALS))
        rows += _table_one_rows("Positives seen", cohort["outcome"], era)
        rows += _table_one_rows("Censored", is_censored, era)
        rows.append(Characteristic(characteristic="Risk by the horizon, weighted for censoring", **risks))
    else:
        rows += _table_one_rows("Positives", cohort["outcome"], era)
    if has_horizon(cohort):
        rows += _table_one_rows("Follow-up, to the horizon at most", cohort["follow_up"], era)
    if cohort["returning"].any():
        rows += _table_one_rows("Of a returning patient", cohort["returning"], era)
    for name, column in characteristics.items():
        rows += _table_one_rows(name, column, era)
    return rows


def _drift_row(name: str, column: pd.Series, era: pd.Series, drift: PredictorDrift) -> Drift:
    values = column if drift.aspect == VALUE else column.isna().astype(float)
    levels = {} if pd.api.types.is_numeric_dtype(column) else _level_counts(column, era)
    cells = levels[drift.level] if drift.level in levels else _summaries(values, era)
    # The difference between two eras' shares, together with one era's share, would reveal the other's masked share.
    is_masked = WITHHELD in (cells["train"], cells["test"])
    difference = drift.standardised_difference
    why_none: Literal["masked", "complete"] | None = None
    if is_masked:
        why_none = "masked"
    elif np.isinf(difference):
        why_none = "complete"
    rounded = np.nan if why_none else round(difference, 2)
    return Drift(predictor=name, aspect=drift.aspect, standardised_difference=rounded, no_difference=why_none, **cells)


def most_drifted(features: pd.DataFrame, era: pd.Series) -> list[Drift]:
    """Return the predictors that drifted from the training era to the test era, the largest effect size first."""
    drift = drift_between_eras(features, era) if "test" in _groups_in(era) else {}
    names = sorted((name for name in drift if drift[name].drifted), key=lambda name: -drift[name].effect_size)
    return [_drift_row(name, features[name], era, drift[name]) for name in names]


def missingness(features: pd.DataFrame, era: pd.Series) -> list[Missingness]:
    """Return the missing values by era, for each predictor that has any."""
    counts = features.isna().groupby(era).sum()
    sizes = era.value_counts()
    rows = []
    for name in counts.columns[counts.any()]:
        cells = {group: _count(counts[name][group], sizes[group]) for group in _groups_in(era)}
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
    """Return the description of a cohort by era. `features` holds the predictors alone, in the cohort's order."""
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
