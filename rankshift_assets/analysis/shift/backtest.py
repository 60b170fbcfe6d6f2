"""The test era replayed period by period, with the risks that each way of updating would have given.

The model that is never updated is the temporal design's. Before each period a strategy may use the outcomes that were
known when the period began, less those that the period's own patients had in the test era.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit

from rankshift_assets.analysis.shift.periods import FEWEST_COMPARED, FEWEST_TO_STOP_ON, NotMade, periods_of
from rankshift_assets.designs.shuffled import RANDOM_SHARES, at_random, generator
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS, period_in_words
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.sources.censoring import has_horizon, rarer_class, reweighted
from rankshift_assets.training.refitting import FitFailed, Refitter

STRATEGIES = ("never", "recalibrate", "refit", "window")
"""The simplest first."""
WINDOW_SHARE = 1 / 3
ENOUGH_TO_UPDATE = 100
"""Of each class. A window, and the cases that recalibrate, reach back until they hold as many."""
LEAST_RISK = 1e-4
"""A recalibration takes no risk as closer to 0 or 1."""
SLOPE_DEVIANCE = 3.84
"""The slope is changed only if that lowers the deviance by this much, which is p < 0.05."""


class BacktestPeriod(Result):
    """One period, and how many cases each strategy learnt from before it. None is a strategy that had too few."""

    design: str
    period: str
    cases: int
    positives: int
    learnt_from: dict[str, int | None]
    slope_changed: bool


class Backtest(Result):
    algorithm: str
    delay: float
    delay_in_days: bool
    not_made: NotMade | None = None
    """Why there is nothing else."""
    error: str | None = omitted_if_none()
    """The type of the error, where a fit failed."""
    periods: list[BacktestPeriod] = []


def known_before(period: pd.DataFrame, cohort: pd.DataFrame, delay: float) -> pd.DataFrame:
    """Return the cases whose outcomes were known when `period` began. `delay` is in days, or in the times' own unit."""
    waited = period["time"].min() - cohort["time_end" if "time_end" in cohort else "time"]
    if pd.api.types.is_timedelta64_dtype(waited):
        waited = waited / pd.Timedelta(days=1)
    same_patient = cohort["patient_id"].isin(period["patient_id"]) & (cohort["era"] == "test")
    return reweighted(cohort[(waited > delay) & ~same_patient])


def most_recent(cases: pd.DataFrame, count: float) -> pd.DataFrame:
    """Return the latest cases: at least `count`, with enough of each class if possible. No time is cut in two."""
    by_time = cases.assign(known=cases["weight"] > 0).groupby("time")
    counts = by_time.agg(size=("outcome", "size"), positives=("outcome", "sum"), known=("known", "sum"))[::-1].cumsum()
    rarer = np.minimum(counts["positives"], counts["known"] - counts["positives"])
    enough = counts.index[(counts["size"] >= count) & (rarer >= ENOUGH_TO_UPDATE)]
    return reweighted(cases[cases["time"] >= enough[0]] if len(enough) else cases)


def _log_odds(risk: pd.Series | np.ndarray) -> np.ndarray:
    return logit(np.asarray(risk).clip(LEAST_RISK, 1 - LEAST_RISK))


@dataclass(frozen=True)
class Recalibration:
    intercept: float
    slope: float

    @classmethod
    def fit(cls, cases: pd.DataFrame) -> "Recalibration":
        """Fit a weighted logistic regression of `outcome` on the log odds of `risk`. The slope stays positive."""
        terms = np.column_stack([np.ones(len(cases)), _log_odds(cases["risk"])])
        happened = cases["outcome"].to_numpy()
        # The weights sum to the effective size, so that the test of the slope does not count cases that are not there.
        weight = cases["weight"].to_numpy() * cases["weight"].sum() / (cases["weight"] ** 2).sum()

        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            odds = terms @ line
            return weight @ (np.logaddexp(0, odds) - happened * odds), terms.T @ (weight * (expit(odds) - happened))

        level = minimize(loss, [0, 1], jac=True, bounds=[(None, None), (1, 1)])
        tilted = minimize(loss, level.x, jac=True, bounds=[(None, None), (None, None)])
        return cls(*(tilted if 2 * (level.fun - tilted.fun) > SLOPE_DEVIANCE and tilted.x[1] > 0 else level).x)

    def __call__(self, risk: pd.Series | np.ndarray) -> np.ndarray:
        return expit(self.intercept + self.slope * _log_odds(risk))


