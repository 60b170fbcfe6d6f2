"""results.json, typed."""

import json
import math
from pathlib import Path

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.selection.ranking import Ranking
from rankshift_assets.analysis.selection.sites import Sites
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.permutation_importance import Importance
from rankshift_assets.analysis.shift.relative_change import PrevalenceAdjustment
from rankshift_assets.analysis.shift.updating import Updating
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.config.study import Budget, DesignsConfig, PreprocessingConfig
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.results import Result, omitted_if_none
from rankshift_assets.migrations import FORMAT, upgrade
from rankshift_assets.report.answer import AnswerResults
from rankshift_assets.report.cells import Named
from rankshift_assets.report.judged import JudgedModel
from rankshift_assets.report.names import capital, design_cell
from rankshift_assets.schemas import FORWARD_LATEST, TEMPORAL, DesignId
from rankshift_assets.sources.release import ReleaseRecord
from rankshift_assets.training.tuning import TuningResult


class StudySummary(Result):
    """What the report says of the study. Predictions that were made elsewhere have only the first three."""

    name: str
    kind: str
    description: str
    caveats: list[str] | None = omitted_if_none()
    eras: dict[str, str] | None = omitted_if_none()
    budget: Budget | None = omitted_if_none()
    designs: DesignsConfig | None = omitted_if_none()
    preprocessing: PreprocessingConfig | None = omitted_if_none()
    outcome_delay: float | None = omitted_if_none()
    left_out: list[str] | None = omitted_if_none()
    settings: str | None = omitted_if_none()
    """A digest of the keys that can move a result."""
    code: dict[str, str] | None = omitted_if_none()
    """By algorithm, a digest of its code, its libraries' versions and the data files that it reads."""

    def era(self, name: str) -> str:
        return (self.eras or {})[name]


class Finding(Result):
    key: str
    finding: str
    ours: str
    published: str | None


class AssetProvenance(Result):
    fingerprint: str
    run_id: str
    made_at: str


class Provenance(Result):
    assets: dict[str, AssetProvenance]
    versions: dict[str, str]


class StudyResults(Clinical, PrevalenceAdjustment, Ranking, AnswerResults):
    """The fields of the assets' results side by side, and then the text that is made from them."""

    format: int = FORMAT
    study: StudySummary
    source: ReleaseRecord
    designs: list[DesignId]
    splits: list[SplitSize]
    tuning: list[TuningResult]
    cohort: CohortDescription | None = omitted_if_none()
    sites: Sites | None = omitted_if_none()
    importance: Importance | None = omitted_if_none()
    shift: Shift | None = omitted_if_none()
    pick_shift: Shift | None = omitted_if_none()
    updating: Updating | None = omitted_if_none()
    validation: dict[str, ModelValidation] | None = omitted_if_none()
    provenance: Provenance
    sentences: list[str] = []
    findings: list[Finding] = []
    methods: str = ""
    caveats: list[str] = []

    @property
    def with_one_seed(self) -> list[str]:
        """The designs whose scores have no SD. In predictions made elsewhere, designs may differ in their seeds."""
        scores = (row for row in self.scores if row.metric == self.metric and not self.design(row.design).repeat)
        return sorted({row.design for row in scores if math.isnan(row.sd)})

    def design(self, name: str) -> DesignId:
        return next(design for design in self.designs if design.name == name)

    def design_cell(self, name: str) -> Named:
        """A design's name for a reader. One of the user's own stays as it is."""
        design = self.design(name)
        return (
            Named(name, f"{capital(design.kind)} {number}")
            if (number := design.fold or design.repeat)
            else design_cell(name)
        )

    @property
    def judged(self) -> JudgedModel:
        """The recommended algorithm, among the others."""
        return JudgedModel(
            **{name: getattr(self, name) for name in Clinical.model_fields},
            checks=self.answer.fitness[0],
            names=self.names,
            thresholds=self.thresholds,
            periods={row.design: self.tested_on(row.design) for row in self.alerts_by_period},
        )

    def tested_on(self, design: str) -> str:
        """The time of a design's test split, or the design's name where that is not known."""
        if design in (TEMPORAL, FORWARD_LATEST) and self.study.eras:
            return self.study.era("test")
        periods = (row.period for row in self.splits if (row.design, row.split) == (design, "test"))
        return next(periods, None) or design

    def tuned(self, design: str) -> dict[str, TuningResult]:
        return {row.algorithm: row for row in self.tuning if row.design == design}


def read_results(folder: Path) -> StudyResults:
    stored = json.loads((folder / "results.json").read_text())
    return StudyResults.model_validate(upgrade("results", stored, folder))
