"""Sentences that compare a study's numbers of cases with those that Riley's sample size criteria advise."""

from rankshift_assets.analysis.sample_size import SampleSize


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