def _refitted(refitter: Refitter, past: pd.DataFrame, period: pd.DataFrame, seed: int) -> np.ndarray | None:
    sides = at_random(past, RANDOM_SHARES[:2], generator(seed, 0, "updating"))
    if min(rarer_class(past[sides == split]) for split in ("train", "validation")) < FEWEST_TO_STOP_ON:
        return None
    return refitter.fit(past, sides).risks(refitter.predictors.at(period.index.to_numpy()))


def _one_period(
    refitter: Refitter, period: pd.DataFrame, past: pd.DataFrame, design: str, seed: int
) -> tuple[BacktestPeriod, pd.DataFrame]:
    risks: dict[str, np.ndarray | None] = dict.fromkeys(STRATEGIES, period["risk"].to_numpy())
    learnt_from: dict[str, int | None] = dict.fromkeys(STRATEGIES[1:], 0)
    fresh = past[past["era"] != "train"]
    line = None
    # Until enough new outcomes are known, every strategy keeps the model that it has.
    if rarer_class(fresh) >= FEWEST_OF_A_CLASS:
        recent = most_recent(fresh, len(period) / 2)
        window = most_recent(past, WINDOW_SHARE * len(past))
        line = Recalibration.fit(recent)
        risks["recalibrate"] = line(period["risk"])
        risks["refit"] = _refitted(refitter, past, period, seed)
        risks["window"] = _refitted(refitter, window, period, seed) if len(window) < len(past) else None
        sizes = {"recalibrate": len(recent), "refit": len(past), "window": len(window)}
        learnt_from = {name: None if risks[name] is None else size for name, size in sizes.items()}
    update = BacktestPeriod(
        design=design,
        period=period_in_words(period),
        cases=len(period),
        positives=period["outcome"].sum(),
        learnt_from=learnt_from,
        slope_changed=line is not None and line.slope != 1,
    )
    cases = period[["case_id", "patient_id", "outcome", "weight"]].assign(design=design)
    return update, pd.concat(cases.assign(strategy=name, risk=risk) for name, risk in risks.items() if risk is not None)


def _why_not(cohort: pd.DataFrame, periods: list[pd.DataFrame], delay: float) -> NotMade | None:
    if rarer_class(cohort[cohort["era"] == "test"]) < FEWEST_COMPARED:
        return "small_test_era"
    first, last = (known_before(period, cohort, delay) for period in (periods[0], periods[-1]))
    if (first["era"] == "train").sum() < (cohort["era"] == "train").sum():
        return "training_outcomes_unknown"
    if rarer_class(last[last["era"] != "train"]) < FEWEST_OF_A_CLASS:
        return "few_new_outcomes"
    return None


def run_backtest(
    refitter: Refitter, cohort: pd.DataFrame, delay: float | None, split_seed: int
) -> tuple[Backtest, pd.DataFrame]:
    """Replay the test era under each strategy, and return its periods and the risks.

    `cohort` also holds the temporal model's `risk`, past the training era. The rows are case_id, patient_id, outcome,
    weight, design, strategy and risk. A strategy must have every period.
    """
    periods = periods_of(cohort[cohort["era"] == "test"])
    dated = pd.api.types.is_datetime64_any_dtype(cohort["time"])
    reason = "no_delay" if delay is None and has_horizon(cohort) else _why_not(cohort, periods, delay or 0)
    delay = delay or 0
    about = Backtest(algorithm=refitter.algorithm.name, delay=delay, delay_in_days=dated)
    if reason:
        return about.model_copy(update={"not_made": reason}), pd.DataFrame()
    try:
        made = [
            _one_period(refitter, period, known_before(period, cohort, delay), f"period_{number}", split_seed)
            for number, period in enumerate(periods, 1)
        ]
    except FitFailed as error:
        return about.model_copy(update={"not_made": "fit_failed", "error": error.kind}), pd.DataFrame()
    rows = pd.concat([rows for _, rows in made], ignore_index=True)
    throughout = rows.groupby("strategy")["design"].transform("nunique") == len(periods)
    return about.model_copy(update={"periods": [update for update, _ in made]}), rows[throughout]
