"""The verdict on a random split in a few words, for lists and tables."""

from rankshift_assets import migrations

RESULTS = {"worse": "above the margin", "good_enough": "within the margin", "inconclusive": "cannot tell"}
"""The words that tables use for whether the score lost by selecting an algorithm exceeds the study's margin, keyed by
the result's stored name."""


def cost_in_words(result: str, method: str) -> str:
    """Return what selecting an algorithm on a random split costs, such as "within the margin", for a verdict's result.

    The result's own name, such as "good enough", is avoided because a reader could take it for approval of a model.
    """
    return migrations.cost_under_an_earlier_method(result, method) or RESULTS[result]
