"""The made-up patients' other admissions and their diagnoses, and the tables that hold them."""

import numpy as np
import pandas as pd

from rankshift_assets.sources.mimic import codes
from rankshift_assets.sources.synthetic.courses import fatal_admissions, returns_to_icu, with_courses
from rankshift_assets.sources.synthetic.patients import Patients
from rankshift_assets.sources.synthetic.stays import hours

READMITTED_SHARE, SEEN_BEFORE_SHARE = 0.1, 0.15
OTHER_CODES = {9: "4019", 10: "I10"}
# Only some of the codes under these two prefixes are metastatic for SAPS-II, so one of those is written.
IN_FULL = {"199": "1990", "C80": "C800"}


def _another(stays: pd.DataFrame, offset: int, moved_by: np.ndarray) -> pd.DataFrame:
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
    later = _another(stays[seen_again], 1, hours(24 * 60))
    earlier = _another(stays[rng.random(len(stays)) < SEEN_BEFORE_SHARE], 2, -hours(24 * 90))
    coded = pd.concat([stays, later, earlier])
    admissions = pd.concat([coded, fatal_admissions(stays)])
    return {
        "hosp/patients": stays,
        "hosp/admissions": admissions,
        "hosp/services": admissions,
        "hosp/diagnoses_icd": _diagnoses(rng, coded, patients),
        "icu/icustays": pd.concat([stays, later, returns_to_icu(stays)]),
    }
