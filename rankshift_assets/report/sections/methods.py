"""A report's methods text, written from the study's settings and its sections, and the section that shows the text."""

from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.metrics.bootstrap import POOL_BELOW_SEEDS
from rankshift_assets.config.study import DesignsConfig
from rankshift_assets.metrics import label
from rankshift_assets.report import sample_size
from rankshift_assets.report.names import SPLITS
from rankshift_assets.report.results import Comparison, StudyResults, StudySummary
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import tuning
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.training_sentences import how_trained, tuned
from rankshift_assets.report.tripod import checklist
from rankshift_assets.report.validation.methods import methods_of
from rankshift_assets.schemas import FORWARD_LATEST, SMALLEST_COUNT
from rankshift_assets.sources.censoring import FEWEST_CENSORED, FEWEST_MODELLED
from rankshift_assets.sources.censoring_model import MOST_TIMES_THE_MEAN

TITLE = "Methods"
SCALINGS = {"robust": "scaling by quartiles", "standard": "scaling by the mean and SD"}


def _exclusions(cohort: CohortDescription) -> str:
    """Return a sentence that lists the cohort's inclusion rules, each with the number of cases that it left out.

    Rules that left out only a few cases share one count. The sentence starts with a space, or is empty.
    """
    rules = []
    if first_rules := cohort.flow[0].rules[1:]:
        rules.append(f"{'; '.join(first_rules)} (under {SMALLEST_COUNT} left out)")
    rules += [f"{'; '.join(box.rules)} ({box.removed:,} left out)" for box in cohort.flow[1:]]
    return f" In this order, cases had to meet these rules: {'; '.join(rules)}." if rules else ""


def _censoring_model(*, has_predictors: bool) -> str:
    """Return the part of the methods text that says how the chance of censoring was modelled from each case's risk.

    The text starts in mid-sentence, with "by a Cox model". With `has_predictors` the risk came from a model that the
    study fitted, and otherwise from the model that is being validated.
    """
    risk = "the validated model's own."
    if has_predictors:
        risk = (
            "shared by all algorithms, and came from a cross-fitted proportional hazards model of the outcome on the"
            " predictors, with a ridge penalty. For the weights of training and validation cases, that model saw none"
            " of the design's test cases."
        )
    return (
        "by a Cox model of censoring on a linear spline of each case's risk, or by Kaplan-Meier where there were under"
        f" {FEWEST_MODELLED} cases or under {FEWEST_CENSORED} were censored. The risk was {risk} No weight could grow"
        f" past {MOST_TIMES_THE_MEAN:g} times the mean weight of the cases still followed."
    )


def _censoring(cohort: CohortDescription) -> str:
    """Return sentences on the weighting for censored follow-up, or an empty string if no case was censored."""
    if not cohort.eras[0].effective_cases:
        return ""
    uses = "training, tuning and every score" if cohort.predictors else "every score"
    if len(cohort.eras) > 1:
        strata = "era, forward period, subgroup and site"
        sizes = listed([f"{era.effective_cases:,} of {era.cases:,} ({era.era})" for era in cohort.eras])
    else:
        strata = "subgroup and site" if cohort.predictors else "period, subgroup and site"
        sizes = f"{cohort.eras[0].effective_cases:,} of {cohort.eras[0].cases:,}"
    if cohort.censoring_method == "by_risk":
        chance = "chance"
        model = _censoring_model(has_predictors=bool(cohort.predictors))
    else:
        chance = "Kaplan-Meier chance"
        model = "where censoring was taken to be independent of risk."
    return (
        " Cases that were censored before the horizon stayed in the cohort, and the others were weighted by the inverse"
        f" of the {chance} of being uncensored (Vock et al. 2016) in {uses}. That chance was estimated within each"
        f" {strata}, {model} The effective sizes were about {sizes}. The bootstrap held the weights fixed."
    )


def _cohort(cohort: CohortDescription) -> str:
    """Return sentences on the cohort's inclusion rules, its size and its censoring. The text starts with a space."""
    predictors = f", and {cohort.predictors:,} predictors" if cohort.predictors else ""
    size = f"The cohort had {cohort.cases:,} cases, {cohort.positives:,} of them positive{predictors}."
    return f"{_exclusions(cohort)} {size}{_censoring(cohort)}"


def _temporal_design(study: StudySummary) -> str:
    """Return a sentence on the eras that the split by time used, or an empty string if the study has no eras."""
    eras = study.eras
    if not eras:
        return ""
    if "validation" in eras:
        training = f"trained on {eras['train']}, validated on {eras['validation']}"
    else:
        training = f"split the patients of {eras['train']} 70/15 at random into training and validation,"
    return f" The temporal design {training} and tested on {eras['test']}."


