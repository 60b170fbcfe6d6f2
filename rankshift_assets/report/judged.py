"""One model as the sections on calibration, alerts and subgroups see it."""

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.report.names import DisplayNames


class JudgedModel(Clinical):
    """The model of `checks`, among the measures of all that were tested beside it."""

    checks: PerformanceChecks
    names: DisplayNames
    thresholds: list[float]
    periods: dict[str, str] = {}
    """By design, the time that it was tested on."""
