"""The part of a model's card that tells another hospital how to give the model's inputs as plain tables."""

from rankshift_assets.analysis.shift.batch_drift import TrainingProfile
from rankshift_assets.deployed.recipe import Recipe
from rankshift_assets.report.card.markdown import plain, table
from rankshift_assets.sources.input_rules import InputRules

COMMANDS = """\
```sh
rankshift predict FOLDER cases.csv --measurements measurements.csv --to risks.csv
rankshift validate cases.csv --model FOLDER --measurements measurements.csv --trained-on none
```"""
CASES = (
    "The table of cases has a row for each case, with `case_id`, the columns below, and for a validation `outcome`."
    " Leave a cell blank if its value is not known."
)
MEASUREMENTS = (
    "The table of measurements has a row for each reading, with the columns `case_id`, `hour`, `signal` and `value`."
    " These are the signals. The usual range is that of one value for each case, such as its mean or first reading."
)
IMPORTANCE = (
    "An input's importance is how far the log odds move, on average, when a training case takes that input from another"
    " case. It is given as a share of all the inputs' importance. Data that lack an input are refused, unless you pass"
    " `--accept-missing`."
)


def usual_values(profile: TrainingProfile) -> str:
    """Return a predictor's categories, or the range that held the middle 98% of its values in training."""
    if profile.levels is not None:
        return ", ".join(profile.levels) or "none is told apart"
    if not profile.usual:
        return "too few to say"
    low, high = (f"{end:.4g}" for end in profile.usual)
    return low if low == high else f"{low} to {high}"


def tables_in_words(recipe: Recipe, rules: InputRules) -> list[str]:
    """Return the Markdown paragraphs and tables that list each input's name, unit, usual range and importance."""
    profiles = recipe.profiles_by_input
    importance = recipe.input_facts.importance if recipe.input_facts else {}
    signals = {signal.name for signal in recipe.learnt.signals}

    def rows(names: list[str]) -> list[list[str]]:
        return [
            [
                name,
                rules.of(name).meaning or "As in the study's data",
                usual_values(profiles[name]) if name in profiles and not rules.of(name).is_flag else "",
                f"{importance[name]:.1%}" if name in importance else "",
            ]
            for name in names
        ]

    names = [group.name for group in recipe.groups]
    header = ["Unit or meaning", "Usual range, or categories", "Importance"]
    lacking = recipe.recalibrations[-1].lacking if recipe.recalibrations else None
    return [
        "Another hospital gives two tables under these names and in these units, and rankshift summarises them as it"
        " did in training.",
        COMMANDS,
        "\n".join(f"- {note}" for note in rules.notes),
        CASES,
        table(["Column", *header], rows([name for name in names if name not in signals])),
        MEASUREMENTS,
        table(["Signal", *header], rows([name for name in names if name in signals])),
        IMPORTANCE,
        f"The cases that last recalibrated it lacked {plain(', '.join(lacking))}." if lacking else "",
    ]