def _further_designs(designs: DesignsConfig, comparison: Comparison) -> str:
    """Return a sentence that lists the optional designs that the study used, or an empty string if it used none."""
    used = []
    if designs.random_repeats:
        used.append(f"{designs.random_repeats} further random splits")
    if designs.past_random:
        used.append("a random split of the earlier eras alone, scored on the test era")
    if designs.rolling:
        used.append(f"{designs.rolling} rolling forward splits")
    if not used:
        return ""
    tuning_of_each = ", each tuned afresh," if tuned(comparison) else ""
    return f" Further designs{tuning_of_each} were: {'; '.join(used)}."


def _training(comparison: Comparison, study: StudySummary) -> str:
    """Return sentences on splitting, preprocessing and tuning, or an empty string if the models were made elsewhere."""
    budget = study.budget
    designs = study.designs
    if not (budget and designs):
        return ""
    imputation = "Median imputation"
    scaling = "scaling"
    if study.preprocessing:
        scaling = SCALINGS[study.preprocessing.scaling]
        if study.preprocessing.missing_indicators:
            imputation += " with indicators of what was missing"
    return (
        " The random design split patients 70/15/15 into training, validation and test, stratified by outcome (split"
        f" seed {designs.split_seed}).{_temporal_design(study)}{_further_designs(designs, comparison)}"
        f" {imputation}, {scaling}, and category codes were fitted on each design's training rows."
        " Categories that under 10 training patients had were pooled, and the built-in trees were grown on values"
        f" pooled in groups of 10 or more patients. {how_trained(comparison, budget)}"
    )


def _scoring_of_seeds(comparison: Comparison) -> str:
    """Return sentences on how an algorithm's seeds give one score, and on which figures are scored in that way."""
    if not comparison.scores_mean_risk:
        return "An algorithm's score is the mean of its seeds' test scores."
    return (
        "An algorithm's score is that of its seeds' mean risk, in the rankings, the picks, the verdict and the"
        " subgroups. The SD beside it is that of the seeds' own scores, with a variance that divides by their number."
        " Calibration slopes and curves, net benefit, alerts and any learning curves are means over the seeds' own"
        " models. Any random split that was fitted with one seed entered neither the picks nor the change in"
        " performance."
    )


def _seed_noise(comparison: Comparison) -> str:
    """Return a clause on how the intervals allow for variation between seeds, or an empty string if they do not."""
    with_one_seed = comparison.designs_with_one_seed
    with_several_seeds = [design for design in comparison.ranking.compared if design not in with_one_seed]
    if not with_several_seeds:
        return ""
    text = ", with a Student's t term for the noise between seeds"
    if len(with_several_seeds) == 1:
        return f"{text} under the {with_several_seeds[0]} design alone, as the other had one seed"
    if comparison.adjustment.seeds < POOL_BELOW_SEEDS:
        return f"{text}, its SD no less than that pooled over the algorithms"
    return text


def _verdict(comparison: Comparison, study: StudySummary) -> str:
    """Return sentences on how the cost of a random split was estimated, and how the recommendation was made."""
    verdict = comparison.verdict
    metric = label(comparison.metric)
    if not verdict.periods:
        return (
            f" The random design picked the algorithm with the best validation {metric}. Its regret at held-out sites"
            f" was set against a margin of {verdict.margin:g}, and the best mean score there was recommended. Other"
            " scores at those sites are of all folds' test cases together."
        )
    text = (
        f" A design picks the algorithm with the best {verdict.picked_on} {metric}. Each one's chance of being picked"
    )
    if verdict.random_splits > 1:
        text += f" was the share of resamples of held-out patients that it won, over {verdict.random_splits} splits."
        if study.budget and tuned(comparison) and not comparison.scores_mean_risk:
            text += " Splits without a tuning of their own were fitted once, with a trial of the first split's search."
    else:
        text += " was the share of resamples of those patients that it won."
    size = f"({verdict.cases:,} cases, {verdict.positives:,} positive)"
    if verdict.periods == 1:
        text += (
            f" The algorithms were scored on the test era {size}, for each split without the patients on whom it"
            " picked."
        )
    else:
        text += (
            f" The algorithms were scored on {verdict.periods} forward periods {size}, each apart, and for each split"
            " without the patients on whom it picked. A period's weight was its positives, times two thirds for each"
            " period after it; where the gaps between algorithms changed over time beyond chance, that factor was"
            " divided by the larger of Higgins and Thompson's H squared and the squared z of their trend."
        )
    text += (
        " The random design's expected regret, the best score"
        " less that expected of its pick, had one-sided 95% bounds that allow for patients, seeds, the error in those"
        " chances and any trend in the gaps, and was set"
        f" against a margin of {verdict.margin:g}. The temporal design's was compared with it on the test era."
    )
    if study.budget and verdict.by_period[-1].design == FORWARD_LATEST:
        text += (
            " For each period, all that came before it was split 70/15 at random into training and validation, anew for"
            " each seed."
        )
        if tuned(comparison):
            text += (
                " Tuned hyperparameters came from the temporal design's search for the test era, and from one search"
                " on the earliest past for any earlier period. The first seed took the best trial, and the others took"
                " trials in proportion to their chances of winning on other validation patients."
            )
        text += (
            " A case was left out of a period if its time could lie outside it, or if it could share an outcome event"
            " with the same patient's case in the past."
        )
    if verdict.periods == 1:
        return text + " The best score among those not clearly behind was recommended."
    return text + " The best weighted score among those not clearly behind in the test era was recommended."


