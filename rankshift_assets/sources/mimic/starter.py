"""A commented study file for a folder of MIMIC-IV."""

import re
import tempfile
from pathlib import Path

import duckdb

from rankshift_assets.sources.mimic import locate
from rankshift_assets.sources.mimic.files import load_table
from rankshift_assets.sources.release import Checksums
from rankshift_assets.sources.starter import BUDGET, era_lines, quoted


def study_file(path: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect() as connection:
        release = locate.find_release(path, Checksums(Path(scratch), up_to_bytes=0))
        load_table(connection, release, "hosp/patients")
        found = connection.sql("SELECT DISTINCT anchor_year_group FROM patients ORDER BY ALL").fetchall()
    groups = [years for (group,) in found if len(years := re.findall(r"\d{4}", group or "")) == 2]
    eras = "# This release has fewer than three anchor groups, so it can only be run with --until features.\n"
    if len(groups) >= 3:
        eras = "# The last two anchor groups validate and test.\n"
        eras += era_lines([(groups[0][0], groups[-3][1]), *groups[-2:]])
    return f"""\
# Found release {quoted(release.label)}.
name: mimic
source:
  kind: mimic-iv
  # A release, or a folder of releases, of which the newest complete one is used.
  path: {quoted(path)}
  # anchor-year keeps the stays of a patient's anchor year; interval keeps all whose possible years lie in one era.
  era_rule: anchor-year
  # this-admission uses codes assigned at discharge. earlier-admissions and none cannot leak the outcome.
  comorbidities: this-admission
  window_hours: 24
  min_stay_hours: 30
{eras}{BUDGET}"""
