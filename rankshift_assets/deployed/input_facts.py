"""Measures, at export, how much a model relies on each input, and what values each input usually has."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import logit

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.shift.permutation_importance import swapped
from rankshift_assets.deployed.recipe import InputFacts, Recipe
from rankshift_assets.features.groups import PredictorGroup
from rankshift_assets.learners.microaggregation import pooled
from rankshift_assets.metrics import RISK_CLIP
from rankshift_assets.sources.input_rules import InputRules
from rankshift_assets.training.fitting import Predictors

CASES_PERMUTED = 400
"""The most training cases on which importance is measured. A share is then known to about a tenth of its size."""
Risks = Callable[[Predictors], np.ndarray]


def importance_shares(risks: Risks, training: Predictors, groups: list[PredictorGroup]) -> dict[str, float]:
    """Return each input's share of the model's importance, by the input's name. The shares sum to 1.

    An input's importance is the mean absolute change in the log odds when a case takes that input from another case.
    """
    rng = np.random.default_rng(0)
    cases = training.at(rng.permutation(len(training.table))[:CASES_PERMUTED])
    donors = training.at(rng.permutation(len(training.table))[:CASES_PERMUTED])

    def log_odds(predictors: Predictors) -> np.ndarray:
        return logit(risks(predictors).astype(float).clip(RISK_CLIP, 1 - RISK_CLIP))

    intact = log_odds(cases)
    changes = {group.name: np.abs(log_odds(swapped(cases, donors, group)) - intact).mean() for group in groups}
    # A model that gives every case the same risk relies on no input.
    total = sum(changes.values()) or 1
    return {name: round(change / total, 4) for name, change in changes.items()}


def _quartiles(column: pd.Series, patient: np.ndarray) -> tuple[float, float, float]:
    """Return the quartiles of a column's known values, after rare values are pooled so that none is a patient's own."""
    lower, median, upper = np.nanquantile(pooled(column.to_numpy(float), patient), [0.25, 0.5, 0.75])
    return lower, median, upper


def input_facts(
    recipe: Recipe, rules: InputRules, risks: Risks, training: Predictors, patient: np.ndarray
) -> InputFacts:
    """Return each model input's share of the importance, and its quartiles in the training cases.

    An input that only marks a code's presence gets the share of cases with the code, in place of quartiles. Another
    hospital's data are later checked against these figures. `patient` identifies each training case's patient.
    """
    quartiles = {}
    presence = {}
    for name, profile in recipe.profiles_by_input.items():
        column = training.table[profile.predictor]
        if rules.of(name).marks_presence:
            presence[name] = masking.to_ten_cases(column.mean(), len(column))
        elif profile.usual:
            quartiles[name] = _quartiles(column, patient)
    return InputFacts(
        importance=importance_shares(risks, training, recipe.groups), quartiles=quartiles, presence=presence
    )
