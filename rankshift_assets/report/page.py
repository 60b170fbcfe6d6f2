"""The whole content of a study's report, put together from its results and its sections."""

from dataclasses import dataclass

from rankshift_assets.report import contents
from rankshift_assets.report.first_figure import first_figure
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sections import caveats, methods, opening, provenance


@dataclass(frozen=True)
class Page:
    """Everything that a report shows: a first screen with the study's answer, and then the sections."""

    results: StudyResults
    """The study's results, complete with the methods text and the caveats."""
    figure: Drawing | None
    """The figure that stands beside the answer on the first screen."""
    terms: dict[str, str]
    """The report's glossary: each technical term with its meaning."""
    sections: list[Section]


def page_of(results: StudyResults, resamples: int) -> Page:
    """Build a study's report, and complete its results with the methods text and caveats that the sections bring.

    `resamples` is the number of bootstrap resamples behind the study's intervals, which the methods text states.
    """
    sections = contents.sections_of(results)
    methods_text = methods.text_of(results, sections, resamples)
    all_caveats = caveats.gathered(results, sections)
    results = results.model_copy(update={"methods": methods_text, "caveats": all_caveats})
    caveats_section = caveats.section(results)
    closing_sections = [caveats_section, methods.section(results, sections), provenance.section(results)]
    return Page(
        results=results,
        figure=first_figure(results),
        terms=opening.terms(results, [*sections, caveats_section]),
        sections=[*sections, *closing_sections],
    )
