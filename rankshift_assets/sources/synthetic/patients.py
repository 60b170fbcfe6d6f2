"""The synthetic patients' characteristics, and the true model of their risk of death."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from rankshift_assets.sources.mimic.codes import CHARLSON

Shift = Literal["none", "prevalence", "concept", "reversal"]
"""How later patients differ from earlier ones: not at all, in prevalence, in the predictors' effects, or by a reversal.

Under `reversal`, the effect of an abnormal sodium changes its sign.
"""

ORGANS = ("circulation", "lungs", "kidneys", "liver", "brain", "inflammation", "salt", "blood")
GROUP_SHARES = np.array([0.22, 0.19, 0.19, 0.19, 0.21])
"""The share of the patients in each of MIMIC-IV's five groups of three years, from the earliest."""
DRIFT = np.array([0, 0, 0, 0.5, 1])
"""The strength of the simulated data set shift in each of MIMIC-IV's five three-year periods, earliest first.

A value of 0 means no shift, and 1 the full shift.
"""
REVERSAL_SHARES = np.array([0.44, 0.06, 0.06, 0.22, 0.22])
"""The share of the patients in each group of years under the `reversal` shift."""
FIRST_REVERSED = 3
"""The index of the first group of years in which the `reversal` shift has turned the effect of sodium around."""


@dataclass(frozen=True)
class Patients:
    """A batch of synthetic patients, as arrays with one entry for each patient."""

    age: np.ndarray
    organs: dict[str, np.ndarray]
    """The dysfunction of each organ system, in standard deviations, by the system's name."""
    severity: np.ndarray
    trend: np.ndarray
    """How fast circulation and lungs worsen during the first day, in standard deviations."""
    conditions: dict[str, np.ndarray]
    planned: np.ndarray
    group: np.ndarray
    """The index of the patient's group of three years, from 0 for the earliest."""
    died: np.ndarray


def _reversal_log_odds(late: np.ndarray, organs: dict[str, np.ndarray]) -> np.ndarray:
    """Return the log odds of death where an abnormal sodium raises the risk early, and lowers it in `late` patients.

    No predictor tells early patients from late ones. Otherwise a model trained on both could learn both rules.
    """
    far_from_normal = np.abs(organs["salt"]) > 0.9
    steady = 0.8 * organs["circulation"] + 0.6 * organs["lungs"] + 0.6 * organs["brain"]
    late_log_odds = -0.3 - np.where(far_from_normal, 4, 0)
    early_log_odds = -4 + np.where(far_from_normal, 5.5, 0)
    return steady + np.where(late, late_log_odds, early_log_odds)


def draw_patients(rng: np.random.Generator, count: int, shift: Shift) -> Patients:
    """Draw `count` patients, and whether each dies in hospital. `shift` says how the later patients differ."""
    age = np.clip(rng.normal(64, 16, count), 18, 100).astype(int)
    severity, trend = rng.normal(size=(2, count))
    organs = {name: 0.5 * severity + np.sqrt(0.75) * rng.normal(size=count) for name in ORGANS}
    organs["salt"] = rng.normal(size=count)
    conditions = {name: rng.random(count) < expit(-2.4 + (age - 64) / 30) for name in CHARLSON}
    planned = rng.random(count) < expit(-1.7 - 0.4 * severity)
    group = rng.choice(len(GROUP_SHARES), count, p=REVERSAL_SHARES if shift == "reversal" else GROUP_SHARES)
    drift = DRIFT[group] if shift == "concept" else np.zeros(count)
    liver_and_kidneys_fail = (organs["liver"] > 0.5) & (organs["kidneys"] > 0.5)
    log_odds = (
        -3.7
        + 0.7 * drift
        + 0.025 * (age - 64)
        + (0.7 - 0.7 * drift) * organs["circulation"]
        + (0.2 + 0.8 * drift) * organs["lungs"]
        + 0.4 * organs["brain"]
        + 0.3 * organs["kidneys"]
        + 0.4 * organs["salt"] ** 2  # Both a low and a high sodium raise the risk.
        + np.where(liver_and_kidneys_fail, 1.3 - 1.0 * drift, 0)
        + 0.7 * trend
        + np.where(conditions["metastatic"], 0.8, 0)
        + np.where(conditions["heart_failure"], 0.4, 0)
        - np.where(planned, 0.7, 0)
    )
    if shift == "reversal":
        log_odds = _reversal_log_odds(group >= FIRST_REVERSED, organs)
        # Widen the spread of sodium, so that an abnormal value stands out from the noise of its measurement.
        organs["salt"] = 2.5 * organs["salt"]
    died = rng.random(count) < expit(log_odds)
    if shift == "prevalence":
        # Move deaths towards the later years at random. The prevalence then rises, while the patients with each
        # outcome look the same in every era.
        shares = GROUP_SHARES * (1 + 0.6 * DRIFT)
        group[died] = rng.choice(len(shares), died.sum(), p=shares / shares.sum())
    return Patients(age, organs, severity, trend, conditions, planned, group, died)
