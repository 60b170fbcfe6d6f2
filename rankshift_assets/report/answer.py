"""The first screen of a report as one type, which the page, the terminal, Python, Dagster and messages all show."""

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.engine.results import Json, Result
from rankshift_assets.report.cautions import Caution
from rankshift_assets.report.cells import Number, Table


class AnswerPart(Result):
    """One question that the answer deals with, and the sentences that reply to the question."""

    title: str
    sentences: list[str]


class KeyFigure(Result):
    """One measure of one model, such as its AUROC, with the measure's 95% interval."""

    measure: str
    model: str
    """The heading of the figure's column, which names the model and the patients on whom the model was measured."""
    value: Interval
    form: str
    """The format specification of the value and of its bounds, as Python's `format` takes it."""


class Answer(Result):
    """What a study concludes, in about 150 words and a small table. The fields are in the order in which they are read.

    Results of an earlier rankshift have no title, date, notices, certainty or key figures.
    """

    title: str = ""
    """What is predicted, in whom, and on which dates."""
    made_on: str | None = None
    """The day on which the report was written, such as "2025-03-01". A report that is reused keeps its day."""
    notices: list[str] = []
    """What a reader must know before anything else, such as that the data are synthetic."""
    headline: str
    """The conclusion and the one thing to do, such as "Take logistic regression."."""
    certainty: str = ""
    """A few sentences on how sure the headline is."""
    parts: list[AnswerPart]
    key_figures: list[KeyFigure] = []
    terms: str
    """A note for the table of key figures, which explains the table's measures."""
    warnings: list[Caution]
    """All the study's warnings, the gravest first. The first screen shows only `main_warnings`."""

    @property
    def main_warnings(self) -> list[str]:
        """The short text of each warning that is not minor, the gravest first. No text comes twice."""
        return list(dict.fromkeys(warning.text for warning in self.warnings if not warning.is_minor))

    @property
    def replies(self) -> list[str]:
        """Each question of the answer with its reply, as one paragraph."""
        return [" ".join([part.title, *part.sentences]) for part in self.parts]

    @property
    def paragraphs(self) -> list[str]:
        """The notices, the conclusion, the replies and the warnings, for a place that shows no title and no table."""
        conclusion = f"{self.headline} {self.certainty}".strip()
        return [*self.notices, conclusion, *self.replies, *(f"Warning: {text}" for text in self.main_warnings)]

    def warns_of(self, problem: str) -> bool:
        """Return whether one of the warnings already holds the words of `problem`, whatever their capitals."""
        return any(problem.casefold() in warning.in_full.casefold() for warning in self.warnings)

    @property
    def dateline(self) -> str:
        """The sentence that says when the report was made, or an empty text if that is not known."""
        return f"Report made on {self.made_on}." if self.made_on else ""

    @property
    def table(self) -> Table:
        """The key figures, with a row for each measure and a column for each model."""
        rows: dict[str, Json] = {}
        for figure in self.key_figures:
            row = rows.setdefault(figure.measure, {"Measure": figure.measure})
            row[figure.model] = Number.of(figure.value, figure.form)
        return Table("Key figures, with 95% intervals", list(rows.values()), self.terms)
