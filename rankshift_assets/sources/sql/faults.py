"""Explains why a query failed, in words that hold no password and no patient's value.

A driver's own message may hold either, so it is repeated only if it is about the query's text.
"""

import re
from typing import NamedTuple

import duckdb

NOT_READ_ONLY = "it would write to the database. Only reading is allowed."
NOT_ONE_QUERY = "give one query, with no second statement."
ON_SOME_ROWS = "it fails on some rows, as by a cast or a division by 0."
WITHHELD = "The message may quote a patient's value, so run the query in a client of your own to see it."
DROPPED = "the server dropped the connection before the last row. Nothing was kept; run again."
WHILE_CONNECTING = {
    r"authentication failed|no password supplied|access denied|login failed|role .* does not exist": (
        "it does not accept the user or the password"
    ),
    r"database .* does not exist|unknown database": "it has no database of that name",
    r"pg_hba\.conf|permission denied": "it does not let this user in from this machine",
    r"connection refused|no such file": "nothing listens at that host and port",
    r"resolve host|translate host|name or service": "the host's name is unknown",
    r"too many|connection slots": "it has too many connections",
    r"starting up|shutting down|recovery mode": "it is starting or stopping",
    r"timeout|timed out": "it does not answer",
    r"closed the connection": "it dropped the connection",
    r"\bssl|certificate": "the two sides do not agree on TLS",
    r"unable to open": "the file cannot be opened",
}
"""Our explanation of a failure to connect, for each pattern that a driver's message may match."""
BY_SQLSTATE = {
    "25006": NOT_READ_ONLY,
    "57014": "the server cancelled it, probably at its statement_timeout.",
    "HYT00": "the driver's time limit for a query ran out.",
    "57P": DROPPED,
    "08": DROPPED,
    "22": f"{ON_SOME_ROWS} {WITHHELD}",
    "42": f"the database does not accept its text, or this user may not read its tables. {WITHHELD}",
    "53": "the server ran out of memory or disk space.",
    "40": "the server gave it up for a conflict with other work. Run again.",
}
"""Our explanation of a failed query, for each SQLSTATE error code or the beginning of one."""
SQLSTATES_ABOUT_THE_TEXT = ("42", "0A")
"""The SQLSTATE classes of errors in a query's text. Their messages quote no data, and so may be shown."""
ODBC_ABOUT_THE_TEXT = (
    r"\[42S\d\d\]|Incorrect syntax|Ambiguous column|could not be bound|not a recognized|permission was denied"
)
"""Matches the ODBC messages that are only about a query's text, and so may be shown.

The error code is not enough: SQL Server gives 42000 to errors of all kinds, some of which quote a patient's value.
"""
BY_SQLITE_ERROR = {
    "SQLITE_READONLY": NOT_READ_ONLY,
    "SQLITE_BUSY": "another program has locked the file. Run again when it is done.",
    "SQLITE_NOTADB": "the file is no SQLite database.",
    "SQLITE_CORRUPT": "the file is damaged.",
}
SQLITE_ABOUT_THE_TEXT = r"no such |near |ambiguous column|incomplete input|unrecognized token|misuse of|wrong number of"


def why_no_connection(error: Exception) -> str:
    """Explain a failure to connect, without repeating the driver's message, which may hold the password."""
    message = str(getattr(error, "orig", error))
    for pattern, cause in WHILE_CONNECTING.items():
        if re.search(pattern, message, re.I):
            return cause
    return "try its URL in a client of your own, since the driver's message may hold the password"


class _DriverError(NamedTuple):
    code: str
    """The error's SQLSTATE code, or SQLite's name for it. Empty if the driver gives neither."""
    message: str
    is_about_the_text: bool
    """Whether the error is in the query's text, so that the message quotes no data and may be shown."""


def _read_error(cause: BaseException) -> _DriverError:
    """Return the code and the first line of an exception from psycopg, sqlite3, pyodbc or another driver."""
    message = str(cause).partition("\n")[0]
    if state := getattr(cause, "sqlstate", None):
        return _DriverError(state, message, state.startswith(SQLSTATES_ABOUT_THE_TEXT))
    if name := getattr(cause, "sqlite_errorname", None):
        is_about_the_text = bool(re.match(SQLITE_ABOUT_THE_TEXT, message))
        if message.startswith("no such column"):
            message += ". Text goes in single quotes."
        return _DriverError(name, message, is_about_the_text)
    match cause.args:
        case (str(state), str(text)) if re.fullmatch("[0-9A-Z]{5}", state):
            # pyodbc joins several messages into one text. Only the first is kept, as the others may quote data.
            message = re.split(r"\n|; \[", text)[0]
            is_about_the_text = state.startswith("42") and bool(re.search(ODBC_ABOUT_THE_TEXT, message))
            return _DriverError(state, message, is_about_the_text)
    return _DriverError("", message, is_about_the_text=False)


def why_database_failed(error: Exception) -> str:
    """Explain a query's failure in a database. The driver's message is repeated only if it quotes no data."""
    cause = getattr(error, "orig", error)
    reported = _read_error(cause)
    if getattr(error, "connection_invalidated", False):
        return DROPPED
    if re.search("one statement at a time|cannot insert multiple commands", reported.message):
        return NOT_ONE_QUERY
    if reported.is_about_the_text:
        return reported.message
    for code, explanation in (BY_SQLSTATE | BY_SQLITE_ERROR).items():
        if reported.code.startswith(code):
            return explanation
    return f"it failed with {reported.code or type(cause).__name__}. {WITHHELD}"


def why_duckdb_refused(error: duckdb.Error, hint: str) -> str:
    """Explain an error that DuckDB raised before it read any row, so that its message cannot quote data.

    `hint` says which tables a query sees, and is added if the query asked for another.
    """
    message = str(error).partition("\n\n")[0].replace("\n", " ")
    if isinstance(error, duckdb.PermissionException) or "Table with name" in message:
        return f"{message.partition('!')[0].removesuffix('.')}. {hint}"
    return message


def why_duckdb_failed(error: Exception) -> str:
    """Explain an error that DuckDB raised while reading rows, without its message, which may quote a row."""
    if re.search("out of memory", str(error), re.I):
        return "it ran out of memory. Select fewer columns, or check its joins."
    return f"{ON_SOME_ROWS} Put try(...) around such a part to leave those rows without a value."
