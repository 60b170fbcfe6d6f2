"""Refuses a table that is plainly a log of scores, if the study would judge each of its rows as a separate case.

The signs are repeated scores of one encounter, scores that were made after the event, and several versions of the
model. Each would give wrong figures, so the columns that the study does not name are examined too.
"""

import contextlib
import re
from collections.abc import Collection

import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.cells import dates
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.event_times import are_whole_days
from rankshift_assets.sources.tables.versions import MOST_VERSIONS

ID_NAME = re.compile(
    r"(\w*(encounter|enc|stay|visit|admission|hadm|csn|episode|patient|pat|subject|mrn|person|case)\w*)?"
    r"(id|key|number|no|num|nbr)|(icu_?|hospital_?)?(encounter|stay|visit|admission|csn|episode|patient|subject|mrn)"
)
"""Matches the `column_key` of a column that may identify an encounter or a patient, such as `stay` or `hadm_id`."""
TIME_NAME = re.compile(r"time|date|onset|dttm|(^|_)(dod|at|dt|ts)$")
"""A pattern to search for in a normalised column name, such as `death_time`, that may hold the time of the outcome."""
VERSION_NAME = re.compile(
    r"(^|[\W_]|model|score|risk|algorithm|algo)version|^(model|algorithm)\W?_?(id|name|ver|release|build)$"
)
"""A pattern to search for in a normalised column name, such as `model_version`, that may hold a model's version."""
OTHER_VERSION_NAME = re.compile(r"icd|drg|cpt|snomed|schema|row|record|form|consent")
"""A pattern for column names, such as `icd_version`, that hold the version of something other than a model."""
MOST_EXAMINED = 30
"""The most columns of each kind (ids, times, versions) that are read to see whether a table holds repeated scores."""

SOON = pd.Timedelta(hours=26)
"""A row that follows the same patient's previous row within this time is more likely a new score than a new stay."""
LEAST_SHARE_SOON = 0.2
"""A table is refused if this share of its rows follow the same patient's previous row within about a day."""
LEAST_SHARE_ALIKE = 0.9
"""The share that counts as nearly all, in checking whether a table's rows are repeated scores of the same stays.

An example is the share of the stays with an event in which every row has that outcome.
"""
WEEK = pd.Timedelta(days=7)
LEAST_SHARE_LATE = 0.02
"""The largest share of the positive cases whose score may be timed after their event before a table is refused.

A smaller share may come from small errors in the recorded times.
"""


def _outcomes_repeat(group: pd.Series, outcome: pd.Series) -> bool:
    """Return whether most rows repeat a value of `group`, and a group's rows nearly always share their outcome."""
    if group.nunique() > len(group) / 2:
        return False
    rarer = outcome if outcome.mean() <= 0.5 else 1 - outcome
    by_group = rarer.groupby(group).agg(["count", "sum"])
    with_event = by_group[(by_group["count"] > 1) & (by_group["sum"] > 0)]
    return len(with_event) >= SMALLEST_COUNT and (with_event["sum"] == with_event["count"]).mean() >= LEAST_SHARE_ALIKE


def are_repeated_scores(group: pd.Series, cases: pd.DataFrame, *, is_known_id: bool) -> bool:
    """Return whether the rows that share a value of `group` are plainly scores of one stay, and not separate stays.

    Unless `is_known_id` says that the column identifies patients, each of its values must also be confined to a short
    stretch of the table's time, as a stay is and a category or a length of stay is not.
    """
    if group.nunique() < SMALLEST_COUNT or group.is_unique:
        return False
    time = cases.get("time")
    if time is None or not pd.api.types.is_datetime64_any_dtype(time) or time.dropna().dt.is_month_start.all():
        return _outcomes_repeat(group, cases["outcome"])
    time = time.sort_values()
    by_group = time.groupby(group, sort=False)
    waited = by_group.diff()
    if waited.median() <= WEEK and _outcomes_repeat(group, cases["outcome"]):
        return True
    spans = (by_group.max() - by_group.min())[by_group.size() > 1]
    is_like_an_id = is_known_id or spans.median() < (time.max() - time.min()) / 10
    return bool(is_like_an_id and (waited <= SOON).mean() >= LEAST_SHARE_SOON)


