"""The section on what a study's recommendation rests on, and on whether the recommended model is fit for use."""

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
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


def _fit_for_use(checks: PerformanceChecks, names: DisplayNames) -> str:
    """Return the finding on whether a model has a fault on its test patients as a whole."""
    opening = f"On {names.tested} as a whole, {names(checks.algorithm)}"
    in_words = {"no_better_than_chance": against_chance(checks)} | FAULTS
    if faults := [words for fault, words in in_words.items() if fault in checks.faults]:
        return f"Not as it was tested. {opening} {listed(faults)}. The caveats give each warning in full."
    passed = ["beats chance", "is not clearly miscalibrated", "can bring a net benefit"]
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
        f"From patients held out at random to these, its AUROC on new patients {differences.change_in_words(change)}.",
        *owed_to_size(change, findings.training_size),
    ]


def _basis_of_the_recommendation(findings: Findings, verdict: Verdict) -> list[str]:
    """Return sentences on which patients and which training size the recommendation rests on."""
    text = []
    if verdict.periods > 1:
        weight = verdict.by_period[-1].weight
        text.append(
            f"The recommendation rests on {verdict.periods} later periods, and the latest has {weight:.0%} of the"
            " weight."
        )
    elif not verdict.periods:
        text.append("The recommendation rests on the mean over the unseen sites, each scored apart.")
    if size := findings.training_size:
        or_fewer = " or fewer" if verdict.periods > 1 else ""
        text.append(
            f"The algorithms are compared as they would do when exported, with {size.export:,} cases to learn from."
            f" Those scores are forecast from models that learnt from {size.tested:,}{or_fewer}."
        )
    text.append(
        "The key figures are measured, and not forecast. Their patients also helped to choose the algorithm, which"
        " flatters the figures a little."
    )
    return text


def section_of(findings: Findings, verdict: Verdict) -> Section:
    """Return the section, which needs no result but the recommendation and the verdict."""
    names = names_in(findings, verdict)
    sentences = [*_fall_without_a_warning(findings), *_basis_of_the_recommendation(findings, verdict)]
    return Section(TITLE, _fit_for_use(findings.fitness[0], names), sentences)


def section(comparison: Comparison, study: StudySummary) -> Section:
    return section_of(comparison.recommendation, comparison.verdict)
