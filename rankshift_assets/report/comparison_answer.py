"""The answer of a study that compares algorithms, in words that a clinician can act on."""

import math
from collections.abc import Collection, Sequence

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.sample_size import SampleSize
from rankshift_assets.analysis.selection.power_analysis import MULTIPLES, PowerAnalysis
from rankshift_assets.analysis.selection.recommendation import Findings, MissedPositives
from rankshift_assets.analysis.selection.sites import Sites
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.metrics import STUDY_METRICS, label
from rankshift_assets.report import points
from rankshift_assets.report.answer import Answer, AnswerPart
from rankshift_assets.report.cautions import Caution, Leaks, cautions, outcomes_per_hundred
from rankshift_assets.report.cells import Number
from rankshift_assets.report.clinical_sentences import alert_sentences
from rankshift_assets.report.names import DisplayNames, names_in
from rankshift_assets.report.sample_size import too_few_cases
from rankshift_assets.report.sections import sites
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.size_sentences import owed_to_size, would_more_cases_help
from rankshift_assets.schemas import RANDOM

SERIOUS_WARNINGS = ("prevalence_moved", "predictor_vanished", "known_leak", "vouched_predictor", "subgroup_fault")
"""The kinds of warning that keep the answer from saying that the recommended model passed its checks."""
LEAST_CHANCE = 0.1
"""The answer names an algorithm among a random split's picks only if its chance of being picked is at least this."""
NEAR_CERTAINTY = 0.995
"""An algorithm with at least this chance of being picked is said to be picked nearly always."""
NOTABLE_ALLOWANCE = 0.2
"""The upper confidence bound on the score lost by choosing an algorithm on a random split includes an allowance for
trends over time. The report mentions that allowance if it is at least this share of the bound."""


def _headline(findings: Findings, warnings: list[Caution], names: DisplayNames) -> str:
    name = names(findings.recommended)
    faults = findings.fitness[0].present_faults
    if faults and findings.needs_recent_cases:
        return f"Take {name} forward only with the recent cases in its training: without them it was not fit for use."
    if "no_better_than_chance" in faults:
        return f"Do not use these models: even {name}, which comes first, is hardly better than chance."
    if faults:
        return f"Of these algorithms take {name}, but it is not fit for use as it stands."
    if warnings:
        return f"Take {name} forward, but read the warnings first."
    return f"Take {name} forward."


def _on_which_patients(verdict: Verdict) -> str:
    """Return the opening of a sentence that says which test patients the verdict rests on."""
    if not verdict.periods:
        return "On average over the unseen sites, each scored apart"
    if verdict.periods > 1:
        return f"Over {verdict.periods} later periods"
    return "On the later patients"


def _basis_of_the_scores(findings: Findings, verdict: Verdict) -> list[str]:
    """Return sentences on how the test periods were weighted, and on the training size that the scores assume."""
    text = []
    if verdict.periods > 1:
        weight = verdict.by_period[-1].weight
        text.append(f"A recent case counts more than an old one, and the latest period has {weight:.0%} of the weight.")
    if size := findings.training_size:
        or_fewer = " or fewer" if verdict.periods > 1 else ""
        text.append(
            f"The scores are estimates for an exported model, which learns from {size.export:,} cases: they are"
            f" adjusted from models that learnt from {size.tested:,}{or_fewer}."
        )
    return text


def _which_algorithm(findings: Findings, verdict: Verdict, names: DisplayNames) -> list[str]:
    """Return sentences on why the recommended algorithm was chosen, and on which others did about as well."""
    metric = label(verdict.metric)
    recommended = names(findings.recommended)
    best = names(findings.algorithms[0].algorithm)
    by_algorithm = {row.algorithm: row for row in findings.algorithms}
    patients = _on_which_patients(verdict)
    if recommended == best:
        text = [f"{patients}, {recommended} had the best {metric}."]
    else:
        text = [
            f"{patients}, {best} had the best {metric}, but it was clearly behind on the latest patients.",
            f"Of those that were not, {recommended} did best.",
        ]
    text += _basis_of_the_scores(findings, verdict)
    if verdict.periods:
        latest_score = Number.of(by_algorithm[findings.recommended].latest_score)
        text.append(
            f"As the split by time trained it, {recommended} scored {latest_score} on the latest patients, who"
            " also helped to choose it."
        )
    if not findings.as_good:
        subject = "At the export's size, each" if findings.training_size else "Each"
        where = ", over all periods or in the latest" if verdict.periods > 1 else ""
        return [*text, f"{subject} of the others was clearly behind{where}."]
    text.append(f"These data cannot tell {listed([names(algorithm) for algorithm in findings.as_good])} from it.")
    largest_gap = max(by_algorithm[algorithm].regret.upper for algorithm in findings.as_good)
    if largest_gap > 0:
        who = "one of them" if len(findings.as_good) > 1 else "it"
        text.append(f"That does not make them equal: {who} may be up to {points.at_most(largest_gap)} points behind.")
    if findings.simplest:
        simplest = names(findings.simplest)
        text.append(f"The simplest of these, leaving aside any that is less fit for use, is {simplest}.")
    return text


