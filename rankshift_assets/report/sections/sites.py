"""The section on sites that the models had never seen."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.masking import OTHER, SMALLEST_COUNT
from rankshift_assets.analysis.metrics.scores import label
from rankshift_assets.analysis.selection.sites import Sites, SiteScores, SiteVerdict
from rankshift_assets.report import points
from rankshift_assets.report.cautions import Caution
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import RESULTS
from rankshift_assets.report.small_groups import TOO_FEW, counts, joined, masking_note, unscored_note
from rankshift_assets.schemas import RANDOM, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Does the pick hold at other sites?"
FEW_SITES = 10
MOST_DRAWN, MOST_DRAWN_FOR_TWO = 55, 36
"""Sites that fit on a page, with one algorithm in a row and with two."""
SHOWN = {"AUROC": "auroc", "AUPRC": "auprc", "O/E": "observed_over_expected"}


def _names(sites: Sites, recommended: str | None = None) -> DisplayNames:
    return DisplayNames(sorted(sites.folds[0].scores), recommended, sites.pick)


def answer(sites: Sites) -> str:
    if not (verdict := sites.verdict):
        return "These data cannot say: too few sites have enough patients with and without the outcome."
    regret, metric, margin = verdict.regret, label(sites.metric), points.exactly(sites.margin)
    who = f"at sites that it had never seen, the random split's pick, {_names(sites)(sites.pick)},"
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
            text.append(f"The recommended algorithm, {_names(sites)(row.algorithm)}, was {standing} there.")
    return [*text, *_range(sites)]


def cautions(sites: Sites, recommended: str) -> list[Caution]:
    """A gap that is surely within the margin is no cause for one."""
    return [
        Caution(
            kind="behind_at_other_sites",
            text=f"At sites that it had never seen, {_names(sites)(recommended)} was at least"
            f" {points.at_least(row.regret.lower)} points of {label(sites.metric)} behind the best algorithm.",
            algorithm=recommended,
        )
        for row in (sites.verdict.algorithms if sites.verdict else [])
        if row.algorithm == recommended and row.result == "worse" and row.regret.upper >= sites.margin
    ]


def across_sites(sites: Sites, names: DisplayNames) -> Table:
    def cell(key: str) -> Named:
        mark = " (pick)" if key == sites.pick else ""
        return Named(key + mark, names.heading(key) + mark, marked=key == names.recommended)

    rows = [
        {
            "Algorithm": cell(row.algorithm),
            label(sites.metric): Number(row.score),
            "Behind the best by": Number.of(row.regret),
            "Result": RESULTS[row.result],
        }
        for row in (sites.verdict.algorithms if sites.verdict else [])
    ]
    note = (
        "The mean over the sites, each weighted by its positives, without the patients on whom the pick was made. The"
        " bounds on a gap are each one-sided 95%, and allow for the differences between sites."
    )
    return Table("All held-out sites together", rows, note)


def _fold_cell(sites: Sites, design: str) -> Named:
    return Named(design, f"Fold {1 + [fold.design for fold in sites.folds].index(design)}")


def by_fold(sites: Sites, names: DisplayNames) -> Table:
    rows = [
        {
            "Design": _fold_cell(sites, fold.design),
            "Sites": fold.sites,
            "Cases": fold.cases,
            "Positives": fold.positives,
        }
        | {"First": names.cell(fold.first)}
        | {name: Number(fold.scores[sites.pick][metric]) for name, metric in SHOWN.items()}
        for fold in sites.folds
    ]
    return Table(f"{names.heading(sites.pick)}, fold by fold", rows, "Each fold's cases are scored together.")


def by_site(sites: Sites, names: DisplayNames) -> Table:
    rows = []
    for row in sites.by_site:
        cells = {"Site": row.site, "Design": _fold_cell(sites, row.design)} | counts(row)
        scores = {name: Number.of(row.scores[sites.pick][m], ".2f") for name, m in SHOWN.items() if row.scores}
        if row.lead_of_pick and sites.verdict:
            form = "+.2f" if row.positives is None else "+.3f"
            scores[f"Lead over {names(sites.verdict.rival)} in {label(sites.metric)}"] = Number.of(
                row.lead_of_pick, form
            )
        rows.append(cells | scores if scores else cells | {"AUROC": Named("", TOO_FEW)})
    pooled = f"Sites with under {SMALLEST_COUNT} cases are shown together as {OTHER}."
    is_pooled = any(row.site == OTHER for row in sites.by_site)
    note = joined(pooled if is_pooled else "", unscored_note(sites.by_site), masking_note(rows))
    return Table(f"{names.heading(sites.pick)}, site by site", rows, note)


def _drawn(sites: Sites, recommended: str | None) -> list[SiteScores]:
    """Those that are measured best, if there are too many, with the best AUROC first."""
    auroc = {id(row): row.scores[sites.pick]["auroc"] for row in _scored(sites)}
    surest = sorted(_scored(sites), key=lambda row: auroc[id(row)].high - auroc[id(row)].low)
    most = MOST_DRAWN if recommended in (None, sites.pick) else MOST_DRAWN_FOR_TWO
    return sorted(surest[:most], key=lambda row: -auroc[id(row)].estimate)


def forest(sites: Sites, recommended: str | None = None) -> "Figure":
    from rankshift_assets.report.labels import distinct
    from rankshift_assets.report.rows import Rows, compared_in_groups
    from rankshift_assets.report.style import DESIGNS

    drawn, is_alone = _drawn(sites, recommended), recommended in (None, sites.pick)
    titles = ["AUROC", "O/E", "Lead of\nthe pick"] if sites.verdict else ["AUROC", "O/E"]
    labels = distinct([row.site for row in drawn], 1.0, lines=2 if len(drawn) < 25 else 1)
    rows = Rows.of(labels, titles, 0.16 if is_alone else 0.23)
    for at in range(1, len(drawn), 2):
        rows.shade(at)
    if sites.verdict:
        look = DESIGNS[TEMPORAL if recommended == sites.pick else RANDOM]
        rows.whiskers_of_groups(2, [Number.of(row.lead_of_pick) for row in drawn], drawn, look)
        rows.rule(2, 0)
    compared_in_groups(rows, drawn, _names(sites, recommended))
    return rows.figure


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
    drawn, scored, names = len(_drawn(sites, recommended)), len(_scored(sites)), _names(sites, recommended)
    caption = "Each site, scored by models that were fitted without it, with 95% intervals."
    if sites.verdict:
        caption += f" The lead is in {label(sites.metric)}, over {names(sites.verdict.rival)}."
    if drawn < scored:
        caption += f" Of {scored:,} sites, these {drawn} have the narrowest intervals; the table has all."
    if unscored := len(sites.by_site) - scored:
        caption += f" The table has {unscored:,} more row(s) whose patients are {TOO_FEW}."
    scope = "All eras are mixed here, so this is about place and not time. That the pick holds does not make it good."
    return Section(
        TITLE,
        answer(sites),
        [*sentences(sites, recommended), scope],
        {"sites": Drawing(caption, lambda: forest(sites, recommended))} if drawn else {},
        {
            "across_sites": across_sites(sites, names),
            "site_folds": by_fold(sites, names),
            "by_site": by_site(sites, names),
        },
        _methods(sites),
    )
