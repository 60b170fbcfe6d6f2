"""Sentences that compare a study's numbers of cases with those that Riley's sample size criteria advise."""

from rankshift_assets.analysis.sample_size import AUROC_WIDTH, RATIO_WIDTH, SLOPE_WIDTH, SampleSize

METHODS = (
    "Sample sizes were set against the criteria of Riley et al. (2020, 2021), which were made for regression and are a"
    " floor for the other algorithms: for development, a shrinkage of at most 10%, an optimism of at most 0.05 and a"
    f" prevalence known to 0.05; for validation, 95% intervals no wider than {RATIO_WIDTH:g} for O/E,"
    f" {SLOPE_WIDTH:g} for the calibration slope and {AUROC_WIDTH:g} for AUROC."
)


def sample_size_in_words(size: SampleSize) -> str:
    """Return sentences on how many cases it takes to develop and to validate a model, and how many there are."""
    development = size.development
    validation = size.validation
    return (
        f"With {size.parameters:,} parameters and an AUROC of {size.auroc:g}, developing a model takes"
        f" {development.needed:,} cases, and there are {development.available:,} to train on."
        f" Validating it precisely takes {validation.needed:,}, and there are {validation.available:,} to test on."
    )


def too_few_cases(size: SampleSize) -> str:
    """Return a warning if the training or the test cases are under half of the advised number, or else no text."""
    splits = (
        (size.development, "to train on", "so the models may be overfitted"),
        (size.validation, "to test on", "so a fault of calibration may go unseen"),
    )
    return " ".join(
        f"There are {cases.available:,} cases {use}, under half of the {cases.needed:,} that are advised, {risk}."
        for cases, use, risk in splits
        if cases.is_under_half
    )
