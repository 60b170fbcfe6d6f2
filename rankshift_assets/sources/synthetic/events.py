"""What is charted, drawn and infused for the synthetic patients, dirty values included."""

import numpy as np
import pandas as pd
from scipy.special import expit

from rankshift_assets.sources.mimic import items
from rankshift_assets.sources.synthetic.patients import Patients
from rankshift_assets.sources.synthetic.stays import hours

CHARTED_HOURS = 30
DIRTY_SHARE = 0.002
# signal: (typical value, organ, change in the log of the value for one standard deviation of the organ)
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
# Tests that are drawn together: (names, draws in a stay of average severity)
_GASES = ("ph", "po2", "pco2", "base_excess", "lactate", "calcium_ionised")
_LIVER = ("albumin", "alt", "ast", "alkaline_phosphatase", "bilirubin", "ldh")
_CLOTTING = ("inr", "pt", "ptt", "fibrinogen")
_HEART = ("creatine_kinase", "troponin_t")
_ROUTINE = tuple(lab.name for lab in items.LABS if lab.name not in (*_GASES, *_LIVER, *_CLOTTING, *_HEART))
PANELS = ((_ROUTINE, 2.8), (_GASES, 1.6), (_LIVER, 0.9), (_CLOTTING, 1.2), (_HEART, 0.5))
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
# Real items that the study does not use.
UNWANTED_CHART = (220046, 220047, 223751, 223752, 224641)
UNWANTED_LAB = (51279, 51248, 51249, 50947)
UNWANTED_INPUT = 225158


