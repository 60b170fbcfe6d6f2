"""The sentences of a report's methods on how the algorithms were tuned, weighted and stopped."""

from collections.abc import Collection

from rankshift_assets.config.study import Budget
from rankshift_assets.learners.boosters import BOOSTER_BINS
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.learners.forest.splits import FOREST_BINS
from rankshift_assets.metrics import label
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.report.results import Comparison
from rankshift_assets.report.sentences import listed
from rankshift_assets.schemas import FORWARD_LATEST, MAIN_DESIGNS, RANDOM, SMALLEST_COUNT
from rankshift_assets.training.tuning import FIRST_ROUND, TuningResult

TREE_FAMILIES = {"boosted trees": BOOSTER_BINS, "random forest": FOREST_BINS}
"""The most bins into which each family of trees cuts a predictor."""
SPELT_OUT = {
    "mlp": "a multilayer perceptron (MLP)",
    "lstm": "a long short-term memory network (LSTM)",
    "gru_d": "a gated recurrent unit with decay (GRU-D)",
    "tft": "a temporal fusion transformer (TFT)",
    "ensemble": "an ensemble",
}
"""How a paper introduces each algorithm whose name is an abbreviation, or needs an article."""
VARIANTS = {
    "scikit-learn": "was scikit-learn's multilayer perceptron",
    "reduced": "was reduced to a gate on the inputs, a linear map, an LSTM and one self-attention",
}
"""What each variant of a built-in algorithm is, as the words that follow the algorithm's name."""


def _subject(algorithms: list[str], names: DisplayNames) -> str:
    """List algorithms as the subject that opens a sentence."""
    first, *others = algorithms
    return listed([names.heading(first), *map(names, others)])


def trained(comparison: Comparison) -> list[TuningResult]:
    """Return the random design's search, or given hyperparameters, of each algorithm that is not an ensemble."""
    searches = comparison.tuning_under(RANDOM)
    return [searches[name] for name in comparison.algorithms if not searches[name].members]


def tuned(comparison: Comparison) -> list[str]:
    """Return the algorithms whose hyperparameters were searched."""
    return [search.algorithm for search in trained(comparison) if not search.params_given]


def with_given_params(comparison: Comparison) -> list[str]:
    """Return the algorithms whose hyperparameters the study file gave."""
    return [search.algorithm for search in trained(comparison) if search.params_given]


def _compared(comparison: Comparison) -> str:
    names = [SPELT_OUT.get(name) or comparison.names(name) for name in comparison.algorithms]
    return f"The algorithms were {listed(names)}."


def _of(algorithms: Collection[str], comparison: Comparison) -> str:
    """Return a phrase such as " of LightGBM and MLP", or no text if the `algorithms` are all that the study has."""
    if len(algorithms) == len(comparison.algorithms):
        return ""
    return f" of {listed([comparison.names(name) for name in algorithms])}"


def _given(comparison: Comparison, published: Collection[str]) -> list[str]:
    """Return the sentences on the hyperparameters that were not tuned. Those of the `published` are that study's."""
    sentences = []
    if published:
        sentences.append(
            f"The hyperparameters{_of(published, comparison)} were not tuned, but were those that the published study"
            " (cited below) had selected under its random split and its temporal split."
        )
    if own := [name for name in with_given_params(comparison) if name not in published]:
        in_random_split = comparison.tuning_under(RANDOM)
        has_two_sets = any(
            row.best_hyperparameters != in_random_split[row.algorithm].best_hyperparameters
            for row in comparison.tuning
            if row.algorithm in own
        )
        sets = ", with one set for the splits that tested on later patients and one for the others"
        sentences.append(
            f"The hyperparameters{_of(own, comparison)} were specified in advance{sets if has_two_sets else ''}."
        )
    return sentences


def _tuning(comparison: Comparison, budget: Budget) -> list[str]:
    sentences = []
    if searched := tuned(comparison):
        verb = "were each" if len(searched) > 1 else "was"
        subject = f"{listed([comparison.names(name) for name in searched])} {verb}"
        if len(searched) == len(comparison.algorithms):
            subject = "every algorithm was"
        trials = f"{budget.trials} Optuna trials" if budget.trials > 1 else "one Optuna trial"
        sampler = " (tree-structured Parzen estimator)" if budget.trials > FIRST_ROUND else ""
        sentences.append(
            f"For each kind of split, {subject} tuned in {trials} on validation {label(comparison.metric)}{sampler}."
        )
    return sentences


def _tuning_of_forward_periods(comparison: Comparison, budget: Budget) -> list[str]:
    verdict = comparison.verdict
    if not (tuned(comparison) and verdict.periods and verdict.by_period[-1].design == FORWARD_LATEST):
        return []
    text = "Forward validation reused the temporal split's search for the test era"
    if verdict.periods > 1:
        text += ", and one search on the earliest cases for earlier periods"
    if budget.seeds > 1 and budget.trials > 1:
        text += "; its first seed took the best trial, and the others drew trials by their probability of being best"
    return [f"{text}."]


