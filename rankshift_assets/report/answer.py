"""The answer in a clinician's words."""

import math

from rankshift_assets.analysis.metrics.scores import label
from rankshift_assets.analysis.selection.power_analysis import MULTIPLES, PowerAnalysis
from rankshift_assets.analysis.selection.recommendation import Findings
from rankshift_assets.analysis.selection.sites import Sites
from rankshift_assets.analysis.selection.verdict import Verdict, Verdicts
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.report import points
from rankshift_assets.report.cautions import Caution, Leaks, cautions, outcomes_per_hundred
from rankshift_assets.report.cells import Number
from rankshift_assets.report.names import DisplayNames, names_in
from rankshift_assets.report.sections import sites
from rankshift_assets.report.sentences import listed
from rankshift_assets.schemas import RANDOM, TEMPORAL

IN_THE_LATEST = {
    "worse": "shows the pick behind the best",
    "good_enough": "shows the pick within the margin",
    "inconclusive": "leaves the question unsettled",
}
DOUBTS = ("prevalence_moved", "predictor_vanished", "known_leak", "vouched_predictor")
"""The warnings about the study beside which no model is said to have passed."""
MEANINGS = {
    "auprc": "AUPRC is how many of the patients flagged have the outcome, averaged over cut-offs.",
    "auroc": "AUROC is how often a patient with the outcome gets a higher risk than one without.",
    "brier": "The Brier score is the mean squared error of the risks, so lower is better.",
}


class AnswerPart(Result):
    title: str
    sentences: list[str]


class Answer(Findings):
    limited_by: str | None
    headline: str
    warnings: list[Caution]
    parts: list[AnswerPart]
    terms: str


class AnswerResults(Verdicts):
    answer: Answer | None = omitted_if_none()
    """The results of commit c355455 have none."""

    @property
    def the_answer(self) -> Answer:
        assert self.answer, "only stored results can lack an answer"
        return self.answer

    @property
    def names(self) -> DisplayNames:
        return names_in(self.the_answer, self.verdict)


def _headline(found: Findings, warnings: list[Caution], names: DisplayNames) -> str:
    name, faults = names(found.recommended), found.fitness[0].present_faults
    if "no_better_than_chance" in faults:
        return f"Do not use these models: even {name}, which comes first, is hardly better than chance."
    if faults:
        return f"Of these algorithms take {name}, but it is not fit for use as it stands."
    return f"Take {name} forward, but read the warnings first." if warnings else f"Take {name} forward."


def _which(found: Findings, verdict: Verdict, names: DisplayNames) -> list[str]:
    metric, name, first = label(verdict.metric), names(found.recommended), names(found.algorithms[0].algorithm)
    judged = {each.algorithm: each for each in found.algorithms}
    score, pooled = Number.of(judged[found.recommended].score), found.pooled
    where = f"Over {pooled.periods} later periods" if pooled else "On the later patients"
    if name == first:
        text = [f"{where}, {name} had the best {metric}: {score}."]
    else:
        text = [
            f"{where}, {first} had the best {metric}, but it was clearly behind on the latest patients.",
            f"Of those that were not, {name} did best: {score}.",
        ]
    text.append("A score that was chosen as the best is optimistic, so expect a little less.")
    if not found.as_good:
        return [*text, "Each of the others was clearly behind."]
    furthest = max(judged[each].regret.upper for each in found.as_good)
    text.append(f"These data cannot tell {listed([names(each) for each in found.as_good])} from it.")
    if furthest > 0:
        who = "one of them" if len(found.as_good) > 1 else "it"
        text.append(f"That does not make them equal: {who} may be up to {points.at_most(furthest)} points behind.")
    if found.simplest == found.recommended != "logistic_regression":
        text.append(f"None of them is both quicker to train than {name} and as fit for use.")
    elif found.simplest:
        quality = "simplest" if found.simplest == "logistic_regression" else "quickest to train"
        text.append(f"The {quality} of these, leaving aside any that is less fit for use, is {names(found.simplest)}.")
    return text


