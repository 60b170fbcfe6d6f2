"""The steps that give the cohort the risks of models that already exist: exported models, or columns of risks."""

from collections.abc import Iterable

import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.points import observed_risks
from rankshift_assets.analysis.monitoring.stream import published_time, scores_with_new_outcomes
from rankshift_assets.analysis.validation.calendar import periods_by
from rankshift_assets.analysis.validation.data_checks import scores_stuck_at
from rankshift_assets.analysis.validation.figures import as_predictions
from rankshift_assets.analysis.validation.late_outcomes import LateOutcomes, suspect_late_outcomes
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.analysis.validation.versions import version_history
from rankshift_assets.config.study import PeriodLength
from rankshift_assets.engine.results import Json
from rankshift_assets.engine.step import Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.steps.base import ANALYSIS_CODE, AnalysisStep
from rankshift_assets.pipeline.steps.exported_risks import ExportedRisks, ModelFolder
from rankshift_assets.pipeline.steps.source import CohortColumnsStep
from rankshift_assets.pipeline.steps.weighted_cohort import WeightedCohortStep
from rankshift_assets.sources.censoring import SHARED_RISK, has_horizon, weighted_by_risk
from rankshift_assets.sources.eras import NO_ERAS, Eras
from rankshift_assets.sources.interface import Reader
from rankshift_assets.sources.kinds import AnySource
from rankshift_assets.sources.pending import AFTER_EVENT
from rankshift_assets.sources.tables.readers import RiskReader
from rankshift_assets.sources.tables.versions import UNLABELLED, VersionColumn


