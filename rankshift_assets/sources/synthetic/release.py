"""Writes a synthetic release: MIMIC-IV's folders, tables and columns, a list of checksums and a marker."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
from isal import igzip

from rankshift_assets.engine.files import sha256
from rankshift_assets.engine.results import write_json
from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic import items
from rankshift_assets.sources.mimic.folders import LISTING
from rankshift_assets.sources.mimic.schema import SYNTHETIC_MARKER
from rankshift_assets.sources.synthetic.admissions import small_tables
from rankshift_assets.sources.synthetic.events import EventGenerator
from rankshift_assets.sources.synthetic.patients import Shift, draw_patients
from rankshift_assets.sources.synthetic.stays import draw_stays

GENERATOR = 2
"""The version of the generator. Raise it when a seed gives other patients than before, so that the demo redraws."""
PATIENTS_PER_BATCH = 1000
FILLER = {"chart": (40, 0), "lab": (10, 0)}
"""The numbers of chart and laboratory rows for each stay that a study ignores.

Each pair counts the rows of unused items, and the rows of used items after the prediction window.
"""
FULL_FILLER = {"chart": (5520, 860), "lab": (970, 1375)}
"""The numbers of ignored rows for each stay that make a release as dense as the real MIMIC-IV, for benchmarks.

With these, 65,366 patients give about the 433 million chart rows and 158 million laboratory rows of release 3.1. The
used items then have the same shares as in the open demo: 16% of chart rows and 60% of laboratory rows.
"""
_ICU_EVENT = "subject_id hadm_id stay_id caregiver_id"
COLUMNS = {
    "hosp/patients": "subject_id gender anchor_age anchor_year anchor_year_group dod",
    "hosp/admissions": "subject_id hadm_id admittime dischtime deathtime admission_type admit_provider_id"
    " admission_location discharge_location insurance language marital_status race edregtime edouttime"
    " hospital_expire_flag",
    "hosp/labevents": "labevent_id subject_id hadm_id specimen_id itemid order_provider_id charttime storetime value"
    " valuenum valueuom ref_range_lower ref_range_upper flag priority comments",
    "hosp/diagnoses_icd": "subject_id hadm_id seq_num icd_code icd_version",
    "hosp/services": "subject_id hadm_id transfertime prev_service curr_service",
    "hosp/d_labitems": "itemid label fluid category",
    "icu/icustays": "subject_id hadm_id stay_id first_careunit last_careunit intime outtime los",
    "icu/chartevents": f"{_ICU_EVENT} charttime storetime itemid value valuenum valueuom warning",
    "icu/outputevents": f"{_ICU_EVENT} charttime storetime itemid value valueuom",
    "icu/inputevents": f"{_ICU_EVENT} starttime endtime storetime itemid amount amountuom rate rateuom orderid"
    " linkorderid ordercategoryname secondaryordercategoryname ordercomponenttypedescription ordercategorydescription"
    " patientweight totalamount totalamountuom isopenbag continueinnextdept statusdescription originalamount"
    " originalrate",
    "icu/d_items": "itemid label abbreviation linksto category unitname param_type lownormalvalue highnormalvalue",
}
"""The columns of each MIMIC-IV table that is written, in the real files' order, separated by spaces."""


def _dictionaries() -> dict[str, pd.DataFrame]:
    """Return the rows of `d_labitems` and `d_items`, the tables that name the item ids."""
    labs = [{"itemid": lab.itemids[0], "label": lab.label, "fluid": "Blood"} for lab in items.LAB_ITEMS]
    charted = [
        {"itemid": itemid, "label": item.name, "linksto": "chartevents", "unitname": item.unit}
        for item in items.CHART_ITEMS
        for itemid in item.itemids
    ]
    return {"hosp/d_labitems": pd.DataFrame(labs), "icu/d_items": pd.DataFrame(charted)}


