"""The report blames class weights only for risks that are too high."""

from rankshift_assets.report.cautions import fault_in_words
from rankshift_assets_tests.report.sections.examples import checks_with


def test_class_weights_are_named_as_the_cause_of_high_risks_alone():
    assert "because it was trained with class weights" in fault_in_words(
        "miscalibrated", checks_with(0.4), class_weights=True
    )
    assert "class weights" not in fault_in_words("miscalibrated", checks_with(0.4))
    assert "class weights" not in fault_in_words("miscalibrated", checks_with(2.5), class_weights=True)
