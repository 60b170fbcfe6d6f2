"""Estimates the one risk of the outcome from which all of a study's algorithms get the same censoring weights.

The risk comes from a Cox model of the outcome on the predictors, with a ridge penalty. Censoring biases the share of
positives only as far as censoring is related to the risk of the outcome. So the model of censoring needs only this one
number for each case. A predictor that tells when follow-up ends, but nothing about the outcome, then cannot make the
weights extreme.
"""

import numpy as np
import pandas as pd
import scipy

from rankshift_assets.sources.censoring import weighted_by_risk

FOLDS = 5
"""The number of folds of patients for cross-fitting the risk, so that no case's risk is fitted to its own outcome."""
FEWEST_EVENTS = 20
"""The fewest patients with the outcome on which the Cox model is fitted. With fewer, Kaplan-Meier weights are used."""
FEWEST_OF_A_LEVEL = 10
"""The fewest training cases that a category needs in order to get a term in the Cox model."""
MOST_LEVELS = 20
"""The most categories of one predictor that get a term in the Cox model. The commonest are taken."""
MOST_LOG_RATIO = 30
"""The limit on the absolute value of a log hazard ratio, which prevents overflow."""
TAIL = 0.005
"""The share of a numeric predictor's values that is clipped at each end, to limit the effect of outliers."""


def _terms_of(column: pd.Series, is_training: np.ndarray) -> list[np.ndarray]:
    """Return the centred model terms for one predictor, leaving out any that are constant in the training cases.

    A number gives an indicator of missing values and the standardised value. A category gives an indicator for each of
    its common levels.
    """
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float)
        known = values[is_training & np.isfinite(values)]
        terms = [~np.isfinite(values)]
        if len(known):
            low, high = np.quantile(known, [TAIL, 1 - TAIL])
            if low < high:
                known = known.clip(low, high)
                terms.append(np.nan_to_num((values.clip(low, high) - known.mean()) / known.std()))
    else:
        codes, _ = pd.factorize(column, sort=True, use_na_sentinel=False)
        counts = np.bincount(codes[is_training])
        commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        terms = [codes == code for code in commonest if counts[code] >= FEWEST_OF_A_LEVEL]
    return [term - term[is_training].mean() for term in terms if term[is_training].min() != term[is_training].max()]


class _Events:
    """The cases' events, counted at each distinct follow-up time, with the sums that a Cox model needs."""

    def __init__(self, follow_up: np.ndarray, outcome: np.ndarray) -> None:
        self.outcome = outcome
        self.position = np.unique(follow_up, return_inverse=True)[1]
        self.counts = np.bincount(self.position, outcome)

    def at_risk(self, hazard_ratio: np.ndarray) -> np.ndarray:
        """Return, for each time, the sum of the hazard ratios of the cases followed until that time or longer."""
        return np.bincount(self.position, hazard_ratio)[::-1].cumsum()[::-1]

    def baseline(self, hazard_ratio: np.ndarray) -> np.ndarray:
        """Return Breslow's cumulative baseline hazard at each time."""
        return np.cumsum(self.counts / self.at_risk(hazard_ratio))

    def expected(self, hazard_ratio: np.ndarray) -> np.ndarray:
        """Return the number of events that is expected of each case during its follow-up."""
        return hazard_ratio * self.baseline(hazard_ratio)[self.position]


def _prior_variances(score: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Return the prior variance of each coefficient of the Cox model, from the score test of that term alone.

    A total variance of 1 is spread evenly over all terms. Up to 1 more goes to the terms that stand out from noise, so
    that hundreds of useless predictors do not shrink the few that matter.
    """
    stands_out = score**2 / information > 2 * np.log(len(score))
    squared_effect = np.where(stands_out, (score / information) ** 2, 0)
    return 1 / len(score) + squared_effect / max(squared_effect.sum(), 1)


def _hazard_ratio(log_ratio: np.ndarray) -> np.ndarray:
    return np.exp(log_ratio.clip(-MOST_LOG_RATIO, MOST_LOG_RATIO))


def fit_hazards(terms: np.ndarray, follow_up: np.ndarray, outcome: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a penalised Cox model's coefficients, and its cumulative baseline hazard at the end of follow-up."""
    events = _Events(follow_up, outcome)
    expected = events.expected(np.ones(len(outcome)))
    information = (expected @ terms**2).clip(min=1)
    variance = _prior_variances((outcome - expected) @ terms, information)
    # Rescale the coefficients to about equal curvature, so that the optimiser needs fewer steps.
    scale = (information + 1 / variance) ** -0.5

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = scaled * scale
        ratio = _hazard_ratio(terms @ coefficients)
        log_likelihood = outcome @ np.log(ratio) - events.counts @ np.log(events.at_risk(ratio))
        gradient = (events.expected(ratio) - outcome) @ terms + coefficients / variance
        return coefficients**2 @ (0.5 / variance) - log_likelihood, gradient * scale

    optimum = scipy.optimize.minimize(loss, np.zeros(len(scale)), jac=True, method="L-BFGS-B", tol=1e-7)
    coefficients = optimum.x * scale
    return coefficients, events.baseline(_hazard_ratio(terms @ coefficients))[-1]


def shared_risk(cases: pd.DataFrame, predictors: pd.DataFrame, learn_from: pd.Series) -> pd.Series:
    """Return each case's risk of the outcome by the horizon, from cross-fitted Cox models on `predictors`.

    `predictors` has its rows in the order of `cases`. The models are fitted only on the cases that `learn_from` marks.
    Each of those cases gets its risk from the model that did not see its patient. Every other case gets the mean of all
    the models' risks.
    """
    is_training = learn_from.to_numpy()
    outcome = cases["outcome"].to_numpy()
    follow_up = cases["follow_up"].to_numpy()
    columns = [term for _, column in predictors.items() for term in _terms_of(column, is_training)]
    if not columns or cases["patient_id"][is_training & (outcome == 1)].nunique() < FEWEST_EVENTS:
        return pd.Series(outcome[is_training].mean(), cases.index)
    terms = np.column_stack(columns)
    fold = pd.util.hash_array(cases["patient_id"].astype("str").to_numpy(object)) % FOLDS
    risk = np.zeros(len(cases))
    for held_out in range(FOLDS):
        fitted = is_training & (fold != held_out)
        coefficients, baseline = fit_hazards(terms[fitted], follow_up[fitted], outcome[fitted])
        share = np.select([~is_training, fold == held_out], [1 / FOLDS, 1.0], 0.0)
        fold_risk = -np.expm1(-baseline * _hazard_ratio(terms @ coefficients))
        risk += share * fold_risk
    return pd.Series(risk, cases.index)


def weighted_by_predictors(cases: pd.DataFrame, predictors: pd.DataFrame, learn_from: pd.Series) -> pd.DataFrame:
    """Return `cases` with censoring weights that depend on a risk of the outcome estimated from `predictors`.

    The risk is fitted on the cases that `learn_from` marks. The cases are returned unchanged if none is censored, or if
    none is marked.
    """
    if not (cases["censored"].any() and learn_from.any()):
        return cases
    return weighted_by_risk(cases, shared_risk(cases, predictors, learn_from))
