"""What a result was made from, down to the checksums of the source's files."""

from collections.abc import Mapping, Sequence

from rankshift_assets.engine.results import Json

SAID_ELSEWHERE = ("study", "published", "beside", "before", "checksums", "label", "keep_model", "name")


def _facts(manifest: Json, wanted: Sequence[str]) -> Json:
    summary = manifest["summary"]
    facts = {name: summary[name] for name in wanted if summary.get(name) is not None}
    if isinstance(facts.get("verdict"), dict):
        facts["verdict"] = facts["verdict"]["result"]
    if "trials" in facts:
        facts["trials"] = len(facts["trials"])
    return facts


def _title(manifest: Json) -> str:
    part = f"seed {manifest['part']}" if manifest["part"][:1].isdigit() else manifest["part"]
    return f"{manifest['asset']} ({part})" if part else manifest["asset"]


def describe(roots: list[Json], manifests: list[Json], facts: Mapping[str, Sequence[str]]) -> Json:
    """Every step behind `roots`, nearest first. A search is shown as one step, without its single trials.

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
        if "last_trial" in inputs and (trial := known.get(tuple(inputs.pop("last_trial")))):
            inputs = {name: made for name, made in trial["inputs"].items() if name != "last_trial"}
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
