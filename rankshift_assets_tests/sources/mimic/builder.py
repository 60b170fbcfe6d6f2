"""A MIMIC-IV release of a few invented patients, written row by row."""

import pandas as pd

from rankshift_assets.sources.mimic import items
from rankshift_assets.sources.synthetic.release import COLUMNS
from rankshift_assets_tests.helpers import Local, write_study

SALINE = 225158


class Builder:
    """Patient n has admission 100 + n and stay 200 + n. Times are hours from the stay's `intime`."""

    def __init__(self, folder):
        self.folder = folder
        self.intime = {}
        self.rows = {table: [] for table in COLUMNS}
        self.rows["hosp/d_labitems"] = [{"itemid": lab.itemids[0], "label": lab.label} for lab in items.LAB_ITEMS]

    def at(self, n, hour):
        return None if hour is None else f"{(self.intime[n] + pd.Timedelta(hours=hour)).round('s')}"

    def admit(self, n, extra=0, begins=-2, ends=200, in_icu=(0, 72), died_at=None, service="MED", **columns):
        ids = {"subject_id": n, "hadm_id": 100 + n + extra}
        times = {"admittime": self.at(n, begins), "dischtime": self.at(n, ends), "deathtime": self.at(n, died_at)}
        usual = {"hospital_expire_flag": int(died_at is not None), "admission_type": "EW EMER.", "race": "WHITE"}
        self.rows["hosp/admissions"].append(ids | times | usual | columns)
        self.rows["hosp/services"].append(ids | {"transfertime": self.at(n, begins), "curr_service": service})
        if in_icu:
            stay = {"stay_id": 200 + n + extra, "intime": self.at(n, in_icu[0]), "outtime": self.at(n, in_icu[1])}
            self.rows["icu/icustays"].append(ids | stay | {"first_careunit": "MICU"})

    def patient(self, n, group="2008 - 2010", intime="2150-03-01 10:00", age=60, dod=None, **admission):
        self.intime[n] = pd.Timestamp(intime)
        anchor = {"anchor_age": age, "anchor_year": 2150, "anchor_year_group": group}
        self.rows["hosp/patients"].append({"subject_id": n, "gender": "F", "dod": dod} | anchor)
        self.admit(n, **admission)
        return self

    def event(self, table, n, itemid, hour, number=None, stored=None, **columns):
        itemid = items.BY_NAME[itemid].itemids[0] if isinstance(itemid, str) else itemid
        times = {"charttime": self.at(n, hour), "storetime": self.at(n, hour if stored is None else stored)}
        values = {"itemid": itemid, "value": number, "valuenum": number, "specimen_id": 1}
        self.rows[table].append({"subject_id": n, "stay_id": 200 + n} | times | values | columns)
        return self

    def chart(self, *what, **columns):
        return self.event("icu/chartevents", *what, **columns)

    def lab(self, *what, **columns):
        return self.event("hosp/labevents", *what, **columns)

    def drug(self, n, itemid, rate, unit="mcg/kg/min", weight=80):
        times = {"starttime": self.at(n, 1), "endtime": self.at(n, 5)}
        return self.event("icu/inputevents", n, itemid, 1, rate=rate, rateuom=unit, patientweight=weight, **times)

    def code(self, n, version, code, extra=0):
        row = {"subject_id": n, "hadm_id": 100 + n + extra, "icd_code": code, "icd_version": version}
        self.rows["hosp/diagnoses_icd"].append(row)
        return self

    def _padded(self):
        """The rows, and others that give no predictor and no points: a release with an empty table is refused."""
        own = self.rows
        self.rows = {table: list(rows) for table, rows in self.rows.items()}
        for n in self.intime:
            self.chart(n, "oxygen_device", 0, value="Standby").lab(n, "specimen", 0, value="VEN.", specimen_id=0)
            self.event("icu/outputevents", n, items.URINE[0], 0).code(n, 10, "I10")
            if not own["icu/inputevents"]:
                self.event("icu/inputevents", n, SALINE, 0, starttime=self.at(n, 0))
        padded = self.rows
        self.rows = own
        return padded

    def write(self, change=lambda table, frame: frame, **options):
        for table, rows in self._padded().items():
            path = self.folder / "release" / f"{table}.csv.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            frame = pd.DataFrame(rows, columns=COLUMNS[table].split(), dtype=object)
            change(table, frame).to_csv(path, index=False, **options)
        return self

    def open(self, **source):
        return Local(write_study(self.folder, source={"kind": "mimic-iv", "path": "release"} | source, algorithms=None))

    def run(self, **source):
        return self.write().open(**source)


def cohort(local):
    return local.make("cohort").frame("cohort").set_index("patient_id")


def removed(local):
    """The rules that removed any stay, in their order, with the counts."""
    left = pd.read_csv(local.make("cohort").path / "attrition.csv").set_index("step")["cases"]
    return [(step, count) for step, count in (-left.diff()).items() if count > 0]


def score_parts(local):
    return local.make("reference_scores").frame("reference_score_parts").set_index("case_id")
