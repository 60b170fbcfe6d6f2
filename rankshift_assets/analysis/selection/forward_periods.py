"""The evidence of all forward periods together. Each is scored apart, and the scores are averaged.

Risks are never pooled, since the periods' models and prevalences differ.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import DIGITS, Bootstrap, BootstrapDraws, Estimates, seed_noise
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.ranking import held_out_sizes
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.schemas import RANDOM, TEMPORAL, DesignId, DesignKind, designs_in, names_of_kind

FEWEST_LEFT = 5
"""Of each class. A period with fewer, once the patients who helped to pick are out, is not judged."""


@dataclass(frozen=True)
class PooledScores:
    """`pooled` is by metric. `sizes` has the periods in order."""

    pooled: dict[str, Estimates]
    periods: BootstrapDraws
    sizes: list[SplitSize]


def forward_designs(designs: list[DesignId]) -> list[str]:
    """The rolling splits if there are several, or else the earlier periods and then the test era."""
    rolling = names_of_kind(designs, DesignKind.ROLLING)
    return rolling if len(rolling) > 1 else [*names_of_kind(designs, DesignKind.FORWARD), TEMPORAL]


def forward_test_rows(predictions: pd.DataFrame, picked_on: str) -> pd.DataFrame:
    """The forward periods' test rows, without the patients on whom the random design made its pick.

    An algorithm that suited those patients by luck is picked for it, and they would flatter it again.
    """
    picking = predictions[(predictions["design"] == RANDOM) & (predictions["split"] == picked_on)]
    forward = predictions["design"].isin(forward_designs(designs_in(predictions))) & (predictions["split"] == "test")
    rows = predictions[forward & ~predictions["patient_id"].isin(picking["patient_id"])]
    sizes = held_out_sizes(rows)
    enough = [size.design for size in sizes if min(size.positives, size.negatives) >= FEWEST_LEFT]
    return rows[rows["design"].isin(enough)]


def weighted_mean(parts: list[Estimates], weights: list[int]) -> Estimates:
    """A seed may be lucky in every part, so its noise is taken from each seed's mean wherever the parts share seeds."""

    def mean(arrays: list[np.ndarray]) -> np.ndarray:
        return np.average(arrays, 0, weights)

    noise, by_seed = mean([part.seed_error for part in parts]), np.empty((0, 0))
    without_noise = mean([part.draws for part in parts]) - noise
    if len(parts) > 1 and len({part.by_seed.shape for part in parts}) == 1:
        by_seed = mean([part.by_seed for part in parts])
        noise = seed_noise(by_seed, len(noise), np.random.default_rng(0))
    value = mean([part.value for part in parts]).round(DIGITS)
    return Estimates(parts[0].algorithms, value, without_noise + noise, noise, by_seed)


def pool_periods(rows: pd.DataFrame, measures: MetricSettings, resamples: int) -> PooledScores:
    """A period counts by its positives, which is what a score's precision rests on."""
    periods, size_of = Bootstrap(rows, measures).run(resamples), {size.design: size for size in held_out_sizes(rows)}
    sizes = [size_of[design] for design in forward_designs(designs_in(rows)) if design in size_of]
    weights = [size.positives for size in sizes]
    pooled = {
        metric: weighted_mean([periods[size.design][metric] for size in sizes], weights)
        for metric in periods[sizes[0].design]
    }
    return PooledScores(pooled, periods, sizes)
