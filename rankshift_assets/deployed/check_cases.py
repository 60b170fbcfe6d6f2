"""`check_cases.json`: made-up cases and their expected risks, with which anyone can check a model's installation."""

import json
from pathlib import Path

import numpy as np

from rankshift_assets.analysis.shift.batch_drift import TrainingProfile
from rankshift_assets.deployed.inputs import RISK, VALUES, ModelInputs, input_names
from rankshift_assets.deployed.recipe import CHECKS, Recipe
from rankshift_assets.deployed.runtime import as_feeds
from rankshift_assets.engine.results import to_json

TOLERANCE = 1e-5
"""The largest difference between two risks that still counts as the same risk."""
CASES = 16
SHARE_MISSING = 0.15
ABOUT = "Made-up cases, drawn from each predictor's usual range. None is a patient. null is a missing number."


def _draw_values(profile: TrainingProfile | None, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Draw one predictor's values from its usual range or its categories.

    The last case has a missing value, and the case before it has an extreme value or an unknown category.
    """
    missing = rng.random(shape) < SHARE_MISSING
    missing[0] = False
    missing[-1] = True
    if profile and profile.levels is not None:
        texts = rng.choice(np.array(profile.levels or [""], object), shape)
        texts[-2] = "(never seen)"
        return np.where(missing, "", texts)
    low, high = profile.usual if profile and profile.usual else (0, 1)
    numbers = low + (high - low) * rng.integers(0, 21, shape) / 20
    numbers[-2] = high + 2 * (high - low)
    return np.where(missing, np.nan, numbers).astype(np.float32).astype(float)


def made_up_cases(recipe: Recipe) -> ModelInputs:
    """Return random cases for checking a model. They are drawn from the recipe alone, and so reveal no patient."""
    rng = np.random.default_rng(0)
    profiles = {profile.predictor: profile for profile in recipe.profiles}
    columns = {name: _draw_values(profiles.get(name), (CASES,), rng) for name in recipe.columns}
    if not recipe.channels:
        return ModelInputs(columns)
    planes = [_draw_values(profiles.get(f"{name}_mean"), (CASES, recipe.window_hours), rng) for name in recipe.channels]
    return ModelInputs(columns, np.stack(planes, 2).astype(np.float32))


def write_checks(folder: Path, recipe: Recipe, cases: ModelInputs, risks: np.ndarray) -> None:
    feeds = as_feeds(cases, input_names(recipe.inputs))
    (folder / CHECKS).write_text(json.dumps(to_json({"about": ABOUT, "inputs": feeds, RISK: risks})) + "\n")


def read_checks(folder: Path, recipe: Recipe) -> tuple[ModelInputs, np.ndarray]:
    """Return the made-up cases in an export's `check_cases.json`, and the risks that the model must give them."""
    stored = json.loads((folder / CHECKS).read_bytes())
    feeds = stored["inputs"]
    risks = np.array(stored[RISK], float)
    columns = {name: np.full(len(risks), np.nan) for name in recipe.columns}
    for name, input_name in input_names(recipe.inputs).items():
        is_text = isinstance(feeds[input_name][0][0], str)
        columns[name] = np.array(feeds[input_name], object if is_text else float).ravel()
    hourly = np.array(feeds[VALUES], np.float32) if recipe.channels else None
    return ModelInputs(columns, hourly), risks
