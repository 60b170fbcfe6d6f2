"""The section that lists the data files and software versions that the results were made from."""

from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section

TITLE = "Provenance"


def section(results: StudyResults) -> Section:
    assets = results.provenance.assets
    facts = [(file.file, f"SHA-256 {file.sha256}") for file in results.source.files]
    software = ", ".join(f"{name} {version}" for name, version in results.provenance.versions.items())
    facts.append(("Software", software))
    date = max(asset.made_at for asset in assets.values())[:10]
    files = results.source.files
    data = files[0].file if len(files) == 1 else f"{len(files):,} data files"
    finding = f"These results were made on {date} from {data}." if files else f"These results were made on {date}."
    sentences = [
        f"The study's history lists these data as the release '{results.source.release}'.",
        "The file lineage.json records every step behind the results.",
    ]
    return Section(TITLE, finding, sentences, facts=facts)
