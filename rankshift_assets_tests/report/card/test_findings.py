"""What a model's card says of the checks of its study's data."""

from rankshift_assets.analysis.description import DataWarning
from rankshift_assets.report.card.findings import data_warnings_in_words


def test_a_finding_is_quoted_only_if_it_can_hold_no_small_count():
    masked = DataWarning(check="rule_coverage", problems=["about 200 stays have no value"])
    exact = DataWarning(check="values_are_plain", problems=["3 values of 'Zebra level' look like bounds"])
    assert data_warnings_in_words([masked]) == ["Of the study's data: about 200 stays have no value."]
    (line,) = data_warnings_in_words([exact])
    assert line.startswith("The study's report has warnings about the data that are not repeated here")
    assert "Zebra" not in line
