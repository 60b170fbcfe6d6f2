"""A report's methods text, written from the study's settings and its sections, and the section that shows the text."""

from rankshift_assets.report.methods import clinical, cohort, designs, protocol, statistics, validation
from rankshift_assets.report.methods.software import software
from rankshift_assets.report.results import Comparison, StudyResults
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import tuning
from rankshift_assets.report.training_sentences import how_trained
from rankshift_assets.report.tripod import checklist
from rankshift_assets.sources.source_methods import SourceMethods

TITLE = "Methods"

Paragraph = list[str]
"""The sentences of one paragraph. Empty sentences and empty paragraphs are left out of the text."""


def _of_comparison(results: StudyResults, comparison: Comparison, source: SourceMethods) -> list[Paragraph]:
    """Return the paragraphs on the predictors, the splits, the algorithms, and how the algorithms were compared."""
    study = results.study
    paragraphs = []
    if results.cohort and study.preprocessing:
        paragraphs.append(designs.predictors(source, results.cohort, study.preprocessing))
    paragraphs.append(designs.splits(comparison, study))
    if study.budget:
        paragraphs.append(
            how_trained(comparison, study.budget, source.hourly, protocol.with_published_params(comparison))
        )
    return [
        *paragraphs,
        statistics.scoring(comparison) + statistics.sample_size(comparison.selection.sample_size),
        statistics.selection(comparison, study) + statistics.placebo_test(comparison, study),
    ]


def text_of(results: StudyResults, sections: list[Section], resamples: int) -> str:
    """Return a study's methods text in the usual order of a paper, with a blank line between paragraphs.

    Each of `sections` adds its own paragraph, which appears once even if the section is shown for several models.
    `resamples` is the number of bootstrap resamples behind the intervals of any existing models.
    """
    source = results.study.source_methods or SourceMethods(cases=results.study.description)
    is_censored = bool(results.cohort and results.cohort.censoring_method)
    paragraphs = [
        cohort.data_and_cohort(source, results.cohort),
        cohort.outcome(source, results.cohort),
        cohort.censoring(results.cohort),
    ]
    if comparison := results.comparison:
        paragraphs += _of_comparison(results, comparison, source)
        checks = comparison.recommendation.fitness[0]
        paragraphs.append(clinical.evaluation(comparison.clinical, checks, source, is_censored=is_censored))
        paragraphs.append(statistics.importance(comparison, results.cohort.predictors if results.cohort else 0))
    if validations := results.validation:
        paragraphs += [validation.models(validations), validation.performance(validations, resamples)]
        for model in validations.values():
            if model.details:
                paragraphs.append(clinical.evaluation(model.details, model.checks, source, is_censored=is_censored))
        paragraphs.append(validation.monitoring(validations))
    paragraphs += [[section.methods] for section in sections]
    if comparison and results.study.budget:
        paragraphs.append(protocol.paragraph(comparison, results.study.budget))
    paragraphs.append(software(results))
    texts = [" ".join(sentence for sentence in paragraph if sentence) for paragraph in paragraphs]
    return "\n\n".join(text for text in dict.fromkeys(texts) if text)


def section(results: StudyResults, other_sections: list[Section]) -> Section:
    """Return the section with the methods text. For a comparison it links to a checklist and the tuning's tables."""
    paragraphs = results.methods.split("\n\n")
    comparison = results.comparison
    if not comparison:
        return Section(
            TITLE, "The predictions were set against the outcomes. Nothing was trained.", paragraphs=paragraphs
        )
    answer = "The methods are written for use in a paper."
    files = {
        "tripod": checklist(results, other_sections, TITLE),
        "tuning": tuning.cost_of_tuning(comparison),
        "hyperparameters": tuning.hyperparameters(comparison),
    }
    return Section(TITLE, answer, paragraphs=paragraphs, files=files)
