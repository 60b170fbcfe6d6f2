"""The sections that only some studies have."""

from rankshift_assets.report import shift, sites, updating
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section


def after_the_answer(results: StudyResults) -> list[Section]:
    """Those about the recommended algorithm, which the answer itself does not sum up."""
    found = [shift.section(results.shift, results.the_answer.fitness[0].auroc)] if results.shift else []
    return [*found, updating.section(results.updating)] if results.updating else found


def sections(results: StudyResults) -> list[Section]:
    at_sites = [sites.section(results.sites, results.the_answer.recommended)] if results.sites else []
    return [*after_the_answer(results), *at_sites]
