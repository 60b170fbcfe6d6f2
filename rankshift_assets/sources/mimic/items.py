"""The MIMIC-IV items that a study reads, with their units and plausible limits.

The SQL, the synthetic release and the manual's tables are all built from these lists.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from rankshift_assets.sources.interface import Signal

ANCHOR_GROUPS = ((2008, 2010), (2011, 2013), (2014, 2016), (2017, 2019), (2020, 2022))
"""The ranges of three years within which MIMIC-IV places each patient's anchor year."""
PLANNED_ADMISSIONS = ("ELECTIVE", "SURGICAL SAME DAY ADMISSION")


@dataclass(frozen=True)
class Scale:
    """A range of plausible recorded values, and their conversion to the item's unit: (value - offset) * factor.

    `ends` says whether the limits are included, in interval notation such as "[]" or "(]".
    """

    low: float
    high: float
    ends: str = "[]"
    offset: float = 0.0
    factor: float = 1.0


@dataclass(frozen=True)
class Item:
    """One measured quantity, with the MIMIC-IV item ids that record it.

    If it has several scales, such as Celsius and Fahrenheit, a value is converted by the scale whose range holds it.
    """

    name: str
    itemids: tuple[int, ...]
    unit: str
    scales: tuple[Scale, ...]
    label: str = ""
    """A laboratory test's name in `d_labitems`, by which the release's item ids are verified."""


def itemids_of(wanted: Iterable[Item]) -> list[int]:
    return [itemid for item in wanted for itemid in item.itemids]


def _vital(name: str, itemids: tuple[int, ...], unit: str, *scales: Scale) -> Item:
    return Item(name, itemids, unit, scales)


def _lab(name: str, itemid: int, label: str, low: float, high: float, unit: str) -> Item:
    return Item(name, (itemid,), unit, (Scale(low, high),), label)


VITALS = (
    _vital("heart_rate", (220045,), "/min", Scale(0, 300, "()")),
    _vital("systolic_pressure", (220050, 225309, 220179), "mmHg", Scale(0, 400, "()")),
    _vital("diastolic_pressure", (220051, 225310, 220180), "mmHg", Scale(0, 300, "()")),
    _vital("mean_pressure", (220052, 225312, 220181), "mmHg", Scale(0, 300, "()")),
    _vital("respiratory_rate", (220210, 224690), "/min", Scale(0, 70, "()")),
    _vital("spo2", (220277,), "%", Scale(0, 100, "(]")),
    _vital("temperature", (223761, 223762), "C", Scale(10, 50, "()"), Scale(70, 120, "()", offset=32, factor=5 / 9)),
    _vital("glucose_chart", (225664, 220621, 226537), "mg/dL", Scale(10, 2000)),
    _vital("gcs_eye", (220739,), "points", Scale(1, 4)),
    _vital("gcs_verbal", (223900,), "points", Scale(1, 5)),
    _vital("gcs_motor", (223901,), "points", Scale(1, 6)),
)

LABS = (
    _lab("sodium", 50983, "Sodium", 80, 200, "mEq/L"),
    _lab("potassium", 50971, "Potassium", 1, 15, "mEq/L"),
    _lab("chloride", 50902, "Chloride", 50, 175, "mEq/L"),
    _lab("bicarbonate", 50882, "Bicarbonate", 2, 60, "mEq/L"),
    _lab("anion_gap", 50868, "Anion Gap", -10, 70, "mEq/L"),
    _lab("urea_nitrogen", 51006, "Urea Nitrogen", 1, 300, "mg/dL"),
    _lab("creatinine", 50912, "Creatinine", 0.1, 50, "mg/dL"),
    _lab("glucose_lab", 50931, "Glucose", 5, 3000, "mg/dL"),
    _lab("calcium_total", 50893, "Calcium, Total", 2, 25, "mg/dL"),
    _lab("magnesium", 50960, "Magnesium", 0.2, 15, "mg/dL"),
    _lab("phosphate", 50970, "Phosphate", 0.2, 30, "mg/dL"),
    _lab("albumin", 50862, "Albumin", 0.5, 7, "g/dL"),
    _lab("alt", 50861, "Alanine Aminotransferase (ALT)", 1, 30_000, "IU/L"),
    _lab("ast", 50878, "Asparate Aminotransferase (AST)", 1, 50_000, "IU/L"),  # MIMIC-IV's own spelling
    _lab("alkaline_phosphatase", 50863, "Alkaline Phosphatase", 5, 6000, "IU/L"),
    _lab("bilirubin", 50885, "Bilirubin, Total", 0, 90, "mg/dL"),
    _lab("ldh", 50954, "Lactate Dehydrogenase (LD)", 20, 50_000, "IU/L"),
    _lab("creatine_kinase", 50910, "Creatine Kinase (CK)", 1, 500_000, "IU/L"),
    _lab("troponin_t", 51003, "Troponin T", 0, 100, "ng/mL"),
    _lab("white_cells", 51301, "White Blood Cells", 0, 1000, "K/uL"),
    _lab("haemoglobin", 51222, "Hemoglobin", 1, 25, "g/dL"),
    _lab("haematocrit", 51221, "Hematocrit", 5, 75, "%"),
    _lab("platelets", 51265, "Platelet Count", 1, 3000, "K/uL"),
    _lab("rdw", 51277, "RDW", 8, 45, "%"),
    _lab("mcv", 51250, "MCV", 40, 160, "fL"),
    _lab("inr", 51237, "INR(PT)", 0.5, 30, "ratio"),
    _lab("pt", 51274, "PT", 5, 150, "s"),
    _lab("ptt", 51275, "PTT", 10, 150, "s"),
    _lab("fibrinogen", 51214, "Fibrinogen, Functional", 20, 2000, "mg/dL"),
    _lab("ph", 50820, "pH", 6.3, 8.0, "pH"),
    _lab("po2", 50821, "pO2", 10, 800, "mmHg"),
    _lab("pco2", 50818, "pCO2", 5, 250, "mmHg"),
    _lab("base_excess", 50802, "Base Excess", -50, 50, "mEq/L"),
    _lab("lactate", 50813, "Lactate", 0.1, 40, "mmol/L"),
    _lab("calcium_ionised", 50808, "Free Calcium", 0.2, 3, "mmol/L"),
)
HOURLY_LABS = (
    *("sodium", "potassium", "bicarbonate", "urea_nitrogen", "creatinine"),
    *("white_cells", "haemoglobin", "platelets", "lactate", "ph"),
)
"""The laboratory tests that are also given to the sequence models, as hourly means."""

