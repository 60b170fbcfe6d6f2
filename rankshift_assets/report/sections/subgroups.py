"""The section on whether the recommended algorithm works for every group of later patients."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.performance_checks import RISKS_OFF, deviates_from_one
from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS, SubgroupScores
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.names import DisplayNames, design_cell
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import first_named
from rankshift_assets.report.small_groups import TOO_FEW, counts, joined, masking_note, unscored_note
from rankshift_assets.schemas import RANDOM, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Does it work for every group of patients?"
MOST_DRAWN = 26
RATIO = "observed_over_expected"
LABELS = {"auroc": "AUROC", "auprc": "AUPRC", "brier": "Brier score", RATIO: "O/E", "slope": "Slope"}


def _name(group: SubgroupScores) -> str:
    return f"{group.subgroup}: {group.level}"


def _scores(group: SubgroupScores, algorithm: str, metrics: Sequence[str]) -> Json:
    if not group.scores:
        return {"AUROC": Named("", TOO_FEW)}
    own = group.scores[algorithm]
    return {LABELS[metric]: Number.of(own[metric], ".2f") for metric in metrics if metric in own}


def _table(title: str, rows: list[Json], groups: list[SubgroupScores], note: str = "") -> Table:
    if any("Slope" in row for row in rows) and not all("Slope" in row for row in rows):
        note += f" A calibration slope needs {FEW_EVENTS} later cases with the outcome and {FEW_EVENTS} without."
    return Table(title, rows, joined(note.strip(), unscored_note(groups), masking_note(rows)))


def _under_both_designs(results: StudyResults, title: str, algorithms: Callable[[str], list[str]]) -> Table:
    rows = [
        {"Subgroup": _name(group), "Design": design_cell(group.design), "Algorithm": results.names.cell(algorithm)}
        | counts(group)
        | {"Few events": "yes" if group.few_events else "no"}
        | _scores(group, algorithm, list(LABELS))
        for group in results.subgroups
        for algorithm in algorithms(group.design)
    ]
    return _table(title, rows, results.subgroups, f"Few events means under {FEW_EVENTS}.")


def _on_later_patients(later: list[SubgroupScores], algorithm: str, who: str) -> Table:
    metrics = ("auroc", "auprc", RATIO, "slope")
    rows = [{"Subgroup": _name(group)} | counts(group) | _scores(group, algorithm, metrics) for group in later]
    return _table(f"{who}, by subgroup of the latest patients", rows, later)


def forest(groups: list[SubgroupScores], names: DisplayNames) -> "Figure":
    from rankshift_assets.report.labels import distinct
    from rankshift_assets.report.rows import Rows, compared_in_groups

    rows = Rows.of(distinct([_name(group) for group in groups], 1.4, lines=3), ["AUROC", "O/E"], 0.23)
    kinds = list(dict.fromkeys(group.subgroup for group in groups))
    for at, group in enumerate(groups):
        if kinds.index(group.subgroup) % 2:
            rows.shade(at)
        if not group.scores:
            rows.remark(at, "too few")
    compared_in_groups(rows, groups, names)
    return rows.figure


def _finding(later: list[SubgroupScores], algorithm: str, name: str) -> list[str]:
    scored = {_name(group): group.scores[algorithm] for group in later if group.scores}
    if not scored:
        return ["These data cannot say: every group of the latest patients is too small to score."]
    low, high = (extreme(scored, key=lambda group: scored[group]["auroc"].estimate) for extreme in (min, max))
    lowest, highest = (f"{scored[group]['auroc'].estimate:.2f} ({group})" for group in (low, high))
    span = f"ran from {lowest} to {highest}" if low != high else f"was {lowest}"
    text = [f"Among the latest patients, the AUROC of {name} {span}."]
    off = {group: own[RATIO].estimate for group, own in scored.items() if deviates_from_one(own[RATIO], *RISKS_OFF)}
    for way, low_end, high_end in (("high", 0, 1), ("low", 1, math.inf)):
        if groups := [f"'{group}'" for group, ratio in off.items() if low_end <= ratio < high_end]:
            text.append(f"Its risks were clearly too {way} for {first_named(groups)}.")
    if not off:
        text.append("No group shows an error in the level of its risks that is both large and clear.")
    if unscored := [f"'{_name(group)}'" for group in later if not group.scores]:
        text.append(f"Nothing is known of its worth for {first_named(unscored)}, where the patients are {TOO_FEW}.")
    return [
        *text,
        "AUROC is lower in a group whose patients are alike in a strong predictor, such as age.",
        "Groups also differ by chance, and a small one can hide a real fault: read the intervals.",
    ]


def section(results: StudyResults) -> Section | None:
    if not (later := [group for group in results.subgroups if group.design == TEMPORAL]):
        return None
    names, best, picks = results.names, results.answer.recommended, results.verdict.validation_picks
    answer, *text = _finding(later, best, names(best))
    who = f"{names.heading(best)}, the recommended algorithm"
    tables = {"subgroups_recommended": _on_later_patients(later, best, who)}
    if (pick := picks[RANDOM]) != best:
        who = f"{names.heading(pick)}, the random split's pick"
        tables["subgroups_random_pick"] = _on_later_patients(later, pick, who)
    caption = "AUROC, and observed over expected outcomes (O/E), in groups of the latest patients, with 95% intervals."
    if len(later) > MOST_DRAWN:
        caption += f" These are the first {MOST_DRAWN} of {len(later)} groups; the table has all."
    drawing = Drawing(caption, lambda: forest(later[:MOST_DRAWN], names))
    files = {
        "subgroups": _under_both_designs(results, "Each design's pick, by subgroup", lambda design: [picks[design]]),
        "subgroups_of_all": _under_both_designs(results, "Every algorithm, by subgroup", lambda _: results.algorithms),
    }
    figures = {"subgroups": drawing} if any(group.scores for group in results.subgroups) else {}
    return Section(TITLE, answer, text, figures, tables, files=files)
