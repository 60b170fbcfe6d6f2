"""Diagnosis codes of the Charlson conditions (Quan et al. 2005), and of the chronic diseases of SAPS-II."""

import re

import pandas as pd


def _diabetes(digits: str) -> str:
    """Return the ICD-10 codes of diabetes (E10 to E14) that end in one of the `digits`, separated by spaces."""
    return " ".join(f"E{block}{digit}" for block in range(10, 15) for digit in digits)


CHARLSON = {
    "myocardial_infarction": ("410 412", "I21 I22 I252"),
    "heart_failure": (
        "39891 40201 40211 40291 40401 40403 40411 40413 40491 40493 4254-4259 428",
        "I099 I110 I130 I132 I255 I420 I425-I429 I43 I50 P290",
    ),
    "peripheral_vascular": (
        "0930 4373 440 441 4431-4439 4471 5571 5579 V434",
        "I70 I71 I731 I738 I739 I771 I790 I792 K551 K558 K559 Z958 Z959",
    ),
    "cerebrovascular": ("36234 430-438", "G45 G46 H340 I60-I69"),
    "dementia": ("290 2941 3312", "F00-F03 F051 G30 G311"),
    "chronic_lung": ("4168 4169 490-505 5064 5081 5088", "I278 I279 J40-J47 J60-J67 J684 J701 J703"),
    "rheumatic": ("4465 7100-7104 7140-7142 7148 725", "M05 M06 M315 M32-M34 M351 M353 M360"),
    "peptic_ulcer": ("531-534", "K25-K28"),
    "liver_mild": (
        "07022 07023 07032 07033 07044 07054 0706 0709 570 571 5733 5734 5738 5739 V427",
        "B18 K700-K703 K709 K713-K715 K717 K73 K74 K760 K762-K764 K768 K769 Z944",
    ),
    "liver_severe": ("4560-4562 5722-5728", "I850 I859 I864 I982 K704 K711 K721 K729 K765-K767"),
    "diabetes_plain": ("2500-2503 2508 2509", _diabetes("01689")),
    "diabetes_complicated": ("2504-2507", _diabetes("23457")),
    "paralysis": ("3341 342 343 3440-3446 3449", "G041 G114 G801 G802 G81 G82 G830-G834 G839"),
    "renal": (
        "40301 40311 40391 40402 40403 40412 40413 40492 40493 582 5830-5837 585 586 5880 V420 V451 V56",
        "I120 I131 N032-N037 N052-N057 N18 N19 N250 Z490-Z492 Z940 Z992",
    ),
    "malignancy": (
        "140-172 174-194 1950-1958 200-208 2386",
        "C00-C26 C30-C34 C37-C41 C43 C45-C58 C60-C76 C81-C85 C88 C90-C97",
    ),
    "metastatic": ("196-199", "C77-C80"),
    "hiv_aids": ("042-044", "B20-B22 B24"),
}
"""The ICD-9 and the ICD-10 code prefixes of each Charlson comorbidity, without dots. A dash marks a range."""
SAPS_DISEASES = {
    "proven_metastasis": ("196-198 1990 1991 20970-20975 20979 78951", "C77-C79 C800"),
    "blood_cancer": ("200-208 2386 2733", "C81-C96"),
    "hiv_aids": CHARLSON["hiv_aids"],
}
"""The ICD-9 and the ICD-10 code prefixes of each chronic disease that SAPS-II scores.

Metastasis follows the mimic-code repository. Charlson's list also has C80.1, C80.2 and 199.2, which show no spread.
"""
CONDITIONS = CHARLSON | SAPS_DISEASES


def expand(entries: str) -> list[str]:
    """Return every code prefix in a space-separated list, with a range such as I60-I69 written out.

    Ranges cannot be matched by comparing strings, because the unrelated code C4A sorts between C45 and C58.
    """
    prefixes = []
    for entry in entries.split():
        if span := re.fullmatch(r"([A-Z]?)(\d+)-\1(\d+)", entry):
            letter, first, last = span.groups()
            prefixes += [f"{letter}{number:0{len(first)}}" for number in range(int(first), int(last) + 1)]
        else:
            prefixes.append(entry)
    return prefixes


def prefix_table() -> pd.DataFrame:
    """Return a table with a row for each condition, ICD version and code prefix."""
    rows = [
        (condition, version, prefix)
        for condition, lists in CONDITIONS.items()
        for version, entries in zip((9, 10), lists, strict=True)
        for prefix in expand(entries)
    ]
    return pd.DataFrame(rows, columns=["condition", "icd_version", "prefix"])
