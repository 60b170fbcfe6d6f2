"""A fitted logistic regression, taken apart into a term for each predictor."""

from typing import Any

import numpy as np

from rankshift_assets.deployed.recipe import CategoryTerm, Equation, NumberTerm
from rankshift_assets.training.preprocessing import RARE, Preprocessor


def equation_of(fitted: Preprocessor, learner: Any) -> Equation:
    """Return the terms of a fitted `LogisticRegression`, without the numbers that cannot change a risk."""
    widths = [len(fitted.numbers), *map(len, fitted.categories.values())]
    of_numbers, *of_categories, of_indicators = np.split(learner.model.coef_[0], np.cumsum(widths))
    if_missing = dict(zip(fitted.indicators, of_indicators, strict=True))
    scaler = fitted.scaler
    in_use = fitted.numbers_in_use
    varies = np.isfinite(fitted.scaler.spread)
    numbers = [
        NumberTerm(
            predictor=name,
            log_unit=scaler.log_units[at],
            centre=scaler.centre[at],
            spread=scaler.spread[at] if varies[at] else 1,
            coefficient=of_numbers[at] if varies[at] else 0,
            if_missing=if_missing.get(at, 0),
        )
        for at, name in enumerate(fitted.numbers)
        if name in in_use
    ]
    categories = [
        CategoryTerm(
            predictor=name,
            coefficients={level: value for level, value in zip(known, own, strict=True) if level != RARE},
            otherwise=own[fitted.commonest[name] - 1],
        )
        for (name, known), own in zip(fitted.categories.items(), of_categories, strict=True)
    ]
    return Equation(intercept=learner.model.intercept_[0], numbers=numbers, categories=categories)
