"""The section on what a study's recommendation rests on, and on whether the recommended model is fit for use."""

from rankshift_assets.analysis.selection.recommendation import Findings
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.report import differences
from rankshift_assets.report.cautions import against_chance
from rankshift_assets.report.names import DisplayNames, names_in
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import Section
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.size_sentences import owed_to_size

TITLE = "Is the recommended model fit for use?"
FAULTS = {
    "miscalibrated": "is miscalibrated",
    "no_net_benefit": "brings no net benefit",
    "worse_than_reference": "is worse than an existing score",
}


def _why_not(findings: Findings) -> str:
    """Return the short reply that a model with a fault is not fit for use, on the same terms as the headline."""
    if findings.needs_recent_cases:
        return "Not if it learns from the training era alone."
    return "Not until it is recalibrated." if findings.fitness[0].present_faults == {"miscalibrated"} else "No."


def _fit_for_use(findings: Findings, names: DisplayNames) -> str:
    """Return the finding on whether the recommended model has a fault on its test patients as a whole."""
    checks = findings.fitness[0]
    opening = f"On {names.tested} as a whole, {names(checks.algorithm)}"
    in_words = {"no_better_than_chance": against_chance(checks)} | FAULTS
    if faults := [words for fault, words in in_words.items() if fault in checks.faults]:
        return f"{_why_not(findings)} {opening} {listed(faults)}."
    passed = ["beats chance", "is not clearly miscalibrated", "is estimated to bring a net benefit"]
    if checks.references:
        passed.append("is not clearly worse than an existing score")
    return f"{opening} {listed(passed)}. Whether that is good enough for your use is a clinical judgement."


def _fall_without_a_warning(findings: Findings) -> list[str]:
    """Return sentences on a fall in the recommended algorithm's AUROC that is small, or is owed to training size."""
    checks = findings.fitness[0]
    change = checks.own_change
    if not change or change.direction != "fell" or checks.fell:
        return []
    return [
        f"Compared with a random split, its AUROC on new patients {differences.change_in_words(change)}.",
        *owed_to_size(change, findings.training_size),
    ]


def _basis_of_the_recommendation(findings: Findings, verdict: Verdict, names: DisplayNames) -> list[str]:
    """Return sentences on why the key figures are optimistic, and on which patients the recommendation rests."""
    text = [f"The key figures are a little optimistic, because {names.tested} also helped to choose the algorithm."]
    if verdict.periods > 1:
        weight = verdict.by_period[-1].weight
        text.append(f"Of the {verdict.periods} periods behind that choice, the latest has {weight:.0%} of the weight.")
    elif not verdict.periods:
        adjusted = ", adjusted to an exported model's training size" if findings.training_size else ""
        text.append(f"The algorithm was chosen by the mean of its separate scores at the unseen sites{adjusted}.")
    return text


def section_of(findings: Findings, verdict: Verdict) -> Section:
    """Return the section, which needs no result but the recommendation and the verdict."""
    names = names_in(findings, verdict)
    sentences = [*_fall_without_a_warning(findings), *_basis_of_the_recommendation(findings, verdict, names)]
    return Section(TITLE, _fit_for_use(findings, names), sentences)


def section(comparison: Comparison, study: StudySummary) -> Section:
    return section_of(comparison.recommendation, comparison.verdict)
