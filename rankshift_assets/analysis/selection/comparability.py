"""Whether a sensitivity analysis studied about the same cases as the main study, with data that are as sound."""

import re
from dataclasses import dataclass

from rankshift_assets.engine.results import Result

SIZE_RATIO = 1.25
"""Two cohorts count as different populations if one has at least this many times as many cases as the other."""
NUMBER_OUTSIDE_QUOTES = re.compile(r"('[^']*')|[0-9][0-9,.]*")


@dataclass(frozen=True)
class AnalysisData:
    """The size of the cohort of the main study or of a sensitivity analysis, and the warnings about its data."""

    cases: int
    test_era_cases: int
    warnings: list[str]
    """The problems that all checks of the data found."""
    cohort_warnings: list[str]
    """Those of the problems that were found while the cases were selected."""


class SizeDifference(Result):
    """The numbers of cases in a sensitivity analysis and in the main study, where the two differ greatly."""

    cases: int
    main_cases: int
    in_test_era: bool
    """Whether the numbers are those of the test era, because the whole cohorts are of about the same size."""


class DataDifferences(Result):
    """How the data of a sensitivity analysis differ from the main study's in ways that a reader must be told of."""

    size: SizeDifference | None = None
    warnings: list[str] = []
    """The warnings about the sensitivity analysis's data that the main study does not have."""


def _differ_greatly(one: int, other: int) -> bool:
    return one != other and max(one, other) >= SIZE_RATIO * min(one, other)


def _without_numbers(warning: str) -> str:
    """Return a warning's text without its counts and shares. The digits in a quoted name, such as 'spo2', stay."""
    return NUMBER_OUTSIDE_QUOTES.sub(r"\1", warning)


def data_differences(main: AnalysisData, variant: AnalysisData, *, has_same_eras: bool) -> DataDifferences:
    """Return whether a sensitivity analysis has far more or fewer cases than the main study, and its new warnings.

    A warning that differs from one of the main study's only in its numbers is not new. The exception is a warning on
    the selection of a cohort of another size, since those numbers may be the reason for the size.
    """
    size = None
    if _differ_greatly(variant.cases, main.cases):
        size = SizeDifference(cases=variant.cases, main_cases=main.cases, in_test_era=False)
    elif has_same_eras and _differ_greatly(variant.test_era_cases, main.test_era_cases):
        size = SizeDifference(cases=variant.test_era_cases, main_cases=main.test_era_cases, in_test_era=True)
    warnings = []
    if size:
        warnings = [warning for warning in variant.cohort_warnings if warning not in main.warnings]
    known = {_without_numbers(warning) for warning in main.warnings}
    warnings += [warning for warning in variant.warnings if _without_numbers(warning) not in known]
    return DataDifferences(size=size, warnings=list(dict.fromkeys(warnings)))
