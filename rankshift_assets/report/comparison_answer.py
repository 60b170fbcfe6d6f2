"""The answer of a study that compares algorithms: which to take, how sure that is, and if a random split misleads."""

from collections.abc import Sequence

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.selection.recommendation import Findings
from rankshift_assets.analysis.selection.sites import Sites
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.report import cost_sentences, key_figures, rivals
from rankshift_assets.report.answer import Answer, AnswerPart, KeyFigure
from rankshift_assets.report.cautions import Caution, against_chance, gravest_first
from rankshift_assets.report.clinical_sentences import main_alert
from rankshift_assets.report.names import DisplayNames, names_in

OTHER_SITES = "And for other sites?"


def _headline(findings: Findings, warnings: list[Caution], names: DisplayNames) -> str:
    name = names(findings.recommended)
    faults = findings.fitness[0].present_faults
    if faults and findings.needs_recent_cases:
        return f"Take {name} only with the recent cases in its training: without them it was not fit for use."
    if "no_better_than_chance" in faults:
        return f"Do not use these models: even {name}, which comes first, {against_chance(findings.fitness[0])}."
    if faults == {"miscalibrated"}:
        return f"Take {name}, but recalibrate it before use."
    if faults:
        return f"Of these algorithms take {name}, but it is not fit for use as it stands."
    if any(not warning.is_minor for warning in warnings):
        return f"Take {name}, but read the warnings first."
    return f"Take {name}."


def _certainty(findings: Findings, verdict: Verdict) -> str:
    """Return the sentences on how sure the headline is. Where no model should be used, no rival is discussed."""
    checks = findings.fitness[0]
    if "no_better_than_chance" in checks.faults and not findings.needs_recent_cases:
        return f"Its AUROC on {names_in(findings, verdict).tested} may be as low as {checks.auroc.low:.3f}."
    return " ".join(rivals.sentences(findings, verdict))


def _at_other_sites(sites: Sites) -> AnswerPart:
    """Return the reply on whether a random split selects the wrong model for sites that the models never saw."""
    verdict = sites.verdict
    if not verdict:
        return AnswerPart(title=OTHER_SITES, sentences=["Cannot tell, as too few sites can be scored."])
    sentences = cost_sentences.reply(verdict.result, verdict.regret, sites.margin, sites.metric, "There")
    return AnswerPart(title=OTHER_SITES, sentences=sentences)


def _key_figures(findings: Findings, clinical: Clinical, metric: str, column: str) -> list[KeyFigure]:
    """Return the recommended model's scores, calibration and alerts on the latest patients, or at unseen sites."""
    checks = findings.fitness[0]
    measures = key_figures.scores(clinical.measured(clinical.target)[checks.algorithm].by_metric, metric)
    measures[key_figures.OBSERVED_OVER_EXPECTED] = (checks.observed_over_expected, ".2f")
    measures |= key_figures.alerts(clinical, main_alert(clinical, checks))
    return key_figures.of_model(column, measures)


def in_words(
    findings: Findings,
    verdict: Verdict,
    clinical: Clinical,
    warnings: Sequence[Caution],
    *,
    sites: Sites | None = None,
    test_era: str | None = None,
) -> Answer:
    """Return the answer of a comparison, without its title. `test_era` is that era's span, such as "2020 to 2022"."""
    names = names_in(findings, verdict)
    warnings = gravest_first(warnings)
    parts = [AnswerPart(title=cost_sentences.QUESTION, sentences=cost_sentences.reply_of(verdict))]
    if sites and verdict.periods:
        parts.append(_at_other_sites(sites))
    column = f"{names.heading(findings.recommended)}, tested on {test_era or names.tested}"
    figures = _key_figures(findings, clinical, verdict.metric, column)
    return Answer(
        headline=_headline(findings, warnings, names),
        certainty=_certainty(findings, verdict),
        parts=parts,
        key_figures=figures,
        terms=key_figures.how_to_read(figures, verdict.metric, findings.fitness[0].prevalence),
        warnings=warnings,
    )
