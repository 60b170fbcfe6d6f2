"""The section on sites that the models had never seen."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical import FEW_EVENTS
from rankshift_assets.analysis.description import MASKED
from rankshift_assets.analysis.masking import OTHER, SMALLEST_COUNT
from rankshift_assets.analysis.metrics import label
from rankshift_assets.analysis.sites import Sites, SiteScores, SiteVerdict
from rankshift_assets.report import points
from rankshift_assets.report.cautions import Caution
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import RESULTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Does the pick hold at other sites?"
FEW_SITES = 10
MOST_DRAWN = 80
SHOWN = {"AUROC": "auroc", "AUPRC": "auprc", "O/E": "observed_over_expected"}


def answer(sites: Sites) -> str:
    if not (verdict := sites.verdict):
        return "These data cannot say: too few sites have enough patients with and without the outcome."
    regret, metric, margin = verdict.regret, label(sites.metric), points.exactly(sites.margin)
    who = f"at sites that it had never seen, the random split's pick, {sites.pick},"
    upper = points.at_most(regret.upper)
    if verdict.result == "worse":
        behind = f"{who} was on average {points.at_least(regret.lower)} to {upper} points of {metric} behind the best"
        if regret.upper < sites.margin:
            return f"Nearly: {behind}, which is less than the margin of {margin}."
        return f"No: {behind}."
    if regret.upper == 0:
        return f"Yes: {who} had on average the best {metric}."
    if verdict.result == "good_enough":
        return f"Yes: {who} was on average at most {upper} points of {metric} behind the best; the margin is {margin}."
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


def _range(sites: Sites) -> list[str]:
    if len(scored := _scored(sites)) < 2:
        return []
    auroc, ratio = (
        [row.scores[sites.pick][metric].estimate for row in scored] for metric in ("auroc", "observed_over_expected")
    )
    return [
        f"From site to site the pick's AUROC ran from {min(auroc):.2f} to {max(auroc):.2f}, and for every 100 outcomes"
        f" that it predicted, {Number(100 * min(ratio), ',.0f')} to {Number(100 * max(ratio), ',.0f')} happened.",
        "Part of that range is chance, but an average promises nothing for any one site.",
    ]


def sentences(sites: Sites, recommended: str | None) -> list[str]:
    """What follows the answer."""
    if not (verdict := sites.verdict):
        return _range(sites)
    text = [_evidence(sites, verdict)]
    for row in verdict.algorithms:
        if row.algorithm == recommended != sites.pick:
            lower, upper = points.at_least(row.regret.lower), points.at_most(row.regret.upper)
            gap = f"{lower} to {upper}" if row.regret.lower else f"at most {upper}"
            standing = f"{gap} points behind the best" if row.regret.upper else "the best"
            text.append(f"The recommended algorithm, {recommended}, was {standing} there.")
    return [*text, *_range(sites)]


def cautions(sites: Sites, recommended: str) -> list[Caution]:
    """A gap that is surely within the margin is no cause for one."""
    return [
        Caution(
            kind="behind_at_other_sites",
            text=f"At sites that it had never seen, {recommended} was at least {points.at_least(row.regret.lower)}"
            f" points of {label(sites.metric)} behind the best algorithm.",
            algorithm=recommended,
        )
        for row in (sites.verdict.algorithms if sites.verdict else [])
        if row.algorithm == recommended and row.result == "worse" and row.regret.upper >= sites.margin
    ]


def across_sites(sites: Sites) -> Table:
    rows = [
        {
            "Algorithm": f"{row.algorithm}{' (pick)' if row.algorithm == sites.pick else ''}",
            label(sites.metric): Number(row.score),
            "Behind the best by": Number(row.regret.estimate, ".3f", row.regret.lower, row.regret.upper),
            "Result": RESULTS[row.result],
        }
        for row in (sites.verdict.algorithms if sites.verdict else [])
    ]
    note = (
        "The mean over the sites, each weighted by its positives, without the patients on whom the pick was made. The"
        " bounds on a gap are each one-sided 95%, and allow for the differences between sites."
    )
    return Table("All held-out sites together", rows, note)


def by_fold(sites: Sites) -> Table:
    rows = [
        {"Design": fold.design, "Sites": fold.sites, "Cases": fold.cases, "Positives": fold.positives}
        | {"First": fold.first}
        | {name: Number(fold.scores[sites.pick][metric]) for name, metric in SHOWN.items()}
        for fold in sites.folds
    ]
    return Table(f"{sites.pick}, fold by fold", rows, "Each fold's cases are scored together.")


def by_site(sites: Sites) -> Table:
    rows = []
    for row in sites.by_site:
        counts = {"Cases": row.cases, "Positives": row.positives}
        cells = {"Site": row.site, "Design": row.design} | {
            name: MASKED if count is None else count for name, count in counts.items()
        }
        scores = {name: Number.of(row.scores[sites.pick][m], ".2f") for name, m in SHOWN.items() if row.scores}
        if row.lead_of_pick and sites.verdict:
            scores[f"Lead over {sites.verdict.rival} in {label(sites.metric)}"] = Number.of(row.lead_of_pick, "+z.3f")
        rows.append(cells | scores)
    note = (
        f"A site with under {SMALLEST_COUNT} positives or negatives has no scores, and those with under"
        f" {SMALLEST_COUNT} cases are shown together as {OTHER}. Counts under {SMALLEST_COUNT}, and those that would"
        " give one away, are masked."
    )
    return Table(f"{sites.pick}, site by site", rows, note)


def _drawn(sites: Sites) -> list[SiteScores]:
    """Those that are measured best, if there are too many, with the best AUROC first."""
    auroc = {id(row): row.scores[sites.pick]["auroc"] for row in _scored(sites)}
    surest = sorted(_scored(sites), key=lambda row: auroc[id(row)].high - auroc[id(row)].low)[:MOST_DRAWN]
    return sorted(surest, key=lambda row: -auroc[id(row)].estimate)


def forest(sites: Sites) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import DESIGNS, GREY, WIDTH, short, whisker

    rows, verdict = _drawn(sites), sites.verdict
    figure = Figure((WIDTH, 1.5 + 0.18 * len(rows)))
    panels = figure.subplots(1, 3 if verdict else 2, sharey=True)
    titles = [f"AUROC of\n{short(sites.pick, 28)}", "Observed over\nexpected outcomes"]
    if verdict:
        titles.append(f"Lead in {label(sites.metric)} over\n{short(verdict.rival, 28)}")
        panels[2].axvline(0, color=GREY, linewidth=0.8)
    panels[1].axvline(1, color=GREY, linewidth=0.8)
    for at, row in enumerate(rows):
        scores = row.scores[sites.pick]
        shown = (scores["auroc"], scores["observed_over_expected"], row.lead_of_pick)
        for axes, found in zip(panels, filter(None, shown), strict=True):
            if at % 2:
                axes.axhspan(at - 0.5, at + 0.5, color="#F2F2F2", linewidth=0, zorder=0)
            whisker(axes, at, found, DESIGNS["random"])
            axes.lines[-1].set(markersize=4.5, markerfacecolor="white" if row.few_events else None)
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.tick_params(axis="y", length=0)
        axes.tick_params(axis="x", labeltop=len(rows) > 25)
    names = [short(" ".join(row.site.split()), 32) for row in rows]
    panels[0].set_yticks(range(len(rows)), names, fontsize=8)
    panels[0].set(ylim=(len(rows) - 0.5, -0.5), ylabel="Site")
    return figure


def _methods(sites: Sites) -> str:
    no_site = " Cases without a site took no part." if sites.some_cases_have_no_site else ""
    return (
        f"The {sites.count:,} sites were dealt into {len(sites.folds)} folds of about equal size. Each fold, in all"
        " eras, was the test split of a design that was tuned afresh on the other sites, split 70/15 at random, without"
        f" the tested patients.{no_site} Sites were scored apart (small ones in groups), without the patients on whom"
        " the pick was made, and averaged by their positives. The regret was bounded by Student's t on the effective"
        " number of sites, with a jackknife standard error over sites and a term for the noise between seeds."
    )


def section(sites: Sites, recommended: str | None = None) -> Section:
    drawn, scored = len(_drawn(sites)), len(_scored(sites))
    caption = (
        "The random split's pick at each site, fitted without that site, with 95% intervals. A hollow mark has under"
        f" {FEW_EVENTS} positives."
    )
    if drawn < scored:
        caption += f" Of {scored:,} sites, these {drawn} have the narrowest intervals; the table has all."
    scope = "All eras are mixed here, so this is about place and not time. That the pick holds does not make it good."
    return Section(
        TITLE,
        answer(sites),
        [*sentences(sites, recommended), scope],
        {"sites": Drawing(caption, lambda: forest(sites))} if drawn else {},
        {"across_sites": across_sites(sites), "site_folds": by_fold(sites), "by_site": by_site(sites)},
        _methods(sites),
    )