def _returning_patients(study: StudySummary) -> str:
    """Return sentences on which analyses count the patients who have cases in more than one era."""
    text = (
        " Patients who returned in a later era or period counted in the verdict, in calibration, in net benefit and in"
        " the subgroups. The two rankings, the change between them and the placebos kept to the cases of a patient's"
        " first era, and tuning and early stopping to patients who were not trained on."
    )
    if study.outcome_delay:
        text += (
            f" In every split by time, a case that began within {study.outcome_delay:g} (analysis.outcome_delay) of the"
            " same patient's case on the earlier side was left out."
        )
    return text


def _analysis(comparison: Comparison, study: StudySummary) -> str:
    """Return the paragraph on how the algorithms were scored and compared."""
    adjustment = comparison.adjustment
    text = (
        f"{_scoring_of_seeds(comparison)} AUPRC is step-wise average precision; across"
        f" test sets it was compared at a reference prevalence of {adjustment.reference_prevalence:.1%} (Siblini et al."
        f" 2020). Intervals are 95% percentile intervals from {adjustment.resamples:,} bootstrap resamples of patients,"
        f" shared by all algorithms and designs{_seed_noise(comparison)}."
    )
    text += _verdict(comparison, study)
    if adjustment.has_returning_patients:
        text += _returning_patients(study)
    if size := comparison.selection.sample_size:
        text += f" {sample_size.METHODS} {sample_size.sample_size_in_words(size)}"
    placebo = comparison.verdict.placebo
    if placebo and study.budget:
        is_tuned_afresh = study.budget.tune_placebos and tuned(comparison)
        settings = "tuning afresh" if is_tuned_afresh else "the temporal design's hyperparameters"
        text += (
            f" In each of {placebo.runs} placebo runs, eras were permuted among patients with equal"
            f" counts of cases and positives, and all algorithms were refitted with one seed and {settings}."
        )
    return text


def text_of(results: StudyResults, sections: list[Section], resamples: int) -> str:
    """Return a study's methods text, with a blank line between paragraphs.

    Each of `sections` adds its own paragraph, which appears once even if the section is shown for several models.
    `resamples` is the number of bootstrap resamples behind the intervals of any existing models.
    """
    paragraphs = [results.study.description]
    if results.cohort:
        paragraphs[0] += _cohort(results.cohort)
    if results.comparison:
        paragraphs[0] += _training(results.comparison, results.study)
        paragraphs.append(_analysis(results.comparison, results.study))
    paragraphs += dict.fromkeys(section.methods for section in sections if section.methods)
    if results.validation:
        paragraphs.append(methods_of(results.validation, resamples))
    return "\n\n".join(paragraphs)


def section(results: StudyResults, other_sections: list[Section]) -> Section:
    """Return the section with the methods text. For a comparison it links to a checklist and the tuning's tables."""
    paragraphs = results.methods.split("\n\n")
    comparison = results.comparison
    if not comparison:
        return Section(
            TITLE, "The predictions were set against the outcomes. Nothing was trained.", paragraphs=paragraphs
        )
    patients = "later patients" if comparison.verdict.periods else comparison.names.tested
    other_split = SPLITS[comparison.ranking.target].lower()
    answer = (
        f"The {len(comparison.algorithms)} algorithms were ranked by {label(comparison.metric)} under a random split"
        f" and a {other_split}, and picking on a random split was judged on {patients}."
    )
    files = {
        "tripod": checklist(results, other_sections, TITLE),
        "tuning": tuning.cost_of_tuning(comparison),
        "hyperparameters": tuning.hyperparameters(comparison),
    }
    return Section(TITLE, answer, paragraphs=paragraphs, files=files)
