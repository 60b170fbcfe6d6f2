"""Months whose many cases all have the same outcome, as where day and month were swapped in some of the dates."""

import re
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import AfterValidator
from scipy.special import gammaln

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.config import Word

CHANCE = 1e-5
"""The most that a study with a steady rate of outcomes is refused, by each of the two searches."""
LAST_SWAPPABLE_DAY = 12


def _require_month(month: str) -> str:
    if not re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", month):
        raise ValueError(f"'{month}' is not a month such as 2020-12")
    return month


Month = Annotated[Word, AfterValidator(_require_month)]


def _log_choose(total: np.ndarray | int, chosen: np.ndarray | int) -> np.ndarray:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)


def improbable_months(months: pd.DataFrame) -> list[str]:
    """Return the months without an event that chance does not explain, given each month's `cases` and `events`.

    The chance that all events miss a set of months is hypergeometric. It is multiplied by the number of sets that
    could have been picked: of runs of months, and of any months as many as the largest few.
    """
    total = months["cases"].sum()
    events = months["events"].sum()

    def log_chance(cases: np.ndarray) -> np.ndarray:
        return _log_choose(total - cases, events) - _log_choose(total, events)

    empty = months["cases"][months["events"] == 0]
    run_sizes = empty.groupby((months["events"] > 0).cumsum()).transform("sum")
    in_run = log_chance(run_sizes.to_numpy()) + _log_choose(len(months) + 1, 2) < np.log(CHANCE)
    largest = empty.sort_values(ascending=False, kind="stable")
    counts = np.arange(1, len(largest) + 1)
    scattered = log_chance(largest.cumsum().to_numpy()) + _log_choose(len(months), counts) + np.log(len(months))
    is_improbable = len(largest) and scattered.min() < np.log(CHANCE)
    return sorted({*empty.index[in_run], *(largest.index[: scattered.argmin() + 1] if is_improbable else ())})


def refuse_months_without_outcomes(
    column: RawColumn, cases: pd.DataFrame, confirmed: Sequence[str], *, may_be_pending: bool
) -> None:
    """Refuse a cohort in which some months lack the rarer outcome altogether, but for the `confirmed` months.

    With `may_be_pending`, the last months' outcomes may be yet to come, so they count only if their days look swapped.
    """
    if cases.empty or not pd.api.types.is_datetime64_any_dtype(cases["time"]):
        return
    is_positive_rarer = cases["outcome"].mean() <= 0.5
    if is_positive_rarer and "censored" in cases:
        cases = cases[~cases["censored"].astype(bool)]
    events = pd.DataFrame({"event": cases["outcome"] == int(is_positive_rarer), "day": cases["time"].dt.day})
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
