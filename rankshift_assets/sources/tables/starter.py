"""A commented study file for a table. It proposes the outcome, the time and the eras, and chooses no predictor."""

import re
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


def _line(key: str, value: str | None, others: list[ColumnProfile], question: str = "") -> str:
    names = ", ".join(quoted(profile.name) for profile in others[:MAX_ALTERNATIVES])
    also = f" It could also be: {names}" if others else ""
    asked = f"Fill in. {question}" if question else "Confirm."
    return f"  {key}: {value}  # {asked}{also}\n" if value else f"  {key}:  # Fill in.{also}\n"


def _named(columns: list[ColumnProfile], pattern: str) -> list[ColumnProfile]:
    whole = (profile for profile in columns if (profile.column.codes >= 0).all() and profile.kind != "date")
    return [profile for profile in whole if re.search(pattern, profile.words)]


def _exclusion_reason(profile: ColumnProfile, positive: pd.Series | None) -> str:
    """Return why a column would not do as a predictor just as it is."""
    if profile.fault or profile.kind in ("date", "text", "empty"):
        return profile.fault or profile.kind
    if re.search(r"(^| )id$", profile.words):
        return "an identifier"
    if positive is not None and len(profile.column.values) <= profiling.MAX_LEVELS:
        shares = positive.groupby(profile.column.codes).transform("mean")
        if ((positive - shares) ** 2).mean() < positive.var() / 4:
            return "nearly the outcome itself"
    return ""


def _predictors(columns: list[ColumnProfile], positive: pd.Series | None) -> str:
    reasons = {profile.name: _exclusion_reason(profile, positive) for profile in columns}
    usable = [f"    # - {quoted(profile.name)}  # {profile.kind}\n" for profile in columns if not reasons[profile.name]]
    others = [f"  #   {quoted(name)}: {' '.join(reason.split())}\n" for name, reason in reasons.items() if reason]
    return (
        "  # Take the # off each column that is known at the time of prediction. Follow-up would leak the outcome.\n"
        f"  predictors:\n{''.join(usable)}" + ("  # Of no use as they are:\n" if others else "") + "".join(others)
    )


def study_file(path: Path) -> str:
    columns = [profiling.profile_column(column) for column in TableFile(path, None, MAX_CASES).whole().columns.values()]
    times = profiling.likely_times(columns)
    outcomes = profiling.likely_outcomes(columns)
    time = times[0].values if times else pd.Series()
    outcome = profiling.propose_outcome(outcomes[0], columns, time) if outcomes else None
    ids = [profile for profile in _named(columns, ID_WORDS) if profile.is_unique][:1]
    patients = _named(columns, PATIENT_WORDS)[:1]
    sites = _named(columns, SITE_WORDS)[:1]

    lines = [name_line(path), f"source:\n  kind: tables\n  cases: {quoted(path)}\n"]
    lines.append(_line("outcome", outcome.key if outcome else None, outcomes[1:], outcome.question if outcome else ""))
    lines.append(_line("time", quoted(times[0].name) if times else None, times[1:]))
    if times and "day_first" in times[0].fault:
        lines.append("  day_first:  # Fill in: is 01/02/2020 in February?\n")
    if coded := [f"{quoted(profile.name)}: [{profile.missing}]" for profile in columns if profile.missing]:
        lines.append(_line("missing", f"{{{', '.join(coded)}}}", []))
    lines += [_line("id", quoted(profile.name), []) for profile in ids]
    lines += [_line("patient", quoted(profile.name), []) for profile in patients] or [
        "  # patient:  # If a patient can have several cases, name the column that says whose they are.\n"
    ]
    lines += [
        f"  # site: {quoted(profile.name)}  # With designs: {{sites: 3}}, it also tests on unseen sites.\n"
        for profile in sites
    ]
    taken = {*(outcome.columns if outcome else ()), *(profile.name for profile in times[:1] + ids + patients)}
    lines.append(
        _predictors(
            [profile for profile in columns if profile.name not in taken], outcome.positive if outcome else None
        )
    )
    return "".join(lines) + proposed_eras(proposed_spans(outcome.time if outcome else time)) + BUDGET