def _chances_of_being_picked(verdict: Verdict, names: DisplayNames) -> str:
    """Return a sentence on which algorithms a random split picks, and how often."""
    chances = (verdict.pick_probability or {})[RANDOM]
    likeliest, *others = sorted(chances, key=lambda algorithm: -chances[algorithm])
    if chances[likeliest] >= NEAR_CERTAINTY:
        return f"A random split nearly always picks {names(likeliest)}."
    shares = [f"{names(likeliest)} about {chances[likeliest]:.0%} of the time"]
    shares += [f"{names(other)} {chances[other]:.0%}" for other in others if chances[other] >= LEAST_CHANCE]
    return f"A random split picks {listed(shares)}."


def _against_picking_by_time(verdict: Verdict) -> list[str]:
    """Return a sentence on whether choosing the algorithm on a split by time would lose less score than a random split.

    The list is empty if the two splits were not compared, or if choosing on a random split causes no clear loss.
    """
    excess = verdict.excess_regret
    if not excess:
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


def _cost_against_the_margin(verdict: Verdict) -> str:
    """Return a sentence that gives the cost of picking on a random split, and compares the cost with the margin."""
    metric = label(verdict.metric)
    patients = _on_which_patients(verdict)
    if verdict.regret.upper == 0:
        return f"{patients} no other algorithm did better, so picking that way costs nothing in {metric}."
    margin = points.exactly(verdict.margin)
    span = points.span_of(verdict.regret)
    cost = f"{patients}, picking that way costs on average {span} points of {metric} against the best algorithm"
    if verdict.result == "worse":
        return f"{cost}, which is past the margin of {margin}."
    if verdict.result == "good_enough":
        remark = ": a sure cost, but a small one" if verdict.regret.lower > 0 else ""
        return f"{cost}, which is within the margin of {margin}{remark}."
    return f"{cost}, so these data cannot say whether it is within the margin of {margin}."


def cost_sentences(verdict: Verdict, names: DisplayNames) -> list[str]:
    """Return sentences on what it costs to pick an algorithm on a random split. They do not judge any one model."""
    text = [_chances_of_being_picked(verdict, names), _cost_against_the_margin(verdict)]
    upper = verdict.regret.upper
    if verdict.trend_allowance and verdict.trend_allowance >= NOTABLE_ALLOWANCE * upper:
        without_trend = points.at_most(max(upper - verdict.trend_allowance, 0))
        text.append(
            "The gaps between the algorithms seem to be moving, and the upper end allows for that going on. If they"
            f" stay as they are, it is {without_trend}."
        )
    if verdict.picked_on == "test":
        text.append("There are no validation rows, so the picks were made on test data.")
    return [*text, *_against_picking_by_time(verdict)]


def _missed_outcomes(missed: MissedPositives) -> list[str]:
    """Return sentences that restate the cost of a random split as outcomes missed in 1,000 cases, if there are any."""
    if missed.at_most >= 10:
        scale = 1
    elif missed.at_most >= 1:
        scale = 10
    else:
        scale = 100
    most_missed = math.ceil(round(missed.at_most * scale, 6)) / scale
    if not most_missed:
        return []
    decimals = 0 if missed.positives >= 10 else 1
    return [
        f"In 1,000 cases about {missed.positives:.{decimals}f} have the outcome. If each model flags the riskiest"
        f" {100 * missed.alert_rate:g}%, the pick misses on average at most {most_missed:g} more of them than the best"
        " does."
    ]


