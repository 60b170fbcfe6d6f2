"""The section on sites that the models had never seen."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from rankshift_assets.analysis.masking import OTHER
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.sites import Sites, SiteScores, SiteVerdict
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS, heading, label
from rankshift_assets.report import points
from rankshift_assets.report.cautions import Caution
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import RESULTS, first_named
from rankshift_assets.report.small_groups import TOO_FEW, counts, joined, masking_note, unscored_note
from rankshift_assets.schemas import SMALLEST_COUNT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Does the pick hold at other sites?"
FEW_SITES = 10
MOST_DRAWN = 55
"""The sites that fit on a page."""
SHOWN = {heading(metric): metric for metric in (*STUDY_METRICS, "observed_over_expected")}


def _names(sites: Sites, recommended: str | None = None) -> DisplayNames:
    return DisplayNames(sorted(sites.folds[0].scores), recommended, sites.pick)


def answer(sites: Sites) -> str:
    if not (verdict := sites.verdict):
        return "These data cannot say: too few sites have enough patients with and without the outcome."
    regret = verdict.regret
    metric = label(sites.metric)
    margin = points.exactly(sites.margin)
    who = f"at sites that it had never seen, the random split's pick, {_names(sites)(sites.pick)},"
    lower = points.at_least(regret.lower)
    upper = points.at_most(regret.upper)
    if regret.upper == 0:
        return f"Yes: {who} had on average the best {metric}."
    gap = f"{lower} to {upper}" if regret.lower else f"at most {upper}"
    behind = f"{who} was on average {gap} points of {metric} behind the best"
    if verdict.result == "worse":
        return f"No: {behind}, which is past the margin of {margin}."
    if verdict.result == "good_enough":
        return f"Yes: {behind}, which is {'a sure gap, but ' if regret.lower else ''}within the margin of {margin}."
    if regret.lower:
        return f"These data cannot say: {behind}. The gap is sure, but may be within the margin of {margin}."
    return (
        f"These data cannot say: {who} may be the best, or on average up to {upper} points of {metric} behind; the"
        f" margin is {margin}."
    )


def _evidence(sites: Sites, verdict: SiteVerdict) -> str:
    text = f"That rests on {sites.count:,} sites"
    if verdict.groups < sites.count:
        text += f", in {verdict.groups:,} groups as some are too small to score alone"
    if round(verdict.effective_groups) < verdict.groups:
        text += f", which say as much as {verdict.effective_groups:,.0f} of equal size"
    few = " So few say little about the next one, however many patients they have."
    return f"{text}.{few if verdict.effective_groups < FEW_SITES else ''}"


def _scored(sites: Sites) -> list[SiteScores]:
    return [row for row in sites.by_site if row.scores]


def _range(sites: Sites, algorithm: str) -> list[str]:
    """Say how far one algorithm's AUROC and O/E varied between the sites."""
    if len(scored := [row.scores[algorithm] for row in _scored(sites) if row.site != OTHER]) < 2:
        return []
    auroc = [own["auroc"].estimate for own in scored]
    ratio = [100 * own["observed_over_expected"].estimate for own in scored]
    text = f"From site to site the AUROC of {_names(sites)(algorithm)} ran from {min(auroc):.2f} to {max(auroc):.2f}"
    if all(map(math.isfinite, ratio)):
        text += f", and for every 100 outcomes that it predicted, {min(ratio):,.0f} to {max(ratio):,.0f} happened"
    return [f"{text}.", "Part of that range is chance, but an average promises nothing for any one site."]


def sentences(sites: Sites, recommended: str | None) -> list[str]:
    """Return the sentences that follow the answer."""
    if not (verdict := sites.verdict):
        return _range(sites, recommended or sites.pick)
    text = [_evidence(sites, verdict)]
    for row in verdict.algorithms:
        if row.algorithm == recommended != sites.pick:
            lower = points.at_least(row.regret.lower)
            upper = points.at_most(row.regret.upper)
            gap = f"{lower} to {upper}" if row.regret.lower else f"at most {upper}"
            standing = f"{gap} points behind the best" if row.regret.upper else "the best"
            text.append(f"The recommended algorithm, {_names(sites)(row.algorithm)}, was {standing} there.")
    return [*text, *_range(sites, recommended or sites.pick)]


