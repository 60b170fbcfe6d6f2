"""The protocol and results of the published study of MIMIC-IV 3.1 that this project repeats.

The report shows these results beside the user's own. They enter no computation.
"""

import pandas as pd

RELEASE = "3.1"
STAYS = 32_315
DEATHS = 3_611
TRIALS = 30
SEEDS = 5
METRIC = "auprc"
LEAKING_KEYS = {"comorbidities": "this-admission", "require_stored": False}
"""The source settings that the published study probably used. Both let in data from after the prediction.

The study does not say which diagnoses and laboratory results it read.
"""
PROTOCOL = (
    f"{TRIALS} trials, {SEEDS} seeds, ten algorithms, by AUPRC; probably comorbidities: this-admission and"
    " require_stored: false"
)
FINDINGS = {
    "cohort": f"{STAYS:,} cases, {DEATHS:,} positives",
    "tau_auprc": "0.778",
    "tau_auroc": "0.778",
    "first_random": "xgboost",
    "first_temporal": "lightgbm, then xgboost",
    "places_moved": "random_forest 6 to 8",
    "top_margin": "0.0098 against 0.0393",
    "bootstrap_tau": "0.51 (0.156 to 0.778)",
    "test_random": "11.2%",
    "test_temporal": "807 positives, 13.6%",
    "change_auprc": "+4.5%",
    "change_auprc_over_prevalence": "-13.9%",
    "change_auroc": "-0.3%",
    "families": "boosted trees -16.2% (largest), logistic regression -10.0% (smallest)",
    "sequence_models": "8 to 10 under both designs",
    "compute": "the largest tabular model about 40 times lightgbm's, and ranked below it",
}


def findings_and_protocol(comorbidities: str, require_stored: bool) -> dict[str, str]:
    """Return the published findings and protocol as texts by key.

    The key `departures` lists which of the two given settings differ from the published study's.
    """
    settings = {"comorbidities": comorbidities, "require_stored": require_stored}
    departures = [f"{key}: {value}".lower() for key, value in settings.items() if value != LEAKING_KEYS[key]]
    protocol = {"protocol": PROTOCOL, "trials": str(TRIALS), "seeds": str(SEEDS), "metric": METRIC}
    return FINDINGS | protocol | {"departures": "; ".join(departures)}


def cohort_differences(cohort: pd.DataFrame) -> list[str]:
    """Return a message if the cohort's numbers of stays and deaths differ from the published ones."""
    stays = len(cohort)
    deaths = cohort["outcome"].sum()
    if (stays, deaths) == (STAYS, DEATHS):
        return []
    return [f"the cohort has {stays:,} stays and {deaths:,} deaths; the study published {STAYS:,} and {DEATHS:,}"]
