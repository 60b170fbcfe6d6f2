"""Writes the first study file for a folder of MIMIC-IV, for `rankshift init`."""

import re
import tempfile
import zipfile
from pathlib import Path

import duckdb

from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.mimic import locate, published
from rankshift_assets.sources.mimic.files import load_table
from rankshift_assets.sources.mimic.schema import TABLES
from rankshift_assets.sources.starter import BUDGET, era_lines, quoted

REPLICATION = Path(__file__).with_name("replication.yaml.jinja")
PUBLISHED_GROUPS = [[str(year), str(year + 2)] for year in range(2008, 2021, 3)]
"""The first and last year of each anchor group of the release that the published study used."""


def may_be_a_release(path: Path) -> bool:
    """Return whether `rankshift init` should treat a path as MIMIC-IV, and report what the release lacks.

    That is so for a zip file with a `hosp` folder, and for any folder except one that holds Parquet files of other
    tables.
    """
    if not path.is_dir():
        if not (path.suffix == ".zip" and zipfile.is_zipfile(path)):
            return False
        with zipfile.ZipFile(path) as archive:
            return any("hosp/" in name for name in archive.namelist())
    tables = {f"{file.parent.name}/{file.name.partition('.')[0]}" for file in path.rglob("*")}
    return bool(tables & set(TABLES)) or not any(path.rglob("*.parquet"))


def _label_and_groups(path: Path) -> tuple[str, list[list[str]]]:
    """Return the label of the release at `path`, and the first and last year of each of its anchor groups, in order."""
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect() as connection:
        release = locate.find_release(path, Checksums(Path(scratch), up_to_bytes=0))
        load_table(connection, release, "hosp/patients")
        rows = connection.sql("SELECT DISTINCT anchor_year_group FROM patients ORDER BY ALL").fetchall()
    years_by_group = [re.findall(r"\d{4}", group or "") for (group,) in rows]
    return release.label, [years for years in years_by_group if len(years) == 2]


def _eras_of(groups: list[list[str]]) -> str:
    """Return the lines of a study file that divide a release's anchor groups into eras."""
    if len(groups) < 3:
        return "# This release has too few groups of years for three eras. Only `run --until features` will work.\n"
    *training, validation, test = groups
    spans = [(training[0][0], training[-1][1]), validation, test]
    comment = "# MIMIC-IV dates patients in groups of three years. The last two groups serve for validation and test."
    return f"{comment}\n{era_lines(spans)}"


def study_file(path: Path) -> str:
    """Return the text of the default study file for a release."""
    label, groups = _label_and_groups(path)
    return f"""\
# Found release {quoted(label)}.
name: mimic
source:
  kind: mimic-iv
  # The folder of one release of MIMIC-IV. If the folder holds several releases, the newest complete release is used.
  path: {quoted(path)}
  # MIMIC-IV shifts its dates, and says only in which three years each patient's anchor year lies. `anchor-year` keeps
  # only the stays in that year. `interval` keeps every stay whose possible years all lie in one era.
  era_rule: anchor-year
  # The other outcomes are icu_death, death_30d, long_stay and icu_readmission.
  outcome: hospital_death
  # The next two keys keep later information out of the predictors. Comorbidities come only from earlier admissions,
  # and a result counts only if it was entered into the record during the window.
  comorbidities: earlier-admissions
  require_stored: true
  # The predictors come from this many hours after admission to the ICU.
  window_hours: 24
  # Shorter ICU stays are left out.
  min_stay_hours: 30
  # To add an inclusion rule or a measured signal of your own, adapt these examples and delete the # before them.
  # include:
  #   Aged 65 or more: age >= 65
  # extra_signals:
  #   peep: {{table: chartevents, itemids: [220339], limits: [0, 40]}}
{_eras_of(groups)}{BUDGET}"""


def replication_file(path: Path, *, published_params: bool) -> str:
    """Return the text of a study file with the protocol of the published study of MIMIC-IV.

    With `published_params`, the file gives the hyperparameters that the study chose, so that nothing is tuned.
    """
    label, groups = _label_and_groups(path)
    return _replication(path, label, groups, published_params=published_params)


def protocol_file() -> str:
    """Return the text of the published study's file with its eras and hyperparameters, for no folder in particular."""
    return _replication(Path(), published.RELEASE, PUBLISHED_GROUPS, published_params=True)


def _replication(path: Path, label: str, groups: list[list[str]], *, published_params: bool) -> str:
    import jinja2

    template = jinja2.Template(REPLICATION.read_text(encoding="utf-8"), trim_blocks=True, keep_trailing_newline=True)
    return template.render(
        label=quoted(label),
        path=quoted(path),
        eras=_eras_of(groups).rstrip(),
        has_the_published_years=groups == PUBLISHED_GROUPS,
        published_params=published_params,
    )