def _refuse_repeated_scores(column: RawColumn, cases: pd.DataFrame, *, is_known_id: bool) -> None:
    group = column.codes[column.codes >= 0]
    if are_repeated_scores(group, cases.loc[group.index], is_known_id=is_known_id):
        raise InputError(
            f"{column.place}, column '{column.name}': many rows are repeated scores of one patient's encounter. As"
            " separate cases they would count one outcome many times, and raise false alarms. To judge them as a log,"
            " name the column of the encounter with --encounter (in a study file, source.encounter). If the model"
            " predicts an event within some hours, also give --event-time and --horizon-hours in place of --outcome."
        )


def _refuse_scores_after_the_event(column: RawColumn, cases: pd.DataFrame, day_first: bool | None) -> None:
    """Raise an InputError if `column` is a time that only positive cases have, and their scores often follow it."""
    is_filled = column.codes >= 0
    if not is_filled.any() or (cases["outcome"][is_filled] == 1).mean() < LEAST_SHARE_ALIKE:
        return
    event_at = None
    with contextlib.suppress(InputError):
        if dates.looks_like_dates(column):
            event_at = dates.dates(column, dates.settle(column, day_first)).dt.tz_localize(None)
    if event_at is None:
        return
    if are_whole_days(event_at):
        event_at += pd.Timedelta(days=1)
    is_late = (cases["time"] >= event_at) & (cases["outcome"] == 1)
    if is_late.sum() > max(1, LEAST_SHARE_LATE * cases["outcome"].sum()):
        column.refuse_rows(
            is_late,
            "the score was made at or after the event whose time this column seems to hold. Such scores predict"
            " nothing, and flatter the model. To leave them out, name the column with --event-time in place of"
            " --outcome (in a study file, source.outcome.event_time), with --horizon-hours if the model has a horizon.",
        )


def _refuse_versions(column: RawColumn) -> None:
    if 1 < len(column.values) <= MOST_VERSIONS:
        raise InputError(
            f"{column.place}, column '{column.name}': the scores seem to come from {len(column.values)} versions of"
            " the model, and a retired version's errors would count against the live one. Name the column with"
            " --version (in a study file, under the existing model). If it is not the model's version, name it with"
            " --subgroup."
        )


def refuse_signs_of_a_log(
    source: CaseTable, table: RawTable, cases: pd.DataFrame, named: Collection[str], *, has_score_column: bool
) -> None:
    """Raise an InputError if the rows seem to be a deployed model's running scores, and the study does not say so.

    The signs are repeated scores of one stay, scores made after the event, and several versions of the model. `table`
    and `cases` hold the included rows, and `named` are all the columns that the study file mentions.
    """
    rules = source.rules
    named_keys = {column_key(name) for name in named}
    others = {name: column_key(name) for name in table.header if column_key(name) not in named_keys}
    id_names = []
    time_names = []
    version_names = []
    if rules.encounter is None:
        id_names = [name for name, key in others.items() if ID_NAME.fullmatch(key)][:MOST_EXAMINED]
    if "lead_hours" not in cases and "time" in cases and pd.api.types.is_datetime64_any_dtype(cases["time"]):
        time_names = [name for name, key in others.items() if TIME_NAME.search(key)][:MOST_EXAMINED]
    if has_score_column:
        versions = [name for name, key in others.items() if VERSION_NAME.search(key)]
        version_names = [name for name in versions if not OTHER_VERSION_NAME.search(others[name])][:MOST_EXAMINED]
    columns = source.unnamed_columns([*id_names, *time_names, *version_names], table.rows)
    errors = ErrorCollector()
    with errors.noted():
        for name in columns.keys() & time_names:
            _refuse_scores_after_the_event(columns[name], cases, rules.day_first)
    with errors.noted():
        if rules.patient and rules.encounter is None:
            _refuse_repeated_scores(table[rules.patient], cases, is_known_id=True)
        for name in id_names:
            if name in columns:
                _refuse_repeated_scores(columns[name], cases, is_known_id=False)
    with errors.noted():
        for name in version_names:
            if name in columns:
                _refuse_versions(columns[name])
    errors.refuse()
