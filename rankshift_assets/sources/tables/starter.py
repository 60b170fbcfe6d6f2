"""A commented study file for a table. It proposes the outcome, the time and the eras, and chooses no predictor."""

import re
from pathlib import Path

import pandas as pd

from rankshift_assets.sources.cells.table import TableFile
from rankshift_assets.sources.starter import BUDGET, name_line, proposed_eras, proposed_spans, quoted
from rankshift_assets.sources.tables import proposals
from rankshift_assets.sources.tables.rules import MAX_CASES
from rankshift_assets.sources.tables.survey import ColumnProfile, survey

ID_WORDS = r"(^| )(id|stay|encounter|record|case|mrn)$|id$"
PATIENT_WORDS = r"^(patient|person|subject|pat)( ?id)?$|^mrn$"
SITE_WORDS = r"^(site|hosp|hospital|centre|center|facility|state|region)( ?(id|num|no|code))?$"
MOST_OTHERS = 8


def _line(key: str, value: str | None, others: list[ColumnProfile]) -> str:
    also = f" It could also be: {', '.join(quoted(seen.name) for seen in others[:MOST_OTHERS])}" if others else ""
    return f"  {key}: {value}  # Confirm.{also}\n" if value else f"  {key}:  # Fill in.{also}\n"


def _named(columns: list[ColumnProfile], pattern: str) -> list[ColumnProfile]:
    whole = (seen for seen in columns if (seen.column.codes >= 0).all() and seen.kind != "date")
    return [seen for seen in whole if re.search(pattern, seen.words)]


def _why_not(seen: ColumnProfile, positive: pd.Series | None) -> str:
    """Why a column would not do as a predictor just as it is."""
    if seen.fault or seen.kind in ("date", "text", "empty"):
        return seen.fault or seen.kind
    if re.search(r"(^| )id$", seen.words):
        return "an identifier"
    if positive is not None and len(seen.column.values) <= proposals.MOST_LEVELS:
        shares = positive.groupby(seen.column.codes).transform("mean")
        if ((positive - shares) ** 2).mean() < positive.var() / 4:
            return "nearly the outcome itself"
    return ""


def _predictors(columns: list[ColumnProfile], positive: pd.Series | None) -> str:
    reasons = {seen.name: _why_not(seen, positive) for seen in columns}
    usable = [f"    # - {quoted(seen.name)}  # {seen.kind}\n" for seen in columns if not reasons[seen.name]]
    others = [f"  #   {quoted(name)}: {' '.join(reason.split())}\n" for name, reason in reasons.items() if reason]
    return (
        "  # Take the # off each column that is known at the time of prediction. Follow-up would leak the outcome.\n"
        f"  predictors:\n{''.join(usable)}" + ("  # Of no use as they are:\n" if others else "") + "".join(others)
    )


def study_file(path: Path) -> str:
    columns = [survey(column) for column in TableFile(path, None, MAX_CASES).whole().columns.values()]
    times, outcomes = proposals.likely_times(columns), proposals.likely_outcomes(columns)
    time = times[0].values if times else pd.Series()
    outcome = proposals.propose_outcome(outcomes[0], columns, time) if outcomes else None
    ids = [seen for seen in _named(columns, ID_WORDS) if seen.is_unique][:1]
    patients, sites = _named(columns, PATIENT_WORDS)[:1], _named(columns, SITE_WORDS)[:1]

    lines = [name_line(path), f"source:\n  kind: tables\n  cases: {quoted(path)}\n"]
    lines.append(_line("outcome", outcome.key if outcome else None, outcomes[1:]))
    lines.append(_line("time", quoted(times[0].name) if times else None, times[1:]))
    if times and "day_first" in times[0].fault:
        lines.append("  day_first:  # Fill in: is 01/02/2020 in February?\n")
    lines += [_line("id", quoted(seen.name), []) for seen in ids]
    lines += [_line("patient", quoted(seen.name), []) for seen in patients] or [
        "  # patient:  # If a patient can have several cases, name the column that says whose they are.\n"
    ]
    lines += [
        f"  # site: {quoted(seen.name)}  # With designs: {{sites: 3}}, it also tests on unseen sites.\n"
        for seen in sites
    ]
    taken = {*(outcome.columns if outcome else ()), *(seen.name for seen in times[:1] + ids + patients)}
    lines.append(
        _predictors([seen for seen in columns if seen.name not in taken], outcome.positive if outcome else None)
    )
    return "".join(lines) + proposed_eras(proposed_spans(outcome.time if outcome else time)) + BUDGET
