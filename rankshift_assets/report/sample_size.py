"""Sentences that compare a study's numbers of cases with those that Riley's sample size criteria advise."""

from rankshift_assets.analysis.sample_size import CasesNeeded, SampleSize


def sample_size_in_words(size: SampleSize, *, is_auroc_supposed: bool = False) -> str:
    """Return sentences on how many cases it takes to develop and to validate a model, and how many there are.

    The AUROC of `size` is the recommended model's, unless `is_auroc_supposed`.
    """
    auroc = "a supposed AUROC" if is_auroc_supposed else "the observed AUROC"
    return (
        f"For a regression with {size.parameters:,} parameters and {auroc} of {size.auroc:g}, Riley's criteria advise"
        f" {size.development.needed:,} training cases to limit overfitting, and {size.validation.needed:,} test cases"
        f" to measure performance precisely. The study has {size.development.available:,} and"
        f" {size.validation.available:,}."
    )


def _share(cases: CasesNeeded) -> str:
    """Return the available cases as a percentage of the advised number, such as "5%"."""
    share = cases.available / cases.needed
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def too_few_cases(size: SampleSize) -> str:
    """Return a warning if the training or the test cases are under half of the advised number, or else no text."""
    splits = (
        (size.development, "to train on", "so the models may be overfitted"),
        (size.validation, "to test on", "so a fault of calibration may go unseen"),
    )
    return " ".join(
        f"There are {cases.available:,} cases {use}, {_share(cases)} of the {cases.needed:,} advised, {risk}."
        for cases, use, risk in splits
        if cases.is_under_half
    )
