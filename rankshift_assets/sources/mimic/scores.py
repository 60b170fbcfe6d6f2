"""The severity scores SOFA (Vincent et al. 1996) and SAPS-II (Le Gall et al. 1993), from the first day's worst values.

A component with no recorded value scores 0 points.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rankshift_assets.sources.mimic import items
from rankshift_assets.sources.mimic.window import PredictionWindow

SCORES = {"full": ("sofa", "sofa_without_drugs", "saps_ii"), "modified": ("modified_sofa", "modified_saps_ii")}
"""The names of the reference scores, for each value of the study key `severity_scores`."""
SOFA_OPENS = -6
"""The hour, relative to ICU admission, from which readings count towards SOFA."""
Bands = tuple[Sequence[float], Sequence[int]]
"""A scoring table, as (cut-offs, points), with one more entry of points than cut-offs.

The first points apply below the first cut-off. A value equal to a cut-off belongs to the band above it.
"""

SOFA: dict[str, Bands] = {
    "platelets": ((20, 50, 100, 150), (4, 3, 2, 1, 0)),
    "bilirubin": ((1.2, 2, 6, 12), (0, 1, 2, 3, 4)),
    "creatinine": ((1.2, 2, 3.5, 5), (0, 1, 2, 3, 4)),
    "mean_pressure": ((70,), (1, 0)),
}
"""SOFA's scoring table for each signal that is scored directly by its lowest or highest reading."""
SOFA_RATIO: Bands = ((100, 200, 300, 400), (4, 3, 2, 1, 0))
"""SOFA's scoring table for the ratio PaO2/FiO2, in mmHg."""
SOFA_GCS: Bands = ((6, 10, 13, 15), (4, 3, 2, 1, 0))
SOFA_URINE: Bands = ((200, 500), (4, 3, 0))
SAPS: dict[str, Bands] = {
    "heart_rate": ((40, 70, 120, 160), (11, 2, 0, 4, 7)),
    "systolic_pressure": ((70, 100, 200), (13, 5, 0, 2)),
    "temperature": ((39,), (0, 3)),
    "urea_nitrogen": ((28, 84), (0, 6, 10)),
    "white_cells": ((1, 20), (12, 0, 3)),
    "potassium": ((3, 5), (3, 0, 3)),
    "sodium": ((125, 145), (5, 0, 1)),
    "bicarbonate": ((15, 20), (6, 3, 0)),
    "bilirubin": ((4, 6), (0, 4, 9)),
}
"""SAPS-II's scoring table for each signal that is scored directly by its lowest or highest reading."""
SAPS_AGE: Bands = ((40, 60, 70, 75, 80), (0, 7, 12, 15, 16, 18))
SAPS_RATIO: Bands = ((100, 200), (11, 9, 6))
"""SAPS-II's scoring table for the ratio PaO2/FiO2, in mmHg."""
SAPS_GCS: Bands = ((6, 9, 11, 14), (26, 13, 7, 5, 0))
SAPS_URINE: Bands = ((500, 1000), (11, 4, 0))
SAPS_DISEASES = {"proven_metastasis": 9, "blood_cancer": 10, "hiv_aids": 17}
MODIFIED_SOFA = ("coagulation", "liver", "gcs", "creatinine")
"""The components of the modified SOFA, which needs no record of ventilation, drugs or urine."""
MODIFIED_SAPS = (
    *("age", "heart_rate", "systolic_pressure", "urea_nitrogen", "white_cells"),
    *("sodium", "potassium", "bicarbonate", "bilirubin", "gcs"),
)
"""The components of the modified SAPS-II."""


def points(values: pd.Series, bands: Bands) -> pd.Series:
    """Return the points that a scoring table gives to each value. A missing value scores 0."""
    cut_offs, points_by_band = bands
    # Round first, so that a converted 102.2 F counts as 39 C and not as slightly less.
    band = np.searchsorted(cut_offs, values.astype(float).round(4), side="right")
    return pd.Series(np.take(points_by_band, band), values.index).where(values.notna(), 0)


def saps_ii_risk(score: pd.Series) -> pd.Series:
    """Return the risk of death in hospital, by the logistic equation of Le Gall et al. 1993."""
    return 1 / (1 + np.exp(7.7631 - 0.0737 * score - 0.9971 * np.log1p(score)))


