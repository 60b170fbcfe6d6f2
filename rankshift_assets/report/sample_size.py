"""The cases that a study has, against those that it needs, in words."""

from rankshift_assets.analysis.sample_size import AUROC_WIDTH, RATIO_WIDTH, SLOPE_WIDTH, SampleSize

METHODS = (
    "Sample sizes were set against the criteria of Riley et al. (2020, 2021), which were made for regression and are a"
    " floor for the other algorithms: for development, a shrinkage of at most 10%, an optimism of at most 0.05 and a"
    f" prevalence known to 0.05; for validation, 95% intervals no wider than {RATIO_WIDTH:g} for O/E,"
    f" {SLOPE_WIDTH:g} for the calibration slope and {AUROC_WIDTH:g} for AUROC."
)


def sample_size_in_words(size: SampleSize) -> str:
    learning = size.development
    judging = size.validation
    return (
        f"With {size.parameters:,} parameters and an AUROC of {size.auroc:g}, developing a model takes"
        f" {learning.needed:,} cases, and there are {learning.available:,} to train on. Validating it precisely takes"
        f" {judging.needed:,}, and there are {judging.available:,} to test on."
    )


def too_few_cases(size: SampleSize) -> str:
    """Return the warning for a side that has under half of the cases that it needs."""
    sides = (
        (size.development, "to train on", "so the models may be overfitted"),
        (size.validation, "to test on", "so a fault of calibration may go unseen"),
    )
    return " ".join(
        f"There are {side.available:,} cases {use}, under half of the {side.needed:,} that are advised, {risk}."
        for side, use, risk in sides
        if side.is_under_half
    )
