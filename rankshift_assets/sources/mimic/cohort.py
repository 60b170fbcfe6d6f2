"""Builds MIMIC-IV's cohort and its subgroups.

A case is an adult's first ICU stay, if the stay is long enough, lies within one era, and can have the outcome.
"""

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cohort import Attrition, Cohort
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.mimic import coverage
from rankshift_assets.sources.mimic.conditions import ADMISSION_FLAGS, INCLUDE_COLUMNS, StayColumns, is_met
from rankshift_assets.sources.mimic.files import Connection, header, load_table, paths_of, query
from rankshift_assets.sources.mimic.items import ANCHOR_GROUPS, PLANNED_ADMISSIONS
from rankshift_assets.sources.mimic.outcomes import ColumnOutcome, OutcomeName, in_words
from rankshift_assets.sources.release import Release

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
"""The wording of each built-in inclusion rule for ICU stays, in the order in which the rules are applied.

Each key names the boolean column that says whether a stay meets the rule.
"""
KEYS = {"hosp/patients": "subject_id", "hosp/admissions": "hadm_id", "icu/icustays": "stay_id"}
"""The column that identifies a row, for each table in which that column must be unique."""
RACES = {"WHITE": "White", "PORTUGUESE": "White", "BLACK": "Black", "ASIAN": "Asian", "HISPANIC": "Hispanic or Latino"}
"""The subgroup for the first word of a recorded race. MIMIC-IV adds detail after it, as in "WHITE - BRAZILIAN"."""
NOT_STATED = ("UNKNOWN", "UNABLE", "PATIENT")
"""The first words of the values that record no race, such as "PATIENT DECLINED TO ANSWER"."""


def common_rules(era_rule: str, min_hours: float) -> dict[str, str]:
    """Return the wording of the built-in inclusion rules that do not depend on the outcome, such as "Aged 18 or more".

    Each key names the boolean column that says whether a stay meets the rule.
    """
    skipped = () if era_rule == "anchor-year" else ("in_anchor_year",)
    return {column: label.format(hours=min_hours) for column, label in RULES.items() if column not in skipped}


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


def _era_of(first_year: pd.Series, last_year: pd.Series, eras: Eras) -> pd.Series:
    """Return the era that holds each span of years, or a missing value if no era holds the whole span."""
    era = pd.Series(None, first_year.index, dtype="str")
    for name, (low, high) in eras.spans.items():
        era[(first_year >= low) & (last_year <= high)] = name
    return era


def read_stays(connection: Connection, release: Release, eras: Eras, service_by_hour: int | None) -> pd.DataFrame:
    """Return every ICU stay, with its era and with the earliest and latest year that it may lie in.

    MIMIC-IV hides the true year, and gives a range of three years for each patient's anchor year. The columns `time`
    and `time_end` are that range, moved by the years from the anchor year to the stay. `anchor_era` is the era of the
    range as it is given.
    """
    _load_small_tables(connection, release)
    parameters = {"planned": list(PLANNED_ADMISSIONS), "service_by_hour": service_by_hour}
    stays = connection.execute(query("stays"), parameters).df()
    anchor_range = stays["anchor_year_group"].astype("str").str.extract(r"(\d{4})\D+(\d{4})").astype(float)
    years_from_anchor = stays["years_from_anchor"].astype(float)
    first = anchor_range[0] + years_from_anchor
    last = anchor_range[1] + years_from_anchor
    period = first.where(first.isin([start for start, _ in ANCHOR_GROUPS]))
    return stays.assign(
        time=first.astype("Int64"),
        time_end=last.astype("Int64"),
        era=_era_of(first, last, eras),
        period=period,
        anchor_era=_era_of(anchor_range[0], anchor_range[1], eras),
    )


def _apply_conditions(rules: Attrition, include: list[tuple[str, str]], columns: StayColumns) -> list[str]:
    """Apply a study's `include` conditions in order, and return warnings about the stays that they could not judge."""
    warnings = []
    for label, condition in include:
        stays = rules.cases
        if stays.empty:
            break
        inputs = columns.inputs(label, condition, stays)
        passes = is_met(inputs, label, condition)
        rules.keep(label, passes)
        own_names = [name for name in inputs if columns.is_own(name)]
        not_of_admission = [name for name in inputs if column_key(name) not in INCLUDE_COLUMNS]
        warnings += coverage.known_share_changes(inputs[not_of_admission], stays["era"])
        warnings += coverage.nonzero_share_changes(inputs[own_names], stays["era"])
        unjudged = (~passes & inputs[not_of_admission].isna().any(axis=1)).sum()
        if unjudged:
            warnings.append(
                f"{coverage.roughly(unjudged)} stays that the rule '{label}' left out have no value in a column that"
                " it reads"
            )
    return list(dict.fromkeys(warnings))


def _described(excluded: pd.DataFrame, stays: pd.DataFrame, era_rule: str) -> pd.DataFrame:
    """Return the excluded ICU stays with their era, sex, race, age and type of admission added.

    The report compares these with the included stays. With the `era_rule` "anchor-year", a stay gets the era of its
    patient's `anchor_year_group`, even if the stay lies in another year.
    """
    rows = excluded[["case_id"]].merge(stays, "left", "case_id")
    groups = subgroups(rows)
    numbers = rows[["age", "planned_admission", "through_emergency", "surgical_service"]].astype(float)
    era = rows["anchor_era" if era_rule == "anchor-year" else "era"]
    return pd.concat([excluded.assign(era=era), groups[["sex", "race"]], numbers], axis=1)


