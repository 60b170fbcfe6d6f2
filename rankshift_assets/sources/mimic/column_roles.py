"""Checks the names that a study of MIMIC-IV gives its own predictors, subgroups and outcome."""

from collections import Counter
from collections.abc import Collection

from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.mimic.extra_columns import HAS_ROW, STAY_ID, ExtraColumns

IDENTIFIERS = (STAY_ID, "hadm_id", "subject_id", "case_id", "patient_id")


def _repeat_errors(key: str, names: list[str]) -> list[str]:
    counts = Counter(map(column_key, names))
    return [f"'{name}' stands twice in '{key}'" for name, count in counts.items() if count > 1]


def role_errors(
    extra: ExtraColumns | None,
    *,
    subgroups: list[str],
    outcome: str | None,
    in_conditions: list[str],
    built_in: Collection[str],
    taken: Collection[str],
) -> list[str]:
    """Return an error message for each misuse of a column in a MIMIC-IV study, such as the outcome as a predictor.

    `outcome` is the outcome's column, if the user supplies it. `in_conditions` are the columns that the inclusion rules
    read. `built_in` are the names of the built-in columns, and `taken` are further names that no predictor may have.
    """
    predictors = extra.predictors if extra else []
    errors = []
    for key, names in (("extra_columns.predictors", predictors), ("subgroups", subgroups)):
        errors += _repeat_errors(key, names)
        for name in names:
            if outcome and column_key(name) == column_key(outcome):
                errors.append(f"'{name}' is the outcome column; take it out of '{key}'")
            if column_key(name) in IDENTIFIERS:
                errors.append(f"'{name}' is an identifier; take it out of '{key}'")
    for name in predictors:
        if column_key(name) in (*built_in, *taken, HAS_ROW) and column_key(name) not in IDENTIFIERS:
            errors.append(
                f"'{name}' under 'extra_columns.predictors' is the name of a built-in column or signal; rename yours,"
                f" as to my_{column_key(name)}"
            )
    if extra is None:
        if outcome:
            errors.append(f"'outcome' names the column '{outcome}', which needs 'extra_columns'")
        return errors
    used = {column_key(name) for name in [*predictors, *subgroups, *in_conditions]}
    if not outcome and used <= set(built_in):
        errors.append(
            "nothing uses 'extra_columns'. List its 'predictors', or name its columns under 'include', 'subgroups' or"
            f" 'outcome'. To study only the stays that it lists, add under 'include' the rule Listed: {HAS_ROW}"
        )
    for name in extra.categorical:
        if column_key(name) not in used:
            errors.append(f"'{name}' is in 'categorical' but in none of 'predictors', 'subgroups' and 'include'")
    return errors
