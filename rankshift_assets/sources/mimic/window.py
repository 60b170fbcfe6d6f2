"""Queries for what was known about each ICU stay of the cohort by the end of its prediction window."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from rankshift_assets.engine.sql import literal
from rankshift_assets.sources.mimic import codes, items
from rankshift_assets.sources.mimic.extract import open_extract
from rankshift_assets.sources.mimic.files import Connection, query

WEIGHTS = ("admission_weight", "admission_weight_lb", "daily_weight")
"""The items from which a patient's weight is taken, in order of preference."""
STATIC_PREDICTORS = {
    "age": "Years, at the stay. MIMIC-IV gives 91 for all over 89",
    "sex": "1 for male, 0 for female",
    "weight": "Kilograms at admission, or else the window's first daily weight",
    "planned_admission": "An elective or same-day surgical admission",
    "through_emergency": "Registered in the emergency department",
    "from_other_hospital": "Transferred from another hospital",
    "surgical_service": "The first service is surgical or orthopaedic",
    "hours_before_icu": "From hospital admission to the ICU, at least 0",
}
"""The predictors with one value for each stay, apart from comorbidities, with their descriptions for the manual."""


class PredictionWindow:
    """The cohort's chart and laboratory readings up to the end of the prediction window, loaded into DuckDB."""

    def __init__(
        self,
        connection: Connection,
        extract: Path,
        cohort: pd.DataFrame,
        known: Collection[items.Item],
        *,
        window_hours: int,
        require_stored: bool,
    ) -> None:
        """Load the cohort's readings of the MIMIC-IV items `known` into DuckDB, from the Parquet files in `extract`.

        The table `readings` then holds all of them. The view `usable` leaves out, if `require_stored` is set, those
        that were entered into the record only after the window's end.
        """
        self.connection = connection
        self.cohort = cohort
        self.hours = window_hours
        self.require_stored = require_stored
        open_extract(connection, extract)
        connection.register("cohort", cohort[["case_id", "patient_id", "hadm_id", "intime", "admittime"]])
        connection.register("prefixes", codes.prefix_table())
        signals = [{"itemid": itemid, "signal": item.name} for item in known for itemid in item.itemids]
        scales = [{"name": item.name, **asdict(scale)} for item in known for scale in item.scales]
        connection.register("items", pd.DataFrame(signals))
        connection.register("scales", pd.DataFrame(scales))
        connection.execute(query("readings"), {"window": window_hours, "require_stored": require_stored})
        connection.execute(
            f"CREATE VIEW usable AS SELECT * REPLACE (if(word = {literal(items.INTUBATED_VERBAL)}, 0, value) AS value)"
            " FROM readings WHERE NOT stored_late"
        )

    def run_query(self, name: str, **parameters: object) -> pd.DataFrame:
        """Run the named file of the `sql` folder with these parameters, and return its rows."""
        return self.connection.execute(query(name), parameters).df()

    def has_a_number(self, table: str, itemids: list[int]) -> bool:
        """Return whether any of the items has a numeric value in `table`, for any ICU patient at any time."""
        wanted = f"itemid IN ({', '.join(map(str, itemids))}) AND coalesce(valuenum, bound) IS NOT NULL"
        return bool(self.connection.sql(f"SELECT 1 FROM {table} WHERE {wanted} LIMIT 1").fetchall())

    def coded_items(self, itemids: list[int]) -> list[int]:
        """Return the chart items among `itemids` whose numbers seem to be codes for words, and not a scale."""
        unknown = [itemid for itemid in itemids if itemid not in items.WORDED_SCALES]
        return self.run_query("coded_items", itemids=unknown)["itemid"].to_list() if unknown else []

    def measurements(self, names: list[str]) -> pd.DataFrame:
        """Return the readings of the named signals inside the window, as rows of case_id, hour, signal and value.

        `names` must include `gcs_total`, the Glasgow Coma Scale's total, which is computed from its three parts.
        """
        self.connection.register("gcs", self.run_query("gcs", since=0))
        self.connection.execute(f"CREATE TYPE signal_name AS ENUM ({', '.join(map(literal, names))})")
        return self.connection.execute(
            """
            SELECT case_id, hour, signal::signal_name AS signal, value FROM usable
            WHERE hour >= 0 AND list_contains($names, signal)
            UNION ALL SELECT case_id, hour, 'gcs_total'::signal_name, as_predictor FROM gcs
            ORDER BY ALL
            """,
            {"names": names},
        ).df()

    def rejected(self) -> pd.DataFrame:
        """Return the number of rows inside the window that were dropped, or kept with a doubt, by signal and reason."""
        return self.run_query("rejected", require_stored=self.require_stored, intubated=items.INTUBATED_VERBAL)

    def tables_present(self) -> pd.DataFrame:
        """Return whether each event table (a column) had any data for each case (a row) by the window's end."""

        def stays_with_a_row(table: str, time: str) -> str:
            time = f"greatest({time}, storetime)" if self.require_stored else time
            in_time = f"epoch({time}) - epoch(intime) < {self.hours * 3600}"
            return f"SELECT DISTINCT case_id FROM {table} JOIN cohort ON stay_id = case_id WHERE {in_time}"

        stays = {
            "chartevents": "SELECT DISTINCT case_id FROM usable WHERE source = 'chartevents' AND hour >= 0",
            "labevents": "SELECT DISTINCT case_id FROM usable WHERE source = 'labevents' AND hour >= 0",
            "outputevents": stays_with_a_row("outputevents", "charttime"),
            "inputevents": stays_with_a_row("inputevents", "starttime"),
        }
        case_id = self.cohort["case_id"]
        return pd.DataFrame(
            {name: case_id.isin(self.connection.sql(sql).df()["case_id"]) for name, sql in stays.items()}
        )

    def tables_without_storetime(self) -> list[str]:
        """Return the event tables in which none of the cohort's readings records when it was entered."""
        sql = "SELECT source FROM readings GROUP BY source HAVING bool_and(never_stored) ORDER BY source"
        return [table for (table,) in self.connection.sql(sql).fetchall()]

    def has_diagnoses(self) -> bool:
        """Return whether any of the cohort's patients has a diagnosis, in any admission."""
        sql = "SELECT 1 FROM diagnoses_icd JOIN cohort ON subject_id = patient_id LIMIT 1"
        return bool(self.connection.sql(sql).fetchall())

    def count_previously_admitted(self) -> int:
        """Count the stays whose patient has a diagnosis from an earlier admission."""
        return self.connection.sql(
            "SELECT count(DISTINCT case_id) FROM cohort JOIN diagnoses_icd AS earlier ON subject_id = patient_id"
            " WHERE earlier.hadm_id <> cohort.hadm_id AND dischtime <= admittime"
        ).fetchall()[0][0]

    def conditions(self, comorbidities: str) -> pd.DataFrame:
        """Return a row for each case, with a true or false column for each comorbidity.

        `comorbidities` says whose diagnoses count: "earlier-admissions", "this-admission" or "none".
        """
        diagnosed = self.run_query("conditions", comorbidities=comorbidities)
        case_id = self.cohort["case_id"]
        return pd.DataFrame(
            {name: case_id.isin(diagnosed["case_id"][diagnosed["condition"] == name]) for name in codes.CONDITIONS}
        )

    def static_predictors(self, comorbidities: str) -> pd.DataFrame:
        """Return `case_id` and the predictors with one value for each stay, such as age and the comorbidities."""
        cohort = self.cohort
        weight = self.run_query("weight").set_index("case_id")["weight"]
        stays = cohort.assign(sex=cohort["sex"].map({"F": 0, "M": 1}), weight=cohort["case_id"].map(weight))
        condition_names = [] if comorbidities == "none" else list(codes.CHARLSON)
        flags = self.conditions(comorbidities)[condition_names]
        return pd.concat([cohort["case_id"], stays[list(STATIC_PREDICTORS)].astype(float), flags.astype(float)], axis=1)
