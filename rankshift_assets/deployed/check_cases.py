"""`check_cases.json`: made-up cases with their risks, by which anyone can check an installation."""

import json
from pathlib import Path

import numpy as np

from rankshift_assets.analysis.shift.batch_drift import TrainingProfile
from rankshift_assets.deployed.inputs import RISK, VALUES, ModelInputs, input_names
from rankshift_assets.deployed.recipe import CHECKS, Recipe
from rankshift_assets.deployed.runtime import as_feeds
from rankshift_assets.engine.results import to_json

TOLERANCE = 1e-5
CASES = 16
SHARE_MISSING = 0.15
ABOUT = "Made-up cases, drawn from each predictor's usual range. None is a patient. null is a missing number."


def _drawn(profile: TrainingProfile | None, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Draw values of one predictor. The last case has none, and the one before it has an odd one."""
    missing = rng.random(shape) < SHARE_MISSING
    missing[0] = False
    missing[-1] = True
    if profile and profile.levels is not None:
        texts = rng.choice(np.array(profile.levels or [""], object), shape)
        texts[-2] = "(never seen)"
        return np.where(missing, "", texts)
    low, high = (profile and profile.usual) or (0, 1)
    numbers = low + (high - low) * rng.integers(0, 21, shape) / 20
    numbers[-2] = high + 2 * (high - low)
    return np.where(missing, np.nan, numbers).astype(np.float32).astype(float)


def made_up_cases(recipe: Recipe) -> ModelInputs:
    """Return cases that are drawn from the recipe alone, so that they tell nothing more of the patients."""
    rng = np.random.default_rng(0)
    profiles = {each.predictor: each for each in recipe.profiles}
    columns = {name: _drawn(profiles.get(name), (CASES,), rng) for name in recipe.columns}
    if not recipe.channels:
        return ModelInputs(columns)
    planes = [_drawn(profiles.get(f"{name}_mean"), (CASES, recipe.window_hours), rng) for name in recipe.channels]
    return ModelInputs(columns, np.stack(planes, 2).astype(np.float32))


def write_checks(folder: Path, recipe: Recipe, cases: ModelInputs, risks: np.ndarray) -> None:
    feeds = as_feeds(cases, input_names(recipe.inputs))
    (folder / CHECKS).write_text(json.dumps(to_json({"about": ABOUT, "inputs": feeds, RISK: risks})) + "\n")


def read_checks(folder: Path, recipe: Recipe) -> tuple[ModelInputs, np.ndarray]:
    stored = json.loads((folder / CHECKS).read_bytes())
    feeds = stored["inputs"]
    risks = np.array(stored[RISK], float)
    columns = {name: np.full(len(risks), np.nan) for name in recipe.columns}
    for name, in_file in input_names(recipe.inputs).items():
        columns[name] = np.array(feeds[in_file], object if isinstance(feeds[in_file][0][0], str) else float).ravel()
    return ModelInputs(columns, np.array(feeds[VALUES], np.float32) if recipe.channels else None), risks
