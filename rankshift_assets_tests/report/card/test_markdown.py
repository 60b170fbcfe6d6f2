"""A user's text stays text on a model's card."""

from rankshift_assets.report.card.markdown import code_block


def test_backticks_in_a_query_cannot_end_its_block():
    sql = "SELECT stay_id, '```' AS mark FROM icustays"
    assert code_block(sql, "sql") == f"````sql\n{sql}\n````"
