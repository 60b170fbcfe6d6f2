"""Drafts a commented study file for a table. It proposes the outcome, time and eras; the user chooses predictors."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rankshift_assets.sources.cells.table import TableFile
from rankshift_assets.sources.starter import BUDGET, name_line, proposed_eras, proposed_spans, quoted
from rankshift_assets.sources.tables import profiling
from rankshift_assets.sources.tables.profiling import ColumnProfile
from rankshift_assets.sources.tables.rules import MAX_CASES

ID_WORDS = r"(^| )(id|stay|encounter|record|case|mrn)$|id$"
PATIENT_WORDS = r"^(patient|person|subject|pat)( ?id)?$|^mrn$"
SITE_WORDS = r"^(site|hosp|hospital|centre|center|facility|state|region)( ?(id|num|no|code))?$"
MAX_ALTERNATIVES = 8
MEANINGS = {
    "outcome": "The outcome that the models predict.",
    "time": "The column that dates each case.",
    "day_first": "Is the date 01/02/2020 in February? Write true or false.",
    "missing": "The values that seem to be codes for a missing value, by column.",
    "id": "The column that identifies each case.",
    "patient": "The column that identifies each patient.",
}
"""The comment that explains each key of `source` in the drafted study file."""
UNUSABLE_KINDS = {"date": "It holds dates.", "text": "It holds free text.", "empty": "It is empty."}
"""The kinds of column that cannot be predictors, each with the reason that the drafted study file gives."""


def _line(key: str, value: str | None, alternatives: Sequence[ColumnProfile] = (), question: str = "") -> str:
    """Return the YAML for a key of `source`, with comments that explain the key and ask to confirm or fill it in."""
    also = ""
    if alternatives:
        names = ", ".join(quoted(profile.name) for profile in alternatives[:MAX_ALTERNATIVES])
        also = f" Other possible columns: {names}"
    meaning = f"  # {MEANINGS[key]}\n"
    if not value:
        return f"{meaning}  {key}:  # Fill in.{also}\n"
    request = f"Fill in. {question}" if question else "Confirm this guess."
    return f"{meaning}  {key}: {value}  # {request}{also}\n"


def _named(columns: list[ColumnProfile], pattern: str) -> list[ColumnProfile]:
    """Return the columns whose name matches the pattern, leaving out dates and columns with a missing cell."""
    complete = (profile for profile in columns if (profile.column.codes >= 0).all() and profile.kind != "date")
    return [profile for profile in complete if re.search(pattern, profile.words)]


def _exclusion_reason(profile: ColumnProfile, positive: pd.Series | None) -> str:
    """Return why a column is unfit as a predictor, or "" if it is fit. `positive` is each case's proposed outcome."""
    if profile.fault or profile.kind in UNUSABLE_KINDS:
        return profile.fault or UNUSABLE_KINDS[profile.kind]
    if re.search(r"(^| )id$", profile.words):
        return "It is an identifier."
    if positive is not None and len(profile.column.values) <= profiling.MAX_LEVELS:
        shares = positive.groupby(profile.column.codes).transform("mean")
        unexplained_variance = ((positive - shares) ** 2).mean()
        if unexplained_variance < positive.var() / 4:
            return "It almost determines the outcome."
    return ""


def _predictors(columns: list[ColumnProfile], positive: pd.Series | None) -> str:
    """Return the YAML of `predictors`, with every usable column commented out and the reason for each unusable one."""
    lines = [
        "  # Choose the predictors: delete the # before each column that is known when the prediction is made.\n",
        "  # Leave out any column that is recorded later, such as the follow-up, because it would leak the outcome.\n",
        "  predictors:\n",
    ]
    unusable = []
    for profile in columns:
        reason = _exclusion_reason(profile, positive)
        if reason:
            unusable.append(f"  #   {quoted(profile.name)}: {' '.join(reason.split())}\n")
        else:
            lines.append(f"    # - {quoted(profile.name)}  # {profile.kind}\n")
    if unusable:
        lines += ["  # These columns cannot be predictors as they are. The reason follows each name.\n", *unusable]
    return "".join(lines)


def study_file(path: Path) -> str:
    """Return the text of a study file for the table at `path`, with comments on what the user must confirm."""
    table = TableFile(path, None, MAX_CASES).whole()
    columns = [profiling.profile_column(column) for column in table.columns.values()]
    times = profiling.likely_times(columns)
    outcomes = profiling.likely_outcomes(columns)
    time = times[0].values if times else pd.Series()
    outcome = profiling.propose_outcome(outcomes[0], columns, time) if outcomes else None
    ids = [profile for profile in _named(columns, ID_WORDS) if profile.is_unique][:1]
    patients = _named(columns, PATIENT_WORDS)[:1]
    sites = _named(columns, SITE_WORDS)[:1]

    lines = [name_line(path), f"source:\n  kind: tables\n  cases: {quoted(path)}\n"]
    if outcome:
        lines.append(_line("outcome", outcome.key, outcomes[1:], outcome.question))
    else:
        lines.append(_line("outcome", None))
    lines.append(_line("time", quoted(times[0].name) if times else None, times[1:]))
    if times and "day_first" in times[0].fault:
        lines.append(_line("day_first", None))
    missing_codes = [f"{quoted(profile.name)}: [{profile.missing}]" for profile in columns if profile.missing]
    if missing_codes:
        lines.append(_line("missing", f"{{{', '.join(missing_codes)}}}"))
    if ids:
        lines.append(_line("id", quoted(ids[0].name)))
    if patients:
        lines.append(_line("patient", quoted(patients[0].name)))
    else:
        lines.append("  # If a patient can have several cases, name the column that identifies the patient:\n")
        lines.append("  # patient:\n")
    if sites:
        site = quoted(sites[0].name)
        lines.append("  # To also test on unseen sites, uncomment the next line and add `designs: {sites: 3}`:\n")
        lines.append(f"  # site: {site}\n")

    taken = {profile.name for profile in times[:1] + ids + patients}
    positive = None
    if outcome:
        taken.update(outcome.columns)
        positive = outcome.positive
        time = outcome.time
    lines.append(_predictors([profile for profile in columns if profile.name not in taken], positive))
    return "".join(lines) + proposed_eras(proposed_spans(time)) + BUDGET
