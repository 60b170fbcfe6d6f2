"""The methods paragraphs on a study's data, inclusion criteria, outcome and censoring."""

from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.censoring import FEWEST_CENSORED, FEWEST_MODELLED
from rankshift_assets.sources.censoring_model import MOST_TIMES_THE_MEAN
from rankshift_assets.sources.source_methods import SourceMethods


def _criterion(label: str, conditions: dict[str, str]) -> str:
    """Return an inclusion rule's label for use in mid-sentence. A study's own rule is followed by its condition."""
    if label in conditions:
        return f"{label} [{conditions[label]}]"
    return label[:1].lower() + label[1:]


def _criteria(cohort: CohortDescription, conditions: dict[str, str]) -> list[str]:
    """Return each step of the cohort's flow chart, with the number of cases that it excluded in brackets."""
    first, *boxes = cohort.flow
    steps = [(first.rules[1:], f"fewer than {SMALLEST_COUNT}"), *((box.rules, f"{box.removed:,}") for box in boxes)]
    criteria = []
    for rules, excluded in steps:
        if rules:
            together = " in all" if len(rules) > 1 and excluded != "0" else ""
            criteria.append(f"{', '.join(_criterion(rule, conditions) for rule in rules)} ({excluded}{together})")
    return criteria


def data_and_cohort(source: SourceMethods, cohort: CohortDescription | None) -> list[str]:
    """Return the sentences on where the cases came from, which were included, and how many there were."""
    if cohort is None:
        return [source.cases, source.criteria_in_words]
    sentences = [source.cases]
    if criteria := _criteria(cohort, source.conditions):
        sentences.append(
            f"The inclusion criteria, in order and with the numbers of cases excluded, were: {'; '.join(criteria)}."
        )
    return [*sentences, f"The cohort had {cohort.cases:,} cases."]


def outcome(source: SourceMethods, cohort: CohortDescription | None) -> list[str]:
    """Return the sentences that define the outcome and say how many cases had it."""
    if cohort is None:
        return [source.outcome]
    if cohort.censoring_method:
        return [source.outcome, f"In all, {cohort.positives:,} cases were observed to have the outcome."]
    share = f"{100 * cohort.positives / cohort.cases:.3g}%"
    return [source.outcome, f"In all, {cohort.positives:,} cases ({share}) had the outcome."]


def _censoring_model(*, has_predictors: bool) -> list[str]:
    """Return the sentences on how the probability of censoring was modelled from each case's risk of the outcome."""
    risk = "The risk was the validated model's own."
    if has_predictors:
        risk = (
            "All algorithms shared that risk, which came from a cross-fitted ridge proportional hazards model. For the"
            " weights of training and validation cases, that model was fitted without the design's test cases."
        )
    return [
        "The probabilities came from a Cox model of censoring on a linear spline of each case's risk of the outcome, or"
        f" from the Kaplan-Meier estimator where there were fewer than {FEWEST_MODELLED} cases or fewer than"
        f" {FEWEST_CENSORED} were censored.",
        risk,
        f"Weights were capped at {MOST_TIMES_THE_MEAN:g} times the mean weight of the cases still followed.",
    ]


def censoring(cohort: CohortDescription | None) -> list[str]:
    """Return the sentences on the weighting for censored follow-up, or none if no case was censored."""
    if cohort is None or not cohort.censoring_method:
        return []
    uses = "training, tuning and evaluation" if cohort.predictors else "evaluation"
    sentences = [
        "Cases censored before the horizon stayed in the cohort, and inverse probability of censoring weights (Vock et"
        f" al. 2016) were used in {uses}."
    ]
    if cohort.censoring_method == "by_risk":
        sentences += _censoring_model(has_predictors=bool(cohort.predictors))
    else:
        sentences.append("The weights came from the Kaplan-Meier estimator, which assumes independent censoring.")
    effective = sum(era.effective_cases or 0 for era in cohort.eras)
    return [
        *sentences,
        "They were estimated anew for each period and subgroup analysed, and were held fixed in the bootstrap.",
        f"The effective sample size was about {effective:,}.",
    ]
