"""Codes for a missing value that come from two places, such as a model's study and a command."""

from rankshift_assets.sources.tables.config import combined_codes


def test_lists_and_codes_by_column_are_combined_without_loss():
    assert combined_codes(["?"], ["?", "clotted"]) == ["?", "clotted"]
    assert combined_codes({"age": ["999"]}, ["clotted"]) == {"age": ["999"], "*": ["clotted"]}
    assert combined_codes({"Heart Rate": ["0"]}, {"heart_rate": ["-1"]}) == {"Heart Rate": ["0", "-1"]}
    assert combined_codes({"age": ["999"]}, []) == {"age": ["999"]}
