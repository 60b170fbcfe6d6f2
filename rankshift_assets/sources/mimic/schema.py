"""The tables of MIMIC-IV that are read, with the columns that are used and their DuckDB types."""

_ID = "BIGINT"
_INT = "INTEGER"
_TIME = "TIMESTAMP"
_TEXT = "VARCHAR"
_NUMBER = "DOUBLE"
_EVENT = {"itemid": _INT, "charttime": _TIME, "storetime": _TIME}

TABLES = {
    "hosp/patients": {
        "subject_id": _ID,
        "gender": _TEXT,
        "anchor_age": _INT,
        "anchor_year": _INT,
        "anchor_year_group": _TEXT,
        "dod": "DATE",
    },
    "hosp/admissions": {
        "subject_id": _ID,
        "hadm_id": _ID,
        "admittime": _TIME,
        "dischtime": _TIME,
        "deathtime": _TIME,
        "admission_type": _TEXT,
        "admission_location": _TEXT,
        "insurance": _TEXT,
        "marital_status": _TEXT,
        "race": _TEXT,
        "edregtime": _TIME,
        "hospital_expire_flag": _INT,
    },
    "hosp/diagnoses_icd": {"subject_id": _ID, "hadm_id": _ID, "icd_code": _TEXT, "icd_version": _INT},
    "hosp/services": {"hadm_id": _ID, "transfertime": _TIME, "curr_service": _TEXT},
    "hosp/d_labitems": {"itemid": _INT, "label": _TEXT},
    "hosp/labevents": {
        "subject_id": _ID,
        "specimen_id": _ID,
        **_EVENT,
        "value": _TEXT,
        "valuenum": _NUMBER,
        "comments": _TEXT,
    },
    "icu/icustays": {
        "subject_id": _ID,
        "hadm_id": _ID,
        "stay_id": _ID,
        "first_careunit": _TEXT,
        "intime": _TIME,
        "outtime": _TIME,
    },
    "icu/chartevents": {"stay_id": _ID, **_EVENT, "value": _TEXT, "valuenum": _NUMBER},
    "icu/outputevents": {"stay_id": _ID, **_EVENT, "value": _NUMBER},
    "icu/inputevents": {
        "stay_id": _ID,
        "itemid": _INT,
        "starttime": _TIME,
        "endtime": _TIME,
        "storetime": _TIME,
        "rate": _NUMBER,
        "rateuom": _TEXT,
        "patientweight": _NUMBER,
    },
}
OPTIONAL = {"dod", "comments", "insurance", "marital_status"}
"""The columns that a copy of MIMIC-IV may lack. An absent one is read as all null."""

SYNTHETIC_MARKER = "SYNTHETIC.json"
"""The name of the file that marks a release as synthetic, and says how it was generated."""
