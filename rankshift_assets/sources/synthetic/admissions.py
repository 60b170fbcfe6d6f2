"""Draws the synthetic patients' admissions, diagnoses and later course: length of stay, death and ICU readmission.

The later course has its own random generator, so that it changes neither the default study's cohort nor its predictors.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from rankshift_assets.sources.mimic import codes
from rankshift_assets.sources.synthetic.patients import Patients
from rankshift_assets.sources.synthetic.stays import hours

SETTLED_HOURS = 30
"""The hours that an ICU stay must last to enter the default cohort.

Every synthetic stay lasts longer, except those that are generated to fail an inclusion rule.
"""
MAX_HOURS_IN_ICU = 24 * 35
"""The longest ICU stay. With the longest time on a ward, an admission ends before the next one, 60 days later."""
MAX_HOURS_ON_WARD = 24 * 18
HOME_FROM_ICU_SHARE = 0.04
"""The share of the survivors who are discharged straight from the ICU, with no time on a ward."""
MISDATED_SHARE = 0.03
"""The share of the deaths at home whose registered date wrongly lies before the discharge."""
DONOR_SHARE = 0.05
"""The share of the short stays that are an organ donor's, and so begin after the patient's recorded death."""
READMITTED_SHARE = 0.1
"""The share of the survivors who have a later hospital admission with an ICU stay."""
SEEN_BEFORE_SHARE = 0.15
"""The share of the patients who have an earlier hospital admission, which gives their comorbidities."""
OTHER_CODES = {9: "4019", 10: "I10"}
"""A diagnosis that is no Charlson comorbidity (hypertension), by ICD version. Every admission gets this code."""
IN_FULL = {"199": "1990", "C80": "C800"}
"""The full ICD code to write in place of each of two prefixes of metastatic cancer.

