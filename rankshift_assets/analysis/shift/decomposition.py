"""Splits the change in a model's score between two eras into case mix and concept shift (Cai, Namkoong and Yadlowsky).

Let p be the chance that a case with given predictors is from the later era, with the eras taken as equally large. The
earlier cases are weighted by p and the later cases by 1 - p, so that both stand for the kinds of patients that the eras
have in common. The difference that remains is concept shift, and the rest of the change is case mix.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.metrics.bootstrap import RESAMPLES_AT_ONCE, Interval, interval
from rankshift_assets.analysis.metrics.scores import MetricSettings, scorer_of
from rankshift_assets.engine.results import Result
from rankshift_assets.sources.censoring import effective_size, prevalence

RESAMPLES = 400
FOLDS = 3
MOST_TO_LEARN_FROM = 30_000
"""The most cases on which the classifier that tells the two eras apart is trained."""
LEAST_SHARED = 1 / 3
"""The least overlap between two eras at which a change is split into case mix and concept shift. With less overlap, the
patients in common are often only those who lack a test that dates the others, and so represent neither era."""
FEWEST_EFFECTIVE = 15
"""The fewest effective cases of the rarer class that each reweighted era needs for a change to be split."""
METRICS = ("auroc", "observed_over_expected")


class Overlap(Result):
    """How far the earlier and the later era have the same kinds of patients."""

    shared: float
    """The overlap of the eras: 1 if their cases cannot be told apart, and 0 if every case reveals its era."""
    effective_earlier: float
    """The earlier era's effective number of cases of the rarer class, once weighted to the patients in common."""
    effective_later: float
    """The later era's effective number of cases of the rarer class, once weighted to the patients in common."""

    @property
    def is_enough(self) -> bool:
        """Whether the eras overlap enough for a change in a score to be split into case mix and concept shift."""
        return self.shared >= LEAST_SHARED and min(self.effective_earlier, self.effective_later) >= FEWEST_EFFECTIVE


class ShiftComponents(Result):
    """The later era's score less the earlier era's, and the parts of that change owed to case mix and concept shift.

    The two parts add up to the total. Both are None where the eras hardly overlap.
    """

    total: Interval
    case_mix: Interval | None
    concept: Interval | None


@dataclass(frozen=True)
class ShiftDecomposition:
    """The overlap of two eras, and the parts of the change in a model's scores between them."""

    overlap: Overlap
    parts: dict[str, ShiftComponents]
    """The total change and its parts, by the name of the metric."""


