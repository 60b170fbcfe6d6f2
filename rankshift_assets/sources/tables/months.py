"""Detects months whose many cases all have the same outcome, as happens when some dates swap day and month."""

import re
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pandas as pd
import scipy
from pydantic import AfterValidator

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.config import Word

CHANCE = 1e-5
"""The highest probability with which each of the two tests wrongly flags months when the outcome rate is steady."""
LAST_SWAPPABLE_DAY = 12
"""The last day of a month that could be mistaken for the number of a month."""


def _require_month(month: str) -> str:
    if not re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", month):
        raise ValueError(f"'{month}' is not a month such as 2020-12")
    return month


Month = Annotated[Word, AfterValidator(_require_month)]


def _log_choose(total: np.ndarray | int, chosen: np.ndarray | int) -> np.ndarray:
    gammaln = scipy.special.gammaln
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)


def improbable_months(months: pd.DataFrame) -> list[str]:
    """Return the months that have no event although chance would give them some, from each month's `cases` and
    `events`.

    Two tests are made: on runs of consecutive months without events, and on the largest such months wherever they lie.
    The probability that all events miss a set of months is hypergeometric, with a Bonferroni correction for the number
    of sets that could have been picked.
    """
    total = months["cases"].sum()
    events = months["events"].sum()

    def log_chance(cases: np.ndarray) -> np.ndarray:
        return _log_choose(total - cases, events) - _log_choose(total, events)

    empty = months["cases"][months["events"] == 0]
    run_sizes = empty.groupby((months["events"] > 0).cumsum()).transform("sum")
    is_in_improbable_run = log_chance(run_sizes.to_numpy()) + _log_choose(len(months) + 1, 2) < np.log(CHANCE)
    largest = empty.sort_values(ascending=False, kind="stable")
    counts = np.arange(1, len(largest) + 1)
    log_chance_of_largest = (
        log_chance(largest.cumsum().to_numpy()) + _log_choose(len(months), counts) + np.log(len(months))
    )
    improbable = set(empty.index[is_in_improbable_run])
    if len(largest) and log_chance_of_largest.min() < np.log(CHANCE):
        improbable.update(largest.index[: log_chance_of_largest.argmin() + 1])
    return sorted(improbable)


def refuse_months_without_outcomes(
    column: RawColumn, cases: pd.DataFrame, confirmed: Sequence[str], *, may_be_pending: bool
) -> None:
    """Raise an InputError if months that are not `confirmed` improbably have no case of the rarer outcome.

    With `may_be_pending`, the last months' outcomes may not be recorded yet, so those months count only if their dates
    look as if day and month were swapped.
    """
    if cases.empty or not pd.api.types.is_datetime64_any_dtype(cases["time"]):
        return
    if "encounter_id" in cases:
        # One event makes many scores positive, so an encounter counts once: at its first positive score, if it has one.
        cases = cases.loc[cases.groupby("encounter_id", sort=False)["outcome"].idxmax()]
    is_positive_rarer = cases["outcome"].mean() <= 0.5
    if is_positive_rarer and "censored" in cases:
        cases = cases[~cases["censored"].astype(bool)]
    rarer_outcome = 1 if is_positive_rarer else 0
    events = pd.DataFrame({"event": cases["outcome"] == rarer_outcome, "day": cases["time"].dt.day})
    months = events.groupby(cases["time"].dt.to_period("M")).agg(
        cases=("event", "size"), events=("event", "sum"), last_day=("day", "max")
    )
    months = months.set_axis(months.index.astype("str")).drop(list(confirmed), errors="ignore")
    if may_be_pending:
        is_trailing = months["events"][::-1].cumsum()[::-1] == 0
        looks_swapped = months["last_day"][is_trailing].between(1, LAST_SWAPPABLE_DAY).all() and is_trailing.sum() > 1
        if not (looks_swapped and months["last_day"].max() > LAST_SWAPPABLE_DAY):
            months = months[~is_trailing]
    if suspect := improbable_months(months[["cases", "events"]]):
        raise InputError(
            f"{column.place}, column '{column.name}': none of the {months['cases'][suspect].sum():,} cases of"
            f" {', '.join(suspect)} is {'positive' if is_positive_rarer else 'negative'}, which is far beyond chance."
            " Day and month may be swapped in some rows, or those outcomes may not be recorded. Correct them, or leave"
            " those cases out under 'include'. If they are right, list the months under 'source.months_confirmed'."
        )
