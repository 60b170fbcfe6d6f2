"""The results of any study as one type, and their conversion to and from the flat keys of results.json."""

import json
import math
from pathlib import Path
from typing import Self

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.selection.ranking import Ranking
from rankshift_assets.analysis.selection.recommendation import Findings, VerdictFindings
from rankshift_assets.analysis.selection.sensitivity import AnalysisSummary
from rankshift_assets.analysis.selection.sites import Sites
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.permutation_importance import Importance
from rankshift_assets.analysis.shift.relative_change import PrevalenceAdjustment
from rankshift_assets.analysis.shift.updating import Updating
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.config.study import Budget, DesignsConfig, PreprocessingConfig
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.results import Json, Result, omitted_if_none, to_json
from rankshift_assets.migrations import FORMAT, upgrade
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.cells import Named
from rankshift_assets.report.names import DisplayNames, capital, design_cell, names_in
from rankshift_assets.schemas import FORWARD_LATEST, RANDOM, TEMPORAL, DesignId
from rankshift_assets.sources.published_study import PublishedStudy
from rankshift_assets.sources.release import ReleaseRecord
from rankshift_assets.sources.source_methods import SourceMethods
from rankshift_assets.training.tuning import TuningResult

FLATTENED_PARTS: dict[str, type[Result]] = {
    "ranking": Ranking,
    "adjustment": PrevalenceAdjustment,
    "clinical": Clinical,
}
"""The fields of `Comparison` that results.json does not nest, each with its class. For example, the file has `scores`
at its top level, and not under `ranking`."""


class StudySummary(Result):
    """The settings of a study that its report mentions.

    A study that trains no models has only its name, its kind and the words that describe it.
    """

    name: str
    variant: str | None = omitted_if_none()
    """The name of the study's sensitivity analysis that these results are of, or None for the main study."""
    kind: str
    """The kind of source that the study reads, such as `tables`, or `predictions` if they were made elsewhere."""
    description: str
    source_methods: SourceMethods | None = omitted_if_none()
    """The parts of `description`, from which the methods text is built. Imported predictions do not have them."""
    outcome: str | None = omitted_if_none()
    """What is predicted, in a few words. Imported predictions do not say."""
    population: str | None = omitted_if_none()
    """What the cases are, in a few words that follow their number, such as "patients with acute stroke"."""
    period: str | None = omitted_if_none()
    """The span of time that all the eras cover, in words."""
    caveats: list[str] | None = omitted_if_none()
    """The limitations of the study's source of data, each as a sentence."""
    eras: dict[str, str] | None = omitted_if_none()
    """The span of time that each era covers, in words, by `train`, `validation` and `test`."""
    budget: Budget | None = omitted_if_none()
    designs: DesignsConfig | None = omitted_if_none()
    preprocessing: PreprocessingConfig | None = omitted_if_none()
    outcome_delay: float | None = omitted_if_none()
    left_out: list[str] | None = omitted_if_none()
    """The sequence models that were not trained, because the source has no measurements over time."""
    settings: str | None = omitted_if_none()
    """A checksum of those settings in the study file that can change a result."""
    code: dict[str, str] | None = omitted_if_none()
    """For each algorithm, a checksum of its code, its libraries' versions and the data files that it reads."""

    def era(self, name: str) -> str:
        """Return the span of time that the era `train`, `validation` or `test` covers, in words."""
        return (self.eras or {})[name]


class Finding(Result):
    """One row of the table that sets this study's findings beside those of the published study that it follows."""

    key: str
    finding: str
    """What was measured, in words."""
    ours: str
    published: str | None


class AssetProvenance(Result):
    """Which stored output of an asset the report was made from, and which run made that output, and when."""

    fingerprint: str
    run_id: str
    made_at: str


class Provenance(Result):
    """What a report was made from: its input assets by name, and the versions of the installed software."""

    assets: dict[str, AssetProvenance]
    versions: dict[str, str]


