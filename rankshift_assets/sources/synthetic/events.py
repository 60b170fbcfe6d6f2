"""Draws the synthetic patients' chart rows, laboratory results, urine output and infusions, with realistic faults."""

import numpy as np
import pandas as pd
from scipy.special import expit

from rankshift_assets.sources.mimic import items
from rankshift_assets.sources.synthetic.patients import Patients
from rankshift_assets.sources.synthetic.stays import hours

CHARTED_HOURS = 30
DIRTY_SHARE = 0.002
"""The share of the values that are replaced by an impossible number, as happens in real records."""
PHYSIOLOGY = {
    "heart_rate": (85, "circulation", 0.13),
    "systolic_pressure": (118, "circulation", -0.1),
    "diastolic_pressure": (63, "circulation", -0.1),
    "mean_pressure": (78, "circulation", -0.1),
    "respiratory_rate": (19, "lungs", 0.17),
    "spo2": (96, "lungs", -0.015),
    "temperature": (37, "inflammation", 0.012),
    "glucose_chart": (135, "inflammation", 0.2),
    "sodium": (139, "salt", 0.03),
    "potassium": (4.2, "kidneys", 0.09),
    "chloride": (104, "salt", 0.04),
    "bicarbonate": (23, "kidneys", -0.13),
    "anion_gap": (14, "circulation", 0.18),
    "urea_nitrogen": (21, "kidneys", 0.5),
    "creatinine": (1.1, "kidneys", 0.45),
    "glucose_lab": (132, "inflammation", 0.2),
    "calcium_total": (8.4, "inflammation", -0.05),
    "magnesium": (2, "kidneys", 0.1),
    "phosphate": (3.6, "kidneys", 0.22),
    "albumin": (3.2, "liver", -0.13),
    "alt": (35, "liver", 0.8),
    "ast": (48, "liver", 0.8),
    "alkaline_phosphatase": (88, "liver", 0.35),
    "bilirubin": (0.8, "liver", 0.75),
    "ldh": (290, "liver", 0.4),
    "creatine_kinase": (190, "circulation", 0.8),
    "troponin_t": (0.09, "circulation", 0.8),
    "white_cells": (11, "inflammation", 0.35),
    "haemoglobin": (10.6, "blood", -0.14),
    "haematocrit": (32, "blood", -0.14),
    "platelets": (190, "blood", -0.35),
    "rdw": (14.8, "blood", 0.09),
    "mcv": (91, "liver", 0.04),
    "inr": (1.35, "liver", 0.17),
    "pt": (14.8, "liver", 0.17),
    "ptt": (34, "liver", 0.22),
    "fibrinogen": (280, "inflammation", 0.3),
    "ph": (7.37, "lungs", -0.007),
    "po2": (115, "lungs", -0.3),
    "pco2": (41, "lungs", 0.15),
    "base_excess": (20, "circulation", -0.13),
    "lactate": (1.8, "circulation", 0.42),
    "calcium_ionised": (1.13, "inflammation", -0.04),
}
"""For each signal: its typical value, the organ system that drives it, and the size of that effect.

The size is the change in the log of the value for one standard deviation of the system's dysfunction.
"""
_GASES = ("ph", "po2", "pco2", "base_excess", "lactate", "calcium_ionised")
_LIVER = ("albumin", "alt", "ast", "alkaline_phosphatase", "bilirubin", "ldh")
_CLOTTING = ("inr", "pt", "ptt", "fibrinogen")
_HEART = ("creatine_kinase", "troponin_t")
_ROUTINE = tuple(lab.name for lab in items.LABS if lab.name not in (*_GASES, *_LIVER, *_CLOTTING, *_HEART))
PANELS = ((_ROUTINE, 2.8), (_GASES, 1.6), (_LIVER, 0.9), (_CLOTTING, 1.2), (_HEART, 0.5))
"""The laboratory tests that are ordered together, with the mean number of orders in a stay of average severity."""
GCS_WORDS = {
    "gcs_eye": ("None", "To Pain", "To Speech", "Spontaneously"),
    "gcs_verbal": ("No Response", "Incomprehensible sounds", "Inappropriate Words", "Confused", "Oriented"),
    "gcs_motor": (
        "No response",
        "Abnormal extension",
        "Abnormal Flexion",
        "Flex-withdraws",
        "Localizes Pain",
        "Obeys Commands",
    ),
}
"""The words in which each part of the Glasgow Coma Scale is charted, from the lowest score to the highest."""
UNWANTED_CHART = (220046, 220047, 223751, 223752, 224641)
"""The ids of real chart items that no study reads by default. Their rows give the scan something to filter out."""
UNWANTED_LAB = (51279, 51248, 51249, 50947)
UNWANTED_INPUT = 225158


