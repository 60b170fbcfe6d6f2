"""The methods paragraphs on a study's data, inclusion criteria, outcome and censoring."""

from rankshift_assets.analysis.description import CohortDescription, FlowBox
from rankshift_assets.report.sentences import listed
from rankshift_assets.schemas import SMALLEST_COUNT
from rankshift_assets.sources.censoring import FEWEST_CENSORED, FEWEST_MODELLED
from rankshift_assets.sources.censoring_model import MOST_TIMES_THE_MEAN
from rankshift_assets.sources.source_methods import SourceMethods

CRITERIA = {
    "Outcome recorded": "a recorded outcome",
    "Time recorded": "a recorded date",
    "Site recorded": "a recorded site",
    "Within an era": "a date within the periods studied",
}
"""The words of a paper for the inclusion rules that all kinds of source apply, by each rule's label."""


def _criterion(label: str, source: SourceMethods) -> str:
    """Return an inclusion rule's words for use in mid-sentence. A study's own rule is followed by its condition."""
    if label in source.conditions:
        return f"{label} [{source.conditions[label]}]"
    return source.words.get(label) or CRITERIA.get(label) or label[:1].lower() + label[1:]


def _numbered(first: int, last: int) -> str:
    """Return the subject for a run of consecutive criteria, such as "criteria 3 to 5 together"."""
    if first == last:
        return f"criterion {first}"
    return f"criteria {first} {'and' if last == first + 1 else 'to'} {last} together"


def criteria(source: SourceMethods, flow: list[FlowBox]) -> list[str]:
    """Return a sentence that numbers the inclusion criteria, and a sentence on how many cases they excluded.

    Criteria that share a box of the flow chart share a count, so that no small count is published.
    """
    first, *boxes = flow
    # The first rule of the first box stands for all cases. Any others there excluded too few cases to be counted.
    steps = [(first.rules[1:], f"fewer than {SMALLEST_COUNT}")]
    steps += [(box.rules, f"{box.removed:,}" if box.removed else "") for box in boxes]
    labels: list[str] = []
    exclusions = []
    for rules, excluded in steps:
        if rules and excluded:
            exclusions.append(f"{_numbered(len(labels) + 1, len(labels) + len(rules))} excluded {excluded}")
        labels += rules
    if not labels:
        return []
    items = "; ".join(f"({number}) {_criterion(label, source)}" for number, label in enumerate(labels, 1))
    opening = "Of the cases" if first.rules[1:] else f"Of {first.cases:,} cases"
    counts = f"{opening}, {listed(exclusions)}." if exclusions else "No case failed these criteria."
    return [f"The inclusion criteria were applied in this order: {items}.", counts]


def data_and_cohort(source: SourceMethods, cohort: CohortDescription | None) -> list[str]:
    """Return the sentences on where the cases came from, which were included, and how many there were."""
    if cohort is None:
        return [source.cases, source.criteria_in_words]
    return [source.cases, *criteria(source, cohort.flow), f"The cohort had {cohort.cases:,} cases."]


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
