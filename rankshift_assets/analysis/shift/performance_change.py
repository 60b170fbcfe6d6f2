"""Did performance change from the random design's held-out patients to the latest ones?

A random test split is 15% of the cohort, and can be lucky. So the baseline also has the validation split and further
random splits, and a change is called a fall or a rise only if it shows against each. All keep to new patients.
"""

from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval, interval
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.forward_periods import weighted_mean
from rankshift_assets.analysis.selection.learning_curve import LearningCurves
from rankshift_assets.analysis.selection.ranking import held_out_sizes, of_new_patients
from rankshift_assets.engine.results import Result
from rankshift_assets.schemas import RANDOM, DesignKind, designs_in, names_of_kind, target_in

METRICS = ("auroc", "auprc_at_reference")
MOST_REPEATS = 3
MOST_RESAMPLES = 1000
SMALLEST_CHANGE = 0.01
SES = 2.5
SES_IF_ALONE = 3
"""How clear a change must be; and how clear where there is nothing but one test split to set it against."""


class PerformanceChange(Result):
    before: float
    after: float
    change: Interval
    direction: Literal["fell", "rose", "unclear"]
    from_size: Interval | None = None
    """The part of the change that is owed to the two designs' training sizes, where there are learning curves."""


class PerformanceComparison:
    def __init__(
        self, predictions: pd.DataFrame, measures: MetricSettings, resamples: int, curves: LearningCurves | None
    ) -> None:
        self._curves = curves
        design = predictions["design"]
        split = predictions["split"]
        self.target = target_in(predictions)
        random_splits = names_of_kind(designs_in(predictions), DesignKind.RANDOM)[: 1 + MOST_REPEATS]
        tests = design.isin([*random_splits, self.target]) & (split == "test")
        picking = predictions[(design == RANDOM) & (split == "validation")].assign(design="validation")
        rows = of_new_patients(pd.concat([predictions[tests], picking.assign(split="test")], ignore_index=True))
        self.resampled = Bootstrap(rows, measures).run(min(resamples, MOST_RESAMPLES))
        self.baselines = {size.design: size.positives for size in held_out_sizes(rows) if size.design != self.target}

    def of(self, metric: str, algorithms: list[str]) -> PerformanceChange:
        """Return the change in the mean score of `algorithms`."""
        later = self.resampled[self.target][metric]
        parts = [self.resampled[name][metric] for name in self.baselines]
        earlier = weighted_mean(parts, list(self.baselines.values()))
        at = np.isin(later.algorithms, algorithms)
        before = earlier.value[at].mean()
        after = later.value[at].mean()
        draws = (later.draws - earlier.draws)[:, at].mean(1)
        change = interval(after - before, draws)
        against_each = [after - part.value[at].mean() for part in parts]
        direction: Literal["fell", "rose", "unclear"] = "unclear"
        if abs(change.estimate) > (SES if len(parts) > 1 else SES_IF_ALONE) * draws.std():
            if change.high < 0 and max(against_each) <= -SMALLEST_CHANGE:
                direction = "fell"
            elif change.low > 0 and min(against_each) >= SMALLEST_CHANGE:
                direction = "rose"
        from_size = self._curves.mean_between_designs(metric, algorithms) if self._curves else None
        return PerformanceChange(before=before, after=after, change=change, direction=direction, from_size=from_size)
