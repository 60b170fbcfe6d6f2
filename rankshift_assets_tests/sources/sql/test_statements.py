"""A statement that would write is recognised from its text, and one that only reads is accepted."""

import pytest

from rankshift_assets.sources.sql.queries import Query
from rankshift_assets.sources.sql.statements import has_second_statement, would_write


def test_a_semicolon_before_with_is_dropped():
    assert Query(sql=" ;WITH a AS (SELECT 1) SELECT * FROM a").sql == "WITH a AS (SELECT 1) SELECT * FROM a"


@pytest.mark.parametrize(
    "sql",
    [
        "WITH a AS (SELECT 1) INSERT INTO b SELECT * FROM a",
        "WITH a AS (SELECT 1) INSERT OVERWRITE TABLE b SELECT * FROM a",
        "with a as (select 1) /* tidy */ delete from [b]",
        "WITH a AS (SELECT 1) UPDATE b SET x = 1",
        "WITH a AS (SELECT 1) MERGE b USING a ON 1 = 1 WHEN MATCHED THEN DELETE",
        "SELECT * INTO b FROM a",
        "FROM a INSERT INTO b SELECT *",
    ],
)
def test_statements_that_write(sql):
    assert would_write(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT last_update, insert_date, a.into, max(updated) FROM a -- insert into b; go",
        "SELECT INSERT(name, 1, 2, 'x'), \"delete\", [insert into] FROM a WHERE note = 'it''s; delete from b';",
    ],
)
def test_statements_that_only_seem_to(sql):
    assert not would_write(sql)
    assert not has_second_statement(sql)
