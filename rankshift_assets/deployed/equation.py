"""Splits a fitted logistic regression into a term for each predictor, for the equation on the model's card."""

from typing import Any

import numpy as np

from rankshift_assets.deployed.recipe import CategoryTerm, Equation, NumberTerm
from rankshift_assets.training.preprocessing import RARE, Preprocessor, StandardScaler


def equation_of(preprocessor: Preprocessor, learner: Any) -> Equation:
    """Return the equation of a fitted logistic regression, without numeric predictors that cannot change a risk."""
    widths = [len(preprocessor.numbers), *map(len, preprocessor.categories.values())]
    pieces = np.split(learner.model.coef_[0], np.cumsum(widths))
    number_coefficients, *category_coefficients, indicator_coefficients = pieces
    if_missing = dict(zip(preprocessor.indicators, indicator_coefficients, strict=True))
    scaler = preprocessor.scaler
    in_use = preprocessor.numbers_in_use
    varies = np.isfinite(preprocessor.scaler.spread)
    if isinstance(scaler, StandardScaler):
        log_units = np.zeros(len(preprocessor.numbers))
        imputed_terms = number_coefficients * (scaler.if_missing - scaler.centre) / scaler.spread
    else:
        log_units = scaler.log_units
        imputed_terms = np.zeros(len(preprocessor.numbers))
    numbers = [
        NumberTerm(
            predictor=name,
            log_unit=log_units[position],
            centre=scaler.centre[position],
            spread=scaler.spread[position] if varies[position] else 1,
            coefficient=number_coefficients[position] if varies[position] else 0,
            if_missing=imputed_terms[position] + if_missing.get(position, 0),
        )
        for position, name in enumerate(preprocessor.numbers)
        if name in in_use
    ]
    categories = [
        CategoryTerm(
            predictor=name,
            coefficients={level: value for level, value in zip(known, coefficients, strict=True) if level != RARE},
            otherwise=coefficients[preprocessor.commonest[name] - 1],
        )
        for (name, known), coefficients in zip(preprocessor.categories.items(), category_coefficients, strict=True)
    ]
    return Equation(
        intercept=learner.model.intercept_[0],
        numbers=numbers,
        categories=categories,
        is_linear=isinstance(scaler, StandardScaler),
    )
