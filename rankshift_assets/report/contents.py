"""The sections of the report, in their order."""

from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import (
    benefit,
    calibration,
    caveats,
    cohort,
    importance,
    methods,
    other_designs,
    provenance,
    rankings,
    shift,
    sites,
    subgroups,
    updating,
    verdict,
)


def after_the_answer(results: StudyResults) -> list[Section]:
    """Those that fit the recommended algorithm again, which the answer itself does not sum up."""
    tested = results.answer.fitness[0]
    found = [shift.section(results.shift, tested, results.study.eras)] if results.shift else []
    return [*found, updating.section(results.updating, tested)] if results.updating else found


def reliance(results: StudyResults) -> list[Section]:
    return [importance.section(results.importance)] if results.importance else []


def at_sites(results: StudyResults) -> list[Section]:
    return (
        [sites.section(results.sites, results.answer.recommended, has_eras=bool(results.study.eras))]
        if results.sites
        else []
    )


def sections(results: StudyResults) -> list[Section]:
    """A section that has nothing to say of this study is None, and is left out."""
    found = [
        rankings.section(results),
        verdict.section(results) if results.verdict.periods else None,
        *at_sites(results),
        calibration.section(results),
        benefit.section(results),
        subgroups.section(results),
        *reliance(results),
        *after_the_answer(results),
        other_designs.section(results),
        cohort.section(results),
        caveats.section(results),
        methods.section(results),
        provenance.section(results),
    ]
    return [section for section in found if section]
