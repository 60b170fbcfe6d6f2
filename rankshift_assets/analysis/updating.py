"""Would updating have helped? The simplest strategy that no other clearly beats, by the Brier score."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rankshift_assets.analysis.clinical import net_benefits
from rankshift_assets.analysis.metrics import Measures
from rankshift_assets.analysis.pooling import weighted_mean
from rankshift_assets.analysis.regret import Regret, Standing
from rankshift_assets.analysis.replay import STRATEGIES, Replayed
from rankshift_assets.analysis.resampling import Bootstrap, Estimates, Interval, lead
from rankshift_assets.engine.results import Result
from rankshift_assets.sources.censoring import prevalence

RESAMPLES = 500
LEAST_GAIN = 0.005
"""Of a strategy's own Brier score. On many cases, a gain can be sure and still not worth an update."""


class Scores(Result):
    brier: Interval
    auroc: Interval
    auprc: Interval
    observed_over_expected: Interval
    net_benefit: dict[str, Interval]
    """By threshold."""


class Strategy(Scores):
    """Its scores are means over the periods, each weighted by its cases."""

    strategy: str
    gain: Interval
    """How much lower its Brier score is than that of never updating."""
    regret: Regret
    clearly_beaten: bool
    by_period: list[Scores]


class Updating(Replayed):
    recommended: str | None = None
    strategies: list[Strategy] = []


class UpdatingResults(Result):
    updating: Updating


def _scores(estimates: dict[str, Estimates], strategy: str) -> Scores:
    found = {metric: each.interval_of(strategy) for metric, each in estimates.items()}
    return Scores.model_validate(found | {"net_benefit": net_benefits(found)})


def _with_seed_noise(brier: Estimates, seed_sd: float) -> Estimates:
    """Each strategy is fitted once, so one could win by its seed. Recalibrating keeps the fit, and so its luck."""
    fits = ["never" if name == "recalibrate" else name for name in brier.algorithms]
    noise = np.random.default_rng(0).normal(0, seed_sd, (len(brier.draws), len(STRATEGIES)))
    return replace(brier, draws=brier.draws + noise[:, [STRATEGIES.index(name) for name in fits]])


def judge_updating(replayed: Replayed, rows: pd.DataFrame, thresholds: Sequence[float], seed_sd: float) -> Updating:
    """`seed_sd` is the SD of one fit's Brier score from seed to seed."""
    measures = Measures(prevalence(rows), thresholds)
    resampled = Bootstrap(rows.assign(algorithm=rows["strategy"], seed=0), measures).run(RESAMPLES)
    periods, weights = [resampled[each.design] for each in replayed.periods], [each.cases for each in replayed.periods]
    pooled = {metric: weighted_mean([period[metric] for period in periods], weights) for metric in periods[0]}
    merit, strategies = _with_seed_noise(pooled["brier"], seed_sd).times(-1), []
    for name in sorted(merit.algorithms, key=STRATEGIES.index):
        scores, standing = _scores(pooled, name), Standing.of(name, merit)
        beaten = standing.surely_ahead() & (standing.gap >= LEAST_GAIN * scores.brier.estimate)
        strategies.append(
            Strategy(
                **dict(scores),
                strategy=name,
                gain=lead(merit, name, merit, "never"),
                regret=standing.regret(),
                clearly_beaten=beaten.any(),
                by_period=[_scores(period, name) for period in periods],
            )
        )
    recommended = next(row.strategy for row in strategies if not row.clearly_beaten)
    return Updating(**dict(replayed), recommended=recommended, strategies=strategies)
