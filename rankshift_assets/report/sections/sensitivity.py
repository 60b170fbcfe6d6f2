"""The section that sets the sensitivity analyses beside the main study, and says whether the answer held in them."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.selection.sensitivity import AnalysisSummary, Standing
from rankshift_assets.config.variants import MAIN, SENSITIVITY
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import label
from rankshift_assets.report import differences
from rankshift_assets.report.cautions import Caution
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.comparability import differences_in_words, size_in_words
from rankshift_assets.report.cost import RESULTS
from rankshift_assets.report.names import SPLITS, proper
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import first_named, listed, setting_in_words
from rankshift_assets.schemas import RANDOM

if TYPE_CHECKING:
    from matplotlib.figure import Figure

QUESTION = "Did the answer hold under other choices?"
COST = "the loss from selecting on a random split"
LOSSES = RESULTS | {"inconclusive": "too uncertain to judge"}
"""How a sentence describes that loss, by the verdict's result."""
STANDINGS: dict[Standing, str] = {
    "clearly_behind": "{algorithm} was clearly behind in {analyses}",
    "not_clearly_behind": "another algorithm came first in {analyses}, but not clearly ahead of {algorithm}",
    "within_margin": "another algorithm came first in {analyses}, but {algorithm} was within the margin of it",
    "not_tried": "{algorithm} was not tried in {analyses}",
}
"""Templates of the clause that says how the main study's recommended algorithm did in the sensitivity analyses that do
not recommend it. The keys are its possible standings, such as `clearly_behind`."""
SUPPORT = {"confirms": "Held", "leaves_open": "Left open", "differs": "Changed", None: "Not tested"}
FAULTS = {
    "no_better_than_chance": "no clear lead over chance",
    "miscalibrated": "miscalibration",
    "no_net_benefit": "no net benefit",
    "worse_than_reference": "worse than an existing score",
}
"""A few words for each fault that makes a model unfit for use."""


def _names(variants: list[AnalysisSummary]) -> str:
    """Join the names of sensitivity analyses, adding "(another outcome)" or "(another metric)" where that applies."""
    return first_named(
        [f"{row.name} (another {row.other_question})" if row.other_question else row.name for row in variants]
    )


def _share(count: int, total: int) -> str:
    """Return a phrase such as "2 of the 3 sensitivity analyses" or "both sensitivity analyses"."""
    if total == 1:
        return "the sensitivity analysis"
    if count < total:
        return f"{count} of the {total} sensitivity analyses"
    return "both sensitivity analyses" if total == 2 else f"all {total} sensitivity analyses"


def _conclusion(main: AnalysisSummary, variants: list[AnalysisSummary]) -> str:
    """Return a clause such as "The answer held in both sensitivity analyses", or one that says it changed or is open.

    If the answer changed only in analyses that use another outcome or metric, the clause says so.
    """
    total = len(variants)
    differing = [row for row in variants if row.support == "differs"]
    left_open = [row for row in variants if row.support == "leaves_open"]
    if any(row.other_question is None for row in differing):
        return f"The answer changed in {_share(len(differing), total)}"
    if differing:
        changed = listed(sorted({str(row.other_question) for row in differing}), "or")
        only = " only" if len(differing) < total else ""
        return f"The answer changed{only} with another {changed}, which asks another question"
    if left_open:
        return f"The answer was not contradicted, but was left open in {_share(len(left_open), total)}"
    # An inconclusive verdict is no finding that could hold.
    what = "recommendation" if main.verdict == "inconclusive" else "answer"
    return f"The {what} held in {_share(total, total)}"


def _on_the_recommendation(main: AnalysisSummary, variants: list[AnalysisSummary]) -> list[str]:
    algorithm = proper(main.recommended)
    clauses = []
    for standing, clause in STANDINGS.items():
        if rows := [row for row in variants if row.main_standing == standing]:
            clauses.append(clause.format(algorithm=algorithm, analyses=_names(rows)))
    return clauses or [f"{algorithm} was recommended throughout"]


def _faults(analyses: list[AnalysisSummary]) -> str:
    """List the faults of the models that the analyses recommend, each fault once."""
    return ", ".join(words for fault, words in FAULTS.items() if any(fault in row.faults for row in analyses))


def _on_new_faults(variants: list[AnalysisSummary]) -> list[str]:
    """Return clauses on the sensitivity analyses whose model has a fault, for a main study whose model has none."""
    clauses = []
    if worse := [row for row in variants if row.clearly_new_faults]:
        clauses.append(f"the recommended model was not fit for use in {_names(worse)} ({_faults(worse)})")
    if alike := [row for row in variants if row.faults and not row.clearly_new_faults]:
        clauses.append(
            f"a fault was found in {_names(alike)} ({_faults(alike)}), with figures that do not clearly differ from the"
            " main study's, whose model may have that fault too"
        )
    return clauses


