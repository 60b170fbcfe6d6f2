"""How each stay goes on after its first 30 hours: its length, the place of death, and returns to the ICU.

It has a random generator of its own, and moves nothing that decides the default study's cohort or predictors.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from rankshift_assets.sources.synthetic.patients import Patients
from rankshift_assets.sources.synthetic.stays import hours

SETTLED_HOURS = 30
# An admission ends before the patient's next one, which is 60 days on.
MOST_HOURS_IN_ICU, MOST_HOURS_ON_WARD = 24 * 35, 24 * 18
HOME_FROM_ICU_SHARE = 0.04
# Of deaths at home, those that are dated before the discharge. Of short stays, those that follow the patient's death.
MISDATED_SHARE, DONOR_SHARE = 0.03, 0.05


def with_courses(
    rng: np.random.Generator, patients: Patients, stays: pd.DataFrame, seen_again: np.ndarray
) -> pd.DataFrame:
    """The stays with their final times. A stay that was drawn with a fault keeps those that it has.

    `returned_at` and `left_again_at` are the times of a second ICU stay, and `died_before` that of an organ donor's
    death. Those who are `seen_again` in a later admission do not die.
    """
    count, organs, died, age = len(stays), patients.organs, patients.died, patients.age - 64

    def happens(log_odds: np.ndarray) -> np.ndarray:
        return rng.random(count) < expit(log_odds)

    is_sound = (stays["fault"] == "").to_numpy()
    slowness = 0.5 * organs["lungs"] + 0.3 * organs["brain"] + 0.3 * patients.trend - 0.4 * patients.planned
    in_icu = np.minimum(SETTLED_HOURS + 1 + rng.lognormal(3.9 + slowness, 0.8), MOST_HOURS_IN_ICU)
    outtime = stays["intime"] + hours(in_icu)
    died_in_icu = died & happens(0.3 + 0.6 * organs["circulation"])
    ends_in_icu = died_in_icu | (~died & (rng.random(count) < HOME_FROM_ICU_SHARE))
    frailty = 0.02 * age + 0.6 * organs["kidneys"] + 0.5 * organs["lungs"] + 0.8 * patients.conditions["heart_failure"]
    returns = is_sound & ~ends_in_icu & happens(-2.6 + frailty + 1.5 * died)
    on_ward = np.minimum(3 + rng.gamma(2, 60, count), MOST_HOURS_ON_WARD)
    dischtime = outtime + hours(np.where(ends_in_icu, -rng.uniform(0, 0.9, count), on_ward))
    dischtime = dischtime.where(is_sound, stays["dischtime"])

    decline = 0.04 * age + 0.6 * patients.severity + 1.2 * patients.conditions["metastatic"]
    dies_at_home = ~died & ~seen_again & happens(-2.2 + decline)
    days_at_home = np.where(rng.random(count) < MISDATED_SHARE, -2, np.minimum(rng.lognormal(3.5, 1.3, count), 365))
    # Even a wrong date lies after the ICU admission.
    registered = np.maximum(dischtime + hours(24 * days_at_home), stays["intime"])
    is_donor = (stays["fault"] == "short") & ~died & ~seen_again & (rng.random(count) < DONOR_SHARE)
    died_before = (np.minimum(stays["admittime"], stays["intime"]) - hours(0.1)).where(is_donor)
    return stays.assign(
        outtime=outtime.where(is_sound, stays["outtime"]),
        los=stays["los"].mask(is_sound, (outtime - stays["intime"]) / pd.Timedelta(days=1)),
        dischtime=dischtime,
        deathtime=dischtime.where(died),
        dod=died_before.fillna(dischtime.where(died, registered.where(dies_at_home))).dt.strftime("%Y-%m-%d"),
        died_before=died_before,
        returned_at=(outtime + hours(0.3 * on_ward)).where(returns),
        left_again_at=(outtime + hours(0.8 * on_ward)).where(returns),
    )


def returns_to_icu(stays: pd.DataFrame) -> pd.DataFrame:
    back = stays[stays["returned_at"].notna()]
    days = (back["left_again_at"] - back["returned_at"]) / pd.Timedelta(days=1)
    return back.assign(stay_id=back["stay_id"] + 2, intime=back["returned_at"], outtime=back["left_again_at"], los=days)


def fatal_admissions(stays: pd.DataFrame) -> pd.DataFrame:
    """Those in which the organ donors died, with no ICU stay."""
    donors = stays[stays["died_before"].notna()]
    ended, began = donors["died_before"], donors["died_before"] - hours(20)
    return donors.assign(
        hadm_id=donors["hadm_id"] + 1,
        admittime=began,
        transfertime=began,
        edregtime=began.where(donors["edregtime"].notna()),
        dischtime=ended,
        deathtime=ended,
        hospital_expire_flag=1,
    )
