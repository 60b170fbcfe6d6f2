"""The answer of a study that only validates existing models, in words."""

from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.metrics import STUDY_METRICS
from rankshift_assets.report.answer import Answer, AnswerPart
from rankshift_assets.report.validation import changes, points, sentences
from rankshift_assets.report.validation.headline import headline, names_of

WORST_FIRST = ("does_not_hold", "incomplete", "unclear", "too_few", "holds")
"""The results that a validation can have, from the most to the least worrying."""


def worst_first(validations: dict[str, ModelValidation]) -> dict[str, ModelValidation]:
    """Return the validations by model name, reordered so that the models that failed come first."""
    names = sorted(validations, key=lambda name: WORST_FIRST.index(validations[name].result))
    return {name: validations[name] for name in names}


def _parts(name: str, validation: ModelValidation) -> list[AnswerPart]:
    replies = {
        f"How well does {names_of(name)(name)} do?": sentences.how_well(validation),
        "Has it changed?": changes.in_words(validation),
        "On whom?": sentences.on_whom(validation),
    }
    return [AnswerPart(title=question, sentences=reply) for question, reply in replies.items() if reply]


def answer_of(validations: dict[str, ModelValidation]) -> Answer:
    """Return the answer on whether each existing model holds. `validations` is keyed by the models' names."""
    headlines = []
    warnings = []
    parts = []
    for name, validation in worst_first(validations).items():
        headlines.append(headline(name, validation))
        prefix = f"{name}: " if len(validations) > 1 else ""
        for warning in sentences.cautions(name, validation):
            warnings.append(warning.model_copy(update={"text": prefix + warning.text}))
        parts += _parts(name, validation)
    terms = f"AUROC is {points.AUROC_OF_POINTS}."
    if any(validation.model.is_probability for validation in validations.values()):
        terms = f"{STUDY_METRICS['auroc'].meaning} O/E is observed over expected outcomes."
    terms += " Ranges in brackets are 95% intervals."
    return Answer(headline=" ".join(headlines), warnings=warnings, parts=parts, terms=terms)
