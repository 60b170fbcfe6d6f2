"""One value a case: its age, its static facts, and whether each event without a number lies in its window."""

import duckdb
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.meds.codes import BIRTH, SelectedCodes

AGE = "age_at_prediction"
AGES = f"""
SELECT case_id, epoch(prediction_time - min(time)) / 86400 / 365.25 AS age
FROM shards JOIN cases USING (key) WHERE starts_with(code, '{BIRTH}') AND time <= prediction_time
GROUP BY case_id, prediction_time
"""
FACTS = """
SELECT code, is_static, case_id, (min(value) + max(value)) / 2 AS value, min(word) AS word FROM known
WHERE list_contains(if(is_static, $static::VARCHAR[], $events::VARCHAR[]), code) GROUP BY ALL
"""


def static_predictors(engine: duckdb.DuckDBPyConnection, cohort: pd.DataFrame, chosen: SelectedCodes) -> pd.DataFrame:
    case_id = cohort["case_id"]
    static = sorted([*chosen.numbers, *chosen.categories, *chosen.flags])
    rows = engine.execute(FACTS, {"static": static, "events": chosen.events}).df().set_index("case_id")
    facts, columns = dict(list(rows.groupby(["code", "is_static"]))), [case_id]
    age = case_id.map(engine.sql(AGES).df().set_index("case_id")["age"]).astype(float)
    if age[cohort["era"] == "train"].notna().any():
        columns.append(age.rename(AGE))
    for code in static:
        own = facts.get((code, True), rows[:0])
        if code in chosen.numbers:
            columns.append(case_id.map(own["value"]).astype(float).rename(code))
        elif code in chosen.categories:
            columns.append(case_id.map(own["word"]).astype("str").rename(code))
        else:
            columns.append(case_id.isin(own.index).astype(float).rename(code))
    for code in chosen.events:
        columns.append(case_id.isin(facts.get((code, False), rows[:0]).index).astype(float).rename(f"{code}_seen"))
    table = pd.concat(columns, axis=1)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"Two predictors would be called '{twice}'. List the codes to use under 'codes'.")
    return table
