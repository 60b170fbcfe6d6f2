"""Sex, age band, race and care unit."""

import numpy as np
import pandas as pd

# MIMIC-IV refines these after a dash or a slash, as in "WHITE - BRAZILIAN".
RACES = {"WHITE": "White", "PORTUGUESE": "White", "BLACK": "Black", "ASIAN": "Asian", "HISPANIC": "Hispanic or Latino"}
NOT_STATED = ("UNKNOWN", "UNABLE", "PATIENT")


def subgroups(cohort: pd.DataFrame) -> pd.DataFrame:
    word = cohort["race"].astype("str").str.upper().str.extract(r"([A-Z]+)")[0]
    bands = pd.cut(cohort["age"], [18, 45, 65, 80, np.inf], right=False, labels=["18-44", "45-64", "65-79", "80+"])
    return pd.DataFrame(
        {
            "case_id": cohort["case_id"],
            "sex": cohort["sex"],
            "age band": bands.astype("str"),
            "race": word.map(RACES).fillna("Other").mask(word.isna() | word.isin(NOT_STATED), "Not stated"),
            "care unit": cohort["care_unit"],
        }
    )
