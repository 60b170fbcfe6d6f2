"""Builds MIMIC-IV's cohort and its subgroups.

A case is an adult's first ICU stay, if the stay is long enough, lies within one era, and can have the outcome.
"""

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
"""The label of each inclusion rule, by the column that says whether a stay meets it, in the order of application."""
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
"""The columns that a study's `include` conditions may use, with their descriptions for the manual.

None of these columns tells how the stay went on, so no condition can select cases by their outcome.
"""
KEYS = {"hosp/patients": "subject_id", "hosp/admissions": "hadm_id", "icu/icustays": "stay_id"}
"""The column that identifies a row, for each table in which that column must be unique."""
RACES = {"WHITE": "White", "PORTUGUESE": "White", "BLACK": "Black", "ASIAN": "Asian", "HISPANIC": "Hispanic or Latino"}
"""The subgroup for the first word of a recorded race. MIMIC-IV adds detail after it, as in "WHITE - BRAZILIAN"."""
NOT_STATED = ("UNKNOWN", "UNABLE", "PATIENT")
"""The first words of the values that record no race, such as "PATIENT DECLINED TO ANSWER"."""


def common_rules(era_rule: str, min_hours: float) -> dict[str, str]:
    """Return the label of each inclusion rule that applies whatever the outcome, by the rule's column."""
    skipped = () if era_rule == "anchor-year" else ("in_anchor_year",)
    return {column: label.format(hours=min_hours) for column, label in RULES.items() if column not in skipped}


def outcome_rules(outcome: OutcomeName, long_stay_days: float) -> dict[str, str]:
    """Return the label of each inclusion rule that the outcome adds, by the rule's column."""
    return {column: label.format(days=long_stay_days) for column, label in OUTCOMES[outcome].rules.items()}


def _load_small_tables(connection: Connection, release: Release) -> None:
    """Load the patients, admissions, ICU stays and services into DuckDB, and derive the table `deaths`."""
    load_table(connection, release, "hosp/services")
    for table, key in KEYS.items():
        load_table(connection, release, table)
        name = table.split("/")[1]
        ((surplus,),) = connection.sql(f"SELECT count(*) - count(DISTINCT {key}) FROM {name}").fetchall()
        if surplus:
            raise InputError(f"{paths_of(release, table)[0]}: {surplus} rows repeat a {key} or have none.")
    connection.execute(query("deaths"))


def _read_stays(connection: Connection, release: Release, eras: Eras, service_by_hour: int | None) -> pd.DataFrame:
    """Return every ICU stay, with its era and with the earliest and latest year that it may lie in.

    MIMIC-IV hides the true year, and gives a range of three years for each patient's anchor year. The columns `time`
    and `time_end` are that range, moved by the years from the anchor year to the stay.
    """
    _load_small_tables(connection, release)
    parameters = {"planned": list(PLANNED_ADMISSIONS), "service_by_hour": service_by_hour}
    stays = connection.execute(query("stays"), parameters).df()
    anchor_range = stays["anchor_year_group"].astype("str").str.extract(r"(\d{4})\D+(\d{4})").astype(float)
    years_from_anchor = stays["years_from_anchor"].astype(float)
    first = anchor_range[0] + years_from_anchor
    last = anchor_range[1] + years_from_anchor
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
    """Return the ICU stays that meet the built-in rules, the study's `include` conditions and the outcome's rules.

    An admission's first hospital service counts as unknown if it began `service_by_hour` hours or more into the stay.
    """
    without_death_date = [path for path in paths_of(release, "hosp/patients") if "dod" not in header(path)]
    if outcome == "death_30d" and without_death_date:
        raise InputError(
            f"{without_death_date[0]} lacks the column dod, which death_30d needs. Use the file as downloaded."
        )
    stays = _read_stays(connection, release, eras, service_by_hour)
    outcomes = connection.execute(query("outcomes"), {"long_stay_hours": 24 * long_stay_days}).df()
    stays = stays.merge(outcomes, on="case_id")
    stays = stays.assign(
        outcome=stays[outcome].astype("Int64"),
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
    admissions_with_service = connection.sql("SELECT hadm_id FROM services").df()["hadm_id"]
    if not cohort.cases["hadm_id"].isin(admissions_with_service).any():
        raise InputError(f"{paths_of(release, 'hosp/services')[0]} has no row for any stay of the cohort.")
    integer_types = dict.fromkeys(("patient_id", "hadm_id", "time", "time_end", "age"), "int64")
    return Cohort(cohort.cases.astype(integer_types), cohort.attrition)


def new_stays(
    connection: Connection,
    release: Release,
    min_hours: float,
    eras: Eras,
    include: list[tuple[str, str]],
    service_by_hour: int | None,
) -> tuple[pd.Series, pd.DataFrame]:
    """Return the ids of all ICU stays in the file's order, and a table of the stays that a model can score.

    Only the inclusion rules that need neither an outcome nor an era are applied, because a stay may still be going on.
    """
    stays = _read_stays(connection, release, eras, service_by_hour)
    too_short = (stays[["hours_in_icu", "hours_in_hospital"]] < min_hours).any(axis=1)
    has_valid_times = stays[["intime", "admittime"]].notna().all(axis=1) & stays["times_in_order"].fillna(True)
    is_adult = stays["age"].fillna(0) >= 18
    stays = stays[stays["is_first"] & has_valid_times & stays["alive_on_arrival"] & is_adult & ~too_short]
    for label, condition in include:
        if not stays.empty:
            stays = stays[evaluate_condition(stays[list(INCLUDE_COLUMNS)], label, condition)]
    if stays.empty:
        raise InputError("No stay of this release meets the study's rules.")
    all_ids = connection.sql("SELECT stay_id FROM icustays ORDER BY rowid").df()["stay_id"]
    return all_ids, stays.sort_values("case_id", ignore_index=True)


def subgroups(cohort: pd.DataFrame) -> pd.DataFrame:
    """Return each case's sex, age band, race and care unit, by which the report breaks down performance."""
    first_word = cohort["race"].astype("str").str.upper().str.extract(r"([A-Z]+)")[0]
    bands = pd.cut(cohort["age"], [18, 45, 65, 80, np.inf], right=False, labels=["18-44", "45-64", "65-79", "80+"])
    return pd.DataFrame(
        {
            "case_id": cohort["case_id"],
            "sex": cohort["sex"],
            "age band": bands.astype("str"),
            "race": first_word.map(RACES)
            .fillna("Other")
            .mask(first_word.isna() | first_word.isin(NOT_STATED), "Not stated"),
            "care unit": cohort["care_unit"],
        }
    )
