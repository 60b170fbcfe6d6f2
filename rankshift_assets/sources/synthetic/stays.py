"""Draws the synthetic patients' first ICU stays, including some that fail each of the cohort's inclusion rules."""

import numpy as np
import pandas as pd

from rankshift_assets.sources.mimic import items
from rankshift_assets.sources.synthetic.patients import Patients

EXCLUSION_SHARES = {
    "child": 0.004,
    "no outcome": 0.004,
    "no outtime": 0.004,
    "disorder": 0.004,
    "short": 0.1,
    "left early": 0.006,
}
"""The share of the stays that get each fault for which the cohort's inclusion rules exclude a stay."""
LATER_YEAR_SHARE = 0.12
"""The share of the stays that are drawn to lie some years after the patient's anchor year."""
RACES = {
    "WHITE": 0.6,
    "BLACK/AFRICAN AMERICAN": 0.12,
    "HISPANIC/LATINO - CUBAN": 0.06,
    "ASIAN - CHINESE": 0.05,
    "OTHER": 0.05,
    "UNKNOWN": 0.12,
}
UNITS = (
    "Medical Intensive Care Unit (MICU)",
    "Surgical Intensive Care Unit (SICU)",
    "Coronary Care Unit (CCU)",
    "Trauma SICU (TSICU)",
)


def hours(amount: np.ndarray | float) -> np.ndarray:
    """Convert a number of hours to a NumPy duration, rounded down to whole minutes."""
    return np.floor(np.asarray(amount) * 60).astype("timedelta64[m]").astype("timedelta64[s]")


def draw_stays(rng: np.random.Generator, patients: Patients, first_number: int) -> pd.DataFrame:
    """Return each patient's first ICU stay, with the columns of the tables patients, admissions, services and icustays.

    Ids are numbered from `first_number`. The column `fault` names the inclusion rule that a stay is made to fail, if
    any. The end times of the other stays are provisional, and `with_courses` replaces them.
    """
    count = len(patients.age)
    number = first_number + np.arange(count)
    fault_shares = EXCLUSION_SHARES | {"": 1 - sum(EXCLUSION_SHARES.values())}
    fault = rng.choice(list(fault_shares), count, p=list(fault_shares.values()))
    years_from_anchor = np.where(rng.random(count) < LATER_YEAR_SHARE, rng.integers(1, 5, count), 0)
    years_from_anchor = np.minimum(years_from_anchor, 3 * (len(items.ANCHOR_GROUPS) - 1 - patients.group))
    anchor_year = rng.integers(2110, 2190, count)
    intime = (anchor_year + years_from_anchor - 1970).astype("datetime64[Y]") + hours(
        rng.uniform(24 * 100, 24 * 300, count)
    )
    hours_in_icu = np.where(fault == "short", rng.uniform(3, 29.9, count), 30 + rng.gamma(1.5, 35, count))
    outtime = intime + hours(hours_in_icu)
    admittime = intime - hours(rng.exponential(10, count) - 0.5)
    dischtime = np.select(
        [fault == "disorder", fault == "left early"],
        [admittime - hours(3), intime + hours(26)],
        outtime + hours(rng.uniform(1, 150, count)),
    )
    emergency = ~patients.planned & (rng.random(count) < 0.7)
    surgical = patients.planned | (rng.random(count) < 0.2)
    starts, ends = np.array(items.ANCHOR_GROUPS)[patients.group].T
    anchor_age = np.where(fault == "child", 16, patients.age) - years_from_anchor
    unit = rng.choice(UNITS, count)
    return pd.DataFrame(
        {
            "fault": fault,
            "subject_id": 10_000_000 + number,
            "hadm_id": 20_000_000 + 3 * number,
            "stay_id": 30_000_000 + 3 * number,
            "gender": rng.choice(["F", "M"], count),
            "anchor_age": np.where(anchor_age > 89, 91, anchor_age),
            "anchor_year": anchor_year,
            "anchor_year_group": [f"{start} - {end}" for start, end in zip(starts, ends, strict=True)],
            "true_year": rng.integers(starts, ends + 1) + years_from_anchor,
            "admittime": admittime,
            "dischtime": dischtime,
            "admission_type": np.where(patients.planned, rng.choice(items.PLANNED_ADMISSIONS, count), "EW EMER."),
            "admission_location": np.where(
                emergency, "EMERGENCY ROOM", rng.choice(["TRANSFER FROM HOSPITAL", "PHYSICIAN REFERRAL"], count)
            ),
            "race": rng.choice(list(RACES), count, p=list(RACES.values())),
            "edregtime": pd.Series(admittime - hours(4)).where(emergency),
            "hospital_expire_flag": pd.Series(patients.died, dtype="Int64").mask(fault == "no outcome"),
            "transfertime": admittime,
            "curr_service": np.where(
                surgical, rng.choice(["SURG", "CSURG", "ORTHO"], count), rng.choice(["MED", "CMED"], count)
            ),
            "first_careunit": unit,
            "last_careunit": unit,
            "intime": intime,
            "outtime": pd.Series(outtime).mask(fault == "no outtime"),
            "los": pd.Series(hours_in_icu / 24).mask(fault == "no outtime"),
        }
    )
