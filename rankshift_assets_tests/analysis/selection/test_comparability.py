"""Which differences between the data of a sensitivity analysis and of the main study a reader is told of."""

from dataclasses import replace

import pytest

from rankshift_assets.analysis.selection.comparability import AnalysisData, data_differences

UNKNOWN = "about 200 stays have no 'sofa'"
MAIN = AnalysisData(1000, 200, [UNKNOWN, "coverage of 'po2' is 40%"], [UNKNOWN])


@pytest.mark.parametrize(
    ("cases", "test_era_cases", "has_same_eras", "expected"),
    [
        (900, 180, True, None),
        (800, 200, True, (800, 1000, False)),
        (1250, 200, False, (1250, 1000, False)),
        (1100, 300, True, (300, 200, True)),
        (1000, 300, False, None),
    ],
)
def test_a_much_smaller_or_larger_cohort_is_told(cases, test_era_cases, has_same_eras, expected):
    variant = replace(MAIN, cases=cases, test_era_cases=test_era_cases)
    size = data_differences(MAIN, variant, has_same_eras=has_same_eras).size
    assert (size and (size.cases, size.main_cases, size.in_test_era)) == expected


def test_other_numbers_make_a_warning_new_only_where_they_may_explain_the_size():
    more_unknown = "about 1,850 stays have no 'sofa'"
    new = "coverage of 'po3' is 40%"
    variant = AnalysisData(1000, 200, [more_unknown, "coverage of 'po2' is 41.5%", new], [more_unknown])
    assert data_differences(MAIN, variant, has_same_eras=True).warnings == [new]
    assert data_differences(MAIN, replace(variant, cases=500), has_same_eras=True).warnings == [more_unknown, new]
