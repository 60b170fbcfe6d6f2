"""Which strategy for updating a model to advise, and the final fit of a model that follows the advice."""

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
from rankshift_assets.analysis.shift.backtest import STRATEGIES, WINDOW_SHARE, Backtest, most_recent
from rankshift_assets.analysis.shift.recalibration import Recalibration
from rankshift_assets.designs.shuffled import RANDOM_SHARES, at_random, generator
from rankshift_assets.engine.results import Result
from rankshift_assets.sources.censoring import prevalence
from rankshift_assets.training.refitting import AnyModel, Refitter

RESAMPLES = 500
LEAST_GAIN = 0.005
"""An updating strategy counts as beaten only if another lowers the Brier score by at least this share of that score.
With many cases, a gain can be statistically clear and still not be worth an update."""


class StrategyScores(MetricIntervals):
    """The scores of the risks that one updating strategy would have given."""

    brier: Interval
    auroc: Interval
    auprc: Interval
    observed_over_expected: Interval
    net_benefit: dict[str, Interval]
    """The net benefit at each risk threshold, keyed by the threshold."""


class Strategy(StrategyScores):
    """One updating strategy's results. Its scores are means over the periods, each period weighted by its cases."""

    strategy: str
    gain: Interval
    """How much lower the strategy's Brier score is than the Brier score of never updating the model."""
    regret: Regret
    clearly_beaten: bool
    by_period: list[StrategyScores]


class Updating(Backtest):
    """A backtest of the updating strategies, with their scores and the name of the recommended strategy."""

    recommended: str | None = None
    strategies: list[Strategy] = []


class UpdatingResults(Result):
    updating: Updating


def _scores(estimates: dict[str, Estimates], strategy: str) -> StrategyScores:
    intervals = {metric: scores.interval_of(strategy) for metric, scores in estimates.items()}
    return StrategyScores(
        **dict(MetricIntervals.of(intervals)),
        observed_over_expected=intervals["observed_over_expected"],
        net_benefit=net_benefits(intervals),
    )


def _with_seed_noise(brier: Estimates, seed_sd: float) -> Estimates:
    """Return the strategies' Brier scores with normal noise of SD `seed_sd` added to the bootstrap draws.

    Each strategy is fitted with one seed, so its draws lack the noise between seeds. Recalibrating and never updating
    use the same fitted model, and so get the same noise.
    """
    fits = ["never" if name == "recalibrate" else name for name in brier.algorithms]
    noise = np.random.default_rng(0).normal(0, seed_sd, (len(brier.draws), len(STRATEGIES)))
    columns = [STRATEGIES.index(name) for name in fits]
    return replace(brier, draws=brier.draws + noise[:, columns])


def compare_strategies(backtest: Backtest, rows: pd.DataFrame, thresholds: Sequence[float], seed_sd: float) -> Updating:
    """Score the updating strategies, and recommend the simplest one that no other clearly beats.

    `rows` holds the risks that each strategy gave. `seed_sd` is the Brier score's standard deviation between seeds.
    """
    measures = MetricSettings(prevalence(rows), thresholds)
    resampled = Bootstrap(rows.assign(algorithm=rows["strategy"], seed=0), measures).run(RESAMPLES)
    periods = [resampled[period.design] for period in backtest.periods]
    weights = [period.cases for period in backtest.periods]
    pooled = {metric: weighted_mean([period[metric] for period in periods], weights) for metric in periods[0]}
    merit = _with_seed_noise(pooled["brier"], seed_sd).times(-1)
    strategies = []
    for name in sorted(merit.algorithms, key=STRATEGIES.index):
        scores = _scores(pooled, name)
        gaps = PairwiseGaps.of(name, merit)
        is_beaten_by = gaps.surely_ahead() & (gaps.gap >= LEAST_GAIN * scores.brier.estimate)
        strategies.append(
            Strategy(
                **dict(scores),
                strategy=name,
                gain=paired_difference(merit, name, merit, "never"),
                regret=gaps.regret(),
                clearly_beaten=is_beaten_by.any(),
                by_period=[_scores(period, name) for period in periods],
            )
        )
    recommended = next(row.strategy for row in strategies if not row.clearly_beaten)
    return Updating(**dict(backtest), recommended=recommended, strategies=strategies)


@dataclass(frozen=True)
class FinalFit:
    """A model that is fitted for export, with the cases that it learnt from and any recalibration of its risks."""

    model: AnyModel
    trained_on: pd.DataFrame
    held_out: pd.DataFrame
    """The cases used for early stopping or, if the model is recalibrated, the cases used for recalibrating it."""
    recalibration: Recalibration | None = None


def final_fit(refitter: Refitter, cohort: pd.DataFrame, advice: str | None, split_seed: int) -> FinalFit:
    """Fit the model for export by the advised updating strategy: on all eras, or on the latest window of cases.

    If the advice is to recalibrate, half of the test era's patients are kept out of training for that purpose.
    """
    rng = generator(split_seed, 1, "updating")
    cases = most_recent(cohort, WINDOW_SHARE * len(cohort)) if advice == "window" else cohort
    splits = at_random(cases, RANDOM_SHARES[:2], rng)
    if advice != "recalibrate":
        return FinalFit(refitter.fit(cases, splits), cases[splits == "train"], cases[splits == "validation"])
    last_era = cases[cases["era"] == "test"]
    splits[last_era.index] = at_random(last_era, (1, 1), rng)
    model = refitter.fit(cases, splits)
    recent = most_recent(last_era[splits[last_era.index] == "validation"], len(last_era) / 4)
    recent = recent.assign(risk=model.risks(refitter.predictors.at(recent.index.to_numpy())))
    return FinalFit(model, cases[splits == "train"], recent, Recalibration.fit(recent))
