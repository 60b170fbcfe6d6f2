"""The section on which predictors the recommended algorithm relies on most, by permutation importance."""

import itertools
from typing import TYPE_CHECKING

from rankshift_assets.analysis.shift.permutation_importance import Importance, PredictorUse
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import proper
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import first_named, listed
from rankshift_assets.schemas import TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Which predictors matter most?"
MOST_NAMED = 3
"""The most predictors that the section's finding names."""
MOST_DRAWN = 8
"""The most predictors that the section's figure shows."""


def _draw_importance(predictors: list[PredictorUse], model_name: str) -> "Figure":
    from rankshift_assets.report.labels import wrapped
    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import MAIN, legend, title_of

    rows = Rows.of([wrapped(predictor.name, 1.4) for predictor in predictors], ["AUROC lost when shuffled"], 0.16)
    rows.whiskers(0, [Number.of(predictor.reliance) for predictor in predictors], MAIN)
    rows.rule(0, 0)
    legend(rows.figure, {}, title_of(model_name, 3.2))
    return rows.figure


def _finding(name: str, predictors: list[PredictorUse]) -> str:
    """Return the finding, which calls a predictor important only if its interval lies above zero."""
    clear = [predictor.name for predictor in predictors if predictor.reliance.low > 0]
    if not clear:
        return f"{name} does not clearly gain from any single predictor."
    highest = [predictor.name for predictor in predictors[:MOST_NAMED]]
    if leading := list(itertools.takewhile(lambda predictor: predictor in clear, highest)):
        return f"{name} relies most on {listed(leading)}."
    return (
        f"{name} seems to rely most on {highest[0]}, but that predictor's interval includes 0. The interval lies above"
        f" 0 for {first_named(clear)}."
    )


def section(importance: Importance) -> Section:
    name = proper.heading(importance.algorithm)
    predictors = importance.predictors
    sentences = ["Importance does not show that a predictor causes the outcome, and correlated predictors share it."]
    if misleading := [predictor.name for predictor in predictors[:MOST_DRAWN] if predictor.reliance.high < 0]:
        sentences.insert(0, f"The model did better with the values of {listed(misleading, 'or')} shuffled.")
    if importance.not_tried:
        sentences.append(f"{importance.not_tried:,} predictors that hardly correlate with its risks were not tested.")
    cases = "the latest patients" if importance.design == TEMPORAL else "the first fold's unseen sites"
    caption = f"Permutation importance for {proper(importance.algorithm)} (first seed) on {cases}, with 95% intervals."
    rows = [{"Predictor": row.name, "AUROC lost": Number.of(row.reliance, "z.3f")} for row in predictors]
    return Section(
        TITLE,
        _finding(name, predictors),
        sentences,
        figures={"importance": Drawing(caption, lambda: _draw_importance(predictors[:MOST_DRAWN], name))},
        files={"importance": Table(f"{name}: importance of every predictor", rows, caption)},
    )


def of_comparison(comparison: Comparison, study: StudySummary) -> Section | None:
    """Return the section on the predictors' importance, or None if the study did not measure their importance."""
    return section(comparison.importance) if comparison.importance else None
