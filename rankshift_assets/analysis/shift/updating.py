"""Which way of updating a model to advise, and the final fit that follows that advice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rankshift_assets.analysis.clinical.measures import net_benefits
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Estimates, Interval, paired_difference
from rankshift_assets.analysis.metrics.intervals import MetricIntervals
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.forward_periods import weighted_mean
from rankshift_assets.analysis.selection.regret import PairwiseGaps, Regret
from rankshift_assets.analysis.shift.backtest import STRATEGIES, WINDOW_SHARE, Backtest, Recalibration, most_recent
from rankshift_assets.designs.shuffled import RANDOM_SHARES, at_random, generator
from rankshift_assets.engine.results import Result
from rankshift_assets.sources.censoring import prevalence
from rankshift_assets.training.refitting import AnyModel, Refitter

RESAMPLES = 500
LEAST_GAIN = 0.005
"""Of a strategy's own Brier score. On many cases, a gain can be sure and still not worth an update."""


class StrategyScores(MetricIntervals):
    brier: Interval
    auroc: Interval
    auprc: Interval
    observed_over_expected: Interval
    net_benefit: dict[str, Interval]
    """By threshold."""


class Strategy(StrategyScores):
    """Its scores are means over the periods, each weighted by its cases."""

    strategy: str
    gain: Interval
    """How much lower its Brier score is than that of never updating."""
    regret: Regret
    clearly_beaten: bool
    by_period: list[StrategyScores]


class Updating(Backtest):
    recommended: str | None = None
    strategies: list[Strategy] = []


class UpdatingResults(Result):
    updating: Updating


def _scores(estimates: dict[str, Estimates], strategy: str) -> StrategyScores:
    found = {metric: each.interval_of(strategy) for metric, each in estimates.items()}
    return StrategyScores(
        **dict(MetricIntervals.of(found)),
        observed_over_expected=found["observed_over_expected"],
        net_benefit=net_benefits(found),
    )


def _with_seed_noise(brier: Estimates, seed_sd: float) -> Estimates:
    """Add seed noise to the draws, as each strategy is fitted once. Recalibrating shares the fit of never updating."""
    fits = ["never" if name == "recalibrate" else name for name in brier.algorithms]
    noise = np.random.default_rng(0).normal(0, seed_sd, (len(brier.draws), len(STRATEGIES)))
    return replace(brier, draws=brier.draws + noise[:, [STRATEGIES.index(name) for name in fits]])


def compare_strategies(replayed: Backtest, rows: pd.DataFrame, thresholds: Sequence[float], seed_sd: float) -> Updating:
    """Score the strategies and advise the simplest unbeaten one. `seed_sd` is the Brier score's SD between seeds."""
    measures = MetricSettings(prevalence(rows), thresholds)
    resampled = Bootstrap(rows.assign(algorithm=rows["strategy"], seed=0), measures).run(RESAMPLES)
    periods = [resampled[each.design] for each in replayed.periods]
    weights = [each.cases for each in replayed.periods]
    pooled = {metric: weighted_mean([period[metric] for period in periods], weights) for metric in periods[0]}
    merit = _with_seed_noise(pooled["brier"], seed_sd).times(-1)
    strategies = []
    for name in sorted(merit.algorithms, key=STRATEGIES.index):
        scores = _scores(pooled, name)
        gaps = PairwiseGaps.of(name, merit)
        beaten = gaps.surely_ahead() & (gaps.gap >= LEAST_GAIN * scores.brier.estimate)
        strategies.append(
            Strategy(
                **dict(scores),
                strategy=name,
                gain=paired_difference(merit, name, merit, "never"),
                regret=gaps.regret(),
                clearly_beaten=beaten.any(),
                by_period=[_scores(period, name) for period in periods],
            )
        )
    recommended = next(row.strategy for row in strategies if not row.clearly_beaten)
    return Updating(**dict(replayed), recommended=recommended, strategies=strategies)


@dataclass(frozen=True)
class FinalFit:
    model: AnyModel
    trained_on: pd.DataFrame
    held_out: pd.DataFrame
    """The cases that stopped the fit or, if it is recalibrated, that recalibrated it."""
    recalibration: Recalibration | None = None


def final_fit(refitter: Refitter, cohort: pd.DataFrame, advice: str | None, split_seed: int) -> FinalFit:
    """Fit on all eras, or on the latest window. To recalibrate, half of the test era's patients are set aside."""
    rng = generator(split_seed, 1, "updating")
    cases = most_recent(cohort, WINDOW_SHARE * len(cohort)) if advice == "window" else cohort
    sides = at_random(cases, RANDOM_SHARES[:2], rng)
    if advice != "recalibrate":
        return FinalFit(refitter.fit(cases, sides), cases[sides == "train"], cases[sides == "validation"])
    last_era = cases[cases["era"] == "test"]
    sides[last_era.index] = at_random(last_era, (1, 1), rng)
    model = refitter.fit(cases, sides)
    recent = most_recent(last_era[sides[last_era.index] == "validation"], len(last_era) / 4)
    recent = recent.assign(risk=model.risks(refitter.predictors.at(recent.index.to_numpy())))
    return FinalFit(model, cases[sides == "train"], recent, Recalibration.fit(recent))
