"""The table of metrics: how each metric is named and explained, which direction is better, and its range.

A metric that a study can tune and rank by is a row of `STUDY_METRICS`, and a formula in `analysis.metrics.scores`. All
other code reads the table.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

NET_BENEFIT_PREFIX = "net_benefit_"
NET_BENEFIT_MARGIN = 0.002
LEAST_LIKELIHOOD = 1e-6
"""The log loss counts a case's actual outcome as having had at least this probability, so that one risk of exactly 0 or
1 cannot make the loss infinite."""
RISK_CLIP = 1e-6
"""Risks are kept this far from 0 and from 1 before their logarithm or their log odds are taken."""
Aim = Literal["threshold", "sensitivity", "alerts_per_1000"]
"""How an alert threshold is set: as a fixed risk, to reach a sensitivity, or to stay within a number of alerts."""


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A measure of how well a model's predicted risks fit the outcomes."""

    name: str
    """The metric's key in study files and in stored results."""
    label: str
    """The metric's name as it is written inside a sentence, without an article."""
    better: Literal["higher", "lower"] | None = "higher"
    """Whether "higher" or "lower" values of the metric are better.

    It is None if the ideal lies inside the range, as 1 does for observed over expected events. Such a metric cannot
    rank models.
    """
    limits: tuple[float, float] = (0, 1)
    """The least and the greatest value that the metric can have."""
    margin: float | None = None
    """The default non-inferiority margin: a model that trails the best by at most this much counts as good enough.

    It is in the metric's own units, such as 0.01 of AUROC. None means that models are not judged by this metric.
    """


@dataclass(frozen=True, kw_only=True)
class StudyMetric(Metric):
    """A metric that a study can choose for tuning, for ranking the algorithms and for its verdict."""

    margin: float
    noun: str
    """The metric's name inside a sentence, with its article if it takes one."""
    definition: str
    """A plain definition of the metric, worded to complete a sentence such as "AUROC is ..."."""
    chance_level: Callable[[float], float]
    """A function from the prevalence to the score of a model that gives every case the prevalence as its risk."""
    measures_ranking: bool
    """Whether the metric depends only on the order of the risks, so that recalibrating a model cannot change it."""
    moves_with_prevalence: bool
    """Whether the same model scores differently on patients among whom the outcome is more common."""
    gap_metric: str
    """The name of the metric used in place of this one to compare the gaps between algorithms across test sets.

    The stand-in must not depend on prevalence. The AUROC stands for itself, and the AUPRC is replaced by the AUPRC at a
    fixed prevalence.
    """
    objective: Callable[[np.ndarray, np.ndarray, np.ndarray | None], float]
    """A function that scores a tuning trial from the validation cases' outcomes, risks and weights."""
    validation_noise: float
    """The scale of the sampling noise in the difference between two tuning trials' validation scores.

    The noise is roughly this number divided by the square root of the number of validation cases in the rarer class.
    """

    @property
    def meaning(self) -> str:
        """The sentence that explains the metric to a reader of the report."""
        return f"{self.noun[0].upper()}{self.noun[1:]} is {self.definition}."


def _auroc(outcome: np.ndarray, risk: np.ndarray, weight: np.ndarray | None) -> float:
    from sklearn.metrics import roc_auc_score

    return roc_auc_score(outcome, risk, sample_weight=weight)


def _auprc(outcome: np.ndarray, risk: np.ndarray, weight: np.ndarray | None) -> float:
    from sklearn.metrics import average_precision_score

    return average_precision_score(outcome, risk, sample_weight=weight)


def _brier(outcome: np.ndarray, risk: np.ndarray, weight: np.ndarray | None) -> float:
    from sklearn.metrics import brier_score_loss

    return brier_score_loss(outcome, risk, sample_weight=weight)


