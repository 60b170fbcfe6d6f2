"""What a report says of an exported model on data from elsewhere: whom the model learnt from, and its inputs."""

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.validation.lacking import lacking_in_words, share_of_importance
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.report.cautions import Caution


def warnings(model: ModelFacts) -> list[Caution]:
    """Return the warnings on lacking inputs, and on patients that an exported model may have learnt from."""
    cautions = []
    if model.lacking:
        text = f"These data lack {len(model.lacking):,} of its inputs, with {share_of_importance(model.lacking)}."
        detail = f"{lacking_in_words(model.lacking)} The figures are of the model without them."
        cautions.append(Caution(kind="lacking_inputs", text=text, detail=detail))
    reasons = []
    if model.trained_on == "results" and model.of_known_patients == 0 and model.learnt_from == 0:
        reasons.append(
            "None of its study's patients was found among these cases. If the patients have new ids here, it has learnt"
            " from some of them, and every figure is too good."
        )
    if model.has_untraceable_recalibration:
        reasons.append(
            "The cases that recalibrated it could not be left out by date or by id. If they are among these, its"
            " calibration looks too good."
        )
    if model.is_export and model.learnt_until is None and model.trained_on is None:
        reasons.append(
            "Its study had no times, so it may have learnt from these cases. If it did, every figure is too good."
        )
    text = "It may have learnt from some of these cases, which would flatter its figures."
    return cautions + [Caution(kind="may_have_learnt", text=text, detail=reason) for reason in reasons]


def on_whom(model: ModelFacts) -> list[str]:
    """Return a sentence on how an exported model's training patients were kept out of the validation, or none.

    It says that they were left out by id, or that the study's author vouches that there are none.
    """
    if model.trained_on == "none":
        return ["The study's author vouches that the model learnt from none of them."]
    if model.of_known_patients != 0:
        count = "few" if masking.published(model.of_known_patients) is None else f"{model.of_known_patients:,}"
        return [f"Another {count} cases are left out, since the model learnt from their patients."]
    return []


def methods(models: list[ModelFacts]) -> list[str]:
    """Return the sentences of the methods text on how these models' patients and inputs were treated."""
    sentences = []
    if any(model.trained_on == "results" for model in models):
        sentences.append("Patients that an exported model had learnt from were identified by their ids and excluded.")
    if any(model.other_source for model in models):
        sentences.append(
            "The inputs were given under the model's own names and units, and were filtered and summarised as in"
            " training."
        )
    if any(model.lacking for model in models):
        sentences.append("Inputs that the data lacked were treated as not measured.")
    return sentences


def caveats(models: list[ModelFacts]) -> list[str]:
    """Return a caveat with its own study's cohort for each model that learnt from another kind of source."""
    texts = []
    for model in models:
        if model.other_source:
            texts.append(
                "The rules of the model's own study were not applied to these tables, so the cases and the outcome may"
                f" differ from that study's, which were as follows. {model.other_source}"
            )
    return texts
