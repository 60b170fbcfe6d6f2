"""The checklist of those items of the TRIPOD+AI reporting guideline (Collins et al. 2024) that a report answers."""

from rankshift_assets.report.cells import Table
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section

NOTE = "'In part' and all other items need the authors: the setting, the treatments, the blinding, and the discussion."
ITEMS = (
    ("5b", "Dates of the data", ["dates"]),
    ("6b", "Eligibility (in part: the rules as they were written)", ["training methods"]),
    ("7, 11, 12b", "Preparation, missing data and scaling", ["training methods"]),
    ("8a, 9b", "Outcome and predictors (in part: their columns)", ["training methods"]),
    ("10", "Sample size", ["sample size"]),
    ("12a, 12c", "Partition of the data; types of model, tuning and internal validation", ["training methods"]),
    ("12d, 23b", "Heterogeneity across sites", ["sites_pooled"]),
    ("12e", "Measures of performance", ["methods"]),
    ("13", "Class imbalance", ["training methods"]),
    ("14", "Fairness (in part: differences are measured, and nothing is done about them)", ["subgroup_differences"]),
    ("15", "The models' output, and thresholds (in part: without their rationale)", ["alerts"]),
    ("20a", "Flow of participants, and any follow-up time", ["cohort_flow", "table_one"]),
    ("20b", "Participants, by outcome too (in part: without treatments)", ["table_one", "table_one_by_outcome"]),
    ("20c", "How the evaluation data differ", ["dates", "table_one"]),
    ("23a", "Performance with confidence intervals", ["calibration", "alerts"]),
    ("23a", "Performance in subgroups", ["subgroups_recommended", "alerts_by_subgroup"]),
)
"""Each TRIPOD+AI item's number and topic, with the figures, tables or parts of the methods text that answer it."""


def checklist(results: StudyResults, sections: list[Section], methods_title: str) -> Table:
    """Return a table of the TRIPOD+AI items that a report answers, each with the titles of the sections that do so."""
    titles = {"methods": methods_title}
    for section in sections:
        titles |= dict.fromkeys(section.figures, section.title)
        titles |= {name: section.title for name, table in (section.tables | section.files).items() if table.rows}
    if results.cohort:
        titles["training methods"] = methods_title
    if results.study.eras:
        titles["dates"] = methods_title
    if results.comparison and results.comparison.selection.sample_size:
        titles["sample size"] = methods_title
    rows = []
    for item, topic, needed in ITEMS:
        if all(name in titles for name in needed):
            where = dict.fromkeys(titles[name] for name in needed)
            rows.append({"Item": item, "Topic": topic, "Where": "; ".join(where)})
    return Table("TRIPOD+AI items that this report answers", rows, NOTE)
