"""The results of the published study of MIMIC-IV 3.1 that this project implements, and how our protocol differs.

The figures come from the study's abstract and from the result tables in its repository. The report shows them beside
the user's own, and they enter no computation. The protocol itself is in replication.yaml.jinja.
"""

from math import nan

import pandas as pd

from rankshift_assets.schemas import RANDOM, TEMPORAL
from rankshift_assets.sources.published_study import PublishedScores, PublishedSplit, PublishedStudy

TITLE = (
    "Does Random Data Splitting Select the Wrong Model? Ranking Stability of Ten Machine Learning Algorithms Under"
    " Temporal Validation in MIMIC-IV"
)
REPOSITORY = "github.com/kopiyo/MIMIC-IV-Ranking-Stability-Under-Temporal-Validation"
RELEASE = "3.1"
STAYS = 32_315
DEATHS = 3_611
SEEDS = 5
TRIALS = 30
LEAKING_KEYS = {"comorbidities": "this-admission", "require_stored": False}
"""The source settings that the published study probably used. Both let in data from after the prediction.

The study does not say which diagnoses and laboratory results it read.
"""

ScoreTable = dict[str, dict[str, tuple[float, float, float, float]]]
"""By name and design: the validation AUPRC, the test AUPRC, the SD of its seeds, and the test AUROC."""

ALGORITHMS: ScoreTable = {
    "xgboost": {RANDOM: (0.5938, 0.6256, 0.0037, 0.9094), TEMPORAL: (0.6161, 0.6268, 0.0060, 0.9058)},
    "lightgbm": {RANDOM: (0.5959, 0.6159, 0.0031, 0.9068), TEMPORAL: (0.6268, 0.6372, 0.0019, 0.9076)},
    "catboost": {RANDOM: (0.5780, 0.6121, 0.0029, 0.9070), TEMPORAL: (0.6213, 0.6213, 0.0048, 0.9013)},
    "ft_transformer": {RANDOM: (0.5874, 0.5920, 0.0066, 0.8978), TEMPORAL: (0.6052, 0.6217, 0.0065, 0.9035)},
    "mlp": {RANDOM: (0.5841, 0.5909, 0.0393, 0.8959), TEMPORAL: (0.5998, 0.6200, 0.0060, 0.8966)},
    "random_forest": {RANDOM: (0.5208, 0.5576, 0.0017, 0.8903), TEMPORAL: (0.5646, 0.5768, 0.0009, 0.8931)},
    "logistic_regression": {RANDOM: (0.5469, 0.5551, 0, 0.8851), TEMPORAL: (0.5868, 0.6064, 0, 0.8956)},
    "gru_d": {RANDOM: (0.5270, 0.5459, 0.0114, 0.8820), TEMPORAL: (0.5853, 0.5858, 0.0041, 0.8864)},
    "tft": {RANDOM: (0.5220, 0.5414, 0.0038, 0.8805), TEMPORAL: (0.5624, 0.5565, 0.0093, 0.8832)},
    "lstm": {RANDOM: (0.5159, 0.5277, 0.0037, 0.8755), TEMPORAL: (0.5657, 0.5660, 0.0037, 0.8857)},
}
REFERENCE_SCORES: ScoreTable = {
    "modified_sofa": {RANDOM: (nan, 0.2896, nan, 0.7200), TEMPORAL: (nan, 0.3278, nan, 0.7422)},
    "modified_saps_ii": {RANDOM: (nan, 0.2941, nan, 0.7429), TEMPORAL: (nan, 0.3516, nan, 0.7514)},
}
SPLITS = [
    PublishedSplit(design=TEMPORAL, split="train", cases=19_044, positives=2_012),
    PublishedSplit(design=TEMPORAL, split="validation", cases=7_321, positives=792),
    PublishedSplit(design=TEMPORAL, split="test", cases=5_950, positives=807),
    PublishedSplit(design=RANDOM, split="train", cases=22_620, positives=2_528),
    PublishedSplit(design=RANDOM, split="validation", cases=4_847, positives=541),
    PublishedSplit(design=RANDOM, split="test", cases=4_848, positives=542),
]
FINDINGS = {
    "cohort": f"{STAYS:,} cases, {DEATHS:,} positives",
    "tau_auprc": "0.778",
    "tau_auroc": "0.778",
    "validation_picks": "LightGBM (random); LightGBM (temporal)",
    "first_random": "XGBoost, then LightGBM",
    "first_temporal": "LightGBM, then XGBoost",
    "places_moved": (
        "random forest 6 to 8, CatBoost 3 to 4, FT-Transformer 4 to 3, GRU-D 8 to 7, LightGBM 2 to 1, logistic"
        " regression 7 to 6, LSTM 10 to 9, TFT 9 to 10, XGBoost 1 to 2"
    ),
    "top_margin": "0.0098 against 0.0393 (MLP); the top two have 0.0037 and 0.0031",
    "bootstrap_tau": "0.51 (0.156 to 0.778), unpaired, and so not comparable",
    "test_random": "542 positives, 11.2%",
    "test_temporal": "807 positives, 13.6%",
    "change_auprc": "+4.5%",
    "change_auprc_over_prevalence": "-13.9%",
    "change_auroc": "+0.3%",
    "families": "boosted trees -16.2% (largest), logistic regression -10.0% (smallest)",
    "sequence_models": "8, 9, 10 (random); 7, 9, 10 (temporal)",
    "compute": "the largest tabular model took about 40 times LightGBM's",
}
CORRECTIONS = [
    "The abstract gives the mean change in AUROC as -0.3%, but the study's table shows a rise of 0.3%.",
    "The abstract ranks the sequence models eighth to tenth under both designs, but GRU-D is seventh under the"
    " temporal design.",
    "The abstract compares the gap between the two best algorithms with an SD between seeds of 0.0393. That SD is the"
    " MLP's, and the MLP is not one of the two best.",
    "The study's bootstrap of Kendall's tau scored each algorithm on a different resample, which its author says"
    " makes tau too low. rankshift scores all algorithms on the same resample.",
]
DIFFERENCES = [
    "The published study does not name its 253 numeric predictors. rankshift uses its own choice of predictors, and"
    " their number differs.",
    "To protect patients, rankshift pools rare values and rare categories into groups of at least 10 patients. It"
    " does so before it computes medians, means and SDs, and before it grows trees.",
    "The published study names its winner by the test scores. rankshift shows that winner too, but selects each"
    " design's algorithm by the validation scores, and recommends the algorithm that should do best on later patients.",
    "In the bootstrap of Kendall's tau, rankshift scores all algorithms on the same resample of patients. The"
    " published study drew a different resample for each algorithm.",
    "rankshift draws other random numbers than the published study did, so the random split, the models' seeds and"
    " the trials of the hyperparameter search differ.",
    "rankshift's hyperparameter search starts from rankshift's default values, and proposes several trials at a time.",
    "rankshift divides each epoch of a PyTorch network into batches of equal size, so a batch may hold fewer than 256"
    " cases.",
    "For speed, rankshift groups a predictor's values into at most 32 bins for the random forest, and 64 bins for the"
    " boosted trees. By default, scikit-learn's forest uses no bins, and the boosting libraries use about 255.",
    "The random forest and logistic regression are rankshift's own implementations of scikit-learn's models. The"
    " logistic regression is always solved to convergence.",
    "For speed, scikit-learn's MLP is trained in single precision. On some processors, the PyTorch networks are"
    " trained partly in the 16-bit format bfloat16.",
    "The model libraries may have other versions than those that the published study used.",
    "rankshift does not tune the share of the training cases that each LightGBM tree sees. The published study tuned"
    " that share but never turned sampling on, so the share had no effect.",
]
"""What no setting removes. The methods text of a report has its own wording of those that concern a study."""
INFERENCES = [
    "The seven categorical predictors are sex, race, admission type, admission location, insurance, marital status"
    " and first care unit. These seven have about as many categories in all as the published study reports.",
    "Comorbidities come from the diagnoses of the current admission. A measurement from the first 24 hours is used"
    " even if its result was stored after hour 24.",
    "For every algorithm, balanced class weights give the deaths half of the total weight and the survivors the other"
    " half, as in scikit-learn.",
    "A setting that the published study does not mention has its library's default. For example, the random forest"
    " splits by Gini impurity, and the networks' gradients are not clipped.",
    "After early stopping, a network keeps the weights of its best epoch.",
    "The FT-Transformer's blocks normalise their inputs (pre-norm) and use the ReGLU activation. Dropout is applied"
    " only in each block's feed-forward part.",
    "The LSTM, GRU-D and TFT each end in one linear layer. In the hours before a signal is first measured, these"
    " networks are given the signal's mean in the training data.",
    "The networks' initial weights are drawn in rankshift's own way.",
    "The modified SOFA and SAPS-II give each of their components the same points as the full scores do. A component"
    " that was not measured scores 0, and an intubated patient has a Glasgow Coma Scale of 15. SOFA also uses the 6"
    " hours before the ICU admission.",
]
WHAT_WAS_INFERRED = (
    "That study's queries and list of predictors were not public, so the cohort and the predictors were rebuilt from"
    " its description. Choices that it did not state, such as the source of the comorbidities and some details of the"
    " algorithms, were inferred."
)


