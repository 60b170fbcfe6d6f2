"""Finds the inputs of a MIMIC-IV or MEDS model that another hospital seems to give in another unit.

Comparing values with the range of training is not enough. Urea in mmol/L lies inside the range of urea nitrogen in
mg/dL, and haemoglobin in g/L is dropped by the limits before any range is looked at.
"""

import numpy as np

from rankshift_assets.analysis.shift.batch_drift import BEYOND_DOUBT, FEWEST_OF_A_BATCH, are_too_few
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.recipe import Recipe
from rankshift_assets.sources.input_rules import InputRules
from rankshift_assets.sources.interface import NewCases
from rankshift_assets.sources.units import LEAST_FACTOR


def _two_digits(number: float) -> str:
    return f"{float(f'{number:.2g}'):.12g}"


def moved_median(values: np.ndarray, quartiles: tuple[float, float, float]) -> str | None:
    """Return a phrase that gives the new and the training median if `values` seem to be in another unit, or else None.

    `quartiles` are the input's three quartiles in training. The two medians must differ by a factor of at least
    `LEAST_FACTOR`, and most values must lie beyond the nearer outer quartile, more than chance explains.
    """
    lower, usual, upper = quartiles
    known = values[~np.isnan(values)]
    if len(known) < FEWEST_OF_A_BATCH:
        return None
    median = float(np.median(known))
    if min(median, usual) <= 0 or max(median / usual, usual / median) < LEAST_FACTOR:
        return None
    beyond = int(np.count_nonzero(known > upper if median > usual else known < lower))
    if beyond <= len(known) / 2 or not are_too_few(len(known) - beyond, len(known), 0.75, BEYOND_DOUBT):
        return None
    return f"has a median of about {_two_digits(median)}, where training had about {_two_digits(usual)}"


def other_units(recipe: Recipe, rules: InputRules, new: NewCases, inputs: ModelInputs) -> dict[str, str]:
    """Return a phrase with the evidence for each input that seems to be in another unit, by the input's name."""
    quartiles = recipe.input_facts.quartiles if recipe.input_facts else {}
    phrases = {}
    for name, profile in recipe.profiles_by_input.items():
        count = new.outside_limits.get(name)
        if count and count.are_many:
            phrases[name] = f"has about {count.outside / count.total:.0%} of its values outside the model's limits"
        elif name in quartiles and rules.of(name).has_unit:
            phrase = moved_median(inputs.columns[profile.predictor], quartiles[name])
            if phrase:
                phrases[name] = phrase
    return phrases
