"""MIMIC-IV as a source: its keys, and the readers that they set up."""

from pathlib import Path
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import Field

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError
from rankshift_assets.keys.eras import ERAS, STUDY_ERAS, Eras
from rankshift_assets.keys.section import Names, UserPath, WindowHours
from rankshift_assets.sources.interface import Account, Readers, Source
from rankshift_assets.sources.mimic import items, locate, published, readers
from rankshift_assets.sources.mimic.starter import study_file
from rankshift_assets.sources.release import Checksums, Release

STAND_IN_PATIENTS = 4000


class MimicSource(Source):
    kind: Literal["mimic-iv"]
    path: UserPath
    era_rule: Literal["anchor-year", "interval"] = "anchor-year"
    comorbidities: Literal["this-admission", "earlier-admissions", "none"] = "this-admission"
    window_hours: WindowHours = 24
    min_stay_hours: Annotated[float, Field(ge=0)] = 30.0
    require_stored: bool = False
    drop_predictors: Names = []

    @property
    def min_hours(self) -> float:
        """No stay may end inside the window, whatever the minimum stay."""
        return float(max(self.min_stay_hours, self.window_hours))

    @classmethod
    def starter(cls, path: Path) -> str | None:
        return study_file(path) if path.is_dir() or path.suffix == ".zip" else None

    def check_eras(self, eras: Eras | None) -> None:
        if eras and eras.dated:
            raise ValueError("'eras' must be years, since MIMIC-IV places a stay only within three years")

    def find_release(self, checksums: Checksums) -> Release:
        return locate.find_release(self.path, checksums)

    def readers(self, eras: Eras, release: Release) -> Readers:
        window = self.window_hours, self.require_stored
        return Readers(
            cohort=readers.Stays(self.era_rule, self.min_hours, eras, release.label == published.RELEASE),
            extract=readers.Events(),
            measurements=readers.Measurements(*window),
            static_predictors=readers.StaticPredictors(*window, self.comorbidities),
            reference_scores=readers.SeverityScores(*window, self.comorbidities),
            subgroups=readers.Subgroups(),
            window_hours=self.window_hours,
            drop_predictors=self.drop_predictors,
        )

    def account(self, release: Release) -> Account:
        stored = ", using only results stored by then" if self.require_stored else ""
        return Account(
            description=(
                f"Cases were the first ICU stays of adults in MIMIC-IV (release {release.label}) who were still in the"
                f" ICU and alive at hour {self.min_hours:g}, placed in an era by the {self.era_rule} rule. The outcome"
                f" was death in hospital. Predictors came from the first {self.window_hours} hours{stored}"
                f" (comorbidities: {self.comorbidities.replace('-', ' ')})."
            ),
            caveats=[
                f"The sequence models see {len(items.HOURLY_LABS)} of the {len(items.LABS)} laboratory tests that the"
                " other algorithms see.",
                "Diagnosis coding moved from ICD-9 to ICD-10 in 2015, so some drift in the comorbidities is only"
                " coding.",
            ],
            published=published.FINDINGS if release.label == published.RELEASE else {},
        )

    def without_paths(self) -> Json:
        return self.model_dump(exclude={"path"})

    def check_cohort(self, cases: pd.DataFrame, release: Release, eras: Eras) -> None:
        if empty := [f"{era} ({eras.label(era)})" for era in ERAS if not (cases["era"] == era).any()]:
            raise InputError(
                f"These eras are empty in this release of MIMIC-IV ({release.label}): {', '.join(empty)}."
                " The study's eras need release 3.1, as releases before 3.0 end in 2019."
                " Set 'eras' to anchor groups that this release has, or stop early with --until features."
            )

    def stand_in(self, folder: Path) -> tuple[Self, Eras]:
        from rankshift_assets.sources.synthetic.release import write_release

        write_release(folder, STAND_IN_PATIENTS)
        return self.model_copy(update={"path": folder}), STUDY_ERAS
