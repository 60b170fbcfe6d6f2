"""What a result was made from, down to the checksums of the source's files."""

import graphlib
import re
from collections.abc import Mapping, Sequence

from rankshift_assets.engine.results import Json

SAID_ELSEWHERE = ("study", "published", "beside", "before", "checksums", "label", "keep_model", "name")
BOOKKEEPING = ("title", "fingerprint", "code_version", "run_id", "made_at", "settings", "from")
MOST_NAMED = 12
TRIALS = "last_round"
"""How the names of a step's inputs begin if they are trials."""
COSTS = {"worse": "above the margin", "good_enough": "within the margin", "inconclusive": "unsettled"}


def cost_in_words(result: str, method: str) -> str:
    """Return a verdict as what the random split costs, which cannot be taken for approval of a model."""
    if method == "single_pick":
        # A single pick was called worse for any regret above zero.
        return f"{'above zero' if result == 'worse' else COSTS[result]} (single pick)"
    return COSTS[result]


def _facts(manifest: Json, wanted: Sequence[str]) -> Json:
    summary = manifest["summary"]
    facts = {name: summary[name] for name in wanted if summary.get(name) is not None}
    if verdict := facts.get("verdict"):
        facts["verdict"] = {name: verdict[name] for name in ("result", "method")}
        facts["cost_of_the_random_split"] = cost_in_words(**facts["verdict"])
    if "trials" in facts:
        facts["trials"] = len(facts["trials"])
    return facts


def _title(manifest: Json) -> str:
    part = f"seed {manifest['part']}" if manifest["part"][:1].isdigit() else manifest["part"]
    return f"{manifest['asset']} ({part})" if part else manifest["asset"]


def describe(roots: list[Json], manifests: list[Json], facts: Mapping[str, Sequence[str]]) -> Json:
    """Return every step behind `roots`, nearest first. A search is shown as one step, without its single trials.

    `facts` names, for the first word of an asset's key, the parts of its result to show.
    """
    known = {(manifest["asset"], manifest["fingerprint"]): manifest for manifest in manifests}
    found: dict[tuple[str, str], Json] = {}
    versions: dict[str, set[str]] = {}
    waiting = list(roots)
    for manifest in waiting:
        if (key := (manifest["asset"], manifest["fingerprint"])) in found:
            continue
        inputs = dict(manifest["inputs"])
        settings = {name: value for name, value in manifest["settings"].items() if name not in SAID_ELSEWHERE}
        if trials := [made for name, made in inputs.items() if name.startswith(TRIALS)]:
            beneath = known.get(tuple(trials[0]), manifest)["inputs"]
            inputs = {name: made for name, made in beneath.items() if not name.startswith(TRIALS)}
        upstream = [(made[0], known.get(tuple(made))) for made in inputs.values()]
        waiting += [each for _, each in upstream if each]
        found[key] = {
            "title": _title(manifest),
            **{name: manifest[name] for name in ("fingerprint", "code_version", "run_id", "made_at")},
            **({"settings": settings} if settings else {}),
            **_facts(manifest, facts.get(manifest["asset"].partition("/")[0], ())),
            **({"from": [_title(each) if each else f"{name} (deleted)" for name, each in upstream]} if inputs else {}),
        }
        for name, version in manifest["versions"].items():
            versions.setdefault(name, set()).add(version)
    return {
        "steps": list(found.values()),
        "versions": {name: " and ".join(sorted(used)) for name, used in versions.items()},
    }


def _in_words(steps: list[Json]) -> str:
    """Return a line with a single step's facts, or a summary of several steps."""
    if len(steps) > 1:
        return _summed_up(steps)
    said = []
    for name, value in steps[0].items():
        shown = len(value) if name == "files" else value
        if name not in BOOKKEEPING and not isinstance(shown, dict | list):
            form = "," if isinstance(shown, int) else ".3f" if isinstance(shown, float) else ""
            said.append(f"{name.replace('_', ' ')}: {shown:{form}}")
    return "; ".join(said)


def _summed_up(steps: list[Json]) -> str:
    """Return how many steps there are, and the parts of their keys: the algorithms, say, and then the designs."""
    titles = [step["title"].removesuffix(")").split(" (") for step in steps]
    words = [title[0].split("/")[1:] or title[1:] for title in titles]
    places = (list(dict.fromkeys(place)) for place in zip(*words, strict=False))
    listed = [", ".join(place[:MOST_NAMED]) + (", ..." if place[MOST_NAMED:] else "") for place in places]
    return f"{len(steps)} of them: {' by '.join(listed)}"


def _stage(title: str) -> str:
    return re.split(r"[/ ]", title)[0]


def chain(described: Json, about: Mapping[str, str]) -> list[Json]:
    """Condense the output of `describe` to a row for each stage, such as all the fits, the latest first.

    `about` stands in where a stage has no facts to show.
    """
    stages: dict[str, list[Json]] = {}
    for step in described["steps"]:
        stages.setdefault(_stage(step["title"]), []).append(step)
    inputs = {
        stage: sorted({_stage(title) for step in steps for title in step.get("from", ())} - {stage})
        for stage, steps in stages.items()
    }
    ordered = [stage for stage in graphlib.TopologicalSorter(inputs).static_order() if stage in stages]
    return [
        {
            "step": stages[stage][0]["title"] if len(stages[stage]) == 1 else stage,
            "what": _in_words(stages[stage]) or about.get(stage, ""),
        }
        for stage in ordered[::-1]
    ]
