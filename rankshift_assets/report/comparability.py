"""The words on how the cases and the data of a sensitivity analysis differ from the main study's."""

from rankshift_assets.analysis.selection.comparability import DataDifferences, SizeDifference
from rankshift_assets.report.sentences import first_few

MOST_PROBLEMS = 3
"""The most warnings about the data that are quoted for one sensitivity analysis. The rest are only counted."""


def size_in_words(size: SizeDifference) -> str:
    """Return a phrase such as "580 cases against the main study's 1,161"."""
    where = " in the test era" if size.in_test_era else ""
    return f"{size.cases:,} cases{where} against the main study's {size.main_cases:,}"


def differences_in_words(name: str, differences: DataDifferences) -> list[str]:
    """Return a sentence if the sensitivity analysis `name` has far more or fewer cases, and one on any new warnings."""
    sentences = []
    if differences.size:
        sentences.append(f"{name} has {size_in_words(differences.size)}, so its result is of another population.")
    if differences.warnings:
        problems = first_few(differences.warnings, MOST_PROBLEMS).rstrip("?.")
        sentences.append(f"The data of {name} gave warnings that the main study's did not: {problems}.")
    return sentences