def _seeds_and_weights(comparison: Comparison, budget: Budget) -> str:
    seeds = f"{budget.seeds} seeds" if budget.seeds > 1 else "one seed"
    fitted = f"Each algorithm was fitted with {seeds}"
    unweighted = [comparison.names(search.algorithm) for search in trained(comparison) if not search.class_weights]
    if not comparison.with_class_weights:
        return f"{fitted}, without class weights."
    weights = "balanced class weights, which gave each outcome half of the total weight"
    if not unweighted:
        return f"{fitted} and {weights}."
    return f"{fitted}. All but {listed(unweighted)} had {weights}."


def _stopping_rule(search: TuningResult) -> str | None:
    """Say when the training of a booster or a network stopped. Return None for any other algorithm."""
    params = search.best_hyperparameters
    is_ours = search.family in {learner.family for learner in BUILT_IN.values()}
    if not is_ours or "patience" not in params:
        return None
    if search.variant == "scikit-learn":
        return "stopped early on the accuracy in a tenth of the training cases"
    if "rounds" in params and params["patience"] == 0:
        return "grew all trees, without early stopping"
    return f"stopped early on the validation {label(params.get('stop_on', 'log_loss'))}"


def _stopping(comparison: Comparison) -> list[str]:
    """Return a sentence for each rule by which training stopped, with the algorithms that followed that rule."""
    algorithms_by_rule: dict[str, list[str]] = {}
    for search in trained(comparison):
        searches = [
            row for row in comparison.tuning if row.algorithm == search.algorithm and row.design in MAIN_DESIGNS
        ]
        rules = sorted({rule for rule in map(_stopping_rule, searches) if rule})
        if rules:
            algorithms_by_rule.setdefault(" or, depending on the split, ".join(rules), []).append(search.algorithm)
    return [f"{_subject(algorithms, comparison.names)} {rule}." for rule, algorithms in algorithms_by_rule.items()]


def _penalty(comparison: Comparison, algorithm: str) -> str:
    """Return the name, with its article, of the penalty in all of a logistic regression's chosen hyperparameters."""
    ratios = {row.best_hyperparameters.get("l1_ratio") for row in comparison.tuning if row.algorithm == algorithm}
    if ratios == {0}:
        return "a ridge"
    return "a lasso" if ratios == {1} else "an elastic-net"


def _bins(comparison: Comparison) -> list[str]:
    """Return the sentences on the bins between which the tree models split, or none if the study has no such model."""
    limits = []
    for family, bins in TREE_FAMILIES.items():
        if algorithms := [comparison.names(row.algorithm) for row in trained(comparison) if row.family == family]:
            limits.append(f"{bins} for {listed(algorithms)}")
    if not limits:
        return []
    return [
        f"Trees split only between bins of each predictor, of which there were at most {', and '.join(limits)}.",
        "The bins were cut in the training data, at quantiles and at sharp changes in risk, after rare values had been"
        f" pooled into groups of at least {SMALLEST_COUNT} patients.",
    ]


def _forms(comparison: Comparison, hourly: str) -> list[str]:
    """Return sentences on the form of each algorithm and of its inputs. `hourly` names the sequence models' signals."""
    names = comparison.names
    searches = trained(comparison)
    sentences = [f"{names.heading(row.algorithm)} {VARIANTS[row.variant]}." for row in searches if row.variant]
    for search in searches:
        if search.family == "logistic regression":
            sentences.append(f"{names.heading(search.algorithm)} had {_penalty(comparison, search.algorithm)} penalty.")
    sentences += _bins(comparison)
    if sequence_models := [search.algorithm for search in searches if search.family == "sequence models"]:
        sentences.append(f"{_subject(sequence_models, names)} read hourly means of {hourly} in place of summaries.")
    if tensor_only := [search.algorithm for search in searches if not search.static_predictors]:
        sentences.append(f"{_subject(tensor_only, names)} had no static predictors.")
    if unmasked := [search.algorithm for search in searches if search.best_hyperparameters.get("mask") is False]:
        sentences.append(f"{_subject(unmasked, names)} had values carried forward, with no mask of what was measured.")
    for name, search in comparison.tuning_under(RANDOM).items():
        if search.members:
            members = listed([names(member) for member in search.members])
            sentences.append(f"{names.heading(name)} was not tuned: its risk was the mean of those of {members}.")
    return sentences


def how_trained(comparison: Comparison, budget: Budget, hourly: str, published: Collection[str]) -> list[str]:
    """Return the sentences on each algorithm's tuning, seeds, class weights, early stopping and form.

    `hourly` is a phrase for the signals whose hourly means the sequence models read. `published` names the
    algorithms that were given a published study's hyperparameters.
    """
    return [
        _compared(comparison),
        *_given(comparison, published),
        *_tuning(comparison, budget),
        *_tuning_of_forward_periods(comparison, budget),
        _seeds_and_weights(comparison, budget),
        *_stopping(comparison),
        *_forms(comparison, hourly),
    ]