def build_cohort(
    connection: Connection,
    release: Release,
    columns: StayColumns,
    *,
    era_rule: str,
    min_hours: float,
    eras: Eras,
    outcome: OutcomeName | ColumnOutcome,
    long_stay_days: float,
    include: list[tuple[str, str]],
    service_by_hour: int | None,
) -> Cohort:
    """Return the ICU stays that meet the built-in rules, the study's `include` conditions and the outcome's rules.

    `columns` gives the columns of the conditions, and an outcome of the user's own. An admission's first hospital
    service counts as unknown if it began `service_by_hour` hours or more into the stay.
    """
    without_death_date = [path for path in paths_of(release, "hosp/patients") if "dod" not in header(path)]
    if outcome == "death_30d" and without_death_date:
        raise InputError(
            f"{without_death_date[0]} lacks the column dod, which death_30d needs. Use the file as downloaded."
        )
    stays = read_stays(connection, release, eras, service_by_hour)
    outcomes = connection.execute(query("outcomes"), {"long_stay_hours": 24 * long_stay_days}).df()
    stays = stays.merge(outcomes, on="case_id")
    table = columns.table
    if isinstance(outcome, ColumnOutcome):
        assert table
        outcome_values = table.readable_outcomes(outcome.definition, stays)
    else:
        outcome_values = stays[outcome]
    stays = stays.assign(
        outcome=outcome_values.astype("Int64"),
        is_adult=stays["age"] >= 18,
        long_enough=stays["hours_in_icu"] >= min_hours,
        still_there=stays["hours_in_hospital"] >= min_hours,
        in_anchor_year=stays["years_from_anchor"] == 0,
        in_one_era=stays["era"].notna(),
    )
    rules = Attrition("ICU stays", stays)
    for column, label in common_rules(era_rule, min_hours).items():
        rules.keep(label, stays[column])
    counts = {}
    if table:
        counts["stays_without_a_row_before_include"] = int((~table.has_row(rules.cases)).sum())
    warnings = _apply_conditions(rules, include, columns)
    if table and isinstance(outcome, ColumnOutcome):
        table.require_outcome_rows(outcome.column, rules.cases)
        own_outcome = table.outcomes(outcome.definition, rules.cases)
        rules.cases = rules.cases.assign(outcome=own_outcome, has_outcome=own_outcome.notna())
        by_name = own_outcome.to_frame(outcome.column)
        warnings += coverage.known_share_changes(by_name, rules.cases["era"])
        warnings += coverage.nonzero_share_changes(by_name, rules.cases["era"])
        warnings += table.warnings
    for column, label in in_words(outcome, long_stay_days).rules.items():
        rules.keep(label, rules.cases[column])
    cohort = rules.cohort(COLUMNS)
    admissions_with_service = connection.sql("SELECT hadm_id FROM services").df()["hadm_id"]
    if not cohort.cases["hadm_id"].isin(admissions_with_service).any():
        raise InputError(f"{paths_of(release, 'hosp/services')[0]} has no row for any stay of the cohort.")
    integer_types = dict.fromkeys(("patient_id", "hadm_id", "time", "time_end", "age"), "int64")
    excluded = _described(cohort.excluded, stays, era_rule)
    return Cohort(cohort.cases.astype(integer_types), cohort.attrition, excluded, counts, warnings)


def new_stays(
    connection: Connection,
    release: Release,
    columns: StayColumns,
    *,
    min_hours: float,
    eras: Eras,
    include: list[tuple[str, str]],
    service_by_hour: int | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table of all ICU stays in the file's order, and a table of the stays that a model can score.

    The first table has `case_id`, and in `rule` the label of the first rule that the stay failed, if any. Only the
    rules that need neither an outcome nor an era are applied, because a stay may still be going on.
    """
    stays = read_stays(connection, release, eras, service_by_hour).assign(outcome=0)
    is_passed = {
        "is_first": stays["is_first"],
        "has_times": stays[["intime", "admittime"]].notna().all(axis=1),
        "times_in_order": stays["times_in_order"].fillna(True),
        "alive_on_arrival": stays["alive_on_arrival"],
        "is_adult": stays["age"] >= 18,
        "long_enough": ~(stays["hours_in_icu"] < min_hours),
        "still_there": ~(stays["hours_in_hospital"] < min_hours),
    }
    rules = Attrition("ICU stays", stays)
    for column, passes in is_passed.items():
        rules.keep(RULES[column].format(hours=min_hours), passes)
    for label, condition in include:
        if not rules.cases.empty:
            rules.keep(label, is_met(columns.inputs(label, condition, rules.cases), label, condition))
    if rules.cases.empty:
        last_rule = rules.excluded["rule"].iloc[-1]
        raise InputError(f"No stay of this release meets the study's rules. None is left after '{last_rule}'.")
    all_ids = connection.sql("SELECT stay_id AS case_id FROM icustays ORDER BY rowid").df()
    all_stays = all_ids.merge(rules.excluded[["case_id", "rule"]], "left", "case_id")
    return all_stays, rules.cases.drop(columns="outcome").sort_values("case_id", ignore_index=True)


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
