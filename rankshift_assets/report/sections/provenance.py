"""The section that lists the data files, stored assets and software versions that the results were made from."""

from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section

TITLE = "Provenance"


def section(results: StudyResults) -> Section:
    assets = results.provenance.assets
    facts = [(file.file, f"SHA-256 {file.sha256}") for file in results.source.files]
    facts += [(name, f"{asset.fingerprint}, {asset.made_at}, run {asset.run_id}") for name, asset in assets.items()]
    software = ", ".join(f"{name} {version}" for name, version in results.provenance.versions.items())
    facts.append(("Software", software))
    date = max(asset.made_at for asset in assets.values())[:10]
    return Section(TITLE, f"These results were made from release {results.source.release}, on {date}.", facts=facts)
