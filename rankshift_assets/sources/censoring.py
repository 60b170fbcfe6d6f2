"""Inverse probability of censoring weights (Vock et al. 2016).

A case is censored if its follow-up ends before the outcome's time horizon, with no event. A censored case stays in the
cohort with a weight of 0 and an outcome of 0, and the other cases are weighted up to stand in for it.

If the table has the column `shared_risk`, cases with a similar risk take most of that weight. Otherwise the weight is
shared equally, and the weighted share of positives is the Kaplan-Meier estimate, or the Aalen-Johansen estimate where
events compete.

The tables here have the columns `censored` and `follow_up` only if the outcome has a horizon. `follow_up` ends at the
horizon at the latest.
"""

from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.sources.censoring_model import weights_by_risk

SHARED_RISK = "shared_risk"
"""The name of the column with each case's risk of the outcome, on which the chance of censoring may depend."""
FEWEST_MODELLED = 30
"""The fewest cases on which censoring is modelled by risk. With fewer, Kaplan-Meier weights are used."""
FEWEST_CENSORED = 5
"""The fewest censored cases on which censoring is modelled by risk. With fewer, Kaplan-Meier weights are used."""
LEAST_FOLLOWED = 0.05
"""The lowest acceptable chance of being followed to the horizon. Below it, a few cases would carry all the weight."""

CensoringMethod = Literal["by_risk", "kaplan_meier"]


def has_horizon(cases: pd.DataFrame) -> bool:
    """Return whether the cases' outcome is an event within a time horizon, so that cases can be censored."""
    return "follow_up" in cases


def _uncensored_curve(cases: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct times of censoring, and the Kaplan-Meier chance G of not having been censored yet.

    G has one more entry than the times: 1 before the first time, and then the value after each time. At a tied time the
    events come first, so G(t) is the product over u <= t of 1 - censored / (at risk - events).
    """
    follow_up = np.sort(cases["follow_up"])
    times, censored = np.unique(cases["follow_up"][cases["censored"]], return_counts=True)
    still_followed = len(follow_up) - np.searchsorted(follow_up, times, side="right")
    return times, np.append(1.0, np.cumprod(still_followed / (still_followed + censored)))


def share_followed(cases: pd.DataFrame) -> float:
    """Return the Kaplan-Meier chance that a case is not censored before the horizon, or 1 if there is no horizon."""
    if not has_horizon(cases):
        return 1.0
    _, uncensored = _uncensored_curve(cases)
    return float(uncensored[-1])


def _kaplan_meier_weights(cases: pd.DataFrame) -> pd.Series:
    times, uncensored = _uncensored_curve(cases)
    is_observed = (~cases["censored"]).astype(float)
    return is_observed / uncensored[np.searchsorted(times, cases["follow_up"], side="left")]


def _can_be_modelled(cases: pd.DataFrame) -> bool:
    """Return whether there are enough cases, with differing risks, to model how censoring depends on the risk."""
    is_enough = len(cases) >= FEWEST_MODELLED and cases["censored"].sum() >= FEWEST_CENSORED
    return is_enough and cases[SHARED_RISK].nunique() > 1


def censoring_weights(cases: pd.DataFrame) -> pd.Series:
    """Return each row's weight: 0 if censored, otherwise 1 over the chance of staying uncensored for its follow-up.

    The chance is estimated on these cases alone, given their `shared_risk` if the table has that column. A case may
    have several rows.
    """
    if not has_horizon(cases):
        return pd.Series(1.0, cases.index)
    if SHARED_RISK not in cases:
        return _kaplan_meier_weights(cases)
    distinct = cases.drop_duplicates("case_id")
    if not _can_be_modelled(distinct):
        return _kaplan_meier_weights(cases)
    weights = weights_by_risk(
        distinct["follow_up"].to_numpy(), distinct["censored"].to_numpy(), distinct[SHARED_RISK].to_numpy()
    )
    position = pd.Index(distinct["case_id"]).get_indexer(cases["case_id"])
    return pd.Series(weights[position], cases.index)


def reweighted(cases: pd.DataFrame) -> pd.DataFrame:
    """Return `cases` with the column `weight` set to censoring weights that are estimated on these cases alone.

    Each era is weighted separately. If too few cases of some era reach the horizon, all eras are weighted together.
    """
    if not has_horizon(cases) or cases.empty:
        return cases
    eras = [era for _, era in cases.groupby("era")]
    strata = eras if all(share_followed(era) >= LEAST_FOLLOWED for era in eras) else [cases]
    return cases.assign(weight=pd.concat(map(censoring_weights, strata)))


def weighted_by_risk(cases: pd.DataFrame, risk: pd.Series) -> pd.DataFrame:
    """Return `cases` with censoring weights that depend on `risk`, which is stored in the column `shared_risk`.

    Cases whose outcome has no horizon are returned unchanged.
    """
    return reweighted(cases.assign(**{SHARED_RISK: risk})) if has_horizon(cases) else cases


def censoring_method(cases: pd.DataFrame) -> CensoringMethod | None:
    """Return the name of the method by which these cases are weighted for censoring, or None if none is censored."""
    if not has_horizon(cases) or not cases["censored"].any():
        return None
    return "by_risk" if SHARED_RISK in cases and _can_be_modelled(cases) else "kaplan_meier"


def with_follow_up(predictions: pd.DataFrame, cohort: pd.DataFrame) -> pd.DataFrame:
    """Return the predictions joined to the cohort's `era`, `follow_up`, `censored` and any `shared_risk`.

    Censoring weights can then be estimated again on any subset of the rows. If the outcome has no time horizon, the
    predictions are returned unchanged.
    """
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
    """Return the number of positive cases or of uncensored negative cases, whichever is smaller.

    No weights are used.
    """
    known = cases["outcome"][cases["weight"] > 0]
    return int(min(known.sum(), len(known) - known.sum()))


def can_be_scored(cases: pd.DataFrame, fewest: int) -> bool:
    """Return whether each class has at least `fewest` uncensored cases, and enough cases reach the horizon."""
    return rarer_class(cases) >= fewest and share_followed(cases) >= LEAST_FOLLOWED
