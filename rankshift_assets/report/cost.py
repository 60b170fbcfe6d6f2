"""A verdict in a few words, for lists and tables."""

from rankshift_assets import migrations

COSTS = {"worse": "above the margin", "good_enough": "within the margin", "inconclusive": "unsettled"}


def cost_in_words(result: str, method: str) -> str:
    """Word a verdict as what picking on a random split costs. "Good enough" could be taken for approval of a model."""
    return migrations.cost_under_an_earlier_method(result, method) or COSTS[result]