def _on_fitness(main: AnalysisSummary, variants: list[AnalysisSummary]) -> list[str]:
    without_faults = [row for row in variants if not row.faults]
    if not main.faults:
        return _on_new_faults(variants)
    if without_faults:
        return [f"the faults of the main study's model ({_faults([main])}) were not found in {_names(without_faults)}"]
    return [f"no recommended model was fit for use ({_faults([main, *variants])})"]


def _on_performance(main: AnalysisSummary, variants: list[AnalysisSummary]) -> list[str]:
    """Return a clause that names the sensitivity analyses whose AUROC is clearly below the main study's, if any.

    An AUROC is clearly lower if its whole interval is below the main one. The list holds one clause or none.
    """
    lower = [row for row in variants if row.auroc.high < main.auroc.low]
    if not lower:
        return []
    values = first_named([f"{row.auroc.estimate:.2f} in {row.name}" for row in lower])
    return [f"the AUROC, {main.auroc.estimate:.2f} in the main study, was only {values}"]


def _on_the_cost(main: AnalysisSummary, variants: list[AnalysisSummary]) -> str:
    others = []
    for verdict, words in LOSSES.items():
        rows = [row for row in variants if row.verdict == verdict and verdict != main.verdict]
        if rows:
            others.append(f"{words} in {_names(rows)}")
    if not others:
        return f"{COST} stayed {LOSSES[main.verdict]}"
    return f"{COST}, {LOSSES[main.verdict]} in the main study, was {listed(others)}"


def in_brief(main: AnalysisSummary, variants: list[AnalysisSummary]) -> str:
    """Return the first screen's sentence on whether the main study's answer held in its sensitivity analyses."""
    tests = [row for row in variants if row.support]
    return f"{_conclusion(main, tests)}." if tests else in_one_sentence(main, variants)


def in_one_sentence(main: AnalysisSummary, variants: list[AnalysisSummary]) -> str:
    """Return the sentence that says whether the main study's answer held, and in which analyses a part of it moved."""
    tests = [row for row in variants if row.support]
    if not tests:
        return "No sensitivity analysis changes a setting of the main study, so the answer was not put to a test."
    clauses = _on_the_recommendation(main, tests) + _on_fitness(main, tests) + _on_performance(main, tests)
    clauses.append(_on_the_cost(main, tests))
    return f"{_conclusion(main, tests)}: {'; '.join(clauses)}."


def _on_the_data(variants: list[AnalysisSummary]) -> list[str]:
    """Return sentences that name the sensitivity analyses with far more or fewer cases, or with new data warnings."""
    sentences = []
    sizes = []
    for row in variants:
        if size := row.data_differences.size:
            sizes.append(f"{row.name} ({size_in_words(size)})")
    if sizes:
        sentences.append(f"Another population was studied in {first_named(sizes)}.")
    if warned := [row.name for row in variants if row.data_differences.warnings]:
        sentences.append(f"The data of {first_named(warned)} gave warnings that the main study's did not.")
    return sentences


def data_warnings(variants: list[AnalysisSummary]) -> list[str]:
    """Return sentences that give each sensitivity analysis's great difference in size, and quote its new warnings."""
    return [sentence for row in variants for sentence in differences_in_words(row.name, row.data_differences)]


def _judgement(row: AnalysisSummary) -> str:
    """Return whether the main answer held in a sensitivity analysis, marked if its cases or data warnings differ."""
    marks = []
    if row.data_differences.size:
        marks.append("other population")
    if row.data_differences.warnings:
        marks.append("data warning")
    return f"{SUPPORT[row.support]} ({', '.join(marks)})" if marks else SUPPORT[row.support]


def _changes(row: AnalysisSummary) -> str:
    return "; ".join(f"{key}: {value}" for key, value in row.changes.items())


def _changes_in_words(row: AnalysisSummary) -> str:
    """Return the settings that an analysis changed as a paper would give them, such as "window hours: 12"."""
    changes = [f"{setting_in_words(key)}: {value}" for key, value in row.changes.items()]
    return "; ".join(changes) or "no change"


def _in_detail(main: AnalysisSummary, row: AnalysisSummary) -> str:
    """Return what one sensitivity analysis changed, what it recommends, and how the main study's choice fared in it."""
    if not row.changes:
        return f"{row.name} has the main study's settings, and so is not counted."
    text = f"{row.name} ({_changes(row)}) recommends {proper(row.recommended)}."
    if row.main_regret and row.main_standing != "recommended":
        gap = differences.gap(row.main_regret, row.margin)
        text += (
            f" There, {proper(main.recommended)} is {gap} behind the best in {label(row.metric)}, against a"
            f" margin of {differences.exactly(row.margin)}."
        )
        if row.main_standing == "clearly_behind" and not row.main_regret.lower:
            text += " On the latest patients alone it is clearly behind."
    return " ".join([text, *data_warnings([row])])


def _analysis_cell(row: AnalysisSummary) -> Named:
    return Named(row.name, "Main study" if row.name == MAIN else row.name)