def cautions(sites: Sites, recommended: str) -> list[Caution]:
    """Warn if the recommended algorithm was behind the best at other sites by more than the margin."""
    return [
        Caution(
            kind="behind_at_other_sites",
            text=f"At sites that it had never seen, {_names(sites)(recommended)} was at least"
            f" {points.at_least(row.regret.lower)} points of {label(sites.metric)} behind the best algorithm.",
            algorithm=recommended,
        )
        for row in (sites.verdict.algorithms if sites.verdict else [])
        if row.algorithm == recommended and row.result == "worse"
    ]


def across_sites(sites: Sites, names: DisplayNames) -> Table:
    def cell(key: str) -> Named:
        mark = " (pick)" if key == sites.pick else ""
        return Named(key + mark, names.heading(key) + mark, marked=key == names.recommended)

    rows = [
        {
            "Algorithm": cell(row.algorithm),
            heading(sites.metric): Number(row.score),
            "Behind the best by": Number.of(row.regret),
            "Result": RESULTS[row.result],
        }
        for row in (sites.verdict.algorithms if sites.verdict else [])
    ]
    note = (
        "The mean over the sites, each weighted by its positives, without the patients on whom the pick was made. The"
        " bounds on a gap are each one-sided 95%, and allow for the differences between sites."
    )
    return Table("The mean over the held-out sites", rows, note)


def heterogeneity(sites: Sites, names: DisplayNames, algorithm: str) -> Table:
    rows = [
        {
            "Measure": name,
            "Sites": found.sites,
            "Pooled": Number.of(found.pooled, ".2f"),
            "At a new site": "{:.2f} to {:.2f}".format(*found.at_a_new_site),
            "I squared": Number(found.i_squared, ".0%"),
        }
        for name, metric in SHOWN.items()
        if (found := sites.pooled.get(algorithm, {}).get(metric))
    ]
    note = (
        "A random-effects meta-analysis of the sites that can be scored alone, so small ones do not count. 'At a new"
        " site' is the 95% prediction interval. I squared is the share of their differences that is not chance."
    )
    return Table(f"{names.heading(algorithm)}, pooled over the sites", rows, note)


def fold_cell(sites: Sites, design: str) -> Named:
    """Name a fold by its sites. Those too small to be named stand as one."""
    own = sorted((row.site for row in sites.by_site if row.design == design), key=lambda site: site == OTHER)
    return Named(design, first_named(["smaller sites" if site == OTHER else site for site in own]))


def by_fold(sites: Sites, names: DisplayNames, algorithm: str) -> Table:
    rows = [
        {
            "Design": Named(fold.design, f"Fold {number}"),
            "Tested at": fold_cell(sites, fold.design).text,
            "Sites": fold.sites,
            "Cases": fold.cases,
            "Positives": fold.positives,
            "First": names.cell(fold.first),
        }
        | {
            name: Number(fold.scores[algorithm][metric])
            for name, metric in SHOWN.items()
            if metric in fold.scores[algorithm]
        }
        for number, fold in enumerate(sites.folds, 1)
    ]
    return Table(f"{names.heading(algorithm)}, fold by fold", rows, "Each fold's cases are scored together.")


def by_site(sites: Sites, names: DisplayNames, algorithm: str) -> Table:
    too_few: Json = {"AUROC": Named("", TOO_FEW)}
    rows = []
    for row in sites.by_site:
        # Each fold can have a row of small sites, so those say which fold they are of.
        site = f"{OTHER}, in the fold of {fold_cell(sites, row.design)}" if row.site == OTHER else row.site
        intervals = row.scores.get(algorithm, {})
        scores = {name: Number.of(intervals[metric], ".2f") for name, metric in SHOWN.items() if metric in intervals}
        rows.append({"Site": site} | counts(row) | (scores or too_few))
    pooled = f"Sites with under {SMALLEST_COUNT} cases are shown together as {OTHER}."
    is_pooled = any(row.site == OTHER for row in sites.by_site)
    note = joined(pooled if is_pooled else "", unscored_note(sites.by_site), masking_note(rows))
    return Table(f"{names.heading(algorithm)}, site by site", rows, note)


