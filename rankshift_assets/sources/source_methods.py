"""What a data source says about its cases, outcome and predictors, in sentences for the methods of a paper."""

from collections.abc import Collection, Sequence
from typing import Self

from rankshift_assets.engine.results import Result

MOST_NAMED = 40
"""The most columns that a sentence names. The sentence only counts the rest."""
SUMMARIES = "their first, last, lowest, highest and mean values and by whether any was recorded"
"""The predictors that are made from each repeated measurement of a table or a MEDS data set."""


def in_a_list(names: Sequence[str]) -> str:
    """Join one or more names as a sentence would, such as "a, b and c". Those past the fortieth are only counted."""
    if len(names) > MOST_NAMED:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED:,} more"]
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


class SourceMethods(Result):
    """A source's part of a methods text. Each text is whole sentences in the past tense, unless it says otherwise."""

    cases: str
    """Where the cases came from, how they were dated, and how any columns were derived."""
    outcome: str = ""
    predictors: str = ""
    """What the predictors were, apart from the `listed_predictors`, and without their total number."""
    listed_predictors: list[str] = []
    """The columns that the text names one by one as predictors, unless they turn out to be missing for every case."""
    list_opening: str = ""
    """The words before that list, such as "The categorical predictors were"."""
    reference_scores: str = ""
    """What the clinical scores were with which the models were compared."""
    words: dict[str, str] = {}
    """How a paper calls each built-in column or inclusion criterion, by the column's name or the criterion's label."""
    hourly: str = "the measurements"
    """A phrase for the signals whose hourly means the sequence models read."""
    criteria: list[str] = []
    """The labels of the inclusion criteria that are known before the data are read, in their order."""
    conditions: dict[str, str] = {}
    """The SQL condition of each of the study's own inclusion criteria, by the criterion's label."""

    def in_the_authors_words(self, population: str | None, outcome: str | None) -> Self:
        """Return a copy that opens with the study's own phrases for its population and its outcome, if it has them."""
        texts = {}
        if population:
            texts["cases"] = f"The study population was {population}. {self.cases}"
        if outcome:
            texts["outcome"] = f"The aim was to predict {outcome}. {self.outcome}"
        return self.model_copy(update=texts)

    def name_of(self, column: str) -> str:
        """Return the words for a built-in column, and the name in quotes of a column of the user's own."""
        return self.words.get(column, f"'{column}'")

    def predictors_without(self, empty: Collection[str]) -> str:
        """Return the sentences on what the predictors were. They do not name the `empty` columns."""
        names = [self.name_of(column) for column in self.listed_predictors if column not in empty]
        listing = f"{self.list_opening} {in_a_list(names)}." if names else ""
        return f"{listing} {self.predictors}".strip()

    @property
    def criteria_in_words(self) -> str:
        """A sentence that lists the inclusion criteria without any counts, or an empty string if there are none."""
        criteria = []
        for label in self.criteria:
            criteria.append(f"{label} ({self.conditions[label]})" if label in self.conditions else label)
        return f"The inclusion criteria were: {'; '.join(criteria)}." if criteria else ""

    @property
    def paragraph(self) -> str:
        """All that the source says, as one paragraph."""
        parts = (self.cases, self.criteria_in_words, self.outcome, self.predictors_without(()), self.reference_scores)
        return " ".join(part for part in parts if part)