_FIO2 = (Scale(0.2, 1, factor=100), Scale(20, 100))
"""The two ranges in which FiO2 is charted: as a fraction, which is converted to percent, and as a percentage.

A value between 1 and 20 is probably a flow of oxygen, and is dropped.
"""
_KG_PER_LB = 0.45359237
LIGHTEST = 20
"""The lowest plausible weight of a patient, in kilograms."""
HEAVIEST = 400
"""The highest plausible weight of a patient, in kilograms."""
CHART_ITEMS = (
    *VITALS,
    _vital("fio2_chart", (223835,), "%", *_FIO2),
    _vital("admission_weight", (226512,), "kg", Scale(LIGHTEST, HEAVIEST)),
    _vital(
        "admission_weight_lb", (226531,), "kg", Scale(LIGHTEST / _KG_PER_LB, HEAVIEST / _KG_PER_LB, factor=_KG_PER_LB)
    ),
    _vital("daily_weight", (224639,), "kg", Scale(LIGHTEST, HEAVIEST)),
    _vital("oxygen_device", (226732,), "text"),
    _vital("ventilator_mode", (223849, 229314), "text"),
)
LAB_ITEMS = (
    *LABS,
    Item("fio2_lab", (50816,), "%", _FIO2, "Oxygen"),
    Item("specimen", (52033,), "text", (), "Specimen Type"),
)
WORDED_SCALES = (
    *(220739, 223900, 223901),  # The Glasgow Coma Scale.
    *range(224054, 224060),  # The Braden scale.
    *(223791, 224409, 225813),  # Pain.
    *range(228409, 228413),  # The strength of each limb.
)
"""The ids of the items that are charted in words, and whose numbers are points on a scale rather than mere codes."""
TEXT_ITEMS = ("gcs_verbal", "oxygen_device", "ventilator_mode", "specimen")
"""The items whose text is kept in the extract, because the severity scores need it."""

INTUBATED_VERBAL = "No Response-ETT"
TUBE = "Endotracheal tube"
MASKS = ("Bipap mask", "CPAP mask")
NON_INVASIVE_MODES = ("NIV", "NIV-ST", "DuoPaP")
SILENT_MODES = ("Standby", "CPAP", "SPONT")
"""The ventilator modes that are used both with a tube and with a mask, and so do not tell which a patient has."""

URINE = (226557, 226558, 226559, 226560, 226561, 226563, 226564, 226565, 226567, 226584, 227489)
"""The item ids of urine output, including the outflow of bladder irrigation."""
IRRIGANT_IN = 227488
"""The item id of fluid put into the bladder, which is subtracted from the urine output."""
DRUGS = {
    221906: "norepinephrine",
    221289: "epinephrine",
    229617: "epinephrine",
    221662: "dopamine",
    221653: "dobutamine",
}
"""The vasoactive drugs that SOFA scores, by item id."""
HIGHEST_RATES = {"norepinephrine": 5, "epinephrine": 5, "dopamine": 100, "dobutamine": 100}
"""The highest plausible rate of each drug in mcg/kg/min. A higher rate comes from a wrong unit or weight."""

BY_NAME = {item.name: item for item in (*CHART_ITEMS, *LAB_ITEMS)}

_EXTREMES = ("first", "last", "min", "max")


def chart_signal(name: str) -> Signal:
    """Return a charted signal, whose predictors are its first, last, lowest, highest and mean values."""
    return Signal(name=name, statistics=(*_EXTREMES, "mean"))


def lab_signal(name: str, *, hourly: bool) -> Signal:
    """Return a laboratory signal. Its predictors are its first, last, lowest and highest values, and whether it was
    ordered.
    """
    return Signal(name=name, statistics=_EXTREMES, flag="ordered", hourly=hourly)


SIGNALS = [
    *(chart_signal(item.name) for item in VITALS),
    chart_signal("gcs_total"),
    *(lab_signal(lab.name, hourly=lab.name in HOURLY_LABS) for lab in LABS),
]


def signals(hourly: Collection[str] | None) -> list[Signal]:
    """Return the built-in signals, of which the sequence models read those named in `hourly`, or the default ones."""
    if hourly is None:
        return SIGNALS
    return [signal.model_copy(update={"hourly": signal.name in hourly}) for signal in SIGNALS]
