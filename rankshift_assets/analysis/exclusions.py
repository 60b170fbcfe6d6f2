"""Describes the cases that a study's inclusion rules left out: each rule's loss by era, and how the cases differ.

The flow chart and Table 1 are published beside these tables. So a count is given here only if no small count follows
from it by subtraction from theirs.
"""

from dataclasses import dataclass

import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.description import (
    SHARE_DECIMALS,
    SIDES,
    WITHHELD,
    BySide,
    Cells,
    FlowBox,
    RuleLoss,
    Statistic,
    UnevenLoss,
    counts_by_level,
    statistics_by_group,
)
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.censoring import has_horizon
from rankshift_assets.sources.checks import SHARP_CHANGE
from rankshift_assets.sources.eras import ERAS

MOST_COMPARED = 6
"""The most characteristics, besides the outcome, by which the included cases are set beside the excluded."""
REST = "rest"
"""The label for the excluded cases that lie in no era, or in an era whose losses are withheld."""
KEPT_RATIO = 2
"""An inclusion rule treats the eras unevenly if it keeps this many times as large a share of one era as of another."""
SIGNIFICANCE_LEVEL = 0.001


@dataclass(frozen=True)
class _Loss:
    """The labels of some consecutive rules, and the number of cases that they left out, by era."""

    rules: list[str]
    cases: pd.Series

    @property
    def has_small_count(self) -> bool:
        return any(map(masking.is_small, self.cases))


def _in_the_flow(excluded: pd.DataFrame, boxes: list[FlowBox]) -> pd.Series:
    """Return for each excluded case whether the cohort's flow chart, `boxes`, shows it among the removed cases.

    The chart does not show the cases that the first rules removed if they are too few to publish.
    """
    return excluded["rule_number"] >= len(boxes[0].rules)


def _publishable_eras(era: pd.Series, eras: list[str]) -> list[str]:
    """Return those of `eras` whose number of excluded cases can be published without revealing a count of 1 to 9.

    `era` holds the era of each excluded case, if any. A reader can get the number of all other excluded cases by
    subtraction, so the smallest eras are dropped until that number is 0 or at least ten.
    """
    totals = era.value_counts().reindex(eras, fill_value=0)
    totals = totals[~totals.map(masking.is_small)]
    while masking.is_small(len(era) - totals.sum()) and totals.any():
        totals = totals.drop(totals[totals > 0].idxmin())
    return list(totals.index)


def _merge_last_two(losses: list[_Loss]) -> None:
    last = losses.pop()
    before = losses.pop()
    losses.append(_Loss(before.rules + last.rules, before.cases + last.cases))


def losses_by_era(cohort: pd.DataFrame, excluded: pd.DataFrame, boxes: list[FlowBox]) -> list[RuleLoss]:
    """Return how many cases of each era each rule left out, and their share of the era's cases that reached the rule.

    `boxes` is the flow chart. Rules share a row until no era, and not the remainder either, has lost a small number.
    The list is empty if the cohort has one era.
    """
    included = cohort["era"].value_counts()
    eras = [era for era in ERAS if era in included]
    excluded = excluded[_in_the_flow(excluded, boxes)]
    published_eras = _publishable_eras(excluded["era"], eras)
    group = excluded["era"].where(excluded["era"].isin(published_eras), REST)
    if len(eras) < 2 or "train" not in eras or (group == REST).all():
        return []
    losses: list[_Loss] = []
    first_number = len(boxes[0].rules)
    for box in boxes[1:]:
        numbers = range(first_number, first_number + len(box.rules))
        first_number = numbers.stop
        counts = group[excluded["rule_number"].isin(numbers)].value_counts()
        if counts.any():
            losses.append(_Loss(box.rules, counts.reindex([*published_eras, REST], fill_value=0)))
        if len(losses) > 1 and losses[-2].has_small_count:
            _merge_last_two(losses)
    while len(losses) > 1 and losses[-1].has_small_count:
        _merge_last_two(losses)
    rows = []
    for position, loss in enumerate(losses):
        cells: Cells = dict.fromkeys(eras, WITHHELD)
        for era in published_eras:
            reached = included[era] + sum(later.cases[era] for later in losses[position:])
            cells[era] = Statistic(count=loss.cases[era], share=round(loss.cases[era] / reached, SHARE_DECIMALS))
        rows.append(RuleLoss(rules=loss.rules, **cells))
    return rows