def _cost(found: Findings, verdict: Verdict, names: DisplayNames) -> list[str]:
    picks, metric, margin = verdict.validation_picks, label(verdict.metric), points.exactly(verdict.margin)
    judged, missed = found.pooled or verdict, found.missed
    regret, upper = judged.regret, points.at_most(judged.regret.upper)
    where = "Over the later periods" if found.pooled else "On the later patients"
    text = [f"The random split picked {names(picks[RANDOM])}."]
    if judged.result == "worse":
        text.append(f"{where} it was {points.at_least(regret.lower)} to {upper} points of {metric} behind the best.")
        if regret.upper < verdict.margin:
            text.append(f"That is less than the margin of {margin}.")
        if picks[RANDOM] == picks[TEMPORAL]:
            text.append("A split by time picked it too, so random splitting is not to blame.")
    elif regret.upper == 0:
        text.append(f"{where} no other algorithm did better, so it cost nothing in {metric}.")
    elif judged.result == "good_enough":
        text.append(
            f"{where} it was at most {upper} points of {metric} behind the best, within the margin of {margin}."
        )
    else:
        text.append(f"{where} it may be the best, or up to {upper} points of {metric} behind. The margin is {margin}.")
    if judged.result == "good_enough":
        text.append("That sets the algorithms against each other, and does not say that any is good.")
    decimals = 0 if missed.at_most >= 10 else 1 if missed.at_most >= 1 else 2
    count = math.ceil(round(missed.at_most * 10**decimals, 6)) / 10**decimals
    more = f"at most {count:g} more of them" if count else "no more of them"
    text += [
        f"In 1,000 cases about {missed.positives:.{0 if missed.positives >= 10 else 1}f} have the outcome.",
        f"If each model flags the riskiest {100 * missed.alert_rate:g}%, this pick misses {more} than the best does.",
    ]
    if found.pooled and found.pooled.result != verdict.result:
        text.append(f"The latest period alone gives another result: it {IN_THE_LATEST[verdict.result]}.")
        if found.pooled.result == "worse":
            text.append("The earlier periods' models had fewer cases to learn from, which holds some algorithms back.")
    return text


def _fit_for_use(found: Findings, warnings: list[Caution], names: DisplayNames) -> list[str]:
    fitness = found.fitness[0]
    text = [
        f"On the latest patients, {names(fitness.algorithm)} had an AUROC of {Number.of(fitness.auroc)}.",
        outcomes_per_hundred(fitness),
    ]
    among = "Among new patients, and against" if found.has_returning_patients else "Against"
    if "performance_fell" not in fitness.faults:
        text.append(f"{among} the random split's patients, its AUROC {points.change_in_words(fitness.own_change)}.")
    if fitness.faults or any(each.kind in DOUBTS for each in warnings):
        return [*text, "See the warnings above."]
    passed = ["It beats chance", "its risks are not clearly off", "acting on them can bring a net benefit"]
    if fitness.references:
        passed.append("no existing score is clearly better")
    return [*text, f"{listed(passed)}.", "Whether that is good enough for your use is a clinical judgement."]


def _what_would_settle(found: PowerAnalysis, seeds: int) -> list[str]:
    cause = {
        "seeds": "Most of the doubt comes from chance in training the models, and not from the patients.",
        "cases": "Most of the doubt comes from the small number of later patients with the outcome.",
    }
    text = [cause[found.limited_by]]
    if seeds > 1:
        text.append(
            f"The patients blur the gap by about {100 * found.se_from_cases:.2f} points, and the seeds (reruns of the"
            f" training) by {100 * found.se_from_seeds:.2f}."
        )
    needs = []
    if found.seeds_needed:
        needs.append(f"about {found.seeds_needed} seeds in place of {seeds}")
    if found.positives_needed:
        needs.append(f"about {found.positives_needed:,} later cases with the outcome in place of {found.positives:,}")
    if not needs:
        return [*text, f"Even {MULTIPLES[-1]} times as many patients and seeds would not settle it."]
    return [*text, f"If the gaps stay as they look now, {' and '.join(needs)} would settle it."]


def in_words(
    found: Findings, verdict: Verdict, seeds: int, at_sites: Sites | None = None, leaks: Leaks | None = None
) -> Answer:
    names, warnings = names_in(found, verdict), [*(leaks.cautions if leaks else ()), *cautions(found, verdict)]
    parts = [
        AnswerPart(title="Which algorithm?", sentences=_which(found, verdict, names)),
        AnswerPart(title="What would the random split have cost?", sentences=_cost(found, verdict, names)),
        AnswerPart(title="Is it fit for use?", sentences=_fit_for_use(found, warnings, names)),
    ]
    if found.unsettled:
        sentences = _what_would_settle(found.unsettled, seeds)
        parts.append(AnswerPart(title="What would settle the cost?", sentences=sentences))
    if at_sites:
        warnings += sites.cautions(at_sites, found.recommended)
        sentences = [sites.answer(at_sites), *sites.sentences(at_sites, found.recommended)]
        parts.append(AnswerPart(title=sites.TITLE, sentences=sentences))
    terms = [
        *dict.fromkeys([MEANINGS[verdict.metric], MEANINGS["auroc"]]),
        "A point is 0.01 of a score. The margin is the largest loss that is taken not to matter.",
        "Net benefit weighs the outcomes caught against the false alarms.",
        "Ranges in brackets are 95% intervals, and each 'at most' or 'at least' holds with 95% confidence.",
    ]
    return Answer(
        **dict(found),
        limited_by=found.unsettled.limited_by if found.unsettled else None,
        headline=_headline(found, warnings, names),
        warnings=warnings,
        parts=parts,
        terms=" ".join(terms),
    )
