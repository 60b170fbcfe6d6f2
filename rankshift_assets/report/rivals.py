"""Sentences on how sure a study's recommendation is: how each of the other algorithms stands to the recommended one."""

from rankshift_assets.analysis.selection.recommendation import Findings
from rankshift_assets.analysis.selection.sensitivity import Standing, standing_of
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.metrics import label
from rankshift_assets.report import differences
from rankshift_assets.report.names import DisplayNames, capital, names_in
from rankshift_assets.report.sentences import listed

STANDINGS: dict[Standing, str] = {
    "recommended": "recommended",
    "within_margin": "about as good",
    "not_clearly_behind": "not clearly worse",
    "clearly_behind": "clearly worse",
}
"""The words that tables and a model's card use for how an algorithm stands to the recommended one."""
MOST_NAMED = 3
"""The most rivals that one sentence of the first screen names. More are counted, and its figure names them."""
MOST_NAMED_TO_AVOID = 5


def _with_standing(standing: Standing, findings: Findings, margin: float) -> list[str]:
    """Return the algorithms that have this standing, the best first."""
    algorithms = [row.algorithm for row in findings.algorithms]
    return [algorithm for algorithm in algorithms if standing_of(algorithm, findings, margin) == standing]


def _named(algorithms: list[str], names: DisplayNames, most: int = MOST_NAMED) -> str:
    """List the algorithms by name or, if they are more than `most`, count them, as in "6 others"."""
    if len(algorithms) > most:
        return f"{len(algorithms)} others"
    return listed([names(algorithm) for algorithm in algorithms])


def _subject(algorithms: list[str], names: DisplayNames) -> str:
    """Name the algorithms at the start of a sentence. A name that the user chose keeps its first letter."""
    subject = _named(algorithms, names)
    return subject if names.heading(algorithms[0]) == names(algorithms[0]) else capital(subject)


def _why_recommended(findings: Findings, verdict: Verdict, names: DisplayNames) -> str:
    """Return the start of a sentence on why the recommended algorithm, which is called "it", was chosen."""
    metric = label(verdict.metric)
    best = findings.algorithms[0].algorithm
    if best != findings.recommended:
        return (
            f"{names.heading(best)} had the best {metric} over all later periods, and then fell clearly behind on the"
            f" latest patients. Of the algorithms that kept up, {names(findings.recommended)} did best"
        )
    if not verdict.periods:
        return f"It had the best {metric} at unseen sites"
    if verdict.periods == 1:
        return f"It had the best {metric} on later patients"
    return f"It had the best mean {metric} over {verdict.periods} later periods"


def _about_as_good(algorithms: list[str], findings: Findings, metric: str, subject: str) -> str:
    """Return the sentence on the `algorithms` that are surely within the margin of the best, with the largest gap."""
    bounds = []
    for row in findings.algorithms:
        if row.algorithm in algorithms:
            bounds.append(row.regret.upper)
            if row.behind_in_test_era and row.latest_regret:
                bounds.append(row.latest_regret.upper)
    if not max(bounds):
        return f"{subject} did as well."
    whose = "their" if len(algorithms) > 1 else "its"
    return f"{subject} did about as well: {whose} {label(metric)} is at most {differences.at_most(max(bounds))} worse."


def _clearly_worse(algorithms: list[str], findings: Findings, margin: float, names: DisplayNames) -> str:
    """Return the sentence on the clearly worse `algorithms`. It advises against them if a gap exceeds the margin."""
    rows = [row for row in findings.algorithms if row.algorithm in algorithms]
    gaps = [gap.estimate for row in rows for gap in (row.regret, row.latest_regret) if gap]
    if max(gaps) < margin:
        return f"{_subject(algorithms, names)} did worse, but perhaps by less than is tolerated."
    return f"Avoid {_named(algorithms, names, MOST_NAMED_TO_AVOID)}, which did clearly worse."


def sentences(findings: Findings, verdict: Verdict) -> list[str]:
    """Return sentences on which algorithms may be as good as the recommended one, and which were clearly worse.

    An algorithm is said to have done about as well only if it is surely within the study's margin of the best.
    """
    names = names_in(findings, verdict)
    undecided = _with_standing("not_clearly_behind", findings, verdict.margin)
    close = _with_standing("within_margin", findings, verdict.margin)
    worse = _with_standing("clearly_behind", findings, verdict.margin)
    opening = _why_recommended(findings, verdict, names)
    text = [f"{opening}."]
    if undecided:
        text = [f"{opening}, but its lead over {_named(undecided, names)} may be chance."]
    if close:
        text.append(_about_as_good(close, findings, verdict.metric, _subject(close, names)))
    if findings.simplest and findings.simplest != findings.recommended:
        text.append(f"The simplest alternative is {names(findings.simplest)}.")
    if worse:
        text.append(_clearly_worse(worse, findings, verdict.margin, names))
    return text
