"""A failed query's message gives the cause and no patient's value."""

import pytest
import sqlalchemy as sa

from rankshift_assets.sources.sql.faults import why_database_failed


@pytest.mark.parametrize(
    ("state", "message", "expected"),
    [
        ("42S22", "[SQL Server]Invalid column name 'agee'. (207)", "Invalid column name 'agee'"),
        ("42000", "[SQL Server]Incorrect syntax near 'FORM'. (102)", "Incorrect syntax near 'FORM'"),
        ("42000", "[SQL Server]JSON text is not properly formatted near 'Smith'.", "does not accept its text"),
        ("22018", "[SQL Server]Conversion failed for the value 'Smith'.", "fails on some rows"),
        ("08S01", "Communication link failure", "dropped the connection"),
    ],
)
def test_the_cause_of_an_odbc_error_is_given_and_no_value(state, message, expected):
    explanation = why_database_failed(sa.exc.ProgrammingError("", None, Exception(state, f"[{state}] {message}")))
    assert expected in explanation
    assert "Smith" not in explanation
