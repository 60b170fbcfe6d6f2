"""The section on how the algorithms did at sites, such as hospitals, that were held out of their training."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from rankshift_assets.analysis.masking import OTHER
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.sites import Sites, SiteScores, SiteVerdict
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS, heading, label
from rankshift_assets.report import cost_sentences, differences
from rankshift_assets.report.cautions import Caution
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.cost import RESULTS
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import MOST_BESIDE_TEXT, Drawing, Section
from rankshift_assets.report.sentences import first_named
from rankshift_assets.report.small_groups import TOO_FEW, counts, joined, masking_note, unscored_note
from rankshift_assets.schemas import SMALLEST_COUNT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Does a random split select the wrong model for other sites?"
FEW_SITES = 10
"""With fewer held-out sites than this, the report warns that they say little about a new site. Sites of unequal size
count as fewer, by Kish's effective number."""
MOST_DRAWN = 55
"""The most sites that the figure shows, which is as many as fit on a printed page."""
HEADINGS = {metric: heading(metric) for metric in (*STUDY_METRICS, "observed_over_expected")}
"""The column heading of each measure that a site is scored on."""


def _names(sites: Sites, recommended: str | None = None) -> DisplayNames:
    return DisplayNames(sorted(sites.folds[0].scores), recommended, sites.pick)


def answer(sites: Sites) -> str:
    """Return the finding on whether a random split's choice of algorithm was worse than the best at unseen sites."""
    verdict = sites.verdict
    if not verdict:
        return "Cannot tell. Too few sites have enough patients with and without the outcome."
    name = _names(sites)(sites.pick)
    reply, reason = cost_sentences.reply(
        verdict.result, verdict.regret, sites.margin, sites.metric, "At unseen sites", name
    )
    return f"{reply} The random split selected {name}. {reason}"


def _evidence(sites: Sites, verdict: SiteVerdict) -> str:
    """Return sentences on how many sites the verdict rests on, with a warning if they are few."""
    text = f"The finding rests on {sites.count:,} sites"
    if verdict.groups < sites.count:
        text += f", in {verdict.groups:,} groups as some are too small to score alone"
    if round(verdict.effective_groups) < verdict.groups:
        text += f", which are as informative as {verdict.effective_groups:,.0f} of equal size"
    text += "."
    if verdict.effective_groups < FEW_SITES:
        text += " So few sites say little about a new one, however many patients they have."
    return text


def _scored_sites(sites: Sites) -> list[SiteScores]:
    return [row for row in sites.by_site if row.scores]


def _range_over_sites(sites: Sites, algorithm: str) -> list[str]:
    """Return sentences on how far one algorithm's AUROC and calibration varied between sites, if two were scored."""
    scores_by_site = [row.scores[algorithm] for row in _scored_sites(sites) if row.site != OTHER]
    if len(scores_by_site) < 2:
        return []
    aurocs = [scores["auroc"].estimate for scores in scores_by_site]
    ratios = [100 * scores["observed_over_expected"].estimate for scores in scores_by_site]
    text = f"From site to site the AUROC of {_names(sites)(algorithm)} ran from {min(aurocs):.2f} to {max(aurocs):.2f}"
    if all(math.isfinite(ratio) for ratio in ratios):
        text += f", and for every 100 outcomes that it predicted, {min(ratios):,.0f} to {max(ratios):,.0f} happened"
    return [f"{text}.", "Part of that range is chance, but an average promises nothing for any one site."]


def sentences(sites: Sites, recommended: str | None) -> list[str]:
    """Return the sentences that follow the finding on unseen sites: how many there were, and how much they varied."""
    text = []
    if sites.verdict:
        text.append(_evidence(sites, sites.verdict))
        for row in sites.verdict.algorithms:
            if row.algorithm == recommended and recommended != sites.pick:
                gap = differences.gap(row.regret, sites.margin)
                standing = f"{gap} behind the best" if row.regret.upper else "the best"
                text.append(f"The recommended algorithm, {_names(sites)(row.algorithm)}, was {standing} there.")
    return [*text, *_range_over_sites(sites, recommended or sites.pick)]