def _fit_for_use(findings: Findings, clinical: Clinical, warnings: list[Caution], names: DisplayNames) -> list[str]:
    """Return sentences on the recommended model's discrimination, calibration and alerts on the test patients."""
    checks = findings.fitness[0]
    text = [
        f"On {names.tested}, {names(checks.algorithm)} had an AUROC of {Number.of(checks.auroc)}.",
        outcomes_per_hundred(checks),
    ]
    if checks.own_change and "performance_fell" not in checks.faults:
        opening = "Among new patients, and against" if findings.has_returning_patients else "Against"
        text.append(f"{opening} the random split's patients, its AUROC {points.change_in_words(checks.own_change)}.")
        if checks.own_change.direction != "unclear":
            text += owed_to_size(checks.own_change, findings.training_size)
    text += alert_sentences(clinical, checks)
    if checks.faults or any(warning.kind in SERIOUS_WARNINGS for warning in warnings):
        return [*text, "See the warnings above."]
    passed = ["It beats chance", "its risks are not clearly off", "acting on them can bring a net benefit"]
    if checks.references:
        passed.append("no existing score is clearly better")
    return [*text, f"{listed(passed)}.", "Whether that is good enough for your use is a clinical judgement."]


def _what_would_settle(power: PowerAnalysis, seeds: int) -> list[str]:
    """Return sentences on why the verdict is inconclusive, and on how many seeds or cases would make it conclusive."""
    causes = {
        "seeds": "Most of the doubt comes from chance in splitting and training, and not from the patients.",
        "cases": "Most of the doubt comes from the small number of later patients with the outcome.",
        "trend": "Most of the doubt comes from the gaps between the algorithms changing from period to period.",
    }
    text = [causes[power.limited_by]]
    if seeds > 1:
        text.append(
            f"The patients blur the gap by about {100 * power.se_from_cases:.2f} points, and the seeds (reruns of the"
            f" splitting and training) by {100 * power.se_from_seeds:.2f}."
        )
    needs = []
    if power.seeds_needed:
        needs.append(f"about {power.seeds_needed} seeds in place of {seeds}")
    if power.positives_needed:
        needs.append(f"about {power.positives_needed:,} later cases with the outcome in place of {power.positives:,}")
    if not needs:
        return [*text, f"Even {MULTIPLES[-1]} times as many patients and seeds would not settle it."]
    return [*text, f"If the gaps stay as they look now, {' and '.join(needs)} would settle it."]


def _terms(metric: str) -> str:
    """Return the sentences that explain the answer's technical terms, for a study that ranks by `metric`."""
    meanings = dict.fromkeys([STUDY_METRICS[metric].meaning, STUDY_METRICS["auroc"].meaning])
    terms = [
        *meanings,
        "A point is 0.01 of a score. The margin is the largest loss that is taken not to matter.",
        "Net benefit weighs the outcomes caught against the false alarms.",
        "Ranges in brackets are 95% intervals, and each 'at most' or 'at least' holds with 95% confidence.",
    ]
    return " ".join(terms)


def in_words(
    findings: Findings,
    verdict: Verdict,
    clinical: Clinical,
    seeds: int,
    at_sites: Sites | None = None,
    leaks: Leaks | None = None,
    sample_size: SampleSize | None = None,
    with_class_weights: Collection[str] = (),
    further_warnings: Sequence[Caution] = (),
) -> Answer:
    """Return the answer on which algorithm to take, what a random split costs, and whether the model is fit for use."""
    names = names_in(findings, verdict)
    warnings = leaks.cautions if leaks else []
    warnings += cautions(findings, verdict, clinical, with_class_weights)
    warnings += further_warnings
    if sample_size and (text := too_few_cases(sample_size)):
        warnings.append(Caution(kind="too_few_cases", text=text))

    parts = [AnswerPart(title="Which algorithm?", sentences=_which_algorithm(findings, verdict, names))]
    if findings.missed:
        sentences = [*cost_sentences(verdict, names), *_missed_outcomes(findings.missed)]
        parts.append(AnswerPart(title="What does picking on a random split cost?", sentences=sentences))
    parts.append(AnswerPart(title="Is it fit for use?", sentences=_fit_for_use(findings, clinical, warnings, names)))
    if findings.unsettled:
        sentences = _what_would_settle(findings.unsettled, seeds)
        parts.append(AnswerPart(title="What would settle the cost?", sentences=sentences))
    if findings.training_size:
        sentences = would_more_cases_help(findings.training_size, findings.recommended, verdict.metric, names)
        parts.append(AnswerPart(title="Would more cases help the model?", sentences=sentences))
    if at_sites:
        warnings += sites.cautions(at_sites, findings.recommended)
        sentences = [sites.answer(at_sites), *sites.sentences(at_sites, findings.recommended)]
        # In a study without later periods, the held-out sites give the verdict, so their part comes second.
        position = len(parts) if verdict.periods else 1
        parts.insert(position, AnswerPart(title=sites.TITLE, sentences=sentences))
    headline = _headline(findings, warnings, names)
    return Answer(headline=headline, warnings=warnings, parts=parts, terms=_terms(verdict.metric))
