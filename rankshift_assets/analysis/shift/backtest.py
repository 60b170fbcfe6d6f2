"""A backtest of model updating: the risks that each strategy would have given in each period of the test era.

The model that is never updated is the temporal design's. Before each period, a strategy may learn from the outcomes
that were known when the period began, except those that the period's own patients had in the test era.
"""

import numpy as np
import pandas as pd

from rankshift_assets.analysis.shift.periods import FEWEST_COMPARED, FEWEST_TO_STOP_ON, NotMade, periods_of
from rankshift_assets.analysis.shift.recalibration import Recalibration
from rankshift_assets.designs.shuffled import RANDOM_SHARES, at_random, generator
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS, period_in_words
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.sources.censoring import has_horizon, rarer_class, reweighted
from rankshift_assets.training.refitting import FitFailed, Refitter

STRATEGIES = ("never", "recalibrate", "refit", "window")
"""The strategies for updating a model, from the simplest to the most involved."""
WINDOW_SHARE = 1 / 3
"""The share of the known cases, latest first, on which the `window` strategy refits a model."""
ENOUGH_TO_UPDATE = 100
"""The number of positives, and of negatives, that the recent cases for a refit or a recalibration should hold."""


class BacktestPeriod(Result):
    """One period of the backtest of updating strategies."""

    design: str
    period: str
    cases: int
    positives: int
    learnt_from: dict[str, int | None]
    """The number of cases on which the model was refitted or recalibrated before this period, keyed by the name of the
    updating strategy. A value is None if the strategy had too few cases."""
    slope_changed: bool


class Backtest(Result):
    """The periods in which one algorithm's updating strategies were tested, and the assumed delay of outcomes."""

    algorithm: str
    delay: float
    delay_in_days: bool
    not_made: NotMade | None = None
    """A code for why the backtest could not be run, such as `no_delay` or `fit_failed`, or None if it was run."""
    error: str | None = omitted_if_none()
    """The name of the exception, if the backtest stopped because a model could not be fitted."""
    periods: list[BacktestPeriod] = []


def known_before(period: pd.DataFrame, cohort: pd.DataFrame, delay: float) -> pd.DataFrame:
    """Return the cohort's cases whose outcomes were known when `period` began.

    The test-era cases of the period's own patients are left out. `delay` is how long an outcome takes to be known: in
    days if times are dates, and otherwise in the times' own unit.
    """
    case_time = cohort["time_end"] if "time_end" in cohort else cohort["time"]
    waited = period["time"].min() - case_time
    if pd.api.types.is_timedelta64_dtype(waited):
        waited = waited / pd.Timedelta(days=1)
    same_patient = cohort["patient_id"].isin(period["patient_id"]) & (cohort["era"] == "test")
    return reweighted(cohort[(waited > delay) & ~same_patient])


def most_recent(cases: pd.DataFrame, count: float) -> pd.DataFrame:
    """Return the latest `count` cases, or more if that is needed to have enough positives and negatives.

    Cases of the same time are taken or left together. If no stretch of recent cases is enough, all cases are returned.
    """
    by_time = cases.assign(known=cases["weight"] > 0).groupby("time")
    counts = by_time.agg(size=("outcome", "size"), positives=("outcome", "sum"), known=("known", "sum"))
    counts = counts[::-1].cumsum()
    rarer = np.minimum(counts["positives"], counts["known"] - counts["positives"])
    enough = counts.index[(counts["size"] >= count) & (rarer >= ENOUGH_TO_UPDATE)]
    return reweighted(cases[cases["time"] >= enough[0]] if len(enough) else cases)


def _refitted(refitter: Refitter, past: pd.DataFrame, period: pd.DataFrame, seed: int) -> np.ndarray | None:
    """Return the risks for `period` from a model refitted on `past`, or None if `past` has too few cases."""
    splits = at_random(past, RANDOM_SHARES[:2], generator(seed, 0, "updating"))
    if min(rarer_class(past[splits == split]) for split in ("train", "validation")) < FEWEST_TO_STOP_ON:
        return None
    return refitter.fit(past, splits).risks(refitter.predictors.at(period.index.to_numpy()))


