"""The synthetic patients' characteristics, and the true model of their risk of death."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from rankshift_assets.sources.mimic.codes import CHARLSON

Shift = Literal["none", "prevalence", "concept", "reversal"]

ORGANS = ("circulation", "lungs", "kidneys", "liver", "brain", "inflammation", "salt", "blood")
GROUP_SHARES = np.array([0.22, 0.19, 0.19, 0.19, 0.21])
# How far the shift has gone in each anchor group.
DRIFT = np.array([0, 0, 0, 0.5, 1])
# Under the reversal most early patients are in the first group, and the rule turns with the fourth.
REVERSAL_SHARES = np.array([0.44, 0.06, 0.06, 0.22, 0.22])
FIRST_REVERSED = 3


@dataclass(frozen=True)
class Patients:
    """Synthetic patients. `organs` is each one's dysfunction in standard deviations; `trend` is the first day's."""

    age: np.ndarray
    organs: dict[str, np.ndarray]
    severity: np.ndarray
    trend: np.ndarray
    conditions: dict[str, np.ndarray]
    planned: np.ndarray
    group: np.ndarray
    died: np.ndarray


def _reversal_log_odds(late: np.ndarray, organs: dict[str, np.ndarray]) -> np.ndarray:
    """Return the log odds. Sodium that is far from normal, either way, is deadly early and a good sign late.

    Nothing in a patient's state tells the eras apart. If it did, an exported model could learn both rules, and hold.
    """
    far_from_normal = np.abs(organs["salt"]) > 0.9
    steady = 0.8 * organs["circulation"] + 0.6 * organs["lungs"] + 0.6 * organs["brain"]
    return steady + np.where(late, -0.3 - 4 * far_from_normal, -4 + 5.5 * far_from_normal)


def draw_patients(rng: np.random.Generator, count: int, shift: Shift) -> Patients:
    age = np.clip(rng.normal(64, 16, count), 18, 100).astype(int)
    severity, trend = rng.normal(size=(2, count))
    organs = {name: 0.5 * severity + np.sqrt(0.75) * rng.normal(size=count) for name in ORGANS}
    organs["salt"] = rng.normal(size=count)
    conditions = {name: rng.random(count) < expit(-2.4 + (age - 64) / 30) for name in CHARLSON}
    planned = rng.random(count) < expit(-1.7 - 0.4 * severity)
    group = rng.choice(len(GROUP_SHARES), count, p=REVERSAL_SHARES if shift == "reversal" else GROUP_SHARES)
    drift = DRIFT[group] * (shift == "concept")
    log_odds = (
        -3.7
        + 0.7 * drift
        + 0.025 * (age - 64)
        + (0.7 - 0.7 * drift) * organs["circulation"]
        + (0.2 + 0.8 * drift) * organs["lungs"]
        + 0.4 * organs["brain"]
        + 0.3 * organs["kidneys"]
        + 0.4 * organs["salt"] ** 2  # too little sodium kills, as does too much
        + (1.3 - 1.0 * drift) * ((organs["liver"] > 0.5) & (organs["kidneys"] > 0.5))
        + 0.7 * trend
        + 0.8 * conditions["metastatic"]
        + 0.4 * conditions["heart_failure"]
        - 0.7 * planned
    )
    if shift == "reversal":
        log_odds = _reversal_log_odds(group >= FIRST_REVERSED, organs)
        # Sodium varies enough to stand out from the noise of its test.
        organs["salt"] = 2.5 * organs["salt"]
    died = rng.random(count) < expit(log_odds)
    if shift == "prevalence":
        # The group depends on the outcome alone, so the dead and the living each look the same in every era.
        shares = GROUP_SHARES * (1 + 0.6 * DRIFT)
        group[died] = rng.choice(len(shares), died.sum(), p=shares / shares.sum())
    return Patients(age, organs, severity, trend, conditions, planned, group, died)
