"""The methods paragraphs on how algorithms were scored and compared, and on the study's sample size."""

from rankshift_assets.analysis.metrics.bootstrap import PATIENTS_DRAWN
from rankshift_assets.analysis.sample_size import SampleSize
from rankshift_assets.analysis.shift.permutation_importance import most_cases
from rankshift_assets.metrics import label
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.sample_size import auroc_in_words
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.shared_algorithms import FEWEST_FOR_TAU
from rankshift_assets.report.training_sentences import tuned
from rankshift_assets.schemas import TEMPORAL

SPELT_OUT = {
    "auprc": "the area under the precision-recall curve (AUPRC)",
    "auroc": "the area under the ROC curve (AUROC)",
    "brier": "the Brier score",
    "log_loss": "the log loss",
}
SAMPLED = (
    f"Where the patients numbered over {2 * PATIENTS_DRAWN:,}, a random sample of at least {PATIENTS_DRAWN:,} could be"
    " resampled in their place, with its errors scaled to the whole."
)


def _scoring_of_seeds(comparison: Comparison) -> list[str]:
    if comparison.scores_mean_risk:
        return [
            "For the rankings, the selection and the subgroups, each case's risks were averaged over the seeds before"
            " scoring, and random splits with one seed were not used. Standard deviations were those of the seeds' own"
            " scores, with their number as the divisor. Calibration slopes and curves, net benefit, alerts and any"
            " learning curves were averaged over the seeds' own models."
        ]
    return ["Scores were averaged over the seeds."] if comparison.adjustment.seeds > 1 else []


def _seed_noise(comparison: Comparison) -> str:
    """Return a clause on how the intervals allow for variation between seeds, or an empty string if they do not."""
    with_one_seed = comparison.designs_with_one_seed
    with_several_seeds = [design for design in comparison.ranking.compared if design not in with_one_seed]
    if not with_several_seeds:
        return ""
    clause = ", with a Student's t term for the variation between seeds"
    if len(with_several_seeds) == 1:
        return f"{clause} under the {with_several_seeds[0].replace('_', ' ')} design alone, as the other had one seed"
    return clause


def scoring(comparison: Comparison) -> list[str]:
    """Return the sentences on the primary metric and on the confidence intervals."""
    adjustment = comparison.adjustment
    others = [name for metric, name in SPELT_OUT.items() if metric != comparison.metric]
    sentences = [
        f"The primary metric was {SPELT_OUT[comparison.metric]}, and the others were {listed(others)}.",
        "AUPRC was computed as average precision, and compared between test sets at a reference prevalence of"
        f" {100 * adjustment.reference_prevalence:.3g}% (Siblini et al. 2020).",
        *_scoring_of_seeds(comparison),
        f"Unless stated otherwise, 95% confidence intervals were percentile intervals from {adjustment.resamples:,}"
        f" bootstrap resamples of patients, shared by all algorithms{_seed_noise(comparison)}.",
    ]
    if any(split.split == "test" and split.cases > PATIENTS_DRAWN for split in comparison.splits):
        sentences.append(SAMPLED)
    other_split = "temporal split" if comparison.ranking.target == TEMPORAL else "split by site"
    agreement = (
        ", and the rankings were compared by Kendall's tau-b" if len(comparison.algorithms) >= FEWEST_FOR_TAU else ""
    )
    sentences.append(
        "The algorithms were ranked by their test scores under the random split and under the"
        f" {other_split}{agreement}."
    )
    return sentences


def _selection_probabilities(comparison: Comparison, study: StudySummary) -> list[str]:
    verdict = comparison.verdict
    patients = "those patients"
    if verdict.random_splits > 1:
        patients = f"held-out patients, over {verdict.random_splits} random splits,"
    sentences = [
        f"Each split selected the algorithm with the best {label(comparison.metric)} on its {verdict.picked_on}"
        f" patients. An algorithm's probability of selection was the share of bootstrap resamples of {patients}"
        " in which it scored best."
    ]
    if verdict.random_splits > 1 and study.budget and tuned(comparison) and not comparison.scores_mean_risk:
        sentences.append("Random splits without a search of their own reused the first one's trials, with one seed.")
    return sentences