def _one_period(
    refitter: Refitter, period: pd.DataFrame, past: pd.DataFrame, design: str, seed: int
) -> tuple[BacktestPeriod, pd.DataFrame]:
    """Return a period's summary, and the risks that each strategy gives its cases after learning from `past`."""
    risks: dict[str, np.ndarray | None] = dict.fromkeys(STRATEGIES, period["risk"].to_numpy())
    learnt_from: dict[str, int | None] = dict.fromkeys(STRATEGIES[1:], 0)
    since_training = past[past["era"] != "train"]
    recalibration = None
    # Until enough outcomes from after the training era are known, every strategy keeps the original model.
    if rarer_class(since_training) >= FEWEST_OF_A_CLASS:
        recent = most_recent(since_training, len(period) / 2)
        window = most_recent(past, WINDOW_SHARE * len(past))
        recalibration = Recalibration.fit(recent)
        risks["recalibrate"] = recalibration(period["risk"])
        risks["refit"] = _refitted(refitter, past, period, seed)
        risks["window"] = _refitted(refitter, window, period, seed) if len(window) < len(past) else None
        sizes = {"recalibrate": len(recent), "refit": len(past), "window": len(window)}
        learnt_from = {name: None if risks[name] is None else size for name, size in sizes.items()}
    summary = BacktestPeriod(
        design=design,
        period=period_in_words(period),
        cases=len(period),
        positives=period["outcome"].sum(),
        learnt_from=learnt_from,
        slope_changed=recalibration is not None and recalibration.slope != 1,
    )
    cases = period[["case_id", "patient_id", "outcome", "weight"]].assign(design=design)
    by_strategy = [cases.assign(strategy=name, risk=risk) for name, risk in risks.items() if risk is not None]
    return summary, pd.concat(by_strategy)


def _why_not(cohort: pd.DataFrame, periods: list[pd.DataFrame], delay: float) -> NotMade | None:
    """Return the reason why the cohort allows no backtest, or None if it allows one."""
    if rarer_class(cohort[cohort["era"] == "test"]) < FEWEST_COMPARED:
        return "small_test_era"
    known_at_start = known_before(periods[0], cohort, delay)
    known_at_end = known_before(periods[-1], cohort, delay)
    if (known_at_start["era"] == "train").sum() < (cohort["era"] == "train").sum():
        return "training_outcomes_unknown"
    if rarer_class(known_at_end[known_at_end["era"] != "train"]) < FEWEST_OF_A_CLASS:
        return "few_new_outcomes"
    return None


def run_backtest(
    refitter: Refitter, cohort: pd.DataFrame, delay: float | None, split_seed: int
) -> tuple[Backtest, pd.DataFrame]:
    """Return the periods of the test era, and the risks that each updating strategy would have given in them.

    For the cases after the training era, `cohort` holds the `risk` from the temporal design's model. The returned rows
    have case_id, patient_id, outcome, weight, design, strategy and risk. A strategy that could not be followed in every
    period is left out.
    """
    periods = periods_of(cohort[cohort["era"] == "test"])
    has_dates = pd.api.types.is_datetime64_any_dtype(cohort["time"])
    backtest = Backtest(algorithm=refitter.algorithm.name, delay=delay or 0, delay_in_days=has_dates)
    if delay is None and has_horizon(cohort):
        return backtest.model_copy(update={"not_made": "no_delay"}), pd.DataFrame()
    reason = _why_not(cohort, periods, backtest.delay)
    if reason:
        return backtest.model_copy(update={"not_made": reason}), pd.DataFrame()
    summaries = []
    risks_by_period = []
    for number, period in enumerate(periods, 1):
        past = known_before(period, cohort, backtest.delay)
        try:
            summary, risks = _one_period(refitter, period, past, f"period_{number}", split_seed)
        except FitFailed as error:
            return backtest.model_copy(update={"not_made": "fit_failed", "error": error.kind}), pd.DataFrame()
        summaries.append(summary)
        risks_by_period.append(risks)
    rows = pd.concat(risks_by_period, ignore_index=True)
    has_every_period = rows.groupby("strategy")["design"].transform("nunique") == len(periods)
    return backtest.model_copy(update={"periods": summaries}), rows[has_every_period]