def cautions(sites: Sites, recommended: str) -> list[Caution]:
    """Return a warning if, at unseen sites, the recommended algorithm was behind the best by more than the margin."""
    warnings = []
    for row in sites.verdict.algorithms if sites.verdict else []:
        if row.algorithm == recommended and row.result == "worse":
            text = "At unseen sites, the model was clearly worse than the best algorithm."
            detail = (
                f"At sites that it had never seen, {_names(sites)(recommended)} was"
                f" {differences.gap(row.regret, sites.margin)} behind the best algorithm in {label(sites.metric)}."
            )
            warnings.append(Caution(kind="behind_at_other_sites", text=text, detail=detail, algorithm=recommended))
    return warnings


def _mean_over_sites(sites: Sites, names: DisplayNames) -> Table:
    """Return the table of each algorithm's mean score over the held-out sites, and its gap to the best algorithm."""
    rows = []
    for row in sites.verdict.algorithms if sites.verdict else []:
        suffix = " (selected)" if row.algorithm == sites.pick else ""
        cell = names.cell(row.algorithm)
        rows.append(
            {
                "Algorithm": replace(cell, key=cell.key + suffix, text=cell.text + suffix),
                heading(sites.metric): Number(row.score),
                "Gap to the best": differences.gap_cell(row.regret, sites.margin),
                "Result": RESULTS[row.result],
            }
        )
    note = (
        "Each site is weighted by its positives, and the patients on whom the random split selected are left out. The"
        " 90% intervals allow for the differences between sites."
    )
    return Table("Each algorithm's mean score at the held-out sites", rows, note)


def _heterogeneity(sites: Sites, names: DisplayNames, algorithm: str) -> Table:
    """Return the table of a random-effects meta-analysis of one algorithm's scores over the sites."""
    pooled_by_metric = sites.pooled.get(algorithm, {})
    rows = []
    for metric, measure in HEADINGS.items():
        if pooled := pooled_by_metric.get(metric):
            low, high = pooled.at_a_new_site
            rows.append(
                {
                    "Measure": measure,
                    "Sites": pooled.sites,
                    "Pooled": Number.of(pooled.pooled, ".2f"),
                    "At a new site": f"{low:.2f} to {high:.2f}",
                    "I squared": Number(pooled.i_squared, ".0%"),
                }
            )
    note = (
        "A random-effects meta-analysis of the sites that can be scored alone, so small ones do not count. 'At a new"
        " site' is the 95% prediction interval. I squared is the share of their differences that is not chance."
    )
    return Table(f"{names.heading(algorithm)}, pooled over the held-out sites", rows, note, is_folded=True)


def fold_cell(sites: Sites, design: str) -> Named:
    """Return the table cell that lists the sites held out by one fold. Sites too small to name are listed as one."""
    held_out = [row.site for row in sites.by_site if row.design == design]
    site_names = [site for site in held_out if site != OTHER]
    if OTHER in held_out:
        site_names.append("smaller sites")
    return Named(design, first_named(site_names))


def _by_fold(sites: Sites, names: DisplayNames, algorithm: str) -> Table:
    rows = []
    for number, fold in enumerate(sites.folds, 1):
        row: Json = {
            "Design": Named(fold.design, f"Fold {number}"),
            "Tested at": fold_cell(sites, fold.design).text,
            "Sites": fold.sites,
            "Cases": fold.cases,
            "Positives": fold.positives,
            "Best algorithm": names.cell(fold.first),
        }
        scores = fold.scores[algorithm]
        rows.append(row | {column: Number(scores[metric]) for metric, column in HEADINGS.items() if metric in scores})
    return Table(
        f"{names.heading(algorithm)}, on the held-out sites of each fold",
        rows,
        "Each fold's cases are scored together.",
    )


def _by_site(sites: Sites, names: DisplayNames, algorithm: str) -> Table:
    too_few: Json = {"AUROC": Named("", TOO_FEW)}
    rows = []
    for row in sites.by_site:
        # Each fold can have its own row of pooled small sites, so such a row's label names its fold.
        site = f"{OTHER}, in the fold of {fold_cell(sites, row.design)}" if row.site == OTHER else row.site
        scores = row.scores.get(algorithm, {})
        cells = {column: Number.of(scores[metric], ".2f") for metric, column in HEADINGS.items() if metric in scores}
        rows.append({"Site": site} | counts(row) | (cells or too_few))
    pooling_note = ""
    if any(row.site == OTHER for row in sites.by_site):
        pooling_note = f"Sites with under {SMALLEST_COUNT} cases are shown together as {OTHER}."
    note = joined(pooling_note, unscored_note(sites.by_site), masking_note(rows))
    return Table(f"{names.heading(algorithm)} at each held-out site", rows, note, is_folded=True)


