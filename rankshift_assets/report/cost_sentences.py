"""Sentences on what it costs to select an algorithm on a random split. They judge the split, and not any one model.

To select is always to take the algorithm with the best score on a design's validation cases.
"""

import math

from rankshift_assets.analysis.selection.power_analysis import MULTIPLES, PowerAnalysis
from rankshift_assets.analysis.selection.recommendation import Findings, MissedPositives
from rankshift_assets.analysis.selection.regret import Decision, Regret
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.metrics import label
from rankshift_assets.report import differences
from rankshift_assets.report.names import DisplayNames, names_in
from rankshift_assets.schemas import RANDOM

QUESTION = "Does a random split select the wrong model here?"
SELECTED = "the model it selects"
REPLIES: dict[Decision, str] = {"worse": "Yes.", "good_enough": "No.", "inconclusive": "Cannot tell."}
NOTABLE_ALLOWANCE = 0.2
"""The upper confidence bound on the score lost by choosing an algorithm on a random split includes an allowance for
trends over time. The report mentions that allowance if it is at least this share of the bound."""


def reply(
    result: Decision, regret: Regret, margin: float, metric: str, where: str, selected: str = SELECTED
) -> list[str]:
    """Return "Yes.", "No." or "Cannot tell." on whether a random split selects a worse algorithm, and the reason.

    `where` opens the reason, and says on which patients the loss was measured, such as "On later patients". `selected`
    names what the random split selects. Its default is for a reply that directly follows `QUESTION`.
    """
    if regret.upper == 0:
        return [REPLIES[result], f"{where}, {selected} has the best {label(metric)}."]
    return [
        REPLIES[result],
        f"{where}, {selected} trails the best by {differences.gap(regret, margin)} in {label(metric)};"
        f" up to {differences.exactly(margin)} is tolerated.",
    ]


def reply_of(verdict: Verdict, selected: str = SELECTED) -> list[str]:
    """Return a study's reply on whether a random split selects a worse algorithm for later patients or other sites."""
    where = "On later patients" if verdict.periods else "At unseen sites"
    return reply(verdict.result, verdict.regret, verdict.margin, verdict.metric, where, selected)


def _selected_another_than_the_winner(verdict: Verdict) -> bool:
    """Return whether either main split selected an algorithm that did not come first on that split's test patients."""
    for design in (RANDOM, verdict.target):
        winners = verdict.tied_winners.get(design) or [verdict.test_winners[design]]
        if verdict.validation_picks[design] not in winners:
            return True
    return False


def _own_selections(verdict: Verdict, names: DisplayNames) -> list[str]:
    """Return sentences on which algorithm each of the study's two main splits selected."""
    by_random = names(verdict.validation_picks[RANDOM])
    by_time = names(verdict.validation_picks[verdict.target])
    choices = f"selected {by_random}, and its split by time {by_time}"
    if by_random == by_time:
        choices = f"and its split by time both selected {by_random}"
    text = [f"This study's first random split {choices}."]
    if verdict.picked_on == "test":
        text.append("There are no validation rows, so the choices were made on test data.")
    elif _selected_another_than_the_winner(verdict):
        text.append(
            "A split selects on its validation patients, so another algorithm can come first on its test patients."
        )
    return text


def _allowance_for_a_trend(verdict: Verdict) -> list[str]:
    """Return a sentence on how far the loss's interval would reach without its allowance for a trend, if notable."""
    upper = verdict.regret.upper
    if not verdict.trend_allowance or verdict.trend_allowance < NOTABLE_ALLOWANCE * upper:
        return []
    without_trend = differences.rounded(max(upper - verdict.trend_allowance, 0))
    return [
        "The interval's upper end allows for a trend in the gaps between the algorithms, and would otherwise be"
        f" {without_trend}."
    ]


def _missed_outcomes(missed: MissedPositives) -> list[str]:
    """Return a sentence that restates the loss as outcomes missed in 1,000 cases, unless none can be missed."""
    if missed.at_most >= 10:
        scale = 1
    elif missed.at_most >= 1:
        scale = 10
    else:
        scale = 100
    most_missed = math.ceil(round(missed.at_most * scale, 6)) / scale
    if not most_missed:
        return []
    return [
        f"If each model alerts on the riskiest {100 * missed.alert_rate:g}% of the cases, the selected algorithm"
        f" misses at most {most_missed:g} more outcomes in 1,000 cases than the best algorithm does."
    ]


def _against_selecting_by_time(verdict: Verdict) -> list[str]:
    """Return sentences on whether selecting the algorithm on a split by time would lose less than a random split does.

    The two can be compared only on the latest patients. Where they clearly differ, both losses there are given, unless
    the random split's is the very loss of the verdict. The list is empty without validation cases.
    """
    excess = verdict.excess_regret
    if not (verdict.temporal_regret and excess):
        return []
    if excess.lower <= 0 <= excess.upper:
        blame = ", so the loss may not come from splitting at random" if verdict.regret.lower > 0 else ""
        return [f"Selecting on a split by time does not clearly lose less{blame}."]
    latest = verdict.by_period[-1].regret
    by_time = differences.gap(verdict.temporal_regret, verdict.margin)
    losses = f"On the latest patients alone, selecting on a split by time loses {by_time}"
    if latest != verdict.regret:
        losses += f", and selecting on a random split {differences.gap(latest, verdict.margin)}"
    if excess.lower > 0:
        return [f"{losses}.", "Selecting by time loses clearly less, so splitting at random is to blame."]
    return [f"{losses}.", "Selecting by time loses clearly more."]


def what_would_settle(power: PowerAnalysis, seeds: int) -> str:
    """Return how many seeds or cases would make an inconclusive verdict conclusive, or why no number would."""
    needs = []
    if power.seeds_needed:
        needs.append(f"about {power.seeds_needed} seeds in place of {seeds}")
    if power.positives_needed:
        needs.append(f"about {power.positives_needed:,} later cases with the outcome in place of {power.positives:,}")
    if needs:
        return f"If the gaps stay as they look now, {' and '.join(needs)} would settle the question."
    reason = "the loss, with any trend in it, lies too close to what is tolerated"
    if power.limited_by == "trend":
        reason = "the doubt comes from the allowance for a trend in the gaps between the algorithms"
    return f"Even {MULTIPLES[-1]} times as many patients and seeds would not settle the question, because {reason}."


def behind_the_reply(findings: Findings, verdict: Verdict, seeds: int) -> list[str]:
    """Return the sentences that explain the verdict of a study with later periods. They follow those of `reply_of`."""
    text = _allowance_for_a_trend(verdict)
    text += _own_selections(verdict, names_in(findings, verdict))
    if findings.missed:
        text += _missed_outcomes(findings.missed)
    text += _against_selecting_by_time(verdict)
    if findings.unsettled:
        text.append(what_would_settle(findings.unsettled, seeds))
    return text