def _tables(
    count: int, seed: int, shift: Shift, filler: dict[str, tuple[int, int]], progress: Callable[[int], None]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield a table's name and some of its rows, for all tables, one batch of patients after another."""
    yield from _dictionaries().items()
    lab_rows = 0
    for first in range(0, count, PATIENTS_PER_BATCH):
        rng = np.random.default_rng([seed, first])
        course_rng = np.random.default_rng([seed, first, 1])
        patients = draw_patients(rng, min(PATIENTS_PER_BATCH, count - first), shift)
        stays = draw_stays(rng, patients, first)
        yield from small_tables(rng, course_rng, patients, stays).items()
        events = EventGenerator(rng, patients, stays)
        yield "icu/outputevents", events.outputevents()
        yield "icu/inputevents", events.inputevents()
        yield "icu/chartevents", events.chartevents(*filler["chart"])
        labs = events.labevents(*filler["lab"])
        yield "hosp/labevents", labs.assign(labevent_id=lab_rows + 1 + np.arange(len(labs)))
        lab_rows += len(labs)
        progress(len(stays))


def _in_file_order(table: str, rows: pd.DataFrame) -> pa.Table:
    """Return the rows with exactly the columns of the real table, in its order.

    Columns that were not drawn are empty.
    """
    columns = {name: pa.array(rows[name]) for name in rows if name in COLUMNS[table].split()}
    if "valuenum" in rows:
        number = pa.array(rows["valuenum"]).cast(pa.large_string())
        columns["value"] = pa.compute.coalesce(columns["value"], number) if "value" in rows else number
    for name, column in columns.items():
        if pa.types.is_timestamp(column.type):
            columns[name] = column.cast(pa.timestamp("s"))
    return pa.table({name: columns.get(name, pa.nulls(len(rows))) for name in COLUMNS[table].split()})


def write_release(
    folder: Path,
    patients: int,
    *,
    seed: int = 0,
    label: str = "synthetic",
    shift: Shift = "concept",
    full_density: bool = False,
    progress: Callable[[int], None] = lambda done: None,
) -> None:
    """Write a synthetic release of MIMIC-IV with this many patients into `folder`, replacing any earlier synthetic one.

    `shift` says how later patients differ from earlier ones. `full_density` adds unused rows until the files are as
    dense as the real ones. `progress` is called with the number of patients in each finished batch.
    """
    is_occupied = folder.exists() and (folder.is_file() or any(folder.iterdir()))
    if is_occupied and not (folder / SYNTHETIC_MARKER).exists():
        raise InputError(f"{folder} holds something other than a synthetic release. Choose a new or empty folder.")
    for module in ("hosp", "icu"):
        (folder / module).mkdir(parents=True, exist_ok=True)
    settings = {"patients": patients, "seed": seed, "shift": shift, "generator": GENERATOR}
    write_json(folder / SYNTHETIC_MARKER, {"format": 1, "release": label, **settings})
    # Write to .part files and rename them last, so that a study sees a half-written release as still downloading.
    drafts = {table: folder / f"{table}.csv.gz.part" for table in COLUMNS}
    with ExitStack() as stack:
        raw = {table: stack.enter_context(path.open("wb")) for table, path in drafts.items()}
        files = {table: stack.enter_context(igzip.IGzipFile("", "wb", 1, file, mtime=0)) for table, file in raw.items()}
        for table, file in files.items():
            file.write(",".join(COLUMNS[table].split()).encode() + b"\n")
        for table, rows in _tables(patients, seed, shift, FULL_FILLER if full_density else FILLER, progress):
            text = pa.BufferOutputStream()
            pyarrow.csv.write_csv(_in_file_order(table, rows), text, pyarrow.csv.WriteOptions(include_header=False))
            files[table].write(text.getvalue())
    (folder / LISTING).write_text("".join(f"{sha256(path)} {table}.csv.gz\n" for table, path in drafts.items()))
    for path in drafts.values():
        path.replace(path.with_suffix(""))
