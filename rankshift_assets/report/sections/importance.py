"""The section on which predictors the recommended algorithm uses most."""

import itertools
from typing import TYPE_CHECKING

from rankshift_assets.analysis.shift.permutation_importance import Importance, PredictorUse
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import proper
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import listed
from rankshift_assets.schemas import TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NAMED = 3
MOST_DRAWN = 12
METHODS = (
    "The recommended model's use of each predictor was the AUROC that its first seed lost on its test cases when that"
    " predictor was permuted, with a signal's statistics taken together."
)


def _drawn(shown: list[PredictorUse], title: str) -> "Figure":
    from rankshift_assets.report.labels import wrapped
    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, legend, title_of

    rows = Rows.of([wrapped(row.name, 1.4) for row in shown], ["AUROC lost\nwhen shuffled"])
    rows.whiskers(0, [Number.of(row.reliance) for row in shown], DESIGNS[TEMPORAL])
    rows.rule(0, 0)
    legend(rows.figure, {}, title_of(title, 3.2))
    return rows.figure


def section(importance: Importance) -> Section:
    name = proper.heading(importance.algorithm)
    rows = importance.predictors
    clear = [row.name for row in itertools.takewhile(lambda row: row.reliance.low > 0, rows[:MOST_NAMED])]
    answer = f"{name} relies most on {listed(clear)}." if clear else f"No one predictor clearly stands out in {name}."
    sentences = ["Use by a model is no cause of the outcome. Predictors that say the same share their credit."]
    if importance.not_tried:
        sentences.append(f"{importance.not_tried:,} predictors that go little with its risks were not tried.")
    cases = "the latest patients" if importance.design == TEMPORAL else "the first fold's unseen sites"
    caption = f"The AUROC that its first seed loses on {cases} when a predictor is shuffled, with 95% intervals."
    table = [{"Predictor": row.name, "AUROC lost": Number.of(row.reliance, "z.3f")} for row in rows]
    return Section(
        "Which predictors does it use?",
        answer,
        sentences,
        figures={"importance": Drawing(caption, lambda: _drawn(rows[:MOST_DRAWN], name))},
        methods=METHODS,
        files={"importance": Table("The recommended model's reliance on each predictor", table, caption)},
    )
