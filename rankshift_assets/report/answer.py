"""The types that hold a study's answer in words, which opens its report."""

from rankshift_assets.engine.results import Result
from rankshift_assets.report.cautions import Caution


class AnswerPart(Result):
    """One question that the answer deals with, and the sentences that reply to the question."""

    title: str
    sentences: list[str]


class Answer(Result):
    """What a study concludes, in words: a headline, the warnings, and a reply to each main question."""

    headline: str
    warnings: list[Caution]
    parts: list[AnswerPart]
    terms: str
    """A few sentences that explain the technical terms in the answer."""
