"""The section on what the results were made from."""

from rankshift_assets.report.results import Provenance
from rankshift_assets.report.section import Section
from rankshift_assets.sources.release import ReleaseRecord

TITLE = "Provenance"


def section(source: ReleaseRecord, made: Provenance) -> Section:
    last = max(step.made_at for step in made.assets.values())
    facts = [
        *((file.file, f"SHA-256 {file.sha256}") for file in source.files),
        *((asset, f"{step.fingerprint}, {step.made_at}, run {step.run_id}") for asset, step in made.assets.items()),
        ("Software", ", ".join(f"{name} {version}" for name, version in made.versions.items())),
    ]
    return Section(TITLE, f"These results were made from release {source.release}, on {last[:10]}.", facts=facts)
