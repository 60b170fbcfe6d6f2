"""Whether the cases that left follow-up were much sicker than those that stayed."""

import numpy as np
import pandas as pd

from rankshift_assets.engine.results import Result
from rankshift_assets.sources.censoring import SHARED_RISK
from rankshift_assets.sources.censoring_model import RiskSets

FEWEST_LEAVERS = 20
MUCH_SICKER = 1.5
"""The odds ratio between the two mean risks."""
LEAST_Z = 3.5
"""It is high, since every era or period is tried."""


class SickerLeavers(Result):
    """The mean risk of the censored cases, and that of the cases still followed when each of them left."""

    risk_of_leavers: float
    risk_of_stayers: float
    within: str | None
    """The era or period, where it shows only there."""


def _leavers_against_stayers(cases: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each censored case: its risk, and the mean risk of the cases that stayed when it left.

    `excess` and `variance` are its terms of a score test on the risks' ranks, which a few high risks cannot sway.
    """
    sets = RiskSets.of(cases["follow_up"].to_numpy(), cases["censored"].to_numpy())
    risk = cases[SHARED_RISK].to_numpy()
    rank = cases[SHARED_RISK].rank(pct=True).to_numpy()
    left_at = sets.survived[sets.leaves]
    stayers = sets.sum_over_stayers(np.ones(len(cases)))

    def mean_of_stayers(values: np.ndarray) -> np.ndarray:
        return (sets.sum_over_stayers(values) / stayers)[left_at]

    columns = {
        "leaver": risk[sets.leaves],
        "stayers": mean_of_stayers(risk),
        "excess": rank[sets.leaves] - mean_of_stayers(rank),
        "variance": rank.var() * (1 + (sets.leavers / stayers)[left_at]),
    }
    return pd.DataFrame(columns)


def _much_sicker(rows: pd.DataFrame, within: str | None) -> SickerLeavers | None:
    if len(rows) < FEWEST_LEAVERS or rows["excess"].sum() <= LEAST_Z * np.sqrt(rows["variance"].sum()):
        return None
    leavers = rows["leaver"].mean()
    stayers = rows["stayers"].mean()
    if leavers * (1 - stayers) < MUCH_SICKER * stayers * (1 - leavers):
        return None
    return SickerLeavers(
        risk_of_leavers=float(f"{leavers:.3g}"), risk_of_stayers=float(f"{stayers:.3g}"), within=within
    )


def sicker_leavers(cases: pd.DataFrame, stratum: str) -> SickerLeavers | None:
    """Compare leavers with stayers of the same `stratum`: in all eras or periods together, and then in each alone.

    The end of a study censors many ordinary cases in its last period, who would hide the sick leavers of the others.
    """
    if SHARED_RISK not in cases or not cases["censored"].any():
        return None
    by_stratum = {
        str(name): _leavers_against_stayers(part) for name, part in cases.groupby(stratum) if part["censored"].any()
    }
    candidates = [(None, pd.concat(by_stratum.values())), *by_stratum.items()]
    return next(filter(None, (_much_sicker(rows, within) for within, rows in candidates)), None)
