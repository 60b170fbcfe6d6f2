"""The methods paragraph, the caveats and the reporting checklist, from the study's settings."""

from rankshift_assets.analysis.metrics import label
from rankshift_assets.analysis.resampling import POOL_BELOW_SEEDS
from rankshift_assets.engine.results import Json
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.sections import sections
from rankshift_assets.report.sentences import ties

SYNTHETIC = "Synthetic data: every figure comes from made-up patients and says nothing about real ones."
MOST_PROBLEMS_SHOWN = 5
# TRIPOD+AI (Collins et al. 2024): item, topic, the report's section, and whether it needs the cohort.
TRIPOD = (
    ("5a, 5b", "Source of the data and its dates", "Methods; Provenance", True),
    ("6b, 20a", "Eligibility and flow of participants", "The cohort", True),
    ("7, 11, 12b", "Preparation, missing data and scaling", "Methods; Supplement", True),
    ("8a, 9b", "Outcome and predictors (in part)", "Methods; The cohort", True),
    ("12a, 21", "Partition of the data; cases and events in each part", "Methods; The two rankings", False),
    ("12c", "Types of model, tuning and internal validation", "Methods; Supplement", True),
    ("12e", "Measures of performance", "Methods", False),
    ("13, 15", "Class imbalance; the models' output", "Methods", True),
    ("16, 20b, 20c", "Participants, and how the evaluation data differ", "The cohort", True),
    ("23a", "Performance with confidence intervals", "The two rankings; Calibration and clinical use", False),
    ("14, 23a", "Performance in subgroups", "Subgroups", True),
)


def _fitting(results: StudyResults) -> str:
    study, cohort = results.study, results.cohort
    budget, designs = study.budget, study.designs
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
    return (
        f"{study.description} The cohort had {cohort.cases:,} cases, {cohort.positives:,} of them positive,"
        f" and {cohort.predictors:,} predictors. The random design split patients 70/15/15 into training,"
        f" validation and test, stratified by outcome (split seed {designs.split_seed}). The temporal design trained"
        f" on {study.era('train')}, validated on {study.era('validation')} and tested on {study.era('test')}."
        + (f" Further designs, each tuned afresh, were: {also}." if also else "")
        + f" Median imputation{indicators}, scaling and category codes were fitted on each design's training rows. For"
        " each design,"
        f" {', '.join(results.algorithms)} were each tuned in {budget.trials} Optuna trials on validation"
        f" {label(results.metric)} (the '{budget.preset}' search spaces) and fitted with {budget.seeds}"
        " seed(s), without class weights. Boosters and networks stopped early on the validation log loss."
    )


def _pooling(results: StudyResults) -> str:
    if not (pooled := results.the_answer.pooled):
        return ""
    text = (
        f" The same was done over {pooled.periods} forward periods ({pooled.cases:,} cases, {pooled.positives:,}"
        " positive), without the patients on whom the pick was made. Each period was scored apart, and weighted by its"
        " positives."
    )
    if results.study.budget and pooled.by_period[0].design.startswith("forward"):
        text += (
            " The last period was the temporal test split. For each earlier one, all that came before it was split"
            " 70/15 at random into training and validation, with hyperparameters tuned once, on the earliest past."
        )
    return text + " The best mean score among those not clearly behind on the temporal test split was recommended."


def methods(results: StudyResults) -> str:
    verdict, budget, text = results.verdict, results.study.budget, _fitting(results)
    text += (
        " An algorithm's score is the mean of its seeds' test scores. AUPRC is step-wise average precision; across"
        f" test sets it was compared at a reference prevalence of {results.reference_prevalence:.1%} (Siblini et al."
        f" 2020). Intervals are 95% percentile intervals from {results.resamples:,} bootstrap resamples of patients,"
        " shared by all algorithms and designs"
    )
    if results.seeds > 1:
        text += ", with a Student's t term for the noise between seeds"
        if results.seeds < POOL_BELOW_SEEDS:
            text += ", its SD no less than that pooled over the algorithms"
    text += (
        f". Each design picked the algorithm with the best {verdict.picked_on} {label(results.metric)}. The"
        " random design's pick, as fitted under the temporal design, was compared with all others on the temporal test"
        " split. Its regret was bounded by one-sided 95% bounds, the lower one simultaneous over all rivals, and set"
        f" against a margin of {verdict.margin:g}.{_pooling(results)}"
    )
    if verdict.placebo and budget:
        settings = "tuning afresh" if budget.tune_placebos else "the temporal design's hyperparameters"
        text += (
            f" In each of {verdict.placebo.runs} placebo runs, eras were permuted among patients with equal"
            f" counts of cases and positives, and all algorithms were refitted with one seed and {settings}."
        )
    return " ".join([text, *(section.methods for section in sections(results) if section.methods)])


def first_few(problems: list[str], most: int) -> str:
    rest = [f"and {len(problems) - most} more"] if len(problems) > most else []
    return "; ".join([*problems[:most], *rest])


def caveats(results: StudyResults) -> list[str]:
    study, verdict = results.study, results.verdict
    budget, warnings = study.budget, results.cohort.warnings if results.cohort else []
    notes: list[tuple[object, str]] = [
        (results.source.synthetic, SYNTHETIC),
        (
            study.left_out,
            f"Left out, as the source has no measurements: {', '.join(study.left_out or [])}.",
        ),
        (budget and budget.preset == "quick", "The 'quick' preset has small models, and is meant for a first look."),
        (
            results.seeds == 1,
            "With one seed the noise between seeds is unmeasured, so the intervals are too narrow.",
        ),
        (
            verdict.picked_on == "test",
            "There are no validation rows, so the picks were made on test data, which flatters them.",
        ),
        (
            not budget,
            "The predictions were made elsewhere, so nothing shows that their models never saw the test patients.",
        ),
        (
            verdict.placebo and budget and not budget.tune_placebos,
            "The placebos reuse the temporal design's hyperparameters, so their p-value is approximate.",
        ),
        (
            results.the_answer.pooled,
            "The pooled result is an average over periods. The earlier ones were judged by models with a shorter past,"
            " which favours algorithms that need few cases.",
        ),
        (
            not results.the_answer.pooled and verdict.picked_on == "validation",
            "Only one forward period could be judged. Any of its patients who were in the random design's validation"
            " split helped to make the pick, which flatters it a little.",
        ),
        (
            True,
            "The intervals hold for this one training split and tuning. Another random split could pick another"
            " algorithm even if nothing changed over time.",
        ),
    ]
    for warning in warnings:
        notes.append((True, f"Warning: {first_few(warning.problems, MOST_PROBLEMS_SHOWN).rstrip('?')}."))
    return [text for applies, text in notes if applies] + ties(verdict) + (study.caveats or [])


def checklist(results: StudyResults) -> list[Json]:
    return [
        {"Item": item, "Topic": topic, "Where": where}
        for item, topic, where, needs_cohort in TRIPOD
        if (results.cohort or not needs_cohort) and (where != "Subgroups" or results.subgroups)
    ]
