"""The synthetic patients' admissions, diagnoses and later course: length of stay, death, and returns to the ICU.

The course has its own random generator, so it changes neither the default study's cohort nor its predictors.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from rankshift_assets.sources.mimic import codes
from rankshift_assets.sources.synthetic.patients import Patients
from rankshift_assets.sources.synthetic.stays import hours

SETTLED_HOURS = 30
# An admission ends before the patient's next one, which is 60 days on.
MAX_HOURS_IN_ICU = 24 * 35
MAX_HOURS_ON_WARD = 24 * 18
HOME_FROM_ICU_SHARE = 0.04
# Of deaths at home, those that are dated before the discharge. Of short stays, those that follow the patient's death.
MISDATED_SHARE = 0.03
DONOR_SHARE = 0.05
READMITTED_SHARE = 0.1
SEEN_BEFORE_SHARE = 0.15
OTHER_CODES = {9: "4019", 10: "I10"}
# Only some of the codes under these two prefixes are metastatic for SAPS-II, so one of those is written.
IN_FULL = {"199": "1990", "C80": "C800"}


def with_courses(
    rng: np.random.Generator, patients: Patients, stays: pd.DataFrame, seen_again: np.ndarray
) -> pd.DataFrame:
    """Return the stays with their final times. A stay that was drawn with a fault keeps those that it has.

    `returned_at` and `left_again_at` are the times of a second ICU stay, and `died_before` that of an organ donor's
    death. Those who are `seen_again` in a later admission do not die.
    """
    count = len(stays)
    organs = patients.organs
    died = patients.died
    age = patients.age - 64

    def happens(log_odds: np.ndarray) -> np.ndarray:
        return rng.random(count) < expit(log_odds)

    is_sound = (stays["fault"] == "").to_numpy()
    slowness = 0.5 * organs["lungs"] + 0.3 * organs["brain"] + 0.3 * patients.trend - 0.4 * patients.planned
    in_icu = np.minimum(SETTLED_HOURS + 1 + rng.lognormal(3.9 + slowness, 0.8), MAX_HOURS_IN_ICU)
    outtime = stays["intime"] + hours(in_icu)
    died_in_icu = died & happens(0.3 + 0.6 * organs["circulation"])
    ends_in_icu = died_in_icu | (~died & (rng.random(count) < HOME_FROM_ICU_SHARE))
    frailty = 0.02 * age + 0.6 * organs["kidneys"] + 0.5 * organs["lungs"] + 0.8 * patients.conditions["heart_failure"]
    returns = is_sound & ~ends_in_icu & happens(-2.6 + frailty + 1.5 * died)
    on_ward = np.minimum(3 + rng.gamma(2, 60, count), MAX_HOURS_ON_WARD)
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
    """Return the admissions in which the organ donors died, with no ICU stay."""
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
