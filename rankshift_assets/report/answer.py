"""The answer in a clinician's words."""

import math

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.sample_size import SampleSize
from rankshift_assets.analysis.selection.learning_curve import CurvePoint
from rankshift_assets.analysis.selection.power_analysis import MULTIPLES, PowerAnalysis
from rankshift_assets.analysis.selection.recommendation import Findings, MissedPositives
from rankshift_assets.analysis.selection.sites import Sites
from rankshift_assets.analysis.selection.verdict import Verdict, Verdicts
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.metrics import STUDY_METRICS, label
from rankshift_assets.report import points
from rankshift_assets.report.cautions import Caution, Leaks, cautions, outcomes_per_hundred
from rankshift_assets.report.cells import Number
from rankshift_assets.report.clinical_sentences import alert_sentences
from rankshift_assets.report.names import DisplayNames, names_in
from rankshift_assets.report.sample_size import too_few_cases
from rankshift_assets.report.sections import sites
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.size_sentences import owed_to_size, would_more_cases_help
from rankshift_assets.schemas import RANDOM

DOUBTS = ("prevalence_moved", "predictor_vanished", "known_leak", "vouched_predictor", "subgroup_fault")
"""The warnings beside which no model is said to have passed."""
LEAST_CHANCE = 0.1
"""The least chance of being picked that the answer names."""
NOTABLE_ALLOWANCE = 0.2
"""The least share of an upper bound that the answer puts down to a trend."""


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
    answer: Answer
    learning_curve: list[CurvePoint]
    sample_size: SampleSize | None = omitted_if_none()

    @property
    def names(self) -> DisplayNames:
        return names_in(self.answer, self.verdict)


def _headline(found: Findings, warnings: list[Caution], names: DisplayNames) -> str:
    name = names(found.recommended)
    faults = found.fitness[0].present_faults
    if faults and found.needs_recent_cases:
        return f"Take {name} forward only with the recent cases in its training: without them it was not fit for use."
    if "no_better_than_chance" in faults:
        return f"Do not use these models: even {name}, which comes first, is hardly better than chance."
    if faults:
        return f"Of these algorithms take {name}, but it is not fit for use as it stands."
    return f"Take {name} forward, but read the warnings first." if warnings else f"Take {name} forward."


def _later(verdict: Verdict) -> str:
    if not verdict.periods:
        return "On average over the unseen sites, each scored apart"
    return f"Over {verdict.periods} later periods" if verdict.periods > 1 else "On the later patients"


def _basis(found: Findings, verdict: Verdict) -> list[str]:
    """Say which models the scores stand for, and how the periods count."""
    text = []
    if verdict.periods > 1:
        weight = verdict.by_period[-1].weight
        text.append(f"A recent case counts more than an old one, and the latest period has {weight:.0%} of the weight.")
    if size := found.training_size:
        text.append(
            f"The scores are estimates for an exported model, which learns from {size.export:,} cases: they are"
            f" adjusted from models that learnt from {size.tested:,}{' or fewer' if verdict.periods > 1 else ''}."
        )
    return text


def _which(found: Findings, verdict: Verdict, names: DisplayNames) -> list[str]:
    metric = label(verdict.metric)
    name = names(found.recommended)
    first = names(found.algorithms[0].algorithm)
    judged = {each.algorithm: each for each in found.algorithms}
    own = judged[found.recommended]
    text = [f"{_later(verdict)}, {name} had the best {metric}."]
    if name != first:
        text = [
            f"{_later(verdict)}, {first} had the best {metric}, but it was clearly behind on the latest patients.",
            f"Of those that were not, {name} did best.",
        ]
    text += _basis(found, verdict)
    if verdict.periods:
        text.append(
            f"As the split by time trained it, {name} scored {Number.of(own.latest_score)} on the latest patients, who"
            " also helped to choose it."
        )
    if not found.as_good:
        at_size = "At the export's size, each" if found.training_size else "Each"
        where = ", over all periods or in the latest" if verdict.periods > 1 else ""
        return [*text, f"{at_size} of the others was clearly behind{where}."]
    furthest = max(judged[each].regret.upper for each in found.as_good)
    text.append(f"These data cannot tell {listed([names(each) for each in found.as_good])} from it.")
    if furthest > 0:
        who = "one of them" if len(found.as_good) > 1 else "it"
        text.append(f"That does not make them equal: {who} may be up to {points.at_most(furthest)} points behind.")
    if found.simplest:
        text.append(f"The simplest of these, leaving aside any that is less fit for use, is {names(found.simplest)}.")
    return text


def _chances(verdict: Verdict, names: DisplayNames) -> str:
    chances = sorted((verdict.pick_probability or {})[RANDOM].items(), key=lambda item: -item[1])
    (first, most), *others = chances
    if most >= 0.995:
        return f"A random split nearly always picks {names(first)}."
    shares = [f"{names(name)} {chance:.0%}" for name, chance in others if chance >= LEAST_CHANCE]
    return f"A random split picks {listed([f'{names(first)} about {most:.0%} of the time', *shares])}."


def _blame(verdict: Verdict) -> list[str]:
    """Whether picking by time would have cost less. It is said only where the random split has a sure cost."""
    if not (excess := verdict.excess_regret):
        return []
    if excess.lower > 0:
        return [
            f"On the latest patients, picking on a split by time costs at least {points.at_least(excess.lower)} points"
            " less, so that much is owed to splitting at random."
        ]
    if verdict.regret.lower > 0:
        return [
            "Picking on a split by time does not clearly cost less, so random splitting is not shown to be to blame."
        ]
    return []


