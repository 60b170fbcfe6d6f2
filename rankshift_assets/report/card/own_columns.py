"""The part of a model's card that defines the columns which a study of MIMIC-IV added to its release."""

from rankshift_assets.report.card.markdown import code_block
from rankshift_assets.sources.mimic.extra_columns import MY_TABLE, ExtraColumns

NOT_EXPORTED = "That file is not exported, so ask the study's author how its columns were defined."


def own_columns_in_words(extra_columns: ExtraColumns) -> list[str]:
    """Return the Markdown paragraphs that show the query behind a study's own columns, or say that a file held them.

    The query is safe to show, since a study refuses one that holds a patient's id, and `recipe.json` has it too.
    """
    if extra_columns.sql is None:
        return [f"The study's own columns came from a file. {NOT_EXPORTED}"]
    paragraphs = ["The study's own columns came from this query on MIMIC-IV.", code_block(extra_columns.sql, "sql")]
    if extra_columns.path:
        paragraphs.append(f"`{MY_TABLE}` is a file of the study's own. {NOT_EXPORTED}")
    return paragraphs