class EventGenerator:
    """Draws the event tables: rows as (patient, hour) pairs, which then get their stay's identifiers and clock."""

    def __init__(self, rng: np.random.Generator, patients: Patients, stays: pd.DataFrame) -> None:
        self.rng = rng
        self.patients = patients
        self.stays = stays
        self.count = len(stays)
        self.intubated = rng.random(self.count) < expit(-1 + patients.organs["lungs"] + 0.5 * patients.organs["brain"])

    def _rounds(self, every: float) -> tuple[np.ndarray, np.ndarray]:
        who, hour = (
            grid.ravel()
            for grid in np.meshgrid(np.arange(self.count), np.arange(0, CHARTED_HOURS, every), indexing="ij")
        )
        made = self.rng.random(len(who)) < 0.92
        return who[made], hour[made] + self.rng.random(made.sum())

    def _state(self, organ: str, who: np.ndarray, hour: np.ndarray) -> np.ndarray:
        # The trend is centred on hour 12, so a day's mean does not show it.
        moving = self.patients.trend[who] * (hour - 12) / 14 * (organ in ("circulation", "lungs"))
        return self.patients.organs[organ][who] + moving + self.rng.normal(0, 0.6, len(who))

    def _values(self, name: str, who: np.ndarray, hour: np.ndarray) -> np.ndarray:
        typical, organ, slope = PHYSIOLOGY[name]
        own = self.rng.normal(0, 0.6, self.count)[who]
        value = typical * np.exp(slope * (self._state(organ, who, hour) + own))
        value = {"spo2": np.minimum(value, 100), "base_excess": value - typical}.get(name, value)
        value = value.round(0 if typical >= 50 else 1 if typical >= 10 else 2)
        return np.where(self.rng.random(len(who)) < DIRTY_SHARE, self.rng.choice([-999, 999_999], len(who)), value)

    def _rows(
        self, who: np.ndarray, hour: np.ndarray, itemid: object, number: object = np.nan, **others: object
    ) -> pd.DataFrame:
        return pd.DataFrame({"who": who, "hour": hour, "itemid": itemid, "valuenum": number, **others})

    def _table(self, parts: list[pd.DataFrame], delay_hours: float, early_hours: float = 0.05) -> pd.DataFrame:
        """Join rows into a table. Each is stored after a random delay or, as in the real files, a little early."""
        rows = pd.concat(parts)
        rows = rows.iloc[np.argsort((1000 * rows["who"] + rows["hour"]).to_numpy(), kind="stable")].reset_index(
            drop=True
        )
        stay = self.stays[["subject_id", "hadm_id", "stay_id", "intime"]].iloc[rows["who"]].reset_index(drop=True)
        charttime = stay["intime"] + hours(rows["hour"].to_numpy())
        storetime = charttime + hours(self.rng.exponential(delay_hours, len(rows)) - early_hours)
        return pd.concat([stay, rows], axis=1).assign(charttime=charttime, storetime=storetime)

    def _vitals(self) -> list[pd.DataFrame]:
        parts = []
        for item in (item for item in items.VITALS if item.name in PHYSIOLOGY):
            who, hour = self._rounds({"temperature": 4, "glucose_chart": 6}.get(item.name, 1))
            value = self._values(item.name, who, hour)
            itemid = self.rng.choice(item.itemids, self.count)[who]
            if item.name == "temperature":
                # Now and then a Fahrenheit reading lands in the Celsius item.
                fahrenheit = (itemid == item.itemids[0]) | (self.rng.random(len(who)) < 0.02)
                value = np.where(fahrenheit, (value * 1.8 + 32).round(1), value)
            parts.append(self._rows(who, hour, itemid, value, valueuom=item.unit))
        return parts

    def _coma_scale(self) -> list[pd.DataFrame]:
        who, hour = self._rounds(4)
        parts = []
        for name, words in GCS_WORDS.items():
            loss = np.clip(self._state("brain", who, hour) * len(words) / 3.5, 0, len(words) - 1).astype(int)
            tube = self.intubated[who] & (name == "gcs_verbal")
            word = np.where(tube, items.INTUBATED_VERBAL, np.array(words)[-1 - loss])
            parts.append(
                self._rows(who, hour, items.BY_NAME[name].itemids[0], np.where(tube, 1, len(words) - loss), value=word)
            )
        return parts

    def _breathing_and_weight(self) -> list[pd.DataFrame]:
        itemid = {name: item.itemids[0] for name, item in items.BY_NAME.items()}
        who, hour = self._rounds(3)
        tube = self.intubated[who]
        fio2 = np.clip(45 + 10 * self._state("lungs", who, hour), 21, 100).round(-1) / self.rng.choice(
            [1, 100], len(who), p=[0.9, 0.1]
        )
        everyone = np.arange(self.count)
        before = np.full(self.count, -0.5)
        kilograms = self.rng.lognormal(np.log(79), 0.22, self.count)
        in_pounds = self.rng.random(self.count) < 0.1
        return [
            self._rows(who, hour, itemid["oxygen_device"], value=np.where(tube, items.TUBE, "Nasal cannula")),
            self._rows(who, hour, itemid["ventilator_mode"], value="CMV/ASSIST/AutoFlow")[tube],
            self._rows(who, hour, itemid["fio2_chart"], fio2)[tube],
            self._rows(everyone, before, itemid["admission_weight"], kilograms.round(1), valueuom="kg")[~in_pounds],
            self._rows(everyone, before, itemid["admission_weight_lb"], (kilograms * 2.2046).round(1)),
        ]

    def _unwanted(self, itemids: tuple[int, ...], per_stay: float) -> pd.DataFrame:
        count = int(per_stay * self.count)
        who = self.rng.integers(self.count, size=count)
        hour = self.rng.uniform(0, CHARTED_HOURS, count)
        return self._rows(who, hour, self.rng.choice(itemids, count), self.rng.integers(1, 160, count).astype(float))

    def _later(self, known: tuple[items.Item, ...], per_stay: float) -> pd.DataFrame:
        """Return rows of wanted items after the charted hours. They say nothing about the patient."""
        usual = {item.itemids[0]: PHYSIOLOGY[item.name][0] for item in known if item.name in PHYSIOLOGY}
        rows = self._unwanted(tuple(usual), per_stay)
        return rows.assign(hour=CHARTED_HOURS + 3 * rows["hour"], valuenum=rows["itemid"].map(usual).astype(float))

    def chartevents(self, unwanted: float, later: float) -> pd.DataFrame:
        parts = [
            *self._vitals(),
            *self._coma_scale(),
            *self._breathing_and_weight(),
            self._unwanted(UNWANTED_CHART, unwanted),
            self._later(items.VITALS, later),
        ]
        return self._table(parts, 0.3).assign(warning=0)

    def labevents(self, unwanted: float, later: float) -> pd.DataFrame:
        parts = [self._unwanted(UNWANTED_LAB, unwanted).assign(draw=0), self._later(items.LABS, later).assign(draw=0)]
        for panel, (names, draws) in enumerate(PANELS, 1):
            # The sick are tested more often, so the mere order of a test says something.
            who = np.repeat(np.arange(self.count), self.rng.poisson(draws * np.exp(0.45 * self.patients.severity)))
            hour = self.rng.uniform(-3, CHARTED_HOURS, len(who))
            draw = 100 * panel + pd.Series(who).groupby(who).cumcount().to_numpy()
            for lab in (items.BY_NAME[name] for name in names):
                parts.append(
                    self._rows(
                        who, hour, lab.itemids[0], self._values(lab.name, who, hour), valueuom=lab.unit, draw=draw
                    )
                )
            if names is _GASES:
                kind = self.rng.choice(["ART.", "VEN."], len(who), p=[0.75, 0.25])
                parts.append(self._rows(who, hour, items.BY_NAME["specimen"].itemids[0], value=kind, draw=draw))
        rows = self._table(parts, 1.0, early_hours=0)
        chance = self.rng.random(len(rows))
        is_troponin = rows["itemid"] == items.BY_NAME["troponin_t"].itemids[0]
        failed = is_troponin & (chance < 0.1)
        # As in the real files, a result at the limit of detection stands in the comment alone.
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
        who, hour = self._rounds(3)
        volume = (190 * np.exp(-0.6 * self._state("kidneys", who, hour))).round()
        itemid = np.where(self.rng.random(len(who)) < 0.005, items.IRRIGANT_IN, items.URINE[2])
        return self._table([self._rows(who, hour, itemid, volume, valueuom="ml")], 0.3)

    def inputevents(self) -> pd.DataFrame:
        everyone = np.arange(self.count)
        start = self.rng.uniform(0, 20, self.count)
        shocked = self._state("circulation", everyone, start) > 0.9
        rate = self.rng.lognormal(np.log(0.1), 0.7, self.count).round(3)
        fluids = self._rows(everyone, start, UNWANTED_INPUT, rate=100.0, rateuom="mL/hour")
        drugs = self._rows(everyone, start, next(iter(items.DRUGS)), rate=rate, rateuom="mcg/kg/min")[shocked]
        # As in the real files, many stays of the last group have no row at all.
        recorded = (self.patients.group < len(items.ANCHOR_GROUPS) - 1) | (self.rng.random(self.count) < 0.5)
        rows = self._table([fluids, drugs], 0.3)
        return rows.assign(starttime=rows["charttime"], endtime=rows["charttime"] + hours(5), patientweight=80)[
            recorded[rows["who"]]
        ]
