"""What a model's card says of the columns that its study added to MIMIC-IV."""

from rankshift_assets.report.card.own_columns import own_columns_in_words
from rankshift_assets.sources.mimic.extra_columns import ExtraColumns


def test_backticks_in_a_query_cannot_end_its_block():
    sql = "SELECT stay_id, '```' AS mark FROM icustays"
    assert own_columns_in_words(ExtraColumns(sql=sql))[-1] == f"````sql\n{sql}\n````"
