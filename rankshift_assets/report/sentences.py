"""The verdict in three sentences that claim no more than the tests showed."""

from rankshift_assets.analysis.metrics import label
from rankshift_assets.analysis.time_effect import LEVEL
from rankshift_assets.analysis.verdict import Verdict
from rankshift_assets.report.cells import CHANGE, Number

HEADLINES = {
    "worse": "The random split's pick is not the best on later patients",
    "good_enough": "The random split's pick is good enough on later patients",
    "inconclusive": "These data cannot say whether the random split's pick holds",
}


def _gap(value: float) -> str:
    return f"{value:.3f}" if value >= 0.001 else f"{value:.1g}"


def _pick(verdict: Verdict) -> str:
    picks, regret, margin = verdict.validation_picks, verdict.regret, verdict.margin
    metric, same = label(verdict.metric), picks["random"] == picks["temporal"]
    who = (
        f"The random split and the split by time both picked {picks['random']}"
        if same
        else f"The split by time picked {picks['temporal']} and the random split picked {picks['random']}"
    )
    if verdict.picked_on == "test":
        who += " (the picks were made on test data, as there are no validation rows)"
    if verdict.result == "worse":
        but = f", though by less than the margin of {margin:g}" if verdict.within_margin else ""
        blame = "; as both designs agreed, that is no fault of random splitting" if same else ""
        return (
            f"{who}, which on later patients did worse than the best algorithm, by at least {_gap(regret.lower)}"
            f" in {metric} (95% confidence){but}{blame}."
        )
    if verdict.result == "good_enough":
        return (
            f"{who}, which on later patients was within the margin of {margin:g} in {metric} of the best algorithm"
            f" (at most {_gap(regret.upper)} behind, with 95% confidence)."
        )
    return (
        f"{who}, which on later patients may be the best algorithm or up to {_gap(regret.upper)} behind it in"
        f" {metric}; this test set could only have shown a gap larger than {_gap(regret.smallest_detectable_gap)}."
    )


def _time(verdict: Verdict) -> str:
    if verdict.placebo is None:
        screen = f"p = {verdict.bootstrap_p:.2g}"
        found = (
            f"a quick screen found that the gaps differ between the designs ({screen}), which different amounts of"
            " training data can also cause"
            if verdict.bootstrap_p <= LEVEL
            else f"a quick screen found no clear difference between the designs ({screen})"
        )
        return f"Whether time moved the gaps between the algorithms was not tested by refitting; {found}."
    runs = f"{verdict.placebo.runs} placebo runs with shuffled eras (p = {verdict.placebo.p:.2g})"
    if verdict.placebo.p <= LEVEL:
        return f"There is evidence that time moved the gaps between the algorithms: they stood out from {runs}."
    return (
        f"There is no evidence that time moved the gaps between the algorithms: they did not stand out from {runs},"
        " which does not prove that nothing moved."
    )


def _performance(verdict: Verdict) -> str:
    def moved(metric: str) -> str:
        change = verdict.performance[metric]
        word = "fell" if change.high < 0 else "rose" if change.low > 0 else "did not clearly change"
        return f"{word}, {Number.of(change, CHANGE)}"

    return (
        f"From the random split to later patients, the algorithms' average AUROC {moved('auroc')}, and their AUPRC at"
        f" equal prevalence {moved('auprc_at_reference')}."
    )


def verdict_sentences(verdict: Verdict) -> list[str]:
    return [_pick(verdict), _time(verdict), _performance(verdict)]


def ties(verdict: Verdict) -> list[str]:
    places = {"for the pick": verdict.tied_picks, "for first place on the test split": verdict.tied_winners}
    return [
        f"Under the {design} design {', '.join(names)} tied {where}; the first in the alphabet was taken."
        for where, tied in places.items()
        for design, names in tied.items()
    ]