def _drawn(sites: Sites, algorithm: str) -> list[SiteScores]:
    """Return the sites to draw, the best AUROC first. Of too many, those with the narrowest intervals are taken."""

    def auroc(row: SiteScores) -> Interval:
        return row.scores[algorithm]["auroc"]

    surest = sorted(_scored(sites), key=lambda row: auroc(row).high - auroc(row).low)
    return sorted(surest[:MOST_DRAWN], key=lambda row: -auroc(row).estimate)


def _site_label(sites: Sites, row: SiteScores) -> str:
    number = 1 + [fold.design for fold in sites.folds].index(row.design)
    return f"Small sites of fold {number}" if row.site == OTHER else row.site


def forest(sites: Sites, recommended: str | None = None) -> "Figure":
    """Draw the recommended algorithm's AUROC and O/E at each site; or the pick's, if none is given."""
    from rankshift_assets.report.labels import distinct
    from rankshift_assets.report.rows import Rows, compared_in_groups

    drawn = _drawn(sites, recommended or sites.pick)
    labels = distinct([_site_label(sites, row) for row in drawn], 1.0, lines=2 if len(drawn) < 25 else 1)
    rows = Rows.of(labels, ["AUROC", "O/E"], 0.16)
    for at in range(1, len(drawn), 2):
        rows.shade(at)
    names = _names(sites, recommended)
    compared_in_groups(rows, drawn, replace(names, pick=None) if recommended else names)
    return rows.figure


def _methods(sites: Sites) -> str:
    pooled = (
        " The sites' logit AUROC and log O/E were pooled with random effects, by Paule and Mandel's variance and"
        " Hartung and Knapp's interval."
    ) * bool(sites.pooled)
    no_site = " Cases without a site took no part." if sites.some_cases_have_no_site else ""
    return (
        f"The {sites.count:,} sites were dealt into {len(sites.folds)} folds of about equal size. Each whole fold"
        " was the test split of a design that was tuned afresh on the other sites, split 70/15 at random, without"
        f" the tested patients.{no_site} Sites were scored apart (small ones in groups), without the patients on whom"
        " the pick was made, and averaged by their positives. The regret was bounded by Student's t on the effective"
        " number of sites, with a jackknife standard error over sites and a term for the noise between seeds." + pooled
    )


def section(sites: Sites, recommended: str | None = None, *, has_eras: bool = True) -> Section:
    """Return the section. Its sites show the recommended algorithm, or the pick until one is recommended."""
    names = _names(sites, recommended)
    shown = recommended or sites.pick
    drawn = len(_drawn(sites, shown))
    scored = len(_scored(sites))
    caption = f"{names.heading(shown)} at each site, as fitted without that site, with 95% intervals."
    if drawn < scored:
        caption += f" Of {scored:,} sites, these {drawn} have the narrowest intervals; the table has all."
    if unscored := len(sites.by_site) - scored:
        caption += f" The table has {unscored:,} more row(s) whose patients are {TOO_FEW}."
    mixed = ["All eras are mixed here, so this is about place and not time."] if has_eras else []
    return Section(
        TITLE,
        answer(sites),
        [*sentences(sites, recommended), *mixed, "A pick that holds need not be a good model."],
        {"sites": Drawing(caption, lambda: forest(sites, recommended))} if drawn else {},
        {
            "across_sites": across_sites(sites, names),
            "sites_pooled": heterogeneity(sites, names, shown),
            "by_site": by_site(sites, names, shown),
        },
        _methods(sites),
        files={"site_folds": by_fold(sites, names, shown)},
    )