def _decimals(typical: float) -> int:
    """Return the number of decimals to which a signal with this typical value is recorded."""
    if typical >= 50:
        return 0
    return 1 if typical >= 10 else 2


class EventGenerator:
    """Draws MIMIC-IV's event tables for a batch of patients.

    Rows are first drawn with a patient's index and an hour of the stay, and then given the stay's ids and clock times.
    """

    def __init__(self, rng: np.random.Generator, patients: Patients, stays: pd.DataFrame) -> None:
        self.rng = rng
        self.patients = patients
        self.stays = stays
        self.count = len(stays)
        self.intubated = rng.random(self.count) < expit(-1 + patients.organs["lungs"] + 0.5 * patients.organs["brain"])

    def _rounds(self, every: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the patient and the hour of observations made about `every` so many hours, with 8% skipped."""
        scheduled_hours = np.arange(0, CHARTED_HOURS, every)
        patient = np.repeat(np.arange(self.count), len(scheduled_hours))
        hour = np.tile(scheduled_hours, self.count)
        is_charted = self.rng.random(len(patient)) < 0.92
        return patient[is_charted], hour[is_charted] + self.rng.random(is_charted.sum())

    def _state(self, organ: str, patient: np.ndarray, hour: np.ndarray) -> np.ndarray:
        """Return an organ system's dysfunction, with noise, for each pair of a patient's index and an hour."""
        state = self.patients.organs[organ][patient]
        if organ in ("circulation", "lungs"):
            # The trend is centred on hour 12, so that the mean of the first day does not reveal it.
            state = state + self.patients.trend[patient] * (hour - 12) / 14
        return state + self.rng.normal(0, 0.6, len(patient))

    def _values(self, name: str, patient: np.ndarray, hour: np.ndarray) -> np.ndarray:
        """Return a signal's recorded value for each pair of a patient's index and an hour. A few are impossible."""
        typical, organ, slope = PHYSIOLOGY[name]
        personal_offset = self.rng.normal(0, 0.6, self.count)[patient]
        value = typical * np.exp(slope * (self._state(organ, patient, hour) + personal_offset))
        if name == "spo2":
            value = np.minimum(value, 100)
        elif name == "base_excess":
            value = value - typical
        value = value.round(_decimals(typical))
        is_dirty = self.rng.random(len(patient)) < DIRTY_SHARE
        return np.where(is_dirty, self.rng.choice([-999, 999_999], len(patient)), value)

    def _rows(
        self, patient: np.ndarray, hour: np.ndarray, itemid: object, number: object = np.nan, **others: object
    ) -> pd.DataFrame:
        return pd.DataFrame({"patient": patient, "hour": hour, "itemid": itemid, "valuenum": number, **others})

    def _table(self, parts: list[pd.DataFrame], delay_hours: float, early_hours: float = 0.05) -> pd.DataFrame:
        """Combine drawn rows into an event table, sorted by patient and time, with the stays' ids and clock times.

        Each row's storetime follows its charttime by a random delay with the mean `delay_hours`, less `early_hours`. So
        some rows are stored a little early, as in the real files.
        """
        rows = pd.concat(parts)
        by_patient_and_hour = np.argsort((1000 * rows["patient"] + rows["hour"]).to_numpy(), kind="stable")
        rows = rows.iloc[by_patient_and_hour].reset_index(drop=True)
        stay = self.stays[["subject_id", "hadm_id", "stay_id", "intime"]].iloc[rows["patient"]].reset_index(drop=True)
        charttime = stay["intime"] + hours(rows["hour"].to_numpy())
        storetime = charttime + hours(self.rng.exponential(delay_hours, len(rows)) - early_hours)
        return pd.concat([stay, rows], axis=1).assign(charttime=charttime, storetime=storetime)

    def _vitals(self) -> list[pd.DataFrame]:
        parts = []
        for item in items.VITALS:
            if item.name not in PHYSIOLOGY:
                continue
            patient, hour = self._rounds({"temperature": 4, "glucose_chart": 6}.get(item.name, 1))
            value = self._values(item.name, patient, hour)
            itemid = self.rng.choice(item.itemids, self.count)[patient]
            if item.name == "temperature":
                # Now and then a Fahrenheit reading lands in the Celsius item.
                fahrenheit = (itemid == item.itemids[0]) | (self.rng.random(len(patient)) < 0.02)
                value = np.where(fahrenheit, (value * 1.8 + 32).round(1), value)
            parts.append(self._rows(patient, hour, itemid, value, valueuom=item.unit))
        return parts

    def _coma_scale(self) -> list[pd.DataFrame]:
        patient, hour = self._rounds(4)
        parts = []
        for name, words in GCS_WORDS.items():
            loss = np.clip(self._state("brain", patient, hour) * len(words) / 3.5, 0, len(words) - 1).astype(int)
            tube = self.intubated[patient] & (name == "gcs_verbal")
            word = np.where(tube, items.INTUBATED_VERBAL, np.array(words)[-1 - loss])
            score = np.where(tube, 1, len(words) - loss)
            parts.append(self._rows(patient, hour, items.BY_NAME[name].itemids[0], score, value=word))
        return parts

    def _breathing_and_weight(self) -> list[pd.DataFrame]:
        itemid = {name: item.itemids[0] for name, item in items.BY_NAME.items()}
        patient, hour = self._rounds(3)
        tube = self.intubated[patient]
        fio2_percent = np.clip(45 + 10 * self._state("lungs", patient, hour), 21, 100).round(-1)
        # A tenth of the FiO2 readings are charted as a fraction, not as a percentage.
        fio2 = fio2_percent / self.rng.choice([1, 100], len(patient), p=[0.9, 0.1])
        everyone = np.arange(self.count)
        before = np.full(self.count, -0.5)
        kilograms = self.rng.lognormal(np.log(79), 0.22, self.count)
        in_pounds = self.rng.random(self.count) < 0.1
        return [
            self._rows(patient, hour, itemid["oxygen_device"], value=np.where(tube, items.TUBE, "Nasal cannula")),
            self._rows(patient, hour, itemid["ventilator_mode"], value="CMV/ASSIST/AutoFlow")[tube],
            self._rows(patient, hour, itemid["fio2_chart"], fio2)[tube],
            self._rows(everyone, before, itemid["admission_weight"], kilograms.round(1), valueuom="kg")[~in_pounds],
            self._rows(everyone, before, itemid["admission_weight_lb"], (kilograms * 2.2046).round(1)),
        ]

    def _unwanted(self, itemids: tuple[int, ...], per_stay: float) -> pd.DataFrame:
        """Return about `per_stay` rows for each stay, with random values of the given items.

        The rows are only filler.
        """
        count = int(per_stay * self.count)
        patient = self.rng.integers(self.count, size=count)
        hour = self.rng.uniform(0, CHARTED_HOURS, count)
        return self._rows(
            patient, hour, self.rng.choice(itemids, count), self.rng.integers(1, 160, count).astype(float)
        )

    def _later(self, known: tuple[items.Item, ...], per_stay: float) -> pd.DataFrame:
        """Return about `per_stay` readings of the `known` items for each stay, all timed after the prediction window.

        Each has its item's typical value. The rows only give the files a realistic size.
        """
        usual = {item.itemids[0]: PHYSIOLOGY[item.name][0] for item in known if item.name in PHYSIOLOGY}
        rows = self._unwanted(tuple(usual), per_stay)
        return rows.assign(hour=CHARTED_HOURS + 3 * rows["hour"], valuenum=rows["itemid"].map(usual).astype(float))

    def chartevents(self, unwanted: float, later: float) -> pd.DataFrame:
        """Return the table `chartevents`.

        As filler, each stay gets about `unwanted` rows of unused items, and about `later` rows after the prediction
        window.
        """
        parts = [
            *self._vitals(),
            *self._coma_scale(),
            *self._breathing_and_weight(),
            self._unwanted(UNWANTED_CHART, unwanted),
            self._later(items.VITALS, later),
        ]
        return self._table(parts, 0.3).assign(warning=0)

    def labevents(self, unwanted: float, later: float) -> pd.DataFrame:
        """Return the table `labevents`.

        As filler, each stay gets about `unwanted` rows of unused items, and about `later` rows after the prediction
        window.
        """
        parts = [self._unwanted(UNWANTED_LAB, unwanted).assign(draw=0), self._later(items.LABS, later).assign(draw=0)]
        for panel, (names, draws) in enumerate(PANELS, 1):
            # Sicker patients are tested more often, so the fact that a test was ordered predicts the outcome.
            patient = np.repeat(np.arange(self.count), self.rng.poisson(draws * np.exp(0.45 * self.patients.severity)))
            hour = self.rng.uniform(-3, CHARTED_HOURS, len(patient))
            draw = 100 * panel + pd.Series(patient).groupby(patient).cumcount().to_numpy()
            for name in names:
                lab = items.BY_NAME[name]
                values = self._values(name, patient, hour)
                parts.append(self._rows(patient, hour, lab.itemids[0], values, valueuom=lab.unit, draw=draw))
            if names is _GASES:
                kind = self.rng.choice(["ART.", "VEN."], len(patient), p=[0.75, 0.25])
                parts.append(self._rows(patient, hour, items.BY_NAME["specimen"].itemids[0], value=kind, draw=draw))
        rows = self._table(parts, 1.0, early_hours=0)
        chance = self.rng.random(len(rows))
        is_troponin = rows["itemid"] == items.BY_NAME["troponin_t"].itemids[0]
        failed = is_troponin & (chance < 0.1)
        # As in the real files, a result at the limit of detection has no number, and is given only in the comment.
        below = is_troponin & ~failed & (rows["valuenum"] == 0.01)
        comments = pd.Series('Checked twice, "as requested".\nSee ___.', rows.index).where(chance > 0.999)
        return rows.assign(
            specimen_id=rows["subject_id"] * 1000 + rows["draw"],
            hadm_id=rows["hadm_id"].astype("Int64").mask(chance > 0.95),
            value=rows["value"].mask(rows["value"].isna() & (chance > 0.98), "___"),
            valuenum=rows["valuenum"].mask(below | failed),
            priority="STAT",
            comments=comments.mask(failed, "UNABLE TO REPORT.").mask(below, "<0.01.  Over 0.10 ng/mL is abnormal."),
        )

    def outputevents(self) -> pd.DataFrame:
        patient, hour = self._rounds(3)
        volume = (190 * np.exp(-0.6 * self._state("kidneys", patient, hour))).round()
        itemid = np.where(self.rng.random(len(patient)) < 0.005, items.IRRIGANT_IN, items.URINE[2])
        return self._table([self._rows(patient, hour, itemid, volume, valueuom="ml")], 0.3)

    def inputevents(self) -> pd.DataFrame:
        everyone = np.arange(self.count)
        start = self.rng.uniform(0, 20, self.count)
        shocked = self._state("circulation", everyone, start) > 0.9
        rate = self.rng.lognormal(np.log(0.1), 0.7, self.count).round(3)
        fluids = self._rows(everyone, start, UNWANTED_INPUT, rate=100.0, rateuom="mL/hour")
        drugs = self._rows(everyone, start, next(iter(items.DRUGS)), rate=rate, rateuom="mcg/kg/min")[shocked]
        # As in the real files, many stays of the latest three years have no inputs on record.
        recorded = (self.patients.group < len(items.ANCHOR_GROUPS) - 1) | (self.rng.random(self.count) < 0.5)
        rows = self._table([fluids, drugs], 0.3)
        rows = rows.assign(starttime=rows["charttime"], endtime=rows["charttime"] + hours(5), patientweight=80)
        return rows[recorded[rows["patient"]]]