class ExistingRisksStep(CohortColumnsStep[ModelFacts], AnalysisStep[ModelFacts]):
    """Stores one existing model's risk for each case of the cohort that the model was not trained on."""

    key = "existing"
    table = "risks"
    about = "An existing model's risks, for the cases that it did not learn from."
    result_type = ModelFacts
    facts = ("id", "learnt_until")

    name: str
    reader: Reader[pd.Series]
    """The reader of one value for each case. The value is the risk itself if the model is a column of risks. For an
    exported model it is the case's row number or id, by which the model's risks are matched to the cases."""
    model: ModelFolder | None
    """The exported model, or None if the risks are a column of the table."""
    source: AnySource
    is_test_era_only: bool
    study_trains: bool = False
    eras: Eras = NO_ERAS
    versions: VersionColumn | None = None
    horizon_hours: float | None = None
    looks_for_late_outcomes: bool = False
    outcome_delay: float | None = None

    @property
    def asset(self) -> str:
        return f"{self.key}/{self.name}"

    @property
    def is_probability(self) -> bool:
        """Whether the model gives risks, and not points or another score."""
        return not isinstance(self.reader, RiskReader) or self.reader.is_probability

    def settings(self) -> Json:
        if self.model is None:
            return super().settings() | {"model": None, "source": None}
        return super().settings() | self.model.settings() | {"source": self.source.without_paths()}

    def make(self, work: Workspace) -> ModelFacts:
        with self.read_context(work) as context:
            cases = context.cohort
            column = self.reader.read(context)
            if self.is_test_era_only:
                cases = cases[cases["era"] == "test"]
            if self.model:
                exported = ExportedRisks(self.name, self.model, self.source, self.eras, self.study_trains)
                cases, facts = exported.predict(context, cases, column)
            else:
                cases = cases.assign(risk=column)
                facts = ModelFacts(column=self.reader.column if isinstance(self.reader, RiskReader) else None)
            versions = self.versions.read(context) if self.versions else None
        is_live = pd.Series(True, cases.index)
        if versions:
            cases = cases.assign(version=versions.of_case)
            is_live = cases["version"] == versions.live
        stuck_since = scores_stuck_at(cases.filter(["encounter_id", "time", "risk"])[is_live & cases["risk"].notna()])
        if stuck_since is not None:
            cases = cases[cases["time"] < stuck_since]
        has_risk = cases["risk"].notna()
        counts = work[self.cohort].result.counts
        after_event = counts.get(AFTER_EVENT, 0)
        more_facts: Json = {
            "is_probability": self.is_probability,
            "has_event_times": AFTER_EVENT in counts,
            "horizon_hours": self.horizon_hours,
            "scores_after_event": None if masking.is_small(after_event) else after_event,
            "late_outcomes": self._late_outcomes(cases[has_risk]),
            "scores_stuck": None if stuck_since is None else published_time(stuck_since),
        }
        if "time_end" in cases and len(cases):
            more_facts["years_per_time"] = int((cases["time_end"] - cases["time"]).max()) + 1
        if versions:
            more_facts["live_version"] = versions.live
            more_facts["versions"] = version_history(cases[has_risk], is_probability=self.is_probability)
            # A case that the model failed to score may have no version either. If such a case is no earlier than the
            # live version's first case, it is kept and counts as a score that the live version missed.
            is_live = cases["version"] == versions.live
            is_recent = cases["time"] >= cases["time"][is_live].min()
            cases = cases[is_live | (is_recent & ~has_risk & (cases["version"] == UNLABELLED))]
        more_facts["without_risk"] = int(cases["risk"].isna().sum())
        work.save("risks", cases[["case_id", "risk"]].dropna())
        return facts.model_copy(update=more_facts)

    def _late_outcomes(self, cases: pd.DataFrame) -> LateOutcomes | None:
        """Return from when the latest cases have suspiciously few events, as if outcomes were recorded late, or None.

        Cases that have a follow-up time are not examined.
        """
        if not self.looks_for_late_outcomes or has_horizon(cases):
            return None
        cases = cases.filter(["encounter_id", "time", "risk", "outcome"])
        if "encounter_id" in cases:
            cases = scores_with_new_outcomes(cases, self.horizon_hours)
        return suspect_late_outcomes(cases, is_probability=self.is_probability, stated_delay=self.outcome_delay)

    def cases(self, work: Workspace, by: PeriodLength | None = None) -> pd.DataFrame:
        """Return the cases that have a risk from this model, as test predictions with a column `period`.

        Censoring is weighted within each period, where a period has enough follow-up. The weights depend on the
        model's own risks or, in a study that trains, on the risk that all the algorithms share.
        """
        cases = self.cohort.cases(work).drop(columns="period", errors="ignore")
        risks = work[self].frame("risks")
        # Both tables are in the cohort's order, so a large log is spared the memory of a join.
        if len(risks) < len(cases):
            cases = cases[cases["case_id"].isin(risks["case_id"])].reset_index(drop=True)
        cases = cases.assign(risk=risks["risk"])
        if "time" in cases and len(cases):
            period = periods_by(cases["time"], by, cases["outcome"].sum())
            cases = cases.assign(period=period, era=period.cat.codes)
        if has_horizon(cases):
            risk = cases["risk"] if self.is_probability or cases.empty else observed_risks(cases)
            cases = weighted_by_risk(cases, cases.get(SHARED_RISK, risk))
        return as_predictions(cases, self.name)


def refuse_late_outcomes(models: Iterable[ExistingRisksStep], store: Store) -> None:
    """Raise an InputError if the stored risks of any of the models suggest that outcomes are recorded late.

    A person can state the delay and run again. A scheduled run does not call this, and publishes the suspicion instead.
    So does a run whose stated delay seems too short.
    """
    for model in models:
        entry = store.find(model)
        late = entry.result.late_outcomes if entry else None
        if late and late.stated_delay is None:
            raise InputError(late.refusal)


class ValidatedCohortStep(WeightedCohortStep):
    """The cohort of a study that trains nothing, with censoring weights that depend on the existing models' risks.

    Each case takes its weight from the first of the models that gives the case a risk.
    """

    version = ANALYSIS_CODE
    about = "The cases, with their outcomes, weighted for censoring by an existing model's risks."

    models: tuple[ExistingRisksStep, ...]
    by: PeriodLength | None

    def weighted(self, work: Workspace) -> pd.DataFrame:
        cases = self.as_read.cases(work)
        predictions = pd.concat(model.cases(work, self.by) for model in self.models)
        first = predictions.drop_duplicates("case_id").set_index("case_id")
        weight = cases["case_id"].map(first["weight"]).fillna(cases["weight"])
        return cases.assign(weight=weight, **{SHARED_RISK: cases["case_id"].map(first[SHARED_RISK])})