def log_loss_by_case(outcome: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Return minus the natural logarithm of the probability that each case's risk gave to its actual outcome."""
    likelihood = np.where(outcome == 1, risk, 1 - risk)
    return -np.log(likelihood.clip(LEAST_LIKELIHOOD))


def _log_loss(outcome: np.ndarray, risk: np.ndarray, weight: np.ndarray | None) -> float:
    return np.average(log_loss_by_case(outcome, np.asarray(risk, float)), weights=weight)


def _entropy(prevalence: float) -> float:
    return -prevalence * math.log(prevalence) - (1 - prevalence) * math.log1p(-prevalence)


# The margins stand for about the same loss, in a good model of an outcome that one case in ten has.
_STUDY_METRICS = (
    StudyMetric(
        name="auroc",
        label="AUROC",
        noun="AUROC",
        definition="how often a patient with the outcome gets a higher risk than one without",
        margin=0.01,
        chance_level=lambda prevalence: 0.5,
        measures_ranking=True,
        moves_with_prevalence=False,
        gap_metric="auroc",
        objective=_auroc,
        validation_noise=0.08,
    ),
    StudyMetric(
        name="auprc",
        label="AUPRC",
        noun="AUPRC",
        definition="how many of the patients flagged have the outcome, averaged over cut-offs",
        margin=0.02,
        chance_level=lambda prevalence: prevalence,
        measures_ranking=True,
        moves_with_prevalence=True,
        gap_metric="auprc_at_reference",
        objective=_auprc,
        validation_noise=0.16,
    ),
    StudyMetric(
        name="brier",
        label="Brier score",
        noun="the Brier score",
        definition="the mean squared error of the risks, so lower is better",
        better="lower",
        margin=0.002,
        chance_level=lambda prevalence: prevalence * (1 - prevalence),
        measures_ranking=False,
        moves_with_prevalence=True,
        gap_metric="auprc_at_reference",
        objective=_brier,
        validation_noise=0.016,
    ),
    StudyMetric(
        name="log_loss",
        label="log loss",
        noun="the log loss",
        definition="the error of the risks on a log scale, where confident mistakes cost most, so lower is better",
        better="lower",
        limits=(0, math.inf),
        margin=0.006,
        chance_level=_entropy,
        measures_ranking=False,
        moves_with_prevalence=True,
        gap_metric="auprc_at_reference",
        objective=_log_loss,
        validation_noise=0.05,
    ),
)
_SUPPORTING_METRICS = (
    Metric(name="auprc_at_reference", label="AUPRC at reference prevalence"),
    Metric(name="auprc_over_prevalence", label="AUPRC over prevalence", limits=(0, math.inf)),
    Metric(name="observed_over_expected", label="O/E", better=None, limits=(0, math.inf)),
    Metric(name="positives_caught", label="positives caught"),
)
_METRICS = {metric.name: metric for metric in (*_STUDY_METRICS, *_SUPPORTING_METRICS)}

STUDY_METRICS = {metric.name: metric for metric in _STUDY_METRICS}
"""The choices of `analysis.metric` by name, in the order in which tables show them. Results that an earlier rankshift
stored may lack some of these metrics."""
DEFAULT_METRIC = "auprc"

SeedScoring = Literal["mean_score", "mean_risk"]
"""How the seeds of an algorithm give one score: as the mean of their scores, or as the score of their mean risk."""

# Pydantic checks a name against the table. A type checker cannot read a `Literal` that is built at run time.
if TYPE_CHECKING:
    StudyMetricName = str
else:
    StudyMetricName = Literal[*sorted(STUDY_METRICS)]


def net_benefit_name(threshold: float) -> str:
    """Return the name of the metric that is the net benefit of acting on risks of `threshold` or more."""
    return f"{NET_BENEFIT_PREFIX}{threshold:g}"


def metric_named(name: str) -> Metric:
    """Return the `Metric` with this name, such as `auroc`.

    A net benefit is named with its threshold: `net_benefit_0.1`.
    """
    if name.startswith(NET_BENEFIT_PREFIX):
        threshold = name.removeprefix(NET_BENEFIT_PREFIX)
        return Metric(name=name, label=f"net benefit at {threshold}", limits=(-math.inf, 1), margin=NET_BENEFIT_MARGIN)
    return _METRICS[name]


def label(metric: str) -> str:
    """Return the named metric as it is written inside a sentence, without an article."""
    return metric_named(metric).label


def heading(metric: str) -> str:
    """Return the named metric as it is written at the head of a table's column or row, with a capital letter."""
    text = label(metric)
    return text[0].upper() + text[1:]


def sign(metric: str) -> int:
    """Return the factor, 1 or -1, that makes higher values of the named metric better."""
    return -1 if metric_named(metric).better == "lower" else 1


def default_margin(metric: str) -> float:
    """Return the largest loss in the named study metric that counts as good enough, unless a study sets its own."""
    return STUDY_METRICS[metric].margin
