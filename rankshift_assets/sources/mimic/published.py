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
    "The abstract gives the change in AUROC as -0.3%, but the study's table shows a rise of 0.3%.",
    "The abstract puts the sequence models eighth to tenth under both designs, but GRU-D is seventh by time.",
    "The seed SD of 0.0393, which the abstract sets against the gap between the top two, is the MLP's.",
    "The study's bootstrap of tau gave each model another resample, which its author says biases tau"
    " downward. Ours is paired.",
]
DIFFERENCES = [
    "The study does not name its 253 numeric predictors, so ours are our own choice, and their number differs.",
    "To protect patients, we pool rare values and categories in groups of 10 before medians, means, SDs and trees"
    " are fitted.",
    "The study names its winner on the test split. We show that too, but a design's pick is made on validation data,"
    " and our recommendation is the algorithm that should do best on later patients.",
    "Our bootstrap of Kendall's tau scores all algorithms on the same resample, and the study's did not.",
    "The random split, the seeds and the search draw other random numbers. Our search runs in rounds, and starts from"
    " our default hyperparameters.",
    "The batches of a network's epoch are of equal size, and hold at most 256 cases.",
    "For speed, trees split between at most 32 bins of a predictor in the random forest, and 64 in the boosters. By"
    " default the boosters have about 255 bins, and scikit-learn's forest has no limit.",
    "The random forest and logistic regression are our own implementations of scikit-learn's models. The regression is"
    " solved to convergence, and scikit-learn's MLP is trained in single precision.",
    "The libraries may be of other versions.",
    "We do not search LightGBM's share of rows. The study did, but never turned row sampling on, so the share had no"
    " effect.",
]
INFERENCES = [
    "The seven categorical predictors are sex, race, admission type, admission location, insurance, marital status"
    " and first care unit. These would have about as many levels as the study reports.",
    "Comorbidities come from the same admission, and a result counts even if it was stored after hour 24.",
    "In every library, balanced class weights give each outcome half of the total weight, as in scikit-learn.",
    "What the study does not name has its library's default: the forest splits by Gini impurity, and gradients are not"
    " clipped.",
    "A network keeps the weights of its best epoch.",
    "The FT-Transformer has pre-norm ReGLU blocks, with dropout only in their feed-forward part. The LSTM, GRU-D and"
    " TFT end in one linear layer. The initial weights are our own choice, and a signal has its training mean until its"
    " first reading.",
    "The modified SOFA and SAPS-II give each component the points that it has in our full scores. SOFA looks back to 6"
    " hours before the ICU, an intubated patient has a GCS of 15, and a missing component scores 0.",
]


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
