"""The items of TRIPOD+AI (Collins et al. 2024) that a report answers, by what it holds."""

from rankshift_assets.report.cells import Table
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section

NOTE = "'In part' and all other items need the authors: the setting, the treatments, the blinding, and the discussion."


def checklist(results: StudyResults, sections: list[Section], methods: str) -> Table:
    """Return the items whose tables or text the report has. `methods` is the title of the section on methods."""
    where = {
        name: section.title
        for section in sections
        for name, exhibit in (section.figures | section.tables | section.files).items()
        if getattr(exhibit, "rows", True)
    }
    study = results.study
    cohort = results.cohort
    texts = {"methods": True, "own methods": cohort, "dates": study.eras, "sample size": results.sample_size}
    where |= {name: methods for name, is_there in texts.items() if is_there}
    items = (
        ("5b", "Dates of the data", ["dates"]),
        ("6b", "Eligibility (in part: the rules as they were written)", ["own methods"]),
        ("7, 11, 12b", "Preparation, missing data and scaling", ["own methods"]),
        ("8a, 9b", "Outcome and predictors (in part: their columns)", ["own methods"]),
        ("10", "Sample size", ["sample size"]),
        ("12a, 12c", "Partition of the data; types of model, tuning and internal validation", ["own methods"]),
        ("12d, 23b", "Heterogeneity across sites", ["sites_pooled"]),
        ("12e", "Measures of performance", ["methods"]),
        ("13", "Class imbalance", ["own methods"]),
        (
            "14",
            "Fairness (in part: differences are measured, and nothing is done about them)",
            ["subgroup_differences"],
        ),
        ("15", "The models' output, and thresholds (in part: without their rationale)", ["alerts"]),
        ("20a", "Flow of participants, and any follow-up time", ["cohort_flow", "table_one"]),
        ("20b", "Participants, by outcome too (in part: without treatments)", ["table_one", "table_one_by_outcome"]),
        ("20c", "How the evaluation data differ", ["dates", "table_one"]),
        ("23a", "Performance with confidence intervals", ["calibration", "alerts"]),
        ("23a", "Performance in subgroups", ["subgroups_recommended", "alerts_by_subgroup"]),
    )
    rows = [
        {"Item": item, "Topic": topic, "Where": "; ".join(dict.fromkeys(where[name] for name in needed))}
        for item, topic, needed in items
        if where.keys() >= set(needed)
    ]
    return Table("TRIPOD+AI items that this report answers", rows, NOTE)
