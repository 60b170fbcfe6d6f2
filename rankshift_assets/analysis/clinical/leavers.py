"""A test of whether the cases that left follow-up early had a much higher risk than the cases that stayed."""

import numpy as np
import pandas as pd

from rankshift_assets.engine.results import Result
from rankshift_assets.sources.censoring import SHARED_RISK
from rankshift_assets.sources.censoring_model import RiskSets

FEWEST_LEAVERS = 20
MUCH_SICKER = 1.5
"""The least odds ratio, between the mean risks of censored and of remaining cases, that is reported."""
LEAST_Z = 3.5
"""The z-score that must be exceeded before the cases that left follow-up early are reported as sicker than those that
stayed. The limit is strict because the test is repeated in every era or period."""


class SickerLeavers(Result):
    """The mean risk of the censored cases, and the mean risk of the cases that were still followed when they left."""

    risk_of_leavers: float
    risk_of_stayers: float
    within: str | None
    """The one era or period in which the difference shows, or None if the difference shows in the whole cohort."""


def _leavers_against_stayers(cases: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each censored case, with its risk and the mean risk of the cases that stayed when it left.

    The columns `excess` and `variance` are the case's terms in a score test. The test uses the ranks of the risks, so
    that a few very high risks cannot sway it.
    """
    risk_sets = RiskSets.of(cases["follow_up"].to_numpy(), cases["censored"].to_numpy())
    risk = cases[SHARED_RISK].to_numpy()
    rank = cases[SHARED_RISK].rank(pct=True).to_numpy()
    left_at = risk_sets.survived[risk_sets.leaves]
    n_stayers = risk_sets.sum_over_stayers(np.ones(len(cases)))

    def mean_of_stayers(values: np.ndarray) -> np.ndarray:
        return (risk_sets.sum_over_stayers(values) / n_stayers)[left_at]

    columns = {
        "leaver": risk[risk_sets.leaves],
        "stayers": mean_of_stayers(risk),
        "excess": rank[risk_sets.leaves] - mean_of_stayers(rank),
        "variance": rank.var() * (1 + (risk_sets.leavers / n_stayers)[left_at]),
    }
    return pd.DataFrame(columns)


def _much_sicker(leavers: pd.DataFrame, within: str | None) -> SickerLeavers | None:
    """Return the mean risks of leavers and stayers if the leavers' risk is clearly and much higher, or else None."""
    if len(leavers) < FEWEST_LEAVERS or leavers["excess"].sum() <= LEAST_Z * np.sqrt(leavers["variance"].sum()):
        return None
    of_leavers = leavers["leaver"].mean()
    of_stayers = leavers["stayers"].mean()
    if of_leavers * (1 - of_stayers) < MUCH_SICKER * of_stayers * (1 - of_leavers):
        return None
    return SickerLeavers(
        risk_of_leavers=float(f"{of_leavers:.3g}"), risk_of_stayers=float(f"{of_stayers:.3g}"), within=within
    )


def sicker_leavers(cases: pd.DataFrame, stratum: str) -> SickerLeavers | None:
    """Return the risks of censored and remaining cases if the censored ones were much sicker, or else None.

    Cases are compared only with cases that have the same value in the column `stratum`, such as the era. The strata
    are tested together and then one by one. The end of a study censors many ordinary cases in its last period, and they
    would otherwise hide the sick leavers of the other periods.
    """
    if SHARED_RISK not in cases or not cases["censored"].any():
        return None
    by_stratum = {}
    for name, members in cases.groupby(stratum):
        if members["censored"].any():
            by_stratum[str(name)] = _leavers_against_stayers(members)
    candidates = [(None, pd.concat(by_stratum.values())), *by_stratum.items()]
    for within, leavers in candidates:
        finding = _much_sicker(leavers, within)
        if finding:
            return finding
    return None
