"""Says whether an exported model was itself tested, and which cases it learnt from."""

from rankshift_assets.deployed.recipe import Recipe


def _cases(count: int | None, period: str | None) -> str:
    cases = f"{count:,} cases" if count else "cases"
    return f"{cases} of {period}" if period else cases


def status(recipe: Recipe) -> tuple[str, str]:
    """Return two texts for a model's card: whether the model itself was tested, and which cases it learnt from.

    A model that was refitted or recalibrated after the study's tests is said not to have been validated.
    """
    training = recipe.training
    steps = [f"trained on {_cases(training.cases, training.period)}"]
    steps += [f"recalibrated on {_cases(record.cases, record.period)}" for record in recipe.recalibrations]
    learnt = f"It was {', and '.join(steps)}."
    if training.class_weights and recipe.recalibrations:
        learnt += " Its training had class weights, which make risks too high; the recalibration corrects that."
    if not training.is_tested:
        return "This model itself has not been validated.", f"{learnt} Check it on new patients before relying on it."
    where = f" It was tested on {recipe.tested.tested_on}, and on nothing since." if recipe.tested else ""
    return "This is a model that was tested.", f"{learnt}{where}"
