"""The one risk by which all the algorithms of a study are weighted for censoring.

It comes from a proportional hazards model of the outcome on the predictors, with a ridge penalty. Censoring biases
the share of positives only as far as it goes with the risk of the outcome. So a model of censoring needs only this
one number of each case, and a predictor that tells when follow-up ends, but nothing of the outcome, cannot make the
weights extreme.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from rankshift_assets.sources.censoring import weighted_by_risk

FOLDS = 5
FEWEST_EVENTS = 20
"""With fewer to learn from, every case gets the same risk, and the weights are Kaplan-Meier's."""
FEWEST_OF_A_LEVEL = 10
MOST_LEVELS = 20
MOST_LOG_RATIO = 30
TAIL = 0.005
"""The share of a number's values that is clipped at either end."""


def _terms_of(column: pd.Series, learns: np.ndarray) -> list[np.ndarray]:
    """Return a standardised number and whether it is missing, or a flag for each common level of a category."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float)
        known = values[learns & np.isfinite(values)]
        terms = [~np.isfinite(values)]
        if len(known):
            low, high = np.quantile(known, [TAIL, 1 - TAIL])
            if low < high:
                known = known.clip(low, high)
                terms.append(np.nan_to_num((values.clip(low, high) - known.mean()) / known.std()))
    else:
        codes, _ = pd.factorize(column, sort=True, use_na_sentinel=False)
        counts = np.bincount(codes[learns])
        commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        terms = [codes == code for code in commonest if counts[code] >= FEWEST_OF_A_LEVEL]
    return [term - term[learns].mean() for term in terms if term[learns].min() != term[learns].max()]


class _Events:
    """The events of some cases, by the distinct times at which follow-up ends."""

    def __init__(self, follow_up: np.ndarray, outcome: np.ndarray) -> None:
        self.outcome = outcome
        self.position = np.unique(follow_up, return_inverse=True)[1]
        self.counts = np.bincount(self.position, outcome)

    def at_risk(self, hazard_ratio: np.ndarray) -> np.ndarray:
        """Return, for each time, the sum of the hazard ratios of the cases that are followed at least so long."""
        return np.bincount(self.position, hazard_ratio)[::-1].cumsum()[::-1]

    def baseline(self, hazard_ratio: np.ndarray) -> np.ndarray:
        """Return Breslow's cumulative baseline hazard at each time."""
        return np.cumsum(self.counts / self.at_risk(hazard_ratio))

    def expected(self, hazard_ratio: np.ndarray) -> np.ndarray:
        """Return the number of events that is expected of each case during its follow-up."""
        return hazard_ratio * self.baseline(hazard_ratio)[self.position]


def _prior_variances(score: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Return each coefficient's prior variance, from the score test of its term alone.

    A variance of 1 is spread evenly over all terms. Up to as much again goes to the terms that stand out from noise,
    so that hundreds of useless predictors do not shrink the few that matter.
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
    # The search takes fewer steps where all its coordinates have about the same curvature.
    scale = (information + 1 / variance) ** -0.5

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = scaled * scale
        ratio = _hazard_ratio(terms @ coefficients)
        log_likelihood = outcome @ np.log(ratio) - events.counts @ np.log(events.at_risk(ratio))
        gradient = (events.expected(ratio) - outcome) @ terms + coefficients / variance
        return coefficients**2 @ (0.5 / variance) - log_likelihood, gradient * scale

    coefficients = minimize(loss, np.zeros(len(scale)), jac=True, method="L-BFGS-B", tol=1e-7).x * scale
    return coefficients, events.baseline(_hazard_ratio(terms @ coefficients))[-1]


def shared_risk(cases: pd.DataFrame, predictors: pd.DataFrame, learn_from: pd.Series) -> pd.Series:
    """Return each case's risk by the horizon. `predictors` is in the order of `cases`.

    Only the cases that `learn_from` marks are learnt from. Each of them gets its risk from a model that has not seen
    its patient, and every other case gets the mean of those models' risks.
    """
    learns = learn_from.to_numpy()
    outcome = cases["outcome"].to_numpy()
    follow_up = cases["follow_up"].to_numpy()
    columns = [term for _, column in predictors.items() for term in _terms_of(column, learns)]
    if not columns or cases["patient_id"][learns & (outcome == 1)].nunique() < FEWEST_EVENTS:
        return pd.Series(outcome[learns].mean(), cases.index)
    terms = np.column_stack(columns)
    fold = pd.util.hash_array(cases["patient_id"].astype("str").to_numpy(object)) % FOLDS
    risk = np.zeros(len(cases))
    for held_out in range(FOLDS):
        fitted = learns & (fold != held_out)
        coefficients, baseline = fit_hazards(terms[fitted], follow_up[fitted], outcome[fitted])
        share = np.where(learns, fold == held_out, 1 / FOLDS)
        risk += share * -np.expm1(-baseline * _hazard_ratio(terms @ coefficients))
    return pd.Series(risk, cases.index)


def weighted_by_predictors(cases: pd.DataFrame, predictors: pd.DataFrame, learn_from: pd.Series) -> pd.DataFrame:
    """Return `cases` with their shared risk and its weights, or unchanged if none is censored or can be learnt from."""
    if not (cases["censored"].any() and learn_from.any()):
        return cases
    return weighted_by_risk(cases, shared_risk(cases, predictors, learn_from))
