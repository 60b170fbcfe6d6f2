"""How each asset presents itself in the UI: its group, its kinds and its description."""

from rankshift_assets.graph import MODEL_STAGES, stage

# stage: (group, kind, description)
ASSETS = {
    "release": ("data", "file", "The source's files, known by their checksums."),
    "cohort": ("data", "duckdb", "The cases, with outcome and era, and what each rule left."),
    "extract": ("data", "duckdb", "The wanted rows of the big files, with no window. They are read once a release."),
    "measurements": ("data", "duckdb", "The cohort's measurements inside the window, and a count of those rejected."),
    "static_predictors": ("data", "duckdb", "The predictors that do not change with the hour."),
    "reference_scores": ("data", "duckdb", "Existing risk scores. Nothing is learnt, and they are not ranked."),
    "subgroups": ("data", "pandas", "The groups of cases that performance is reported for."),
    "summary_features": ("data", "pandas", "One row of predictors a case, before imputation and scaling."),
    "hourly_features": ("data", "numpy", "Cases by hours by signals. An hour without a reading is masked."),
    "splits": ("data", "pandas", "Each design's training, validation and test cases."),
    "placebo_splits": ("data", "pandas", "The temporal design with eras shuffled among patients of equal outcome."),
    "tuning": ("", "optuna", "The search for {algorithm}'s hyperparameters on the {design} design's validation split."),
    "fit": ("", "python", "{algorithm} fitted under the {design} design, with its risks. A partition is a seed."),
    "placebo": ("", "python", "{algorithm} refitted on each placebo split, where time can have no effect."),
    "predictions": ("results", "parquet", "Every fit's validation and test risks, all from today's fingerprints."),
    "resamples": ("results", "scipy", "Each seed's metrics, and their bootstrap over patients."),
    "ranking": ("results", "scipy", "The algorithms' scores and ranks under each design, and how far they agree."),
    "prevalence_adjustment": ("results", "scipy", "The change from random to temporal, with prevalence held equal."),
    "verdict": (
        "results",
        "scipy",
        "Whether the random design's pick is worse later, and whether time moved the gaps.",
    ),
    "clinical_measures": ("results", "scipy", "Calibration, net benefit, risk by outcome and subgroups."),
    "cohort_description": (
        "results",
        "pandas",
        "Flow, Table 1, drift and missingness by era, with small counts masked.",
    ),
    "report": (
        "results",
        "html",
        "results.json and report.html. Materialising it publishes the study's `current` folder.",
    ),
    "release_comparison": ("results", "python", "What moved since the last results of another release."),
}


def group(asset: str) -> str:
    """An algorithm's tunings, fits and placebos share a group, so that one click selects them."""
    return asset.split("/")[1] if stage(asset) in MODEL_STAGES else ASSETS[asset][0]


def kind(asset: str) -> str:
    return ASSETS[stage(asset)][1]


def description(asset: str) -> str:
    name, algorithm, design = [*asset.split("/"), "", ""][:3]
    return ASSETS[name][2].format(algorithm=f"`{algorithm}`", design=design)
