"""What a result was made from, down to the checksums of the source's files."""

from collections.abc import Callable

from rankshift_assets.steps import Json

Lookup = Callable[[str, str], Json | None]
"""From an asset and a fingerprint to the step's manifest."""

FACTS = (
    *("release", "files", "cases", "positives", "predictors", "shape", "sizes", "attrition"),
    *("best_hyperparameters", "best_validation_score", "test_auprc", "test_auroc", "verdict"),
)
SAID_ELSEWHERE = ("study", "published", "before", "checksums", "label", "keep_model")


def _facts(manifest: Json) -> Json:
    summary = manifest["summary"]
    facts = {name: summary[name] for name in FACTS if name in summary and summary[name] is not None}
    if isinstance(facts.get("verdict"), dict):
        facts["verdict"] = facts["verdict"]["result"]
    return facts | ({"trials": len(summary["trials"])} if "trials" in summary else {})


def _title(manifest: Json) -> str:
    part = f"seed {manifest['part']}" if manifest["part"].isdigit() else manifest["part"]
    return f"{manifest['asset']} ({part})" if part else manifest["asset"]


def describe(roots: list[Json], lookup: Lookup) -> Json:
    """Every step behind `roots`, nearest first, by title. A search is shown as one step, without its single trials."""
    found: dict[tuple[str, str], Json] = {}
    versions: dict[str, set[str]] = {}
    waiting = list(roots)
    for manifest in waiting:
        if (key := (manifest["asset"], manifest["fingerprint"])) in found:
            continue
        inputs = dict(manifest["inputs"])
        settings = {name: value for name, value in manifest["settings"].items() if name not in SAID_ELSEWHERE}
        if "last_trial" in inputs and (trial := lookup(*inputs.pop("last_trial"))):
            inputs = {name: made for name, made in trial["inputs"].items() if name != "last_trial"}
        upstream = [(made[0], lookup(*made)) for made in inputs.values()]
        waiting += [each for _, each in upstream if each]
        found[key] = {
            "title": _title(manifest),
            **{name: manifest[name] for name in ("fingerprint", "code_version", "run_id", "made_at")},
            **({"settings": settings} if settings else {}),
            **_facts(manifest),
            **({"from": [_title(each) if each else f"{name} (deleted)" for name, each in upstream]} if inputs else {}),
        }
        for name, version in manifest["versions"].items():
            versions.setdefault(name, set()).add(version)
    return {
        "steps": list(found.values()),
        "versions": {name: " and ".join(sorted(used)) for name, used in versions.items()},
    }