class _FirstDay:
    """The urine output, drug infusions, blood gases and coma scores from which SOFA and SAPS-II are computed.

    They cover each stay's first 24 hours, or its prediction window if that is shorter.
    """

    def __init__(self, window: PredictionWindow) -> None:
        self.window = window
        self.hours = min(window.hours, 24)
        self.cases = pd.Index(window.cohort["case_id"])
        timing = {"hours": self.hours, "window": window.hours, "require_stored": window.require_stored}
        self.urine = window.run_query("urine", irrigant=items.IRRIGANT_IN, **timing).set_index("case_id")["urine"]
        drugs = [(itemid, drug, items.HIGHEST_RATES[drug]) for itemid, drug in items.DRUGS.items()]
        window.connection.register("drugs", pd.DataFrame(drugs, columns=["itemid", "drug", "highest_rate"]))
        infusions = window.run_query("drugs", lightest=items.LIGHTEST, heaviest=items.HEAVIEST, **timing)
        self.drugs = infusions.set_index("case_id")
        non_invasive = [*items.MASKS, *items.NON_INVASIVE_MODES]
        self.gases = window.run_query(
            "oxygenation", tube=items.TUBE, non_invasive=non_invasive, silent=list(items.SILENT_MODES)
        )
        self.gcs = window.run_query("gcs", since=2 * SOFA_OPENS)

    def since(self, hour: int, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows from `hour` until the end of the first day, indexed by case."""
        return rows[rows["hour"].between(hour, self.hours, inclusive="left")].set_index("case_id")

    def worst(self, scored: pd.Series) -> pd.Series:
        """Return each case's highest points in `scored`, which is indexed by case. A case with no entry gets 0."""
        return scored.groupby(level=0).max().reindex(self.cases, fill_value=0)

    def signal_points(self, since: int, table: dict[str, Bands]) -> dict[str, pd.Series]:
        """Return each case's worst points from hour `since` on, for each signal with a scoring table in `table`."""
        extremes = (
            self.window.connection.execute(
                "SELECT case_id, signal, unnest([min(value), max(value)]) AS value FROM usable"
                " WHERE hour >= ? AND hour < ? AND list_contains(?, signal) GROUP BY case_id, signal",
                [since, self.hours, list(table)],
            )
            .df()
            .set_index("case_id")
        )
        return {
            name: self.worst(points(extremes["value"][extremes["signal"] == name], bands))
            for name, bands in table.items()
        }


def _drug_points(day: _FirstDay) -> pd.Series:
    """Return each case's SOFA points for vasoactive drugs, or NaN for a stay with no record of any infusion.

    An infusion whose rate is unknown scores the lowest points of its drug.
    """
    drug = day.drugs["drug"]
    rate = day.drugs["rate"]
    adrenergic = drug.isin(["epinephrine", "norepinephrine"])
    dopamine = drug == "dopamine"
    high_dose = (dopamine & (rate > 15)) | (adrenergic & (rate > 0.1))
    medium_dose = (dopamine & (rate > 5)) | adrenergic
    scored = pd.Series(np.select([high_dose, medium_dose], [4, 3], 2), day.drugs.index)
    has_infusion_record = day.window.tables_present()["inputevents"].to_numpy()
    return day.worst(scored).where(has_infusion_record)


def _sofa_parts(day: _FirstDay) -> pd.DataFrame:
    """Return each case's points for SOFA's components. Blood pressure and vasoactive drugs are separate columns."""
    gases = day.since(SOFA_OPENS, day.gases)
    signals = day.signal_points(SOFA_OPENS, SOFA)
    breathing = points(gases["ratio"], SOFA_RATIO)
    return pd.DataFrame(
        {
            "respiration": day.worst(np.minimum(breathing, np.where(gases["support"] == "invasive", 4, 2))),
            "coagulation": signals["platelets"],
            "liver": signals["bilirubin"],
            "pressure": signals["mean_pressure"],
            "drugs": _drug_points(day),
            "gcs": day.worst(points(day.since(SOFA_OPENS, day.gcs)["for_scores"], SOFA_GCS)),
            "renal": np.maximum(signals["creatinine"], day.worst(points(day.urine, SOFA_URINE))),
        }
    )


def _saps_parts(day: _FirstDay, comorbidities: str) -> pd.DataFrame:
    """Return each case's points for the components of SAPS-II."""
    cohort = day.window.cohort.set_index("case_id")
    gases = day.since(0, day.gases)
    has_disease = day.window.conditions(comorbidities)[list(SAPS_DISEASES)]
    disease_points = np.where(has_disease, list(SAPS_DISEASES.values()), 0)
    return pd.DataFrame(
        {
            "age": points(cohort["age"], SAPS_AGE),
            **day.signal_points(0, SAPS),
            "oxygenation": day.worst(points(gases["ratio"][gases["support"] != "none"], SAPS_RATIO)),
            "urine": day.worst(points(day.urine, SAPS_URINE)),
            "gcs": day.worst(points(day.since(0, day.gcs)["for_scores"], SAPS_GCS)),
            "chronic_disease": disease_points.max(axis=1),
            "admission": np.where(cohort["surgical_service"], np.where(cohort["planned_admission"], 0, 8), 6),
        }
    )


def reference_scores(window: PredictionWindow, comorbidities: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table of each case's SOFA, SOFA without drugs and SAPS-II, and a table of the scores' components.

    The full SOFA is missing for a stay that has no record of infusions.
    """
    day = _FirstDay(window)
    sofa = _sofa_parts(day)
    saps = _saps_parts(day, comorbidities)
    without_drugs = sofa.drop(columns="drugs").sum(axis=1)
    scores = pd.DataFrame(
        {
            "sofa": without_drugs - sofa["pressure"] + np.maximum(sofa["pressure"], sofa["drugs"]),
            "sofa_without_drugs": without_drugs,
            "saps_ii": saps.sum(axis=1),
        }
    )
    parts = pd.concat([sofa.add_prefix("sofa_"), saps.add_prefix("saps_ii_")], axis=1)
    parts["saps_ii_risk"] = saps_ii_risk(scores["saps_ii"])
    return scores.astype(float).reset_index(), parts.astype(float).reset_index()


def modified_scores(window: PredictionWindow) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table of each case's modified SOFA and modified SAPS-II, and a table of the scores' components."""
    day = _FirstDay(window)
    creatinine = day.signal_points(SOFA_OPENS, {"creatinine": SOFA["creatinine"]})
    sofa = _sofa_parts(day).assign(**creatinine)[list(MODIFIED_SOFA)]
    saps = _saps_parts(day, comorbidities="none")[list(MODIFIED_SAPS)]
    scores = pd.DataFrame({"modified_sofa": sofa.sum(axis=1), "modified_saps_ii": saps.sum(axis=1)})
    parts = pd.concat([sofa.add_prefix("sofa_"), saps.add_prefix("saps_ii_")], axis=1)
    return scores.astype(float).reset_index(), parts.astype(float).reset_index()