def _sites_to_draw(sites: Sites, algorithm: str) -> list[SiteScores]:
    """Return the sites for the figure, the best AUROC first. If there are too many, the most precise ones are kept."""

    def auroc(row: SiteScores) -> Interval:
        return row.scores[algorithm]["auroc"]

    most_precise_first = sorted(_scored_sites(sites), key=lambda row: auroc(row).high - auroc(row).low)
    return sorted(most_precise_first[:MOST_DRAWN], key=lambda row: -auroc(row).estimate)


def _site_label(sites: Sites, row: SiteScores) -> str:
    if row.site != OTHER:
        return row.site
    fold_number = 1 + [fold.design for fold in sites.folds].index(row.design)
    return f"Small sites of fold {fold_number}"


def forest(sites: Sites, recommended: str | None = None) -> "Figure":
    """Draw the recommended algorithm's AUROC and O/E at each site, or the random split's pick's if none is given."""
    from rankshift_assets.report.labels import distinct
    from rankshift_assets.report.rows import Rows, compared_in_groups

    drawn = _sites_to_draw(sites, recommended or sites.pick)
    labels = distinct([_site_label(sites, row) for row in drawn], 1.0, lines=2 if len(drawn) < 25 else 1)
    rows = Rows.of(labels, ["AUROC", "O/E"], 0.16)
    for position in range(1, len(drawn), 2):
        rows.shade(position)
    names = _names(sites, recommended)
    compared_in_groups(rows, drawn, replace(names, pick=None) if recommended else names)
    return rows.figure


def _methods(sites: Sites) -> str:
    no_site = " Cases without a site took no part." if sites.some_cases_have_no_site else ""
    text = (
        f"The {sites.count:,} sites were divided into {len(sites.folds)} folds of about equal size.{no_site} Each fold"
        " served in turn as the test set, and all models were developed anew on the other sites' other patients, split"
        " 70:15 at random into training and validation sets. Sites were scored separately (small ones in groups),"
        " without the patients used for selection, and were weighted by their numbers of outcomes. The regret was"
        " bounded by Student's t on the effective number of sites, with a jackknife standard error over sites and a"
        " term for any variation between seeds."
    )
    if sites.pooled:
        text += (
            " The sites' logit AUROC and log O/E were pooled with random effects, by Paule and Mandel's variance and"
            " Hartung and Knapp's interval."
        )
    return text


def section(sites: Sites, recommended: str | None = None, *, has_eras: bool = True) -> Section:
    """Return the section on unseen sites. It details the `recommended` algorithm, or else the random split's pick."""
    names = _names(sites, recommended)
    algorithm = recommended or sites.pick
    drawn_count = len(_sites_to_draw(sites, algorithm))
    scored_count = len(_scored_sites(sites))
    unscored_count = len(sites.by_site) - scored_count
    caption = f"{names.heading(algorithm)} at each site, as fitted without that site, with 95% intervals."
    if drawn_count < scored_count:
        caption += f" Of {scored_count:,} sites, these {drawn_count} have the narrowest intervals; the table has all."
    if unscored_count:
        caption += f" Sites whose patients are {TOO_FEW} are only in the table."
    fold_title = "Forest plot of the sites" if drawn_count > MOST_BESIDE_TEXT else ""
    text = sentences(sites, recommended)
    if has_eras:
        text.append("The eras are mixed in this analysis, so it tests other sites and not later patients.")
    return Section(
        TITLE,
        answer(sites),
        text,
        figures={"sites": Drawing(caption, lambda: forest(sites, recommended), fold_title)} if drawn_count else {},
        tables={
            "across_sites": _mean_over_sites(sites, names),
            "sites_pooled": _heterogeneity(sites, names, algorithm),
            "by_site": _by_site(sites, names, algorithm),
        },
        files={"site_folds": _by_fold(sites, names, algorithm)},
        methods=_methods(sites),
    )


def of_comparison(comparison: Comparison, study: StudySummary) -> Section | None:
    """Return the section on unseen sites, or None if the study held out no sites."""
    if not comparison.sites:
        return None
    return section(comparison.sites, comparison.recommendation.recommended, has_eras=bool(study.eras))
