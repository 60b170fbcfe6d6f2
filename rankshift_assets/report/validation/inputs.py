"""The words on an exported model's damaged inputs: what is wrong with them, and what to do about it."""

from rankshift_assets.analysis.shift.batch_drift import DAMAGE, Finding, InputDrift
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.report.names import capital
from rankshift_assets.report.sentences import first_named

MOST_DESCRIBED = 3
"""The most inputs whose evidence one warning gives."""


def _by_finding(model: ModelFacts) -> dict[Finding, list[InputDrift]]:
    """Return the damaged inputs by finding, the gravest first. A signal is listed once, under its gravest finding."""
    by_finding: dict[Finding, list[InputDrift]] = {}
    listed = set()
    for row in sorted(model.damaged, key=lambda row: (not row.is_urgent, DAMAGE.index(row.finding))):
        if row.finding and row.name not in listed:
            by_finding.setdefault(row.finding, []).append(row)
            listed.add(row.name)
    return by_finding


def _codes(rows: list[InputDrift]) -> list[str]:
    return list(dict.fromkeys(code for row in rows for code in row.codes or ()))


def _share_known(row: InputDrift) -> str:
    latest = f"{row.known_lately:.0%} of the latest {row.latest_cases:,} cases"
    return f"'{row.name}' is known in {latest}, against {row.known_before:.0%} in training"


def _fault(finding: Finding, rows: list[InputDrift]) -> str:
    names = first_named([row.name for row in rows])
    quoted = first_named([f"'{row.name}'" for row in rows])
    if finding == "missing_code":
        value = " or ".join(_codes(rows)) or "one and the same value"
        return f"many cases have {value} in {quoted}, which is probably a code for missing"
    if finding == "gone_missing":
        others = first_named([f"'{row.name}'" for row in rows[1:]]) if rows[1:] else ""
        return _share_known(rows[0]) + (f", and values of {others} have gone missing too" if others else "")
    if finding == "vanished":
        return f"the values of {names} are now missing for next to all cases"
    return f"the values of {names} look as if their unit or their codes had changed"


def _remedy(finding: Finding, rows: list[InputDrift]) -> str:
    if finding == "missing_code":
        options = " ".join(f"--missing {code}" for code in _codes(rows)) or "--missing with that value"
        return f"if the value means unknown, pass {options}, or list it under 'missing' in the study file"
    if finding == "recoded":
        return "give the values in the units and codes of training"
    return "find out why the values are missing, and restore them"


def gravest_fault(model: ModelFacts) -> str:
    """Return a clause on the gravest damage to a model's inputs."""
    return _fault(*next(iter(_by_finding(model).items())))


def gravest_remedy(model: ModelFacts) -> str:
    """Return a clause on what to do about the gravest damage to a model's inputs."""
    return _remedy(*next(iter(_by_finding(model).items())))


def damage_in_brief(model: ModelFacts) -> list[str]:
    """Return a sentence for each way in which inputs are clearly unlike training, the gravest first."""
    return [f"{capital(_fault(finding, rows))}." for finding, rows in _by_finding(model).items()]


def damaged_inputs(model: ModelFacts) -> list[str]:
    """Return the sentences of `damage_in_brief`, each followed by its further evidence or its remedy."""
    steps = model.unit_steps or {}
    texts = []
    for finding, rows in _by_finding(model).items():
        sentences = [capital(_fault(finding, rows))]
        if finding == "missing_code":
            sentences.append(capital(_remedy(finding, rows)))
        elif finding == "gone_missing":
            sentences += [_share_known(row) for row in rows[1:MOST_DESCRIBED]]
        elif finding == "recoded":
            for row in rows[:MOST_DESCRIBED]:
                if row.predictor in steps:
                    sentences.append(f"'{row.name}' {steps[row.predictor]}")
                elif row.is_new:
                    latest = f"{row.unusual_lately:.0%} of its values in the latest {row.latest_cases:,} cases"
                    sentences.append(f"For '{row.name}', {latest} are outside the usual range of training")
        texts.append(f"{'. '.join(sentences)}.")
    return texts
