"""The section on methods, from the study's settings, with the reporting checklist."""

from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.metrics.bootstrap import POOL_BELOW_SEEDS
from rankshift_assets.metrics import label
from rankshift_assets.report import sample_size
from rankshift_assets.report.names import SPLITS
from rankshift_assets.report.results import StudyResults, StudySummary
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import tuning
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.tripod import checklist
from rankshift_assets.schemas import FORWARD_LATEST, RANDOM, SMALLEST_COUNT
from rankshift_assets.sources.censoring import FEWEST_CENSORED, FEWEST_MODELLED
from rankshift_assets.sources.censoring_model import MOST_TIMES_THE_MEAN

TITLE = "Methods"


def _exclusions(cohort: CohortDescription) -> str:
    """Every rule of the cohort, with what it removed. Rules that removed only a few share a count."""
    at_first = cohort.flow[0].rules[1:]
    rules = [f"{'; '.join(at_first)} (under {SMALLEST_COUNT} left out)"] if at_first else []
    rules += [f"{'; '.join(box.rules)} ({box.removed:,} left out)" for box in cohort.flow[1:]]
    return f" In this order, cases had to meet these rules: {'; '.join(rules)}." if rules else ""


def _censoring_model(*, has_predictors: bool) -> str:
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
    if not cohort.eras[0].effective_cases:
        return ""
    has_eras = len(cohort.eras) > 1
    uses = "training, tuning and every score" if cohort.predictors else "every score"
    strata = "era, forward period, " if has_eras else "" if cohort.predictors else "period, "
    sizes = listed([f"{era.effective_cases:,} of {era.cases:,}{f' ({era.era})' * has_eras}" for era in cohort.eras])
    chance = "Kaplan-Meier chance"
    model = "where censoring was taken to be independent of risk."
    if cohort.censoring_method == "by_risk":
        chance = "chance"
        model = _censoring_model(has_predictors=bool(cohort.predictors))
    return (
        " Cases that were censored before the horizon stayed in the cohort, and the others were weighted by the inverse"
        f" of the {chance} of being uncensored (Vock et al. 2016) in {uses}. That chance was estimated within each"
        f" {strata}subgroup and site, {model} The effective sizes were about {sizes}. The bootstrap held the weights"
        " fixed."
    )


def cohort_in_words(cohort: CohortDescription) -> str:
    predictors = f", and {cohort.predictors:,} predictors" if cohort.predictors else ""
    size = f"The cohort had {cohort.cases:,} cases, {cohort.positives:,} of them positive{predictors}."
    return f"{_exclusions(cohort)} {size}{_censoring(cohort)}"


def _returning(results: StudyResults) -> str:
    if not results.has_returning_patients:
        return ""
    delay = results.study.outcome_delay
    within = (
        (
            f" In every split by time, a case that began within {delay:g} (analysis.outcome_delay) of the same"
            " patient's case on the earlier side was left out."
        )
        if delay
        else ""
    )
    return (
        " Patients who returned in a later era or period counted in the verdict, in calibration, in net benefit and in"
        " the subgroups. The two rankings, the change between them and the placebos kept to the cases of a patient's"
        f" first era, and tuning and early stopping to patients who were not trained on.{within}"
    )


def _temporal(study: StudySummary) -> str:
    if not (eras := study.eras):
        return ""
    if "validation" in eras:
        learnt = f"trained on {eras['train']}, validated on {eras['validation']}"
    else:
        learnt = f"split the patients of {eras['train']} 70/15 at random into training and validation,"
    return f" The temporal design {learnt} and tested on {eras['test']}."


def _fitting(results: StudyResults) -> str:
    study = results.study
    cohort = results.cohort
    budget = study.budget
    designs = study.designs
    if not (budget and designs and cohort):
        return study.description
    extra = [
        (designs.random_repeats, f"{designs.random_repeats} further random splits"),
        (designs.past_random, "a random split of the earlier eras alone, scored on the test era"),
        (designs.rolling, f"{designs.rolling} rolling forward splits"),
    ]
    indicated = study.preprocessing and study.preprocessing.missing_indicators
    indicators = " with indicators of what was missing" if indicated else ""
    also = "; ".join(text for used, text in extra if used)
    names = results.names
    averages = {name: row.members for name, row in results.tuned(RANDOM).items() if row.members}
    tuned = listed([names(name) for name in results.algorithms if name not in averages])
    averaged = "".join(
        f" {names.heading(name)} was not tuned: its risk was the mean of those of {listed([*map(names, members)])}."
        for name, members in averages.items()
    )
    return (
        f"{study.description}{cohort_in_words(cohort)} The random design split patients 70/15/15 into training,"
        f" validation and test, stratified by outcome (split seed {designs.split_seed}).{_temporal(study)}"
        + (f" Further designs, each tuned afresh, were: {also}." if also else "")
        + f" Median imputation{indicators}, scaling and category codes were fitted on each design's training rows."
        " Categories that under 10 training patients had were pooled, and the built-in trees were grown on values"
        " pooled in groups of 10 or more patients. For"
        f" each design, {tuned} were each tuned in {budget.trials} Optuna trials on validation"
        f" {label(results.metric)} (the '{budget.preset}' search spaces) and fitted with {budget.seeds}"
        " seed(s), without class weights. Boosters and networks stopped early on the validation log loss." + averaged
    )


