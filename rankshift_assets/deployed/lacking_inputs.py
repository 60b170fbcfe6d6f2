"""Finds the inputs of a MIMIC-IV or MEDS model that new data lack, and says how much the model relies on them."""

import numpy as np

from rankshift_assets.analysis.shift.batch_drift import FEWEST_OF_A_BATCH, NEXT_TO_NONE, NO_CHANCE, are_too_few
from rankshift_assets.analysis.validation.lacking import LackingInput, lacking_in_words
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.recipe import Recipe
from rankshift_assets.errors import InputError
from rankshift_assets.sources.interface import NewCases


def _is_lacking(count: int, cases: int, share_in_training: float, *, may_be_renamed: bool) -> bool:
    """Return whether a model input counts as absent from new data, where `count` of the `cases` have a value.

    That is so if the count is far below what `share_in_training` predicts, and chance cannot explain it. Among very few
    cases, it is so only if none has a value, most training cases had one, and the input `may_be_renamed`.
    """
    if cases < FEWEST_OF_A_BATCH:
        return may_be_renamed and count == 0 and share_in_training > 0.5
    is_far_rarer = count <= NEXT_TO_NONE * share_in_training * cases
    return is_far_rarer and are_too_few(count, cases, share_in_training, NO_CHANCE)


def lacking_inputs(recipe: Recipe, new: NewCases, inputs: ModelInputs) -> list[LackingInput]:
    """Return the model's inputs that all or nearly all of the cases in `inputs` lack, the most important first."""
    facts = recipe.input_facts
    names = [group.name for group in recipe.groups if group.name in new.absent_columns]
    for name, profile in recipe.profiles_by_input.items():
        values = inputs.columns[profile.predictor]
        count = profile.compare(values).known
        share = profile.known
        if facts and name in facts.presence:
            count = int(np.count_nonzero(values == 1))
            share = facts.presence[name]
        # Values that were given and lie outside the limits are a sign of another unit, and are reported as that.
        was_rejected = name in new.outside_limits and new.outside_limits[name].are_many
        is_lacking = _is_lacking(count, len(inputs), share, may_be_renamed=name in new.absent_signals)
        if is_lacking and not was_rejected and name not in names:
            names.append(name)
    lacking = [LackingInput(name=name, importance=facts.importance[name] if facts else None) for name in names]
    return sorted(lacking, key=lambda lacking_input: -(lacking_input.importance or 0))


def require_none_lacking(lacking: list[LackingInput], how_to_accept: str) -> None:
    """Raise an `InputError` that names every lacking input, if there is any, and ends with `how_to_accept`."""
    if lacking:
        raise InputError(
            f"{lacking_in_words(lacking)}\nGive those that you have, under the names on the model's card. To let the"
            f" model treat the others as not measured, {how_to_accept}."
        )
