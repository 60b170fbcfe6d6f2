"""Imported risks that predict the other class are refused."""

import pytest

from rankshift_assets import compare
from rankshift_assets.errors import InputError
from rankshift_assets_tests.analysis.planted import binormal_predictions


def test_risks_for_the_other_class_are_refused():
    rows = binormal_predictions({design: {"a": 1.0, "b": -1.2} for design in ("random", "temporal")}, seeds=1)
    with pytest.raises(InputError, match=r"risks of b are worse than chance, with an AUROC of 0\.[12].*other class"):
        compare(rows)
