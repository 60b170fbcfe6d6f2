"""The report of a study that trains: its first screen, and its sections in their order."""

from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Page, Section
from rankshift_assets.report.sections import (
    benefit,
    calibration,
    caveats,
    cohort,
    importance,
    learning_curve,
    methods,
    opening,
    other_designs,
    provenance,
    rankings,
    shift,
    sites,
    subgroups,
    updating,
    verdict,
)
from rankshift_assets.report.validation.sections import sections_of


def after_the_answer(results: StudyResults) -> list[Section]:
    """Return the sections that fit an algorithm again, whose findings the terminal prints after the answer."""
    tested = results.answer.fitness[0]
    found = [shift.section(results.shift, tested, results.study.eras, results.pick_shift)] if results.shift else []
    return [*found, updating.section(results.updating, tested)] if results.updating else found


def reliance(results: StudyResults) -> list[Section]:
    return [importance.section(results.importance)] if results.importance else []


def by_size(results: StudyResults) -> list[Section]:
    section = learning_curve.section(results)
    return [section] if section else []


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
        *by_size(results),
        calibration.section(results.judged),
        benefit.section(results.judged),
        subgroups.section(results.judged),
        *reliance(results),
        *after_the_answer(results),
        *(
            part
            for name, each in (results.validation or {}).items()
            for part in sections_of(name, each, is_alone=False)
        ),
        other_designs.section(results),
        cohort.section(results.cohort, results.study, results.sample_size),
        caveats.section(results.caveats),
    ]
    present = [section for section in found if section]
    last = provenance.section(results.source, results.provenance)
    return [*present, methods.section(results, present), last]


def page(results: StudyResults) -> Page:
    answer = results.answer
    return Page(
        name=results.study.name,
        title=f"does the pick hold {'forward in time' if results.verdict.periods else 'at other sites'}?",
        source=results.source,
        headline=answer.headline,
        warnings=[each.text for each in answer.warnings],
        parts=[(part.title, part.sentences) for part in answer.parts],
        figure=opening.figures(results)["answer"],
        question=opening.question(results),
        terms=opening.terms(results),
        sections=sections(results),
        methods=results.methods,
        has_data_warnings=bool(results.cohort and results.cohort.warnings),
        marks_recommended=True,
    )
