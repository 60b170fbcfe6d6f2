"""The cohort: each adult's first ICU stay, long enough, and in one era."""

import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.interface import Attrition, Cohort
from rankshift_assets.sources.mimic.files import Connection, load_table, query
from rankshift_assets.sources.mimic.items import ANCHOR_GROUPS, PLANNED_ADMISSIONS
from rankshift_assets.sources.release import Release
from rankshift_assets.study import Eras

ADMISSION_FLAGS = ["planned_admission", "through_emergency", "from_other_hospital", "surgical_service"]
COLUMNS = [
    *("case_id", "patient_id", "outcome", "time", "era", "time_end", "period", "hadm_id", "intime", "admittime"),
    *("age", "sex", "race", "care_unit", *ADMISSION_FLAGS, "hours_before_icu", "flag_disagrees"),
]
KEYS = {"hosp/patients": "subject_id", "hosp/admissions": "hadm_id", "icu/icustays": "stay_id"}


def _read_stays(connection: Connection, release: Release) -> pd.DataFrame:
    load_table(connection, release, "hosp/services")
    for table, key in KEYS.items():
        load_table(connection, release, table)
        surplus = connection.sql(f"SELECT count(*) - count(DISTINCT {key}) FROM {table.split('/')[1]}").fetchall()[0][0]
        if surplus:
            raise InputError(f"{release.files[table].path}: {surplus} rows repeat a {key} or have none.")
    return connection.execute(query("stays"), {"planned": list(PLANNED_ADMISSIONS)}).df()


def _place_in_time(stays: pd.DataFrame, eras: Eras) -> pd.DataFrame:
    """A stay lies between `time` and `time_end`: its anchor group, moved by the years since the anchor year."""
    group = stays["anchor_year_group"].astype("str").str.extract(r"(\d{4})\D+(\d{4})").astype(float)
    first, last = (group[end] + stays["years_from_anchor"].astype(float) for end in (0, 1))
    era = pd.Series(None, stays.index, dtype="str")
    for name, (low, high) in eras:
        era[(first >= low) & (last <= high)] = name
    period = first.where(first.isin([start for start, _ in ANCHOR_GROUPS]))
    return stays.assign(time=first.astype("Int64"), time_end=last.astype("Int64"), era=era, period=period)


def build_cohort(connection: Connection, release: Release, *, era_rule: str, min_hours: float, eras: Eras) -> Cohort:
    stays = _place_in_time(_read_stays(connection, release), eras)
    rules = Attrition("ICU stays", stays)
    rules.keep("First ICU stay of the patient", stays["is_first"])
    rules.keep("Patient, admission and outcome on record", stays["is_recorded"])
    rules.keep("All times recorded", stays["has_times"])
    rules.keep("Times in order", stays["times_in_order"])
    rules.keep("Aged 18 or more", stays["age"] >= 18)
    rules.keep(f"In the ICU for {min_hours:g} hours or more", stays["hours_in_icu"] >= min_hours)
    rules.keep(f"Alive and in hospital at hour {min_hours:g}", stays["hours_in_hospital"] >= min_hours)
    if era_rule == "anchor-year":
        rules.keep("Stay in the anchor year", stays["years_from_anchor"] == 0)
    rules.keep("Within one era", stays["era"].notna())
    cohort = rules.cohort(COLUMNS)
    whole = dict.fromkeys(("patient_id", "hadm_id", "time", "time_end", "age"), "int64")
    return Cohort(cohort.cases.astype(whole), cohort.attrition)
