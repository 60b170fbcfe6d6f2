"""The outcomes that a study of MIMIC-IV can predict. sql/outcomes.sql computes them and their inclusion rules.

A patient who died before the outcome could happen does not count as a negative, but is excluded by one of the outcome's
rules.
"""

from dataclasses import dataclass, field
from typing import Literal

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