def _verdict(results: StudyResults) -> str:
    verdict = results.verdict
    metric = label(results.metric)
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
        if results.study.budget:
            text += " Splits without a tuning of their own were fitted once, with a trial of the first split's search."
    else:
        text += " was the share of resamples of those patients that it won."
    text += (
        f" The algorithms were scored on {verdict.periods} forward period(s) ({verdict.cases:,} cases,"
        f" {verdict.positives:,} positive), each apart, and for each split without the patients on whom it picked. A"
        " period's weight was its positives, times two thirds for each period after it; where the gaps between"
        " algorithms changed over time beyond chance, that factor was divided by the larger of Higgins and"
        " Thompson's H squared and the squared z of their trend. The random design's expected regret, the best score"
        " less that expected of its pick, had one-sided 95% bounds that allow for patients, seeds, the error in those"
        " chances and any trend in the gaps, and was set"
        f" against a margin of {verdict.margin:g}. The temporal design's was compared with it on the test era."
    )
    if results.study.budget and verdict.by_period[-1].design == FORWARD_LATEST:
        text += (
            " For each period, all that came before it was split 70/15 at random into training and validation, anew for"
            " each seed. Hyperparameters came from the temporal design's search for the test era, and from one search"
            " on the earliest past for any earlier period. The first seed took the best trial, and the others took"
            " trials in proportion to their chances of winning on other validation patients. A case was left out of a"
            " period if its time could lie outside it, or if it could share an outcome event with the same patient's"
            " case in the past."
        )
    return text + " The best weighted score among those not clearly behind in the test era was recommended."


def _seed_noise(results: StudyResults) -> str:
    if not (measured := [design for design in results.compared if design not in results.with_one_seed]):
        return ""
    text = ", with a Student's t term for the noise between seeds"
    if len(measured) == 1:
        return f"{text} under the {measured[0]} design alone, as the other had one seed"
    return f"{text}, its SD no less than that pooled over the algorithms" if results.seeds < POOL_BELOW_SEEDS else text


def methods(results: StudyResults, further: list[Section]) -> str:
    """A blank line parts the paragraphs. `further` are the sections that bring methods of their own."""
    verdict = results.verdict
    budget = results.study.budget
    text = (
        "An algorithm's score is the mean of its seeds' test scores. AUPRC is step-wise average precision; across"
        f" test sets it was compared at a reference prevalence of {results.reference_prevalence:.1%} (Siblini et al."
        f" 2020). Intervals are 95% percentile intervals from {results.resamples:,} bootstrap resamples of patients,"
        " shared by all algorithms and designs"
    )
    text += f"{_seed_noise(results)}.{_verdict(results)}{_returning(results)}"
    if results.sample_size:
        text += f" {sample_size.METHODS} {sample_size.sample_size_in_words(results.sample_size)}"
    if verdict.placebo and budget:
        settings = "tuning afresh" if budget.tune_placebos else "the temporal design's hyperparameters"
        text += (
            f" In each of {verdict.placebo.runs} placebo runs, eras were permuted among patients with equal"
            f" counts of cases and positives, and all algorithms were refitted with one seed and {settings}."
        )
    return "\n\n".join([_fitting(results), text, *(section.methods for section in further if section.methods)])


def section(results: StudyResults, others: list[Section]) -> Section:
    """`others` are the report's other sections, of which the checklist tells."""
    judged_on = "later patients" if results.verdict.periods else results.names.tested
    answer = (
        f"The {len(results.algorithms)} algorithms were ranked by {label(results.metric)} under a random split and a"
        f" {SPLITS[results.target].lower()}, and picking on a random split was judged on {judged_on}."
    )
    files = {"tripod": checklist(results, others, TITLE)} | tuning.tables(results)
    return Section(TITLE, answer, paragraphs=results.methods.split("\n\n"), files=files)