def _rows(table: ScoreTable) -> list[PublishedScores]:
    rows = []
    for name, by_design in table.items():
        for design, (validation, auprc, seed_sd, auroc) in by_design.items():
            rows.append(
                PublishedScores(
                    name=name, design=design, validation_auprc=validation, auprc=auprc, seed_sd=seed_sd, auroc=auroc
                )
            )
    return rows


def study(*, is_preview: bool) -> PublishedStudy:
    """Return the published study for a report. `is_preview` says that the report is of synthetic patients."""
    return PublishedStudy(
        title=TITLE,
        repository=REPOSITORY,
        algorithms=_rows(ALGORITHMS),
        reference_scores=_rows(REFERENCE_SCORES),
        splits=SPLITS,
        findings=FINDINGS,
        corrections=CORRECTIONS,
        differences=DIFFERENCES,
        inferences=INFERENCES,
        what_was_inferred=WHAT_WAS_INFERRED,
        seeds=SEEDS,
        trials=TRIALS,
        is_preview=is_preview,
    )


def cohort_differences(cohort: pd.DataFrame) -> list[str]:
    """Return a message if the cohort's numbers of stays and deaths differ from the published ones."""
    stays = len(cohort)
    deaths = cohort["outcome"].sum()
    if (stays, deaths) == (STAYS, DEATHS):
        return []
    return [
        f"the cohort has {stays:,} stays and {deaths:,} deaths; the study published {STAYS:,} and {DEATHS:,}, and an"
        " exact match is not to be expected, as its queries are not public"
    ]
