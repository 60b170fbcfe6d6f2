"""The methods paragraph on how a study followed a published protocol, and on everything that is known to differ."""

import re

from rankshift_assets.config.study import Budget
from rankshift_assets.report.names import proper
from rankshift_assets.report.results import Comparison
from rankshift_assets.report.sentences import listed, setting_in_words
from rankshift_assets.report.training_sentences import TREE_FAMILIES, trained, tuned, with_given_params
from rankshift_assets.sources.published_study import PublishedStudy

DEPARTURE = re.compile(r"(?P<key>[\w.]+)(?: \((?P<how>of|with|without) (?P<algorithms>.+)\))?")
"""Matches a departure from the protocol, such as "budget.seeds" or "space (of lightgbm, mlp)"."""
SETTINGS = {
    "source.comorbidities": "the source of the comorbidities",
    "source.require_stored": "the exclusion of results that were recorded late",
    "source.categorical_predictors": "the categorical predictors",
    "source.hourly_signals": "the choice of hourly signals",
    "source.severity_scores": "the severity scores used for comparison",
    "preprocessing.missing_indicators": "the use of missing-value indicators",
    "preprocessing.scaling": "the scaling of the predictors",
    "budget.preset": "a smaller computing budget",
    "analysis.metric": "the primary metric",
    "analysis.seed_scoring": "the way in which the seeds were combined",
    "algorithms (our defaults)": "the use of rankshift's default algorithms and search spaces",
    "class": "the implementation",
    "variant": "the architecture",
    "class_weights": "the class weights",
    "static_predictors": "the use of static predictors",
    "space": "the search space",
    "params": "the hyperparameters",
}
"""The words of a paper for each key of the study file that can depart from the protocol."""
NETWORK_FAMILIES = ("tabular networks", "sequence models")


def departure_in_words(departure: str, budget: Budget, published: PublishedStudy) -> str:
    """Return a phrase for one of the `departures` of a study, such as "the number of seeds (1 instead of 5)"."""
    if departure == "budget.seeds":
        return f"the number of seeds ({budget.seeds} instead of {published.seeds})"
    if departure == "budget.trials":
        return f"the number of tuning trials ({budget.trials} instead of {published.trials})"
    parts = DEPARTURE.fullmatch(departure)
    if not (parts and parts["how"]):
        return SETTINGS.get(departure) or f"the {setting_in_words(departure)}"
    algorithms = listed([proper(name) for name in parts["algorithms"].split(", ")])
    if parts["how"] == "of":
        return f"{SETTINGS[parts['key']]} of {algorithms}"
    return f"the {'addition' if parts['how'] == 'with' else 'omission'} of {algorithms}"


def with_published_params(comparison: Comparison) -> list[str]:
    """Return the algorithms that were given the hyperparameters which the published study selected."""
    published = comparison.published_study
    if published is None:
        return []
    unchanged = {row.name for row in published.algorithms}
    for departure in published.departures:
        parts = DEPARTURE.fullmatch(departure)
        if parts and parts["key"] == "params":
            unchanged -= set(parts["algorithms"].split(", "))
    return [name for name in with_given_params(comparison) if name in unchanged]


def _differences_of_implementation(comparison: Comparison) -> list[str]:
    """Return a clause for each difference that no setting removes, and that concerns one of the study's algorithms."""
    searches = trained(comparison)
    clauses = [
        "algorithms were selected on validation scores, not on test scores",
        "all algorithms shared each bootstrap resample",
        "rare values and categories were pooled",
    ]
    if any(search.family in TREE_FAMILIES for search in searches):
        clauses.append("trees split on fewer candidate values than the libraries' defaults allow")
    own = [search.algorithm for search in searches if search.family in ("logistic regression", "random forest")]
    if own:
        clauses.append(f"rankshift's own code replaced scikit-learn's for {listed(list(map(comparison.names, own)))}")
    if tuned(comparison):
        clauses.append("tuning started from rankshift's default values and proposed several trials at a time")
    if "lightgbm" in tuned(comparison):
        clauses.append("LightGBM's row sampling, which had no effect in that study, was not tuned")
    networks = [search for search in searches if search.family in NETWORK_FAMILIES]
    if any(search.variant != "scikit-learn" for search in networks):
        clauses.append("the PyTorch networks had batches of equal size, and may have been trained partly in bfloat16")
    if any(search.variant == "scikit-learn" for search in networks):
        clauses.append("scikit-learn's multilayer perceptron was trained in single precision")
    return clauses


def paragraph(comparison: Comparison, budget: Budget) -> list[str]:
    """Return the sentences on how a study differed from the published one, or none if the two are not comparable."""
    published = comparison.published_study
    if published is None:
        return []
    sentences = [
        f"The analysis was based on the protocol of the published study '{published.title}' ({published.repository})."
    ]
    if settings := [departure_in_words(departure, budget, published) for departure in published.departures]:
        sentences.append(f"The settings differed from that protocol in the following: {'; '.join(settings)}.")
    clauses = _differences_of_implementation(comparison)
    sentences += [
        f"The implementation {'also ' if settings else ''}differed from the published one: {'; '.join(clauses)}.",
        published.what_was_inferred,
        "The random split and the seeds were not that study's, and the libraries' versions may have differed.",
    ]
    if with_published_params(comparison) and not published.is_preview:
        sentences.append(
            "The published hyperparameters of the random split had been tuned on another random split of the same"
            " database, and so probably on some of this study's test patients."
        )
    return sentences
