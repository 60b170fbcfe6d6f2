"""The part of a stored result that holds one model's score in each study metric."""

from collections.abc import Mapping

from pydantic import Field

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import STUDY_METRICS


class MetricIntervals(Result):
    """One model's score in each study metric, with 95% intervals. A score that was not computed is None or absent."""

    auroc: Interval | None = None
    auprc: Interval | None = None
    brier: Interval | None = None
    more_scores: dict[str, Interval] = Field(default={}, exclude_if=lambda scores: not scores)
    """The scores in any metrics besides AUROC, AUPRC and the Brier score, keyed by the metric's name, such as
    `log_loss`."""

    @staticmethod
    def of(intervals: Mapping[str, Interval]) -> "MetricIntervals":
        """Build the object from scores that are keyed by metric. Only metrics that a study can rank by are kept."""
        scores = {name: intervals[name] for name in STUDY_METRICS if name in intervals}
        return MetricIntervals(
            auroc=scores.pop("auroc", None),
            auprc=scores.pop("auprc", None),
            brier=scores.pop("brier", None),
            more_scores=scores,
        )

    @property
    def by_metric(self) -> dict[str, Interval]:
        """The scores that were computed, by the metric's name, in the order of the table of metrics."""
        stored = {"auroc": self.auroc, "auprc": self.auprc, "brier": self.brier, **self.more_scores}
        return {name: score for name in STUDY_METRICS if (score := stored.get(name))}