class Comparison(Result):
    """The results of comparing algorithms under a random split and under a split by time or by site.

    The optional fields hold analyses that only some studies make.
    """

    selection: VerdictFindings
    """Which algorithm is recommended, and what it costs to pick an algorithm on a random split."""
    ranking: Ranking
    adjustment: PrevalenceAdjustment
    clinical: Clinical
    designs: list[DesignId]
    splits: list[SplitSize]
    tuning: list[TuningResult]
    sites: Sites | None = omitted_if_none()
    importance: Importance | None = omitted_if_none()
    shift: Shift | None = omitted_if_none()
    """Why the recommended algorithm's performance changed over time."""
    pick_shift: Shift | None = omitted_if_none()
    """The analysis of why performance changed over time, for the algorithm that random splits choose most often. It is
    None unless that algorithm is clearly worse than the recommended one on later patients."""
    updating: Updating | None = omitted_if_none()
    main_analysis: AnalysisSummary | None = omitted_if_none()
    """The main study's key figures and conclusions, in the same form as those of each sensitivity analysis. It is None
    if the study has no sensitivity analyses."""
    sensitivity_analyses: list[AnalysisSummary] | None = omitted_if_none()
    published_study: PublishedStudy | None = omitted_if_none()
    """The figures of a published study of the same cohort and outcome, and this study's departures from it."""
    sentences: list[str] = []
    """The cost of picking an algorithm on a random split, in words."""
    findings: list[Finding] = []

    @property
    def verdict(self) -> Verdict:
        return self.selection.verdict

    @property
    def recommendation(self) -> Findings:
        return self.selection.findings

    @property
    def metric(self) -> str:
        """The name of the study's primary metric, by which the algorithms are ranked."""
        return self.ranking.metric

    @property
    def algorithms(self) -> list[str]:
        return self.adjustment.algorithms

    @property
    def names(self) -> DisplayNames:
        return names_in(self.recommendation, self.verdict)

    @property
    def scores_mean_risk(self) -> bool:
        """Whether each algorithm's score is that of the mean risk of several seeds."""
        return self.adjustment.seed_scoring == "mean_risk" and self.adjustment.seeds > 1

    @property
    def with_class_weights(self) -> list[str]:
        """The algorithms that were trained with balanced class weights."""
        return [name for name, search in self.tuning_under(RANDOM).items() if search.class_weights]

    @property
    def designs_with_one_seed(self) -> list[str]:
        """The names of the designs whose scores have no standard deviation, because they come from a single seed.

        Repeats of the random split are not counted. In imported predictions, designs may differ in their seeds.
        """
        scores = [row for row in self.ranking.scores if row.metric == self.metric and math.isnan(row.sd)]
        return sorted({row.design for row in scores if not self.design(row.design).repeat})

    def design(self, name: str) -> DesignId:
        return next(design for design in self.designs if design.name == name)

    def design_cell(self, name: str) -> Named:
        """Return the table cell that names a design for a reader, such as "Rolling 2" for `rolling_2`."""
        design = self.design(name)
        number = design.fold or design.repeat
        if number:
            return Named(name, f"{capital(design.kind)} {number}")
        return design_cell(name)

    def test_period(self, design: str, study: StudySummary) -> str:
        """Return the span of time of a design's test cases in words, or the design's name if the span is unknown."""
        if design in (TEMPORAL, FORWARD_LATEST) and study.eras:
            return study.era("test")
        periods = (row.period for row in self.splits if row.design == design and row.split == "test")
        return next(periods, None) or design

    def tuning_under(self, design: str) -> dict[str, TuningResult]:
        """Return the result of each algorithm's hyperparameter search under one design, by algorithm."""
        return {row.algorithm: row for row in self.tuning if row.design == design}


class StudyResults(Result):
    """Everything that a study found. A study has a `comparison`, a `validation` or both."""

    format: int = FORMAT
    study: StudySummary
    source: ReleaseRecord
    answer: Answer
    cohort: CohortDescription | None = None
    """The description of the cases. It is None for imported predictions, and if the cases are too few."""
    comparison: Comparison | None = omitted_if_none()
    validation: dict[str, ModelValidation] | None = omitted_if_none()
    """How each existing model did on the study's cases, by the model's name in the study file."""
    provenance: Provenance
    methods: str = ""
    """The methods text for a paper, with a blank line between its paragraphs."""
    caveats: list[str] = []

    def require_comparison(self) -> Comparison:
        """Return the comparison of algorithms. This is for callers that only work on a study that has one."""
        if self.comparison is None:
            raise ValueError(f"The study '{self.study.name}' compared no algorithms.")
        return self.comparison

    def as_json(self) -> Json:
        """Return the content of results.json, in which the comparison's fields are top-level keys."""
        stored = to_json(self)
        if self.comparison is None:
            return stored
        if self.cohort is None:
            del stored["cohort"]
        comparison = stored.pop("comparison")
        del comparison["selection"]
        del stored["answer"]
        parts = [comparison.pop(name) for name in FLATTENED_PARTS]
        return _merged(selection_as_json(self.comparison.selection, self.answer), *parts, comparison, stored)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        """Build the results from the content of a results.json in today's format. An unknown key is an error."""
        if "verdict" not in stored:
            return cls.model_validate(stored)
        remaining = dict(stored)
        parts = {name: _pop_fields(remaining, part_type) for name, part_type in FLATTENED_PARTS.items()}
        comparison = _pop_fields(remaining, Comparison)
        selection = _pop_fields(remaining, VerdictFindings)
        answer = dict(remaining.pop("answer"))
        selection["findings"] = _pop_fields(answer, Findings)
        del answer["limited_by"]
        comparison |= parts | {"selection": selection}
        return cls.model_validate(remaining | {"answer": answer, "comparison": comparison})


def _pop_fields(stored: Json, result_type: type[Result]) -> Json:
    """Remove from `stored` the keys that are fields of `result_type`, and return those keys with their values."""
    return {name: stored.pop(name) for name in result_type.model_fields if name in stored}


def _merged(*parts: Json) -> Json:
    """Return one dictionary with the keys of all `parts`. A key that two parts share is an error, so none is lost."""
    merged: Json = {}
    for part in parts:
        if shared := merged.keys() & part.keys():
            raise ValueError(f"Two parts of the results have the same keys: {sorted(shared)}.")
        merged |= part
    return merged


def selection_as_json(selection: VerdictFindings, answer: Answer) -> Json:
    """Return the keys of results.json that hold the verdicts and the recommendation.

    The recommendation's numbers and the words of `answer` share the one key `answer`.
    """
    stored = to_json(selection)
    if selection.sample_size is None:
        del stored["sample_size"]
    power_analysis = selection.findings.unsettled
    limited_by = power_analysis.limited_by if power_analysis else None
    stored["answer"] = _merged(stored.pop("findings"), {"limited_by": limited_by}, to_json(answer))
    return stored


def read_results(folder: Path) -> StudyResults:
    """Read the results.json in `folder`."""
    stored = json.loads((folder / "results.json").read_text())
    return StudyResults.from_json(upgrade("results", stored, folder))