def uneven_losses(cohort: pd.DataFrame, excluded: pd.DataFrame) -> list[UnevenLoss]:
    """Return the inclusion rules that left out a far larger share of one era's cases than of another's.

    The two shares must differ by 25 points, or the shares that were kept by a factor of two. The difference must also
    be clear of chance, by Fisher's exact test.
    """
    from scipy.stats import fisher_exact

    included = cohort["era"].value_counts()
    eras = [era for era in ERAS if included.get(era, 0) >= SMALLEST_COUNT]
    if len(eras) < 2:
        return []
    losses: list[UnevenLoss] = []
    kept = included[eras]
    for _, rows in reversed(list(excluded.groupby("rule_number"))):
        lost = rows["era"].value_counts().reindex(eras, fill_value=0)
        share = lost / (lost + kept)
        extremes = [share.idxmin(), share.idxmax()]
        is_large = share.max() - share.min() >= SHARP_CHANGE or 1 - share.min() >= KEPT_RATIO * (1 - share.max())
        if is_large and fisher_exact([lost[extremes], kept[extremes]]).pvalue < SIGNIFICANCE_LEVEL:
            rounded = {era: round(20 * share[era]) / 20 for era in eras}
            losses.insert(0, UnevenLoss(rule=rows["rule"].iloc[0], shares=rounded))
        kept = kept + lost
    return losses


def _compared(name: str, included: pd.Series, excluded: pd.Series, era: pd.Series) -> list[BySide]:
    """Return the table rows that describe one characteristic, such as age, in the included and the excluded cases.

    A number gets one row, and a categorical column a row for each category. `era` is the era of each included case.
    """
    side = pd.Series(SIDES).repeat([len(included), len(excluded)]).reset_index(drop=True)
    if pd.api.types.is_numeric_dtype(included):
        by_side = statistics_by_group(name, pd.concat([included, excluded], ignore_index=True), side)
    else:
        # The categories are those of Table 1, as pooling them in another way would reveal a rare one's count.
        levels = masking.common_levels(included)
        named = levels.cat.categories.drop([masking.OTHER, masking.MISSING], errors="ignore")
        others = (
            excluded.astype("str").where(excluded.isin(named), masking.OTHER).mask(excluded.isna(), masking.MISSING)
        )
        both = pd.concat([levels.astype("str"), others], ignore_index=True)
        both = both.astype(pd.CategoricalDtype([*named, masking.OTHER, masking.MISSING])).cat.remove_unused_categories()
        by_side = {f"{name}: {level}": cells for level, cells in counts_by_level(both, side).items()}
    by_era = statistics_by_group(name, included, era)
    rows = []
    for title, cells in by_side.items():
        # The total of a row of Table 1 would reveal a count that is withheld there for one era.
        is_masked_by_era = any(cell == WITHHELD or cell.share_at_most for cell in by_era.get(title, {}).values())
        if is_masked_by_era and not cells["included"].quartiles:
            cells = cells | {"included": WITHHELD}
        rows.append(BySide(characteristic=title, **cells))
    return rows


def included_and_excluded(
    cohort: pd.DataFrame,
    excluded: pd.DataFrame,
    boxes: list[FlowBox],
    included_tables: list[pd.DataFrame],
    excluded_tables: list[pd.DataFrame],
) -> list[BySide]:
    """Return a table that sets the cohort's cases beside the excluded ones, or no rows if too few were excluded.

    `included_tables` hold characteristics of the cohort's cases, in its order. `excluded_tables` hold `case_id` and
    some of the same characteristics for all the excluded cases. `boxes` is the flow chart.
    """
    is_counted = _in_the_flow(excluded, boxes)
    count = is_counted.sum()
    if min(count, len(cohort)) < SMALLEST_COUNT:
        return []
    pairs = {}
    for table in excluded_tables:
        counted = table[~table["case_id"].astype("str").isin(excluded["case_id"][~is_counted].astype("str"))]
        if len(counted) != count:
            # Ids that repeat or are missing do not tell which cases the flow chart counts.
            continue
        for name, column in counted.drop(columns="case_id").items():
            is_number = pd.api.types.is_numeric_dtype(column)
            candidates = [included[name] for included in included_tables if name in included]
            for candidate in candidates:
                if pd.api.types.is_numeric_dtype(candidate) == is_number:
                    pairs[name] = (candidate, column)
    era = cohort["era"]
    rows = [BySide(characteristic="Cases", included=Statistic(count=len(cohort)), excluded=Statistic(count=count))]
    if not has_horizon(cohort):
        rows += _compared("Positives", cohort["outcome"], excluded["outcome"][is_counted], era)
    for name in list(pairs)[:MOST_COMPARED]:
        rows += _compared(name, *pairs[name], era)
    return rows