def selection(comparison: Comparison, study: StudySummary) -> list[str]:
    """Return the sentences on how the cost of a random split was estimated, and how an algorithm was recommended."""
    verdict = comparison.verdict
    if not verdict.periods:
        return [
            f"The random split selected the algorithm with the best validation {label(comparison.metric)}.",
            "Its regret, the amount by which it trailed the best algorithm at held-out sites, was compared with a"
            f" margin of {verdict.margin:g}. The algorithm with the best mean score at those sites was recommended.",
            "Other results at held-out sites pooled the test cases of all folds.",
        ]
    tested_on = "the test era" if verdict.periods == 1 else f"{verdict.periods} later periods"
    sentences = [
        *_selection_probabilities(comparison, study),
        f"An algorithm's regret was the amount by which it trailed the best algorithm in {tested_on}"
        f" ({verdict.cases:,} cases, {verdict.positives:,} with the outcome).",
        "The expected regret of random splitting was the mean of the regrets, weighted by the probabilities of"
        " selection under a random split, and estimated without the patients used for selection.",
    ]
    trend = ""
    recommended = "The algorithm with the best score in the test era was recommended."
    if verdict.periods > 1:
        sentences.append(
            "Periods were weighted by their numbers of outcomes and discounted by a factor of two thirds for each later"
            " period, or more steeply if the differences between algorithms changed beyond chance."
        )
        recommended = (
            "An algorithm was ruled out if the lower 95% bound of its regret was above zero in the test era or, unless"
            " no algorithm then remained, over all periods. Of the others, the one with the best weighted score was"
            " recommended."
        )
    if verdict.trend_allowance:
        trend = " and for any trend over time"
    sentences.append(
        f"One-sided 95% bounds of the expected regret, which allowed for the error of the probabilities{trend}, were"
        f" compared with a non-inferiority margin of {verdict.margin:g} in {label(comparison.metric)}."
    )
    return [*sentences, recommended]


def placebo_test(comparison: Comparison, study: StudySummary) -> list[str]:
    """Return the sentence on the permutation test of an effect of time, or none if the study did not run it."""
    placebo = comparison.verdict.placebo
    if not (placebo and study.budget):
        return []
    is_tuned_afresh = study.budget.tune_placebos and tuned(comparison)
    settings = "a new search" if is_tuned_afresh else "the temporal split's hyperparameters"
    return [
        f"To test whether time changed the differences between algorithms, eras were permuted {placebo.runs} times"
        f" among patients with equal numbers of cases and outcomes, and all algorithms were refitted with one seed and"
        f" {settings}."
    ]


def importance(comparison: Comparison, predictors: int) -> list[str]:
    """Return the sentences on the permutation importance of a study's `predictors`, or none if it was not measured."""
    measured = comparison.importance
    if measured is None:
        return []
    tried = len(measured.predictors)
    limit = most_cases(tried)
    (tested,) = (size.cases for size in comparison.splits if (size.design, size.split) == (measured.design, "test"))
    test_set = "the test era" if measured.design == TEMPORAL else "the first fold of held-out sites"
    if tested > limit:
        test_set = f"at most {limit:,} of the {tested:,} cases of {test_set}, sampled at random within each outcome"
    else:
        test_set = f"all {tested:,} cases of {test_set}"
    seed = " (first seed)" if comparison.adjustment.seeds > 1 else ""
    sentences = [
        f"A predictor's importance was the AUROC that the recommended model{seed} lost when that predictor was"
        " permuted.",
        f"It was measured in {test_set}.",
    ]
    if tried + measured.not_tried < predictors:
        sentences.append("All summaries of one measurement were permuted together.")
    if measured.not_tried:
        sentences.append(f"Only the {tried} predictors most associated with the model's risks were permuted.")
    return sentences


def sample_size(size: SampleSize | None) -> list[str]:
    """Return the sentence that compares the study's numbers of cases with those that Riley's criteria ask for."""
    if size is None:
        return []
    return [
        f"For a regression model with {size.parameters:,} parameters and {auroc_in_words(size)}, the criteria of"
        f" Riley et al. (2020, 2021) required {size.development.needed:,} cases for development and"
        f" {size.validation.needed:,} for validation; {size.development.available:,} and {size.validation.available:,}"
        " were available."
    ]