def cost_sentences(verdict: Verdict, names: DisplayNames) -> list[str]:
    """The verdict in words. It is about the way of picking, and never about the model."""
    regret = verdict.regret
    metric = label(verdict.metric)
    margin = points.exactly(verdict.margin)
    lower = points.at_least(regret.lower)
    upper = points.at_most(regret.upper)
    span = f"{lower} to {upper}" if regret.lower else f"at most {upper}"
    cost = f"{_later(verdict)}, picking that way costs on average {span} points of {metric} against the best algorithm"
    if regret.upper == 0:
        text = [f"{_later(verdict)} no other algorithm did better, so picking that way costs nothing in {metric}."]
    elif verdict.result == "worse":
        text = [f"{cost}, which is past the margin of {margin}."]
    elif verdict.result == "good_enough":
        text = [
            f"{cost}, which is within the margin of {margin}{': a sure cost, but a small one' * (regret.lower > 0)}."
        ]
    else:
        text = [f"{cost}, so these data cannot say whether it is within the margin of {margin}."]
    if verdict.trend_allowance and verdict.trend_allowance >= NOTABLE_ALLOWANCE * regret.upper:
        if_steady = points.at_most(max(regret.upper - verdict.trend_allowance, 0))
        text.append(
            "The gaps between the algorithms seem to be moving, and the upper end allows for that going on. If they"
            f" stay as they are, it is {if_steady}."
        )
    if verdict.picked_on == "test":
        text.append("There are no validation rows, so the picks were made on test data.")
    return [_chances(verdict, names), *text, *_blame(verdict)]


def _missed(missed: MissedPositives) -> list[str]:
    decimals = 0 if missed.at_most >= 10 else 1 if missed.at_most >= 1 else 2
    count = math.ceil(round(missed.at_most * 10**decimals, 6)) / 10**decimals
    if not count:
        return []
    return [
        f"In 1,000 cases about {missed.positives:.{0 if missed.positives >= 10 else 1}f} have the outcome. If each"
        f" model flags the riskiest {100 * missed.alert_rate:g}%, the pick misses on average at most {count:g} more of"
        " them than the best does."
    ]


def _fit_for_use(found: Findings, clinical: Clinical, warnings: list[Caution], names: DisplayNames) -> list[str]:
    fitness = found.fitness[0]
    text = [
        f"On {names.tested}, {names(fitness.algorithm)} had an AUROC of {Number.of(fitness.auroc)}.",
        outcomes_per_hundred(fitness),
    ]
    among = "Among new patients, and against" if found.has_returning_patients else "Against"
    if fitness.own_change and "performance_fell" not in fitness.faults:
        text.append(f"{among} the random split's patients, its AUROC {points.change_in_words(fitness.own_change)}.")
        if fitness.own_change.direction != "unclear":
            text += owed_to_size(fitness.own_change, found.training_size)
    text += alert_sentences(clinical, fitness)
    if fitness.faults or any(each.kind in DOUBTS for each in warnings):
        return [*text, "See the warnings above."]
    passed = ["It beats chance", "its risks are not clearly off", "acting on them can bring a net benefit"]
    if fitness.references:
        passed.append("no existing score is clearly better")
    return [*text, f"{listed(passed)}.", "Whether that is good enough for your use is a clinical judgement."]


def _what_would_settle(found: PowerAnalysis, seeds: int) -> list[str]:
    cause = {
        "seeds": "Most of the doubt comes from chance in splitting and training, and not from the patients.",
        "cases": "Most of the doubt comes from the small number of later patients with the outcome.",
        "trend": "Most of the doubt comes from the gaps between the algorithms changing from period to period.",
    }
    text = [cause[found.limited_by]]
    if seeds > 1:
        text.append(
            f"The patients blur the gap by about {100 * found.se_from_cases:.2f} points, and the seeds (reruns of the"
            f" splitting and training) by {100 * found.se_from_seeds:.2f}."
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
    found: Findings,
    verdict: Verdict,
    clinical: Clinical,
    seeds: int,
    at_sites: Sites | None = None,
    leaks: Leaks | None = None,
    size: SampleSize | None = None,
) -> Answer:
    names = names_in(found, verdict)
    warnings = [*(leaks.cautions if leaks else ()), *cautions(found, verdict, clinical)]
    if size and (text := too_few_cases(size)):
        warnings.append(Caution(kind="too_few_cases", text=text))
    parts = [
        AnswerPart(title="Which algorithm?", sentences=_which(found, verdict, names)),
        AnswerPart(title="Is it fit for use?", sentences=_fit_for_use(found, clinical, warnings, names)),
    ]
    if found.missed:
        sentences = [*cost_sentences(verdict, names), *_missed(found.missed)]
        parts.insert(1, AnswerPart(title="What does picking on a random split cost?", sentences=sentences))
    if found.unsettled:
        sentences = _what_would_settle(found.unsettled, seeds)
        parts.append(AnswerPart(title="What would settle the cost?", sentences=sentences))
    if found.training_size:
        sentences = would_more_cases_help(found.training_size, found.recommended, verdict.metric, names)
        parts.append(AnswerPart(title="Would more cases help the model?", sentences=sentences))
    if at_sites:
        warnings += sites.cautions(at_sites, found.recommended)
        sentences = [sites.answer(at_sites), *sites.sentences(at_sites, found.recommended)]
        # Without later periods this is the verdict.
        parts.insert(len(parts) if verdict.periods else 1, AnswerPart(title=sites.TITLE, sentences=sentences))
    terms = [
        *dict.fromkeys([STUDY_METRICS[verdict.metric].meaning, STUDY_METRICS["auroc"].meaning]),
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