def side_by_side(main: AnalysisSummary, variants: list[AnalysisSummary]) -> Table:
    """Return the table with a row for the main study and for each sensitivity analysis."""
    has_several_metrics = any(row.metric != main.metric for row in variants)
    rows = []
    for row in [main, *variants]:
        cells: Json = {"Analysis": _analysis_cell(row), "Cases": row.cases, "Positives": row.positives}
        if has_several_metrics:
            cells["Metric"] = label(row.metric)
        for design in sorted(row.test_winners, key=lambda design: design != RANDOM):
            cells[f"Winner, {SPLITS[design].lower()}"] = proper.cell(row.test_winners[design])
        cells["Tau"] = Number(row.tau_b, ".2f")
        cells["Random split's loss"] = Named(row.verdict, RESULTS[row.verdict])
        cells["Recommended"] = proper.cell(row.recommended)
        cells["Its AUROC"] = Number(row.auroc.estimate)
        cells["Main answer"] = None if row is main else _judgement(row)
        rows.append(cells)
    note = (
        "A winner has the best score on that split's test cases, which is partly luck. Tau is Kendall's tau-b between"
        " the two splits' rankings, and 1 means the same order."
    )
    if changes := [f"{row.name} ({_changes(row)})" for row in variants if row.changes]:
        note += f" The analyses are {listed(changes)}."
    return Table("The main study beside its sensitivity analyses", rows, note)


def losses(main: AnalysisSummary, variants: list[AnalysisSummary]) -> "Figure":
    """Draw, for each analysis, the loss from taking the main study's algorithm and from picking on a random split."""
    from matplotlib.patches import Patch

    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import CONTRAST, MARGIN, legend
    from rankshift_assets.report.style import MAIN as MAIN_STYLE

    analyses = [main, *variants]
    labels = []
    for row in analyses:
        name = _analysis_cell(row).text
        labels.append(name if row.metric == main.metric else f"{name}\n({label(row.metric)})")
    rows = Rows.of(labels, ["Loss, main\nstudy's advice", "Loss, random\nsplit"], least_height=0.28)
    for axes in rows.panels:
        axes.barh(rows.centres, [row.margin for row in analyses], rows.heights, **MARGIN)
        axes.use_sticky_edges = False
    rows.panels[1].sharex(rows.panels[0])
    rows.whiskers(0, [Number.of(row.main_regret) for row in analyses], MAIN_STYLE)
    rows.whiskers(1, [Number.of(row.regret) for row in analyses], CONTRAST)
    for position, row in enumerate(analyses):
        if row.main_regret is None:
            rows.remark(position, "not tried")
    legend(rows.figure, {"Within the margin": Patch(**MARGIN)})
    return rows.figure


def section(main: AnalysisSummary, variants: list[AnalysisSummary]) -> Section:
    caption = (
        f"The {label(main.metric)} lost against the best algorithm by taking {proper(main.recommended)}, which the main"
        " study recommends, and by selecting on a random split, with 90% intervals. A row may name another metric."
    )
    described = listed([f"'{row.name}' ({_changes_in_words(row)})" for row in variants])
    return Section(
        title="Sensitivity analyses",
        answer=" ".join([in_one_sentence(main, variants), *_on_the_data(variants)]),
        sentences=[
            "Each analysis repeats the whole study with some settings changed. The analyses share their patients, so"
            " they are not an independent confirmation."
        ],
        paragraphs=[_in_detail(main, row) for row in variants],
        paragraphs_title="What each analysis found, and its data warnings",
        figures={"sensitivity_analyses": Drawing(caption, lambda: losses(main, variants), "Losses in each analysis")},
        tables={"sensitivity_analyses": side_by_side(main, variants)},
        links={f"The report of {row.name}": f"{SENSITIVITY}/{row.name}/report.html" for row in variants},
        methods=(
            f"As sensitivity analyses, the whole study was repeated with other settings: {described}. The main"
            " conclusion was taken to hold where the same algorithm was recommended or was within the margin of the"
            " best, the recommended model had a fault only if the main study's had one, and any settled verdict on the"
            " random split was the same. A new fault counted as a change only if its estimates clearly differed from"
            " the main study's."
        ),
    )


def of_comparison(comparison: Comparison, study: StudySummary | None = None) -> Section | None:
    """Return the section, or None if the study has no sensitivity analyses."""
    if not (comparison.main_analysis and comparison.sensitivity_analyses):
        return None
    return section(comparison.main_analysis, comparison.sensitivity_analyses)


def cautions(variants: list[AnalysisSummary]) -> list[Caution]:
    """Return a warning if an analysis of the same outcome and metric gave another answer than the main study."""
    differing = [row for row in variants if row.support == "differs" and row.other_question is None]
    if not differing:
        return []
    noun = "analyses" if len(differing) > 1 else "analysis"
    text = f"The answer depends on the study's settings: it changed in the sensitivity {noun} {_names(differing)}."
    return [Caution(kind="answer_changed", text=text)]
