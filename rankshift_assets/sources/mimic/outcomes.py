"""The outcomes that a study of MIMIC-IV can predict. sql/outcomes.sql computes them and their inclusion rules.

A patient who died before the outcome could happen does not count as a negative, but is excluded by one of the outcome's
rules.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Discriminator, Tag, model_validator

from rankshift_assets.sources.config import ConfigModel, Words
from rankshift_assets.sources.tables.outcomes import BinaryOutcome, ListedOutcome

OutcomeName = Literal["hospital_death", "icu_death", "death_30d", "long_stay", "icu_readmission"]
DEFAULT: OutcomeName = "hospital_death"
LONG_STAY_DAYS = 7.0


@dataclass(frozen=True)
class Outcome:
    """An outcome's definition in words, its inclusion rules, and its caveats for the report.

    In these texts, `{days}` stands for the number of days that makes a stay long.
    """

    meaning: str
    rules: dict[str, str] = field(default_factory=dict)
    """The label of each inclusion rule, by the column that says whether a stay meets the rule."""
    caveats: tuple[str, ...] = ()


class ColumnOutcome(ConfigModel):
    """An outcome in a column of the user's own. Without `positive`, the column holds 1 and 0, or yes and no."""

    column: str
    positive: Words = []
    negative: Words = []
    """The negative values. If any are listed, a stay with a value that neither list has is left out."""

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if self.negative and not self.positive:
            raise ValueError("'negative' needs 'positive'")
        if len(self.positive) > 1 and not self.negative:
            raise ValueError("several 'positive' values need 'negative', the list of the values that count as no")
        # Building the definition checks that no value is in both lists.
        _ = self.definition
        return self

    @property
    def definition(self) -> BinaryOutcome | ListedOutcome:
        """An object that can parse the column: a `ListedOutcome` if negatives are listed, else a `BinaryOutcome`."""
        if self.negative:
            return ListedOutcome(column=self.column, positive=self.positive, negative=self.negative)
        return BinaryOutcome(column=self.column, positive=self.positive[0] if self.positive else None)


def _require_built_in(name: Any) -> Any:
    if name not in get_args(OutcomeName):
        built_in = ", ".join(map(repr, get_args(OutcomeName)))
        raise ValueError(f"choose from {built_in}, or name a column of 'extra_columns' with {{column: ...}}")
    return name


OutcomeKey = Annotated[
    Annotated[OutcomeName, BeforeValidator(_require_built_in), Tag("<built in>")]
    | Annotated[ColumnOutcome, Tag("<column>")],
    Discriminator(lambda value: "<column>" if isinstance(value, dict | ColumnOutcome) else "<built in>"),
]

_TIMED = {"death_is_timed": "Death flag and time of death agree"}
_SCORES = "SOFA and SAPS-II measure how ill a patient is, and were not made for this outcome."

OUTCOMES: dict[OutcomeName, Outcome] = {
    "hospital_death": Outcome("death in hospital"),
    "icu_death": Outcome(
        "death before the end of this ICU stay",
        _TIMED,
        ("A patient who died later in the admission, on a ward or in a second ICU stay, is a negative.",),
    ),
    "death_30d": Outcome(
        "death in or out of hospital, by the 30th day after the day of ICU admission",
        {"death_date_fits": "Not in hospital after the registered date of death"},
        ("MIMIC-IV takes deaths outside hospital from state records. A patient whose death they lack is a negative.",),
    ),
    "long_stay": Outcome(
        "an ICU stay of more than {days:g} days",
        _TIMED | {"not_cut_short": "Did not die in the ICU within {days:g} days"},
        (
            "Patients who died in the ICU within {days:g} days were left out. Who they are is not known when the window"
            " ends, so the risks and scores hold only for the others.",
            _SCORES,
        ),
    ),
    "icu_readmission": Outcome(
        "a further ICU stay in the same hospital admission",
        _TIMED
        | {
            "left_icu_alive": "Left the ICU alive",
            "went_to_a_ward": "Stayed in hospital after leaving the ICU",
            "not_lost_on_the_ward": "Did not die in hospital without a return to the ICU",
        },
        (
            "Only patients who went on to a ward, and did not die there without a return, were counted. Who they are"
            " is not known when the window ends, so the risks and scores hold only for them.",
            "Readmission was predicted from the start of the first stay, and not at its end. A planned return, as after"
            " surgery, counts as a readmission.",
            _SCORES,
        ),
    ),
}


def in_words(outcome: OutcomeName | ColumnOutcome, long_stay_days: float) -> Outcome:
    """Return an outcome's definition, inclusion rules and caveats, with the length of a long stay filled in."""
    if isinstance(outcome, ColumnOutcome):
        meaning = f"the study's own column '{outcome.column}'"
        if outcome.positive:
            meaning += f" being {' or '.join(outcome.positive)}"
        if outcome.negative:
            meaning += f", against {' or '.join(outcome.negative)}"
        caveat = (
            f"The study's author vouches that the outcome '{outcome.column}' happens after the predictors' window, and"
            " that a patient who died or left too soon to have it is counted as intended."
        )
        return Outcome(meaning, {"has_outcome": "Outcome recorded"}, (caveat, _SCORES))
    built_in = OUTCOMES[outcome]
    return Outcome(
        built_in.meaning.format(days=long_stay_days),
        {column: label.format(days=long_stay_days) for column, label in built_in.rules.items()},
        tuple(caveat.format(days=long_stay_days) for caveat in built_in.caveats),
    )
