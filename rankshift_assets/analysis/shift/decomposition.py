"""A change in a score, split into case mix and concept (Cai, Namkoong and Yadlowsky's decomposition).

With p the chance that a case like this one is a later one, the eras being taken as equally large, the earlier cases
are weighted by p and the later by 1 - p. Both then stand for the patients that the eras share. What differs between
them is concept, and the rest of the change is case mix.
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
LEAST_SHARED = 1 / 3
"""With less, those who are shared are often just those who lack the telling test, and stand for neither era."""
FEWEST_EFFECTIVE = 15
METRICS = ("auroc", "observed_over_expected")


class Overlap(Result):
    shared: float
    """1 where the eras cannot be told apart, and 0 where each case gives its era away."""
    effective_earlier: float
    effective_later: float
    """The effective number of cases of the rarer class, once weighted."""

    @property
    def is_enough(self) -> bool:
        return self.shared >= LEAST_SHARED and min(self.effective_earlier, self.effective_later) >= FEWEST_EFFECTIVE


class ShiftComponents(Result):
    """Later less earlier. The parts add up to the total, and are None where the eras hardly overlap."""

    total: Interval
    case_mix: Interval | None
    concept: Interval | None


@dataclass(frozen=True)
class ShiftDecomposition:
    overlap: Overlap
    parts: dict[str, ShiftComponents]
    """By metric."""


def bayesian_bootstrap_weights(patient_id: pd.Series, resamples: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Yield (cases, resamples) weights from the Bayesian bootstrap of patients, in which no class can go missing."""
    patient = pd.factorize(patient_id)[0]
    rng = np.random.default_rng(seed)
    for _ in range(resamples // RESAMPLES_AT_ONCE):
        yield rng.exponential(size=(patient.max() + 1, RESAMPLES_AT_ONCE))[patient]


def _as_numbers(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column.rank(pct=True).fillna(-1)
    return masking.common_levels(column).cat.codes


def _odds_of_being_later(table: pd.DataFrame, later: np.ndarray, patient_id: pd.Series) -> np.ndarray:
    """Return cross-fitted log odds from boosted trees, each case's from trees that did not see its patient."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    matrix = np.column_stack([_as_numbers(column) for _, column in table.items()])
    is_code = [not pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
    patient = pd.factorize(patient_id)[0]
    rng = np.random.default_rng(0)
    fold = rng.permutation(patient.max() + 1)[patient] % FOLDS
    odds = np.zeros(len(later))
    for number in range(FOLDS):
        learnt = rng.permutation(np.flatnonzero(fold != number))[:MOST_TO_LEARN_FROM]
        if 0 < later[learnt].mean() < 1:
            trees = HistGradientBoostingClassifier(
                max_iter=50,
                learning_rate=0.15,
                max_leaf_nodes=8,
                l2_regularization=1,
                categorical_features=is_code,
                class_weight="balanced",
                early_stopping=False,
                random_state=0,
            )
            odds[fold == number] = trees.fit(matrix[learnt], later[learnt]).decision_function(matrix[fold == number])
    return odds


class _EraModel:
    """A logistic regression of the era on a few terms, which each resample redoes by one step of Newton's method."""

    def __init__(self, terms: np.ndarray, later: np.ndarray) -> None:
        from sklearn.linear_model import LogisticRegression

        balance = np.where(later, 0.5 / later.mean(), 0.5 / (1 - later.mean()))
        model = LogisticRegression(max_iter=1000).fit(terms, later, sample_weight=balance)
        self.terms = np.column_stack([np.ones(len(terms)), terms])
        self.odds = model.decision_function(terms)
        chance = expit(self.odds)
        curvature = (self.terms.T * balance * chance * (1 - chance)) @ self.terms + np.eye(self.terms.shape[1])
        self.influence = np.linalg.solve(curvature, self.terms.T * balance * (later - chance))

    def chance(self, weights: np.ndarray) -> np.ndarray:
        """Return the probability of the later era as (cases, sets), for (cases, sets) weights."""
        return expit(self.odds[:, None] + self.terms @ (self.influence @ (weights - 1))).clip(1e-9, 1 - 1e-9)


def _terms(risk: np.ndarray) -> list[np.ndarray]:
    """Return the standardised log odds and their square, since case mix acts mostly through the spread of the risks."""
    odds = logit(risk.clip(1e-4, 1 - 1e-4))
    z = ((odds - odds.mean()) / (odds.std() or 1)).clip(-4, 4)
    return [z, z**2]


def _effective(weight: np.ndarray, outcome: np.ndarray) -> float:
    return min(effective_size(weight[outcome == value]) for value in (0, 1))


def decompose(cases: pd.DataFrame, drifted: pd.DataFrame) -> ShiftDecomposition:
    """Split the change in AUROC and O/E into case mix and concept.

    `cases` holds patient_id, outcome, risk, weight and `later`. `drifted` holds predictors that tell the era.
    """
    later, outcome, risk = (cases[name].to_numpy() for name in ("later", "outcome", "risk"))
    terms = _terms(risk)
    if len(drifted.columns):
        terms.append(_odds_of_being_later(drifted, later, cases["patient_id"]))
    era = _EraModel(np.column_stack(terms), later)
    before, after = (scorer_of(cases[side], MetricSettings(prevalence(cases))) for side in (~later, later))

    def change(weights: np.ndarray) -> np.ndarray:
        early = before(weights[~later])
        late = after(weights[later])
        return np.array([late[metric] - early[metric] for metric in METRICS])

    def to_shared(weights: np.ndarray) -> np.ndarray:
        chance = era.chance(weights)
        return weights * np.where(later[:, None], 1 - chance, chance)

    def parts(weights: np.ndarray) -> np.ndarray:
        """Return the total, case mix and concept as (metrics, parts, sets)."""
        total = change(weights)
        concept = change(to_shared(weights))
        return np.stack([total, total - concept, concept], axis=1)

    ones = np.ones((len(cases), 1))
    shared = to_shared(ones)[:, 0]
    weight = shared * cases["weight"].to_numpy()
    overlap = Overlap(
        shared=min(shared[later].mean() + shared[~later].mean(), 1),
        effective_earlier=_effective(weight[~later], outcome[~later]),
        effective_later=_effective(weight[later], outcome[later]),
    )
    draws = np.concatenate(
        [parts(block) for block in bayesian_bootstrap_weights(cases["patient_id"], RESAMPLES)], axis=2
    )
    found = {}
    for metric, values, resampled in zip(METRICS, parts(ones)[..., 0], draws, strict=True):
        total, case_mix, concept = map(interval, values, resampled)
        split = overlap.is_enough
        found[metric] = ShiftComponents(
            total=total, case_mix=case_mix if split else None, concept=concept if split else None
        )
    return ShiftDecomposition(overlap, found)
