"""Inverse probability of censoring weights (Vock et al. 2016).

A case that is censored before the horizon stays in the cohort with a weight of 0 and an outcome of 0. The others stand
in for it. If the frame has a `shared_risk`, those of a like risk do so most. Otherwise all do alike, and the weighted
share of positives is the Kaplan-Meier estimate, or Aalen-Johansen's where events compete. The frames here hold
`censored` and `follow_up`, which ends at the horizon, if the outcome has one.
"""

from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.sources.censoring_model import weights_by_risk

SHARED_RISK = "shared_risk"
"""The column with each case's risk of the outcome, on which its chance of being censored may depend."""
FEWEST_MODELLED = 30
FEWEST_CENSORED = 5
"""With fewer cases, or fewer censored ones, censoring is taken to be independent of risk."""
LEAST_FOLLOWED = 0.05
"""The least chance of being followed to the horizon. Below it a few cases would stand for nearly all."""

CensoringMethod = Literal["by_risk", "kaplan_meier"]


def has_horizon(cases: pd.DataFrame) -> bool:
    return "follow_up" in cases


def _uncensored_curve(cases: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the censoring times, and the Kaplan-Meier chance G of being uncensored before the first and after each.

    At a tied time the events come first: G(t) is the product over u <= t of 1 - censored / (at risk - events).
    """
    follow_up = np.sort(cases["follow_up"])
    times, censored = np.unique(cases["follow_up"][cases["censored"]], return_counts=True)
    later = len(follow_up) - np.searchsorted(follow_up, times, side="right")
    return times, np.append(1.0, np.cumprod(later / (later + censored)))


def share_followed(cases: pd.DataFrame) -> float:
    """Return the estimated chance that follow-up does not end before the horizon."""
    return float(_uncensored_curve(cases)[1][-1]) if has_horizon(cases) else 1.0


def _kaplan_meier_weights(cases: pd.DataFrame) -> pd.Series:
    times, uncensored = _uncensored_curve(cases)
    return ~cases["censored"] / uncensored[np.searchsorted(times, cases["follow_up"], side="left")]


def _can_be_modelled(cases: pd.DataFrame) -> bool:
    is_enough = len(cases) >= FEWEST_MODELLED and cases["censored"].sum() >= FEWEST_CENSORED
    return is_enough and cases[SHARED_RISK].nunique() > 1


def censoring_weights(cases: pd.DataFrame) -> pd.Series:
    """Return each case's weight: 1 / G(t-) at the end t of its follow-up, or 0 if censored.

    G is estimated on these cases alone, given their `shared_risk` if they have one. A case may have several rows.
    """
    if not has_horizon(cases):
        return pd.Series(1.0, cases.index)
    if SHARED_RISK not in cases or not _can_be_modelled(distinct := cases.drop_duplicates("case_id")):
        return _kaplan_meier_weights(cases)
    weights = weights_by_risk(*(distinct[name].to_numpy() for name in ("follow_up", "censored", SHARED_RISK)))
    return pd.Series(weights[pd.Index(distinct["case_id"]).get_indexer(cases["case_id"])], cases.index)


def reweighted(cases: pd.DataFrame) -> pd.DataFrame:
    """Return `cases` with weights estimated on them alone: era by era, unless an era is followed too briefly."""
    if not has_horizon(cases) or cases.empty:
        return cases
    eras = [era for _, era in cases.groupby("era")]
    strata = eras if all(share_followed(era) >= LEAST_FOLLOWED for era in eras) else [cases]
    return cases.assign(weight=pd.concat(map(censoring_weights, strata)))


def weighted_by_risk(cases: pd.DataFrame, risk: pd.Series) -> pd.DataFrame:
    """Return `cases` with `risk` as their `shared_risk`, and with the weights that follow from it."""
    return reweighted(cases.assign(**{SHARED_RISK: risk})) if has_horizon(cases) else cases


def censoring_method(cases: pd.DataFrame) -> CensoringMethod | None:
    """Return how these cases are weighted, or None if none is censored."""
    if not has_horizon(cases) or not cases["censored"].any():
        return None
    return "by_risk" if SHARED_RISK in cases and _can_be_modelled(cases) else "kaplan_meier"


def with_follow_up(predictions: pd.DataFrame, cohort: pd.DataFrame) -> pd.DataFrame:
    """Join to the predictions the columns that `reweighted` needs. Repeating all cases alike changes no weight."""
    if not has_horizon(cohort):
        return predictions
    return predictions.merge(cohort.filter(["case_id", "era", "follow_up", "censored", SHARED_RISK]))


def prevalence(cases: pd.DataFrame) -> float:
    """Return the weighted share of positives, or NaN where no outcome is known."""
    total = cases["weight"].sum()
    return float((cases["weight"] * cases["outcome"]).sum() / total) if total else np.nan


def effective_size(weight: pd.Series | np.ndarray) -> float:
    """Return the effective sample size (Kish 1965): sum(w)^2 / sum(w^2)."""
    return float(weight.sum() ** 2 / (weight**2).sum()) if weight.any() else 0.0


def rarer_class(cases: pd.DataFrame) -> int:
    """Return the unweighted count of the positives, or of the known negatives if they are fewer."""
    known = cases["outcome"][cases["weight"] > 0]
    return int(min(known.sum(), len(known) - known.sum()))


def can_be_scored(cases: pd.DataFrame, fewest: int) -> bool:
    """Return whether each class has `fewest` known cases, and enough cases are followed to the horizon."""
    return rarer_class(cases) >= fewest and share_followed(cases) >= LEAST_FOLLOWED
