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


def _line(key: str, value: str | None, alternatives: Sequence[ColumnProfile] = (), question: str = "") -> str:
    """Return a YAML line for a key of `source`, with a comment that asks the user to confirm it or fill it in."""
    also = ""
    if alternatives:
        names = ", ".join(quoted(profile.name) for profile in alternatives[:MAX_ALTERNATIVES])
        also = f" It could also be: {names}"
    if not value:
        return f"  {key}:  # Fill in.{also}\n"
    request = f"Fill in. {question}" if question else "Confirm."
    return f"  {key}: {value}  # {request}{also}\n"


def _named(columns: list[ColumnProfile], pattern: str) -> list[ColumnProfile]:
    """Return the columns whose name matches the pattern, leaving out dates and columns with a missing cell."""
    complete = (profile for profile in columns if (profile.column.codes >= 0).all() and profile.kind != "date")
    return [profile for profile in complete if re.search(pattern, profile.words)]


def _exclusion_reason(profile: ColumnProfile, positive: pd.Series | None) -> str:
    """Return why a column is unfit as a predictor, or "" if it is fit. `positive` is each case's proposed outcome."""
    if profile.fault or profile.kind in ("date", "text", "empty"):
        return profile.fault or profile.kind
    if re.search(r"(^| )id$", profile.words):
        return "an identifier"
    if positive is not None and len(profile.column.values) <= profiling.MAX_LEVELS:
        shares = positive.groupby(profile.column.codes).transform("mean")
        unexplained_variance = ((positive - shares) ** 2).mean()
        if unexplained_variance < positive.var() / 4:
            return "nearly the outcome itself"
    return ""


def _predictors(columns: list[ColumnProfile], positive: pd.Series | None) -> str:
    """Return the YAML of `predictors`, with every usable column commented out and the reason for each unusable one."""
    lines = [
        "  # Take the # off each column that is known at the time of prediction. Follow-up would leak the outcome.\n",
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
        lines += ["  # Of no use as they are:\n", *unusable]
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
        lines.append("  day_first:  # Fill in: is 01/02/2020 in February?\n")
    missing_codes = [f"{quoted(profile.name)}: [{profile.missing}]" for profile in columns if profile.missing]
    if missing_codes:
        lines.append(_line("missing", f"{{{', '.join(missing_codes)}}}"))
    if ids:
        lines.append(_line("id", quoted(ids[0].name)))
    if patients:
        lines.append(_line("patient", quoted(patients[0].name)))
    else:
        lines.append("  # patient:  # If a patient can have several cases, name the column that says whose they are.\n")
    if sites:
        site = quoted(sites[0].name)
        lines.append(f"  # site: {site}  # With designs: {{sites: 3}}, it also tests on unseen sites.\n")

    taken = {profile.name for profile in times[:1] + ids + patients}
    positive = None
    if outcome:
        taken.update(outcome.columns)
        positive = outcome.positive
        time = outcome.time
    lines.append(_predictors([profile for profile in columns if profile.name not in taken], positive))
    return "".join(lines) + proposed_eras(proposed_spans(time)) + BUDGET
