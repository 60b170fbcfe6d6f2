"""Labels are shortened to fit a figure, and stay distinct."""

import pytest

from rankshift_assets.report import labels
from rankshift_assets.report.text_width import width_of


@pytest.mark.parametrize(
    "pattern", ["{}" + "x" * 90, "x" * 90 + "{}", "x" * 60 + "{}" + "x" * 60, "a" + " " * 30 + "{}"]
)
def test_long_names_stay_distinct_and_in_their_place(pattern):
    texts = [pattern.format(part) for part in ("one", "two", "two" + "y" * 40 + "1" + "y" * 40, "two" + "y" * 81)]
    shown = labels.distinct(texts, 1.2)
    assert len(set(shown)) == 4
    assert all(width_of(label) <= 1.2 and label.count("\n") < 2 for label in shown)
