"""The cohort and its subgroups: each adult's first ICU stay, long enough, in one era, and at risk of the outcome."""

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cohort import Attrition, Cohort
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.expressions import evaluate_condition
from rankshift_assets.sources.mimic.files import Connection, header, load_table, paths_of, query
from rankshift_assets.sources.mimic.items import ANCHOR_GROUPS, PLANNED_ADMISSIONS
from rankshift_assets.sources.mimic.outcomes import OUTCOMES, OutcomeName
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
    "alive_on_arrival": "No death on record before the stay",
    "is_adult": "Aged 18 or more",
    "long_enough": "In the ICU for {hours:g} hours or more",
    "still_there": "Alive and in hospital at hour {hours:g}",
    "in_anchor_year": "Stay in the anchor year",
    "in_one_era": "Within one era",
}
# Nothing here tells how the stay went on, so that no condition can pick cases by their outcome.
INCLUDE_COLUMNS = {
    "age": "Years, at the stay. MIMIC-IV gives 91 for all over 89",
    "sex": "'F' or 'M'",
    "race": "As in `admissions`, such as 'BLACK/AFRICAN AMERICAN'",
    "care_unit": "`first_careunit`, such as 'Medical Intensive Care Unit (MICU)'",
    "admission_type": "As in `admissions`, such as 'EW EMER.'",
    "admission_location": "As in `admissions`, such as 'EMERGENCY ROOM'",
    "service": "The admission's first, such as 'MED' or 'CSURG'",
    **dict.fromkeys(ADMISSION_FLAGS, "True or false, as the predictor"),
    "hours_before_icu": "As the predictor",
    "time": "The first of the three years in which the stay may lie",
    "era": "'train', 'validation' or 'test'",
    "patient_id": "`subject_id`",
    "hadm_id": "As in `admissions`",
    "case_id": "`stay_id`",
}
KEYS = {"hosp/patients": "subject_id", "hosp/admissions": "hadm_id", "icu/icustays": "stay_id"}
# MIMIC-IV refines these after a dash or a slash, as in "WHITE - BRAZILIAN".
RACES = {"WHITE": "White", "PORTUGUESE": "White", "BLACK": "Black", "ASIAN": "Asian", "HISPANIC": "Hispanic or Latino"}
NOT_STATED = ("UNKNOWN", "UNABLE", "PATIENT")


def common_rules(era_rule: str, min_hours: float) -> dict[str, str]:
    """Return the label of each rule that holds for every outcome, by its column."""
    skipped = () if era_rule == "anchor-year" else ("in_anchor_year",)
    return {column: label.format(hours=min_hours) for column, label in RULES.items() if column not in skipped}


def outcome_rules(outcome: OutcomeName, long_stay_days: float) -> dict[str, str]:
    return {column: label.format(days=long_stay_days) for column, label in OUTCOMES[outcome].rules.items()}


def _load_small_tables(connection: Connection, release: Release) -> None:
    load_table(connection, release, "hosp/services")
    for table, key in KEYS.items():
        load_table(connection, release, table)
        surplus = connection.sql(f"SELECT count(*) - count(DISTINCT {key}) FROM {table.split('/')[1]}").fetchall()[0][0]
        if surplus:
            raise InputError(f"{paths_of(release, table)[0]}: {surplus} rows repeat a {key} or have none.")
    connection.execute(query("deaths"))


def _read_stays(connection: Connection, release: Release, eras: Eras, service_by_hour: int | None) -> pd.DataFrame:
    """Return every ICU stay. It lies between `time` and `time_end`: its anchor group, moved to the stay's year."""
    _load_small_tables(connection, release)
    parameters = {"planned": list(PLANNED_ADMISSIONS), "service_by_hour": service_by_hour}
    stays = connection.execute(query("stays"), parameters).df()
    group = stays["anchor_year_group"].astype("str").str.extract(r"(\d{4})\D+(\d{4})").astype(float)
    first, last = (group[end] + stays["years_from_anchor"].astype(float) for end in (0, 1))
    era = pd.Series(None, stays.index, dtype="str")
    for name, (low, high) in eras.spans.items():
        era[(first >= low) & (last <= high)] = name
    period = first.where(first.isin([start for start, _ in ANCHOR_GROUPS]))
    return stays.assign(time=first.astype("Int64"), time_end=last.astype("Int64"), era=era, period=period)


def build_cohort(
    connection: Connection,
    release: Release,
    *,
    era_rule: str,
    min_hours: float,
    eras: Eras,
    outcome: OutcomeName,
    long_stay_days: float,
    include: list[tuple[str, str]],
    service_by_hour: int | None,
) -> Cohort:
    """Apply the cohort's rules. A first service that began at or after `service_by_hour` counts as unknown."""
    undated = [path for path in paths_of(release, "hosp/patients") if "dod" not in header(path)]
    if outcome == "death_30d" and undated:
        raise InputError(f"{undated[0]} lacks the column dod, which death_30d needs. Use the file as downloaded.")
    stays = _read_stays(connection, release, eras, service_by_hour)
    course = connection.execute(query("outcomes"), {"long_stay_hours": 24 * long_stay_days}).df()
    stays = stays.merge(course, on="case_id").assign(outcome=lambda rows: rows[outcome].astype("Int64"))
    stays = stays.assign(
        is_adult=stays["age"] >= 18,
        long_enough=stays["hours_in_icu"] >= min_hours,
        still_there=stays["hours_in_hospital"] >= min_hours,
        in_anchor_year=stays["years_from_anchor"] == 0,
        in_one_era=stays["era"].notna(),
    )
    rules = Attrition("ICU stays", stays)
    for column, label in common_rules(era_rule, min_hours).items():
        rules.keep(label, stays[column])
    for label, condition in include:
        if not rules.cases.empty:
            rules.keep(label, evaluate_condition(rules.cases[list(INCLUDE_COLUMNS)], label, condition))
    for column, label in outcome_rules(outcome, long_stay_days).items():
        rules.keep(label, stays[column])
    cohort = rules.cohort(COLUMNS)
    if not cohort.cases["hadm_id"].isin(connection.sql("SELECT hadm_id FROM services").df()["hadm_id"]).any():
        raise InputError(f"{paths_of(release, 'hosp/services')[0]} has no row for any stay of the cohort.")
    whole = dict.fromkeys(("patient_id", "hadm_id", "time", "time_end", "age"), "int64")
    return Cohort(cohort.cases.astype(whole), cohort.attrition)


def new_stays(
    connection: Connection,
    release: Release,
    min_hours: float,
    eras: Eras,
    include: list[tuple[str, str]],
    service_by_hour: int | None,
) -> tuple[pd.Series, pd.DataFrame]:
    """Return every stay's id, and the stays that meet the rules which need no outcome and no era.

    A stay may be under way.
    """
    stays = _read_stays(connection, release, eras, service_by_hour)
    too_short = (stays[["hours_in_icu", "hours_in_hospital"]] < min_hours).any(axis=1)
    is_placed = stays[["intime", "admittime"]].notna().all(axis=1) & stays["times_in_order"].fillna(True)
    stays = stays[
        stays["is_first"] & is_placed & stays["alive_on_arrival"] & (stays["age"].fillna(0) >= 18) & ~too_short
    ]
    for label, condition in include:
        stays = stays[evaluate_condition(stays[list(INCLUDE_COLUMNS)], label, condition)] if len(stays) else stays
    if stays.empty:
        raise InputError("No stay of this release meets the study's rules.")
    every = connection.sql("SELECT stay_id FROM icustays ORDER BY rowid").df()["stay_id"]
    return every, stays.sort_values("case_id", ignore_index=True)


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
