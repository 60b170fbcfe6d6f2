"""The figure on a report's first screen: how far each algorithm is behind the best, or one model's scores over time."""

from dataclasses import replace
from typing import TYPE_CHECKING

from rankshift_assets.analysis.selection.recommendation import Findings
from rankshift_assets.analysis.selection.regret import Regret
from rankshift_assets.analysis.selection.sensitivity import Standing, standing_of
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import label
from rankshift_assets.report.cells import Number
from rankshift_assets.report.differences import exactly
from rankshift_assets.report.names import capital, names_in
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.rivals import STANDINGS
from rankshift_assets.report.section import Drawing
from rankshift_assets.report.validation.plot import period_drawing

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure


def _gaps_by_panel(findings: Findings, verdict: Verdict) -> dict[str, list[Regret | None]]:
    """Return each algorithm's gap to the best algorithm, by the title of the panel that shows those gaps."""
    axis_title = f"{capital(label(verdict.metric))} gap"
    overall: list[Regret | None] = [row.regret for row in findings.algorithms]
    if verdict.periods > 1:
        latest = [row.latest_regret for row in findings.algorithms]
        return {f"{axis_title},\nall periods": overall, f"{axis_title},\nlatest period": latest}
    return {f"{axis_title} to the best": overall}


def draw_gaps(findings: Findings, verdict: Verdict) -> "Figure":
    """Draw each algorithm's gap to the best algorithm, in the colour of the advice that the study's answer gives."""
    from matplotlib.patches import Patch

    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import CONTRAST, MAIN, MARGIN, NEUTRAL, key_to, legend

    order = [row.algorithm for row in findings.algorithms]
    standings = [standing_of(name, findings, verdict.margin) for name in order]
    styles: dict[Standing, Json] = {
        "recommended": MAIN,
        "within_margin": MAIN | {"markerfacecolor": "white"},
        "not_clearly_behind": NEUTRAL,
        "clearly_behind": CONTRAST,
    }
    panels = _gaps_by_panel(findings, verdict)
    rows = Rows.of_algorithms(replace(names_in(findings, verdict), pick=None), order, list(panels), 0.17)
    entries: dict[str, Artist] = {}
    for standing, style in styles.items():
        if standing not in standings:
            continue
        entries[capital(STANDINGS[standing])] = key_to(style)
        for panel, gaps in enumerate(panels.values()):
            pairs = zip(gaps, standings, strict=True)
            rows.whiskers(panel, [Number.of(gap) if of_row == standing else None for gap, of_row in pairs], style)
    widest = max(verdict.margin, *(gap.upper for gaps in panels.values() for gap in gaps if gap))
    for axes in rows.panels:
        axes.axvspan(0, verdict.margin, **MARGIN)
        axes.set_xlim(-0.06 * widest, 1.06 * widest)
    entries[f"Tolerated: {exactly(verdict.margin)}"] = Patch(**MARGIN)
    legend(rows.figure, entries)
    return rows.figure


def first_figure(results: StudyResults) -> Drawing | None:
    """Return the figure for a report's first screen. A validation of several models, or of one period, has none."""
    comparison = results.comparison
    if not comparison:
        validations = list((results.validation or {}).values())
        return period_drawing(validations[0]) if len(validations) == 1 else None
    findings = comparison.recommendation
    verdict = comparison.verdict
    patients = "on later patients" if verdict.periods else "at unseen sites"
    caption = f"How far each algorithm is behind the best {patients}, with 90% intervals."
    return Drawing(caption, lambda: draw_gaps(findings, verdict))