def bayesian_bootstrap_weights(patient_id: pd.Series, resamples: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Yield blocks of (cases, resamples) weights from a Bayesian bootstrap of the patients.

    Every patient gets a weight above 0, so no resample can lack positives or negatives.
    """
    patient = pd.factorize(patient_id)[0]
    rng = np.random.default_rng(seed)
    for _ in range(resamples // RESAMPLES_AT_ONCE):
        yield rng.exponential(size=(patient.max() + 1, RESAMPLES_AT_ONCE))[patient]


def _as_numbers(column: pd.Series) -> pd.Series:
    """Return a predictor as numbers for trees: percentile ranks with -1 for missing, or the codes of its categories."""
    if pd.api.types.is_numeric_dtype(column):
        return column.rank(pct=True).fillna(-1)
    return masking.common_levels(column).cat.codes


def _log_odds_of_being_later(table: pd.DataFrame, later: np.ndarray, patient_id: pd.Series) -> np.ndarray:
    """Return each case's log odds of being in the later era, from boosted trees that did not train on its patient."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    matrix = np.column_stack([_as_numbers(column) for _, column in table.items()])
    is_categorical = [not pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes]
    patient = pd.factorize(patient_id)[0]
    rng = np.random.default_rng(0)
    fold = rng.permutation(patient.max() + 1)[patient] % FOLDS
    log_odds = np.zeros(len(later))
    for number in range(FOLDS):
        training_rows = rng.permutation(np.flatnonzero(fold != number))[:MOST_TO_LEARN_FROM]
        if 0 < later[training_rows].mean() < 1:
            trees = HistGradientBoostingClassifier(
                max_iter=50,
                learning_rate=0.15,
                max_leaf_nodes=8,
                l2_regularization=1,
                categorical_features=is_categorical,
                class_weight="balanced",
                early_stopping=False,
                random_state=0,
            )
            trees.fit(matrix[training_rows], later[training_rows])
            log_odds[fold == number] = trees.decision_function(matrix[fold == number])
    return log_odds


class _EraModel:
    """A logistic regression that predicts a case's era. One Newton step approximates its refit on each resample."""

    def __init__(self, terms: np.ndarray, later: np.ndarray) -> None:
        from sklearn.linear_model import LogisticRegression

        balance = np.where(later, 0.5 / later.mean(), 0.5 / (1 - later.mean()))
        model = LogisticRegression(max_iter=1000).fit(terms, later, sample_weight=balance)
        self.terms = np.column_stack([np.ones(len(terms)), terms])
        self.log_odds = model.decision_function(terms)
        chance = expit(self.log_odds)
        curvature = (self.terms.T * balance * chance * (1 - chance)) @ self.terms + np.eye(self.terms.shape[1])
        self.influence = np.linalg.solve(curvature, self.terms.T * balance * (later - chance))

    def chance(self, weights: np.ndarray) -> np.ndarray:
        """Return each case's probability of being in the later era as (cases, sets), from (cases, sets) weights."""
        change_in_coefficients = self.influence @ (weights - 1)
        return expit(self.log_odds[:, None] + self.terms @ change_in_coefficients).clip(1e-9, 1 - 1e-9)


def _terms_of_risk(risk: np.ndarray) -> list[np.ndarray]:
    """Return the standardised log odds of the risks, and their square, as predictors of a case's era.

    A change in case mix affects a score mostly through the mean and the spread of the risks.
    """
    log_odds = logit(risk.clip(1e-4, 1 - 1e-4))
    z = ((log_odds - log_odds.mean()) / (log_odds.std() or 1)).clip(-4, 4)
    return [z, z**2]


def _effective_rarer_class(weight: np.ndarray, outcome: np.ndarray) -> float:
    return min(effective_size(weight[outcome == value]) for value in (0, 1))


def decompose(cases: pd.DataFrame, drifted: pd.DataFrame) -> ShiftDecomposition:
    """Split the change in AUROC and in observed over expected outcomes into case mix and concept shift.

    `cases` holds patient_id, outcome, risk, weight and the flag `later`. `drifted` holds the same cases' values of the
    predictors whose distribution differs between the eras.
    """
    later = cases["later"].to_numpy()
    outcome = cases["outcome"].to_numpy()
    terms = _terms_of_risk(cases["risk"].to_numpy())
    if len(drifted.columns):
        terms.append(_log_odds_of_being_later(drifted, later, cases["patient_id"]))
    era_model = _EraModel(np.column_stack(terms), later)
    settings = MetricSettings(prevalence(cases))
    score_earlier = scorer_of(cases[~later], settings)
    score_later = scorer_of(cases[later], settings)

    def change(weights: np.ndarray) -> np.ndarray:
        early = score_earlier(weights[~later])
        late = score_later(weights[later])
        return np.array([late[metric] - early[metric] for metric in METRICS])

    def to_shared(weights: np.ndarray) -> np.ndarray:
        """Return the weights under which both eras stand for the kinds of patients that they have in common."""
        chance = era_model.chance(weights)
        return weights * np.where(later[:, None], 1 - chance, chance)

    def parts(weights: np.ndarray) -> np.ndarray:
        """Return each metric's change between the eras, its part from case mix, and its part from concept shift.

        `weights` is shaped (cases, resamples), and the result (metrics, 3, resamples).
        """
        total = change(weights)
        concept = change(to_shared(weights))
        return np.stack([total, total - concept, concept], axis=1)

    ones = np.ones((len(cases), 1))
    shared = to_shared(ones)[:, 0]
    weight = shared * cases["weight"].to_numpy()
    overlap = Overlap(
        shared=min(shared[later].mean() + shared[~later].mean(), 1),
        effective_earlier=_effective_rarer_class(weight[~later], outcome[~later]),
        effective_later=_effective_rarer_class(weight[later], outcome[later]),
    )
    blocks = bayesian_bootstrap_weights(cases["patient_id"], RESAMPLES)
    draws = np.concatenate([parts(block) for block in blocks], axis=2)
    by_metric = {}
    for metric, values, resampled in zip(METRICS, parts(ones)[..., 0], draws, strict=True):
        total, case_mix, concept = map(interval, values, resampled)
        if overlap.is_enough:
            by_metric[metric] = ShiftComponents(total=total, case_mix=case_mix, concept=concept)
        else:
            by_metric[metric] = ShiftComponents(total=total, case_mix=None, concept=None)
    return ShiftDecomposition(overlap, by_metric)
