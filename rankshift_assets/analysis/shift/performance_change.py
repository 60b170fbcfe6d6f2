"""Whether performance changed from the random design's held-out patients to later patients or other sites.

A random test split is 15% of the cohort, and can be lucky. So the random validation split and further random test
splits serve as baselines too, and a change is called a fall or a rise only if it shows against every baseline. Patients
who were seen in an earlier era are left out.
"""

from typing import Literal

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval, interval
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.forward_periods import weighted_mean
from rankshift_assets.analysis.selection.learning_curve import LearningCurves
from rankshift_assets.analysis.selection.ranking import comparable_random_splits, held_out_sizes, of_new_patients
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.schemas import RANDOM, target_in

METRICS = ("auroc", "auprc_at_reference")
"""The metrics whose change over time is reported. A change in prevalence moves neither of them."""
MOST_REPEATS = 3
"""The most repeated random splits that serve as baselines for a change in performance."""
MOST_RESAMPLES = 1000
SMALLEST_CHANGE = 0.01
"""A score must differ by this much from every baseline for the change to be called a fall or a rise."""
LEAST_ERRORS = 2.5
"""A change in a score must exceed this many standard errors to be called a fall or a rise."""
LEAST_ERRORS_WITH_ONE_BASELINE = 3
"""The standard errors that a change in a score must exceed where a single random test split is the only baseline."""


class PerformanceChange(Result):
    """A score on the random design's held-out patients, the score on later or other patients, and the change."""

    before: float
    after: float
    change: Interval
    conservative_change: Interval | None = omitted_if_none()
    """The change with the interval that decides `direction`. That interval is wider than the 95% one of `change`, since
    it also allows for the luck of a random split. Results of an earlier rankshift lack it."""
    direction: Literal["fell", "rose", "unclear"]
    from_size: Interval | None = None
    """The part of the change that the two designs' training sizes explain, or None without learning curves."""


def _conservative(change: Interval, margin_of_error: float, changes_from_baselines: list[float]) -> Interval:
    """Widen a change's interval to `margin_of_error` on each side, and to just past the change from each baseline."""
    return Interval(
        estimate=change.estimate,
        low=min(change.low, change.estimate - margin_of_error, min(changes_from_baselines) - SMALLEST_CHANGE),
        high=max(change.high, change.estimate + margin_of_error, max(changes_from_baselines) + SMALLEST_CHANGE),
    )


class PerformanceComparison:
    """Compares the scores on the random design's held-out patients with those on later patients or at other sites."""

    def __init__(
        self, predictions: pd.DataFrame, measures: MetricSettings, resamples: int, curves: LearningCurves | None
    ) -> None:
        self._curves = curves
        design = predictions["design"]
        split = predictions["split"]
        self.target = target_in(predictions)
        random_splits = comparable_random_splits(predictions, measures)[: 1 + MOST_REPEATS]
        is_compared_test = design.isin([*random_splits, self.target]) & (split == "test")
        picking = predictions[(design == RANDOM) & (split == "validation")].assign(design="validation")
        rows = of_new_patients(
            pd.concat([predictions[is_compared_test], picking.assign(split="test")], ignore_index=True)
        )
        self.resampled = Bootstrap(rows, measures).run(min(resamples, MOST_RESAMPLES))
        self.baselines = {size.design: size.positives for size in held_out_sizes(rows) if size.design != self.target}

    def of(self, metric: str, algorithms: list[str]) -> PerformanceChange:
        """Return the mean score of `algorithms` on randomly held-out patients and on later or other sites' patients.

        The result also holds the difference with its interval, and whether the score clearly fell or rose.
        """
        later = self.resampled[self.target][metric]
        baselines = [self.resampled[name][metric] for name in self.baselines]
        earlier = weighted_mean(baselines, list(self.baselines.values()))
        is_chosen = np.isin(later.algorithms, algorithms)
        before = earlier.value[is_chosen].mean()
        after = later.value[is_chosen].mean()
        draws = (later.draws - earlier.draws)[:, is_chosen].mean(1)
        change = interval(after - before, draws)
        changes_from_baselines = [after - baseline.value[is_chosen].mean() for baseline in baselines]
        least_errors = LEAST_ERRORS if len(baselines) > 1 else LEAST_ERRORS_WITH_ONE_BASELINE
        conservative = _conservative(change, least_errors * draws.std(), changes_from_baselines)
        direction: Literal["fell", "rose", "unclear"] = "unclear"
        if conservative.high < 0:
            direction = "fell"
        elif conservative.low > 0:
            direction = "rose"
        from_size = self._curves.mean_between_designs(metric, algorithms) if self._curves else None
        return PerformanceChange(
            before=before,
            after=after,
            change=change,
            conservative_change=conservative,
            direction=direction,
            from_size=from_size,
        )
