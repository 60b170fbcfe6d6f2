"""Imported predictions that are classes, and not risks, are refused."""

import pytest

from rankshift_assets import compare
from rankshift_assets.errors import InputError
from rankshift_assets_tests.analysis.planted import binormal_predictions


def test_predicted_classes_are_not_ranked():
    rows = binormal_predictions({design: {"a": 1.0, "b": 1.2} for design in ("random", "temporal")}, seeds=1)
    rows["risk"] = rows["risk"].mask(rows["algorithm"] == "b", (rows["risk"] > 0.2).astype(float))
    with pytest.raises(InputError, match="risks of b are only 0 and 1"):
        compare(rows)
