"""The sections that only some studies have."""

from rankshift_assets.report import sites
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section


def sections(results: StudyResults) -> list[Section]:
    return [sites.section(results.sites, results.the_answer.recommended)] if results.sites else []
