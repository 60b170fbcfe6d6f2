"""The cohort: each adult's first ICU stay, long enough, and in one era."""

import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.keys.eras import Eras
from rankshift_assets.sources.cohort import Attrition, Cohort
from rankshift_assets.sources.mimic.files import Connection, load_table, query
from rankshift_assets.sources.mimic.items import ANCHOR_GROUPS, PLANNED_ADMISSIONS
from rankshift_assets.sources.release import Release

ADMISSION_FLAGS = ["planned_admission", "through_emergency", "from_other_hospital", "surgical_service"]
COLUMNS = [
    *("case_id", "patient_id", "outcome", "time", "era", "time_end", "period", "hadm_id", "intime", "admittime"),
    *("age", "sex", "race", "care_unit", *ADMISSION_FLAGS, "hours_before_icu", "flag_disagrees"),
]
RULES = {
    "is_first": "First ICU stay of the patient",
    "is_recorded": "Patient, admission and outcome on record",
    "has_times": "All times recorded",
    "times_in_order": "Times in order",
    "is_adult": "Aged 18 or more",
    "long_enough": "In the ICU for {hours:g} hours or more",
    "still_there": "Alive and in hospital at hour {hours:g}",
    "in_anchor_year": "Stay in the anchor year",
    "in_one_era": "Within one era",
}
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
    passes = stays.assign(
        is_adult=stays["age"] >= 18,
        long_enough=stays["hours_in_icu"] >= min_hours,
        still_there=stays["hours_in_hospital"] >= min_hours,
        in_anchor_year=stays["years_from_anchor"] == 0,
        in_one_era=stays["era"].notna(),
    )
    for column, rule in RULES.items():
        if column != "in_anchor_year" or era_rule == "anchor-year":
            rules.keep(rule.format(hours=min_hours), passes[column])
    cohort = rules.cohort(COLUMNS)
    whole = dict.fromkeys(("patient_id", "hadm_id", "time", "time_end", "age"), "int64")
    return Cohort(cohort.cases.astype(whole), cohort.attrition)
