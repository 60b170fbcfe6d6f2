"""Why a query failed, in words that hold no password and no patient's value.

A driver's own message may hold either. It is repeated only where it is about the query's text.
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
SQLSTATES_ABOUT_THE_TEXT = ("42", "0A")
ODBC_ABOUT_THE_TEXT = (
    r"\[42S\d\d\]|Incorrect syntax|Ambiguous column|could not be bound|not a recognized|permission was denied"
)
"""SQL Server gives 42000 to errors of all kinds, and some of those quote a value."""
BY_SQLITE_ERROR = {
    "SQLITE_READONLY": NOT_READ_ONLY,
    "SQLITE_BUSY": "another program has locked the file. Run again when it is done.",
    "SQLITE_NOTADB": "the file is no SQLite database.",
    "SQLITE_CORRUPT": "the file is damaged.",
}
SQLITE_ABOUT_THE_TEXT = r"no such |near |ambiguous column|incomplete input|unrecognized token|misuse of|wrong number of"


def why_no_connection(error: Exception) -> str:
    said = str(getattr(error, "orig", error))
    causes = (cause for pattern, cause in WHILE_CONNECTING.items() if re.search(pattern, said, re.I))
    return next(causes, "try its URL in a client of your own, since the driver's message may hold the password")


class _DriverError(NamedTuple):
    code: str
    """The SQLSTATE, or SQLite's name for the error. Empty if the driver gives neither."""
    message: str
    is_about_the_text: bool


def _read_error(cause: BaseException) -> _DriverError:
    message = str(cause).partition("\n")[0]
    if state := getattr(cause, "sqlstate", None):
        return _DriverError(state, message, state.startswith(SQLSTATES_ABOUT_THE_TEXT))
    if name := getattr(cause, "sqlite_errorname", None):
        is_about_the_text = bool(re.match(SQLITE_ABOUT_THE_TEXT, message))
        if message.startswith("no such column"):
            message += ". Text goes in single quotes."
        return _DriverError(name, message, is_about_the_text)
    match cause.args:
        case (str(state), str(text)) if re.fullmatch("[0-9A-Z]{5}", state):  # As pyodbc raises it.
            # Further messages follow the first, and may be about anything.
            message = re.split(r"\n|; \[", text)[0]
            is_about_the_text = state.startswith("42") and bool(re.search(ODBC_ABOUT_THE_TEXT, message))
            return _DriverError(state, message, is_about_the_text)
    return _DriverError("", message, is_about_the_text=False)


def why_database_failed(error: Exception) -> str:
    cause = getattr(error, "orig", error)
    reported = _read_error(cause)
    if getattr(error, "connection_invalidated", False):
        return DROPPED
    if re.search("one statement at a time|cannot insert multiple commands", reported.message):
        return NOT_ONE_QUERY
    if reported.is_about_the_text:
        return reported.message
    for code, words in (BY_SQLSTATE | BY_SQLITE_ERROR).items():
        if reported.code.startswith(code):
            return words
    return f"it failed with {reported.code or type(cause).__name__}. {WITHHELD}"


def why_duckdb_refused(error: duckdb.Error) -> str:
    """Explain an error from before any row was read."""
    said = str(error).partition("\n\n")[0].replace("\n", " ")
    if isinstance(error, duckdb.PermissionException) or "Table with name" in said:
        return f"{said.partition('!')[0]}. A query sees only the files that 'tables' names."
    return said


def why_duckdb_failed(error: Exception) -> str:
    """Explain an error from while the rows were read."""
    if re.search("out of memory", str(error), re.I):
        return "it ran out of memory. Select fewer columns, or check its joins."
    return f"{ON_SOME_ROWS} Put try(...) around such a part to leave those rows without a value."
