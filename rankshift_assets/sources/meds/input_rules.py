"""The definitions and timing rules by which a hospital gives a MEDS model its inputs as plain tables."""

from rankshift_assets.sources.input_rules import InputRule, InputRules
from rankshift_assets.sources.meds.codes import SelectedCodes
from rankshift_assets.sources.meds.readers import AGE


def meds_input_rules(selected: SelectedCodes, window_hours: int) -> InputRules:
    """Return the definitions of a MEDS model's inputs, and notes on their timing, for a hospital that supplies them.

    `selected` holds the MEDS codes that the model uses as predictors.
    """
    inputs = {AGE: InputRule("Years, at the prediction")}
    for code in selected.flags:
        inputs[code] = InputRule("1 or 0: the subject has this static code", is_flag=True, marks_presence=True)
    for code in selected.events:
        inputs[f"{code}_seen"] = InputRule("1 or 0: this code occurs in the window", is_flag=True, marks_presence=True)
    notes = [
        "A case is one prediction for one subject.",
        f"`hour` counts from the start of the window, so the prediction is made at hour {window_hours}. Readings from"
        f" hour 0 up to and including hour {window_hours} are used.",
        "MEDS does not record units. Give each code in the unit that the training data had, as its usual range shows.",
    ]
    return InputRules(inputs, notes, includes_end=True)
