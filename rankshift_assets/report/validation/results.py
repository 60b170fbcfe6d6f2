"""results.json of a study that trains nothing, and its report."""

from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.validation.judging import ModelValidation, Validations
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import STUDY_METRICS
from rankshift_assets.migrations import FORMAT
from rankshift_assets.report.answer import AnswerPart
from rankshift_assets.report.cautions import Caution
from rankshift_assets.report.results import Provenance, StudySummary
from rankshift_assets.report.section import Page, Section
from rankshift_assets.report.sections import caveats, cohort, methods, opening, provenance
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.validation import sections, sentences
from rankshift_assets.sources.release import ReleaseRecord

WORST_FIRST = ("does_not_hold", "incomplete", "unclear", "too_few", "holds")


class ValidationAnswer(Result):
    headline: str
    warnings: list[Caution]
    parts: list[AnswerPart]
    terms: str


class ValidationResults(Validations):
    format: int = FORMAT
    study: StudySummary
    source: ReleaseRecord
    cohort: CohortDescription | None
    """None where too few cases count to describe them."""
    provenance: Provenance
    answer: ValidationAnswer
    methods: str
    caveats: list[str]


def _in_order(found: dict[str, ModelValidation]) -> list[tuple[str, ModelValidation]]:
    return sorted(found.items(), key=lambda each: WORST_FIRST.index(each[1].result))


def answer_of(found: dict[str, ModelValidation]) -> ValidationAnswer:
    parts = []
    warnings = []
    for name, own in _in_order(found):
        who = sentences.names_of(name)(name)
        prefix = f"{name}: " if len(found) > 1 else ""
        warnings += [each.model_copy(update={"text": prefix + each.text}) for each in sentences.cautions(name, own)]
        said = {f"How well does {who} do?": sentences.how_well(own), "On whom?": sentences.on_whom(own)}
        said["Is there an alarm?"] = sentences.monitoring(own)[:1]
        parts += [AnswerPart(title=title, sentences=text) for title, text in said.items() if text]
    return ValidationAnswer(
        headline=" ".join(sentences.headline(name, own) for name, own in _in_order(found)),
        warnings=warnings,
        parts=parts,
        terms=f"{STUDY_METRICS['auroc'].meaning} O/E is observed over expected outcomes."
        " Ranges in brackets are 95% intervals.",
    )


def methods_of(found: dict[str, ModelValidation], resamples: int) -> str:
    """Return the paragraph on how the existing models were judged."""
    first = next(iter(found.values()))
    metrics = ", ".join(metric.noun for metric in STUDY_METRICS.values())
    text = (
        f"The existing {'models' if len(found) > 1 else 'model'} ({listed(list(found))}) gave risks without being"
        f" refitted or recalibrated. Intervals of {metrics}, O/E and net benefit are 95% percentile"
        f" intervals from {resamples:,} bootstrap resamples of patients, and at most 500 in a group or a period. That"
        " of the calibration slope is Wald's, with patients as clusters."
    )
    if any(each.model.learnt_until is not None for each in found.values()):
        text += " Cases no later than those that an exported model had learnt from were left out."
    if any(each.pending for each in found.values()):
        text += (
            " Cases without an outcome were left out as pending, and with them all cases of the last stretch of time"
            " in which outcomes were still arriving."
        )
    if any(each.not_monitored is None for each in found.values()):
        monitor = first.monitor
        text += (
            " Calibration was monitored in the order of the cases by two Shiryaev-Roberts charts, for an odds ratio of"
            f" {monitor.odds_ratio:g} beyond a tolerance of {monitor.tolerance:g} in either direction, with a chance of"
            f" a false alarm of at most {monitor.level:g} in {monitor.cases:,} cases."
        )
    if any(each.retraining for each in found.values()):
        text += " Each was compared with the recommended algorithm on its test cases, in paired resamples."
    return text


def caveats_of(found: dict[str, ModelValidation]) -> list[str]:
    notes = [
        "Where care was guided by an existing model, the outcomes are not those that it would have had to predict."
    ]
    if not all(each.model.is_export for each in found.values()):
        notes.append("Nothing shows that a column's risks were made before the outcomes, or without these patients.")
    return notes


def page(results: ValidationResults) -> Page:
    found = results.validation
    first = _in_order(results.validation)[0]
    parts = [
        part for name, own in _in_order(found) for part in sections.sections_of(name, own, is_alone=len(found) == 1)
    ]
    drawing = sections.period_drawing(first[1])
    summary = "The risks were set against the outcomes. Nothing was trained."
    rest = [
        cohort.section(results.cohort, results.study),
        caveats.section(results.caveats),
        Section(methods.TITLE, summary, paragraphs=results.methods.split("\n\n")),
        provenance.section(results.source, results.provenance),
    ]
    if drawing and len(found) == 1:
        parts[1].figures.clear()
    return Page(
        name=results.study.name,
        title="does the model hold?",
        source=results.source,
        headline=results.answer.headline,
        warnings=[each.text for each in results.answer.warnings],
        parts=[(part.title, part.sentences) for part in results.answer.parts],
        figure=drawing if len(found) == 1 else None,
        question="",
        terms=opening.COMMON_TERMS,
        sections=[*parts, *filter(None, rest)],
        methods=results.methods,
        has_data_warnings=bool(results.cohort and results.cohort.warnings),
        marks_recommended=False,
    )
