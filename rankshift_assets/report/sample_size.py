"""Sentences that compare a study's numbers of cases with those that Riley's sample size criteria advise."""

from rankshift_assets.analysis.sample_size import AUROC_RANGE, CasesNeeded, SampleSize


def auroc_in_words(size: SampleSize) -> str:
    """Return a phrase for the AUROC behind a finished study's sample sizes, which says whose it is.

    An observed AUROC outside `AUROC_RANGE` is replaced by the nearer end of that range.
    """
    whose = "an" if size.auroc in AUROC_RANGE else "the recommended model's"
    return f"{whose} AUROC of {size.auroc:g}"


def sample_size_in_words(size: SampleSize, *, is_auroc_supposed: bool = False) -> str:
    """Return sentences on how many cases it takes to develop and to validate a model, and how many there are.

    If `is_auroc_supposed`, the sentences give the assumptions too. A finished study has those in its methods.
    """
    available = f"The study has {size.development.available:,} and {size.validation.available:,}."
    if not is_auroc_supposed:
        return (
            f"For a regression, Riley's criteria advise {size.development.needed:,} training cases and"
            f" {size.validation.needed:,} test cases. {available}"
        )
    return (
        f"For a regression with {size.parameters:,} parameters and a supposed AUROC of {size.auroc:g}, Riley's criteria"
        f" advise {size.development.needed:,} training cases to limit overfitting, and {size.validation.needed:,} test"
        f" cases to measure performance precisely. {available}"
    )


def _share(cases: CasesNeeded) -> str:
    """Return the available cases as a percentage of the advised number, such as "5%"."""
    share = cases.available / cases.needed
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def too_few_cases(size: SampleSize) -> str:
    """Return a warning if the training or the test cases are under half of the advised number, or else no text."""
    splits = (
        (size.development, "to train on", "so the models may be overfitted"),
        (size.validation, "to test on", "so the figures of performance are imprecise"),
    )
    return " ".join(
        f"There are {cases.available:,} cases {use}, {_share(cases)} of the {cases.needed:,} advised, {risk}."
        for cases, use, risk in splits
        if cases.is_under_half
    )