SAPS-II counts only some of the codes under these prefixes, and the codes here count for both SAPS-II and Charlson.
"""


def with_courses(
    rng: np.random.Generator, patients: Patients, stays: pd.DataFrame, seen_again: np.ndarray
) -> pd.DataFrame:
    """Return the stays with their final times of discharge and death. A stay with a planted fault keeps its times.

    The new columns `returned_at` and `left_again_at` are the times of a second ICU stay, and `died_before` is the time
    of an organ donor's death. The patients marked in `seen_again` have a later admission, and so do not die.
    """
    count = len(stays)
    organs = patients.organs
    died = patients.died
    centred_age = patients.age - 64

    def happens(log_odds: np.ndarray) -> np.ndarray:
        return rng.random(count) < expit(log_odds)

    is_faultless = (stays["fault"] == "").to_numpy()
    slowness = 0.5 * organs["lungs"] + 0.3 * organs["brain"] + 0.3 * patients.trend
    slowness = slowness - np.where(patients.planned, 0.4, 0)
    in_icu = np.minimum(SETTLED_HOURS + 1 + rng.lognormal(3.9 + slowness, 0.8), MAX_HOURS_IN_ICU)
    outtime = stays["intime"] + hours(in_icu)
    died_in_icu = died & happens(0.3 + 0.6 * organs["circulation"])
    ends_in_icu = died_in_icu | (~died & (rng.random(count) < HOME_FROM_ICU_SHARE))
    frailty = 0.02 * centred_age + 0.6 * organs["kidneys"] + 0.5 * organs["lungs"]
    frailty = frailty + np.where(patients.conditions["heart_failure"], 0.8, 0)
    returns = is_faultless & ~ends_in_icu & happens(-2.6 + frailty + np.where(died, 1.5, 0))
    on_ward = np.minimum(3 + rng.gamma(2, 60, count), MAX_HOURS_ON_WARD)
    dischtime = outtime + hours(np.where(ends_in_icu, -rng.uniform(0, 0.9, count), on_ward))
    dischtime = dischtime.where(is_faultless, stays["dischtime"])

    decline = 0.04 * centred_age + 0.6 * patients.severity + np.where(patients.conditions["metastatic"], 1.2, 0)
    dies_at_home = ~died & ~seen_again & happens(-2.2 + decline)
    days_at_home = np.where(rng.random(count) < MISDATED_SHARE, -2, np.minimum(rng.lognormal(3.5, 1.3, count), 365))
    # Keep even a misdated death after the ICU admission, so that the stay remains in the default cohort.
    registered = np.maximum(dischtime + hours(24 * days_at_home), stays["intime"])
    is_donor = (stays["fault"] == "short") & ~died & ~seen_again & (rng.random(count) < DONOR_SHARE)
    died_before = (np.minimum(stays["admittime"], stays["intime"]) - hours(0.1)).where(is_donor)
    date_of_death = died_before.fillna(dischtime.where(died, registered.where(dies_at_home)))
    return stays.assign(
        outtime=outtime.where(is_faultless, stays["outtime"]),
        los=stays["los"].mask(is_faultless, (outtime - stays["intime"]) / pd.Timedelta(days=1)),
        dischtime=dischtime,
        deathtime=dischtime.where(died),
        dod=date_of_death.dt.strftime("%Y-%m-%d"),
        died_before=died_before,
        returned_at=(outtime + hours(0.3 * on_ward)).where(returns),
        left_again_at=(outtime + hours(0.8 * on_ward)).where(returns),
    )


def returns_to_icu(stays: pd.DataFrame) -> pd.DataFrame:
    """Return the second ICU stays of the patients who come back to the ICU within the same hospital admission."""
    back = stays[stays["returned_at"].notna()]
    days = (back["left_again_at"] - back["returned_at"]) / pd.Timedelta(days=1)
    return back.assign(stay_id=back["stay_id"] + 2, intime=back["returned_at"], outtime=back["left_again_at"], los=days)


def fatal_admissions(stays: pd.DataFrame) -> pd.DataFrame:
    """Return the earlier hospital admission in which each organ donor died. These admissions have no ICU stay."""
    donors = stays[stays["died_before"].notna()]
    ended = donors["died_before"]
    began = donors["died_before"] - hours(20)
    return donors.assign(
        hadm_id=donors["hadm_id"] + 1,
        admittime=began,
        transfertime=began,
        edregtime=began.where(donors["edregtime"].notna()),
        dischtime=ended,
        deathtime=ended,
        hospital_expire_flag=1,
    )


def _shifted_admissions(stays: pd.DataFrame, offset: int, moved_by: np.ndarray) -> pd.DataFrame:
    """Return further admissions as copies of `stays`, with no death, times moved by `moved_by` and ids by `offset`."""
    times = ["admittime", "dischtime", "edregtime", "transfertime", "intime", "outtime"]
    moved = {name: stays[name] + moved_by for name in times}
    return stays.assign(
        **moved,
        hadm_id=stays["hadm_id"] + offset,
        stay_id=stays["stay_id"] + offset,
        deathtime=stays["deathtime"].mask(stays["deathtime"].notna()),
        hospital_expire_flag=0,
    )


def _diagnoses(rng: np.random.Generator, admissions: pd.DataFrame, patients: Patients) -> pd.DataFrame:
    """Return the rows of `diagnoses_icd`: for each admission, a random code for each of the patient's comorbidities."""
    # ICD-10 came in during 2015.
    versions = np.where(admissions["true_year"] + rng.random(len(admissions)) < 2015.75, 9, 10)
    rows = admissions[["subject_id", "hadm_id"]].assign(icd_version=versions)
    parts = [rows.assign(icd_code=rows["icd_version"].map(OTHER_CODES))]
    for name, lists in codes.CHARLSON.items():
        for version, entries in zip((9, 10), lists, strict=True):
            coded = rows[patients.conditions[name][rows.index] & (versions == version)]
            parts.append(coded.assign(icd_code=rng.choice(codes.expand(entries), len(coded))))
    diagnoses = pd.concat(parts).sort_values("hadm_id", kind="stable")
    diagnoses["icd_code"] = diagnoses["icd_code"].replace(IN_FULL)
    return diagnoses.assign(seq_num=diagnoses.groupby("hadm_id").cumcount() + 1)


def small_tables(
    rng: np.random.Generator, course_rng: np.random.Generator, patients: Patients, stays: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Return the rows of the tables of patients, admissions, services, diagnoses and ICU stays, by table name."""
    seen_again = ~patients.died & (rng.random(len(stays)) < READMITTED_SHARE)
    stays = with_courses(course_rng, patients, stays, seen_again)
    later = _shifted_admissions(stays[seen_again], 1, hours(24 * 60))
    earlier = _shifted_admissions(stays[rng.random(len(stays)) < SEEN_BEFORE_SHARE], 2, -hours(24 * 90))
    coded = pd.concat([stays, later, earlier])
    admissions = pd.concat([coded, fatal_admissions(stays)])
    return {
        "hosp/patients": stays,
        "hosp/admissions": admissions,
        "hosp/services": admissions,
        "hosp/diagnoses_icd": _diagnoses(rng, coded, patients),
        "icu/icustays": pd.concat([stays, later, returns_to_icu(stays)]),
    }
