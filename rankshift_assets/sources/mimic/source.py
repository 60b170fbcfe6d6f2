"""MIMIC-IV as a data source: its settings in the study file, and the readers that those settings configure."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field, field_validator, model_validator

from rankshift_assets.engine.results import Json
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.config import NameList, UserPath, WindowHours, as_list, lowered
from rankshift_assets.sources.eras import STUDY_ERAS, Eras
from rankshift_assets.sources.expressions import Expressions
from rankshift_assets.sources.interface import (
    CaseColumns,
    FittedSchema,
    NewCases,
    ReadContext,
    Reader,
    Readers,
    Source,
    SourceDescription,
)
from rankshift_assets.sources.mimic import items, locate, outcomes, published, readers
from rankshift_assets.sources.mimic.categories import CategoryName, WithCategories
from rankshift_assets.sources.mimic.cohort import common_rules, new_stays, outcome_rules
from rankshift_assets.sources.mimic.extra_signals import ExtraSignal, ExtraSignals, extra_itemids
from rankshift_assets.sources.mimic.starter import may_be_a_release, study_file
from rankshift_assets.sources.mimic.under_way import has_open_window
from rankshift_assets.sources.release import Release

STAND_IN_PATIENTS = 4000
"""The size of the synthetic release that is used to estimate how long a run will take."""
OPTIONAL_FOR_PREDICTION = ("hosp/diagnoses_icd", "icu/outputevents", "icu/inputevents")
"""The tables that may be empty when new stays are scored.

A stay that is still going on has no diagnoses yet, and no predictor comes from the tables of outputs and inputs.
"""
PROTOCOL_KEYS = ("categorical_predictors", "hourly_signals", "severity_scores")
"""The keys that choose among the built-in inputs and scores. They change neither the cohort nor the outcome."""
COMORBIDITIES = {
    "earlier-admissions": "Comorbidities came from the diagnoses of earlier admissions.",
    "this-admission": "Comorbidities came from the same admission's diagnoses, which were coded at discharge.",
    "none": "No comorbidities were used.",
}

MODIFIED_SCORES = (
    "The modified SOFA counted only platelets, bilirubin, the Glasgow Coma Scale and creatinine. The modified SAPS-II"
    " left out temperature, oxygenation, urine, chronic diseases and the type of admission."
)


class MimicSource(Source):
    """The `source` section of a study of MIMIC-IV."""

    kind: Literal["mimic-iv"]
    path: UserPath
    era_rule: Literal["anchor-year", "interval"] = "anchor-year"
    """How stays are placed in eras. `anchor-year` keeps only the stays of a patient's anchor year.

    `interval` keeps every stay whose possible years all lie in one era.
    """
    comorbidities: Literal["this-admission", "earlier-admissions", "none"] = "earlier-admissions"
    window_hours: WindowHours = 24
    min_stay_hours: Annotated[float, Field(ge=0)] = 30.0
    require_stored: bool = True
    """Whether a result counts only if it was also entered into the record (its storetime) inside the window."""
    drop_predictors: NameList = []
    outcome: outcomes.OutcomeName = outcomes.DEFAULT
    long_stay_days: Annotated[float, Field(gt=0, le=365)] = outcomes.LONG_STAY_DAYS
    include: Expressions = {}
    extra_signals: ExtraSignals = {}
    categorical_predictors: Annotated[
        list[Annotated[CategoryName, BeforeValidator(lowered)]],
        BeforeValidator(as_list),
        Field(exclude_if=lambda names: not names),
    ] = []
    """The columns of the admission that become categorical predictors."""
    hourly_signals: Annotated[NameList | None, Field(exclude_if=lambda names: names is None)] = None
    """The built-in signals that the sequence models read, in place of the default ones."""
    severity_scores: Annotated[
        Literal["full", "modified"], BeforeValidator(lowered), Field(exclude_if=lambda name: name == "full")
    ] = "full"
    """Whether the models are compared with the full SOFA and SAPS-II, or with sums of only some of their components."""

    @field_validator("categorical_predictors")
    @classmethod
    def _in_one_order(cls, names: list[CategoryName]) -> list[CategoryName]:
        """Sort the names and drop repeats, so that the order in which a study lists them changes no result."""
        return sorted(set(names))

    @field_validator("hourly_signals")
    @classmethod
    def _are_built_in(cls, names: list[str] | None) -> list[str] | None:
        if names is None:
            return None
        if not names:
            raise ValueError("name at least one signal, or leave the key out")
        built_in = [signal.name for signal in items.SIGNALS]
        wanted = sorted({name.lower() for name in names})
        for name in wanted:
            if name not in built_in:
                raise ValueError(f"'{name}' is no built-in signal. {nearest(name, built_in)}")
        return wanted

    @model_validator(mode="after")
    def _validate_outcome(self) -> Self:
        if self.outcome != outcomes.DEFAULT and self.comorbidities == "this-admission":
            raise ValueError(
                f"'comorbidities: this-admission' would leak {self.outcome}, as those codes are assigned at discharge;"
                " remove the key, or use earlier-admissions or none"
            )
        if self.outcome != "long_stay" and self.long_stay_days != outcomes.LONG_STAY_DAYS:
            raise ValueError("'long_stay_days' needs 'outcome: long_stay'")
        if self.outcome == "long_stay" and self.min_hours >= 24 * self.long_stay_days:
            raise ValueError(
                f"every stay of {self.min_hours:g} hours or more would be a long stay; raise 'long_stay_days' from"
                f" {self.long_stay_days:g}, or lower 'min_stay_hours' and 'window_hours'"
            )
        if self.outcome == "death_30d" and self.min_hours >= 24 * 30:
            raise ValueError("all cases would have lived for 30 days; lower 'min_stay_hours' and 'window_hours'")
        return self

    @property
    def asks_the_published_question(self) -> bool:
        """Whether these settings give the same cohort, outcome, window and signals as the published study."""
        ignored = {"path", "known_in_time", *published.LEAKING_KEYS, *PROTOCOL_KEYS}
        default = MimicSource(kind=self.kind, path=self.path)
        return self.model_dump(exclude=ignored) == default.model_dump(exclude=ignored)

    @property
    def known_leaks(self) -> list[str]:
        """A sentence for each setting that lets the predictors use data from after the prediction."""
        leaks = [*readers.diagnosis_leak(self.comorbidities), *readers.result_leak(self.require_stored)]
        return [f"{leak[0].upper()}{leak[1:]}." for leak in leaks]

    @property
    def min_hours(self) -> float:
        """The shortest stay that the cohort includes: `min_stay_hours`, or the prediction window if that is longer."""
        return float(max(self.min_stay_hours, self.window_hours))

    @property
    def service_by_hour(self) -> int | None:
        """The hour of the stay before which a hospital service must begin to count as known. None means no limit."""
        return self.window_hours if self.require_stored else None

    @classmethod
    def starter(cls, path: Path) -> str | None:
        return study_file(path) if may_be_a_release(path) else None

    def check_eras(self, eras: Eras | None) -> None:
        if eras and eras.dated:
            raise ValueError("'eras' must be years, since MIMIC-IV places a stay only within three years")

    def find_release(self, checksums: Checksums) -> Release:
        return locate.find_release(self.path, checksums)

    def _static_reader(self) -> Reader[CaseColumns]:
        numbers = readers.MimicStaticReader(self.window_hours, self.require_stored, self.comorbidities)
        return WithCategories(numbers, self.categorical_predictors) if self.categorical_predictors else numbers

    def _scores_reader(self) -> Reader[CaseColumns]:
        if self.severity_scores == "modified":
            return readers.ModifiedScoresReader(self.window_hours, self.require_stored)
        return readers.SeverityScoresReader(self.window_hours, self.require_stored, self.comorbidities)

    def readers(self, eras: Eras, release: Release) -> Readers:
        return Readers(
            cohort=readers.MimicCohortReader(
                era_rule=self.era_rule,
                min_hours=self.min_hours,
                eras=eras,
                outcome=self.outcome,
                long_stay_days=self.long_stay_days,
                include=list(self.include.items()),
                service_by_hour=self.service_by_hour,
                is_default_study=self.asks_the_published_question and eras == STUDY_ERAS,
                is_published_release=release.label == published.RELEASE,
            ),
            extract=readers.MimicExtractReader(
                further_chart_items=extra_itemids(self.extra_signals, "chartevents"),
                further_lab_items=extra_itemids(self.extra_signals, "labevents"),
            ),
            measurements=readers.MimicMeasurementsReader(
                self.window_hours,
                self.require_stored,
                self.extra_signals,
                is_study=True,
                hourly_signals=self.hourly_signals,
            ),
            static_predictors=self._static_reader(),
            reference_scores=self._scores_reader(),
            subgroups=readers.MimicSubgroupsReader(),
            window_hours=self.window_hours,
            drop_predictors=self.drop_predictors,
        )

    def new_cases(self, context: ReadContext, eras: Eras, schema: FittedSchema) -> NewCases:
        path = context.origins["cases"]
        if not isinstance(path, Path) or not path.is_dir() or "measurements" in context.origins:
            raise InputError("This model reads a release of MIMIC-IV. Give its folder, and no measurements.")
        release = locate.find_release(
            path, Checksums(context.scratch / "checksums"), may_be_empty=OPTIONAL_FOR_PREDICTION
        )
        with context.connect() as connection:
            all_ids, cohort = new_stays(
                connection, release, self.min_hours, eras, list(self.include.items()), self.service_by_hour
            )
        study_readers = self.readers(eras, release)
        context = replace(context, release=release, cohort=cohort)
        assert study_readers.extract
        study_readers.extract.read(context)
        static = study_readers.static_predictors.read(context).table
        measurements_reader = readers.MimicMeasurementsReader(
            self.window_hours, self.require_stored, self.extra_signals, is_study=False
        )
        row_of = all_ids.map(pd.Series(cohort.index, cohort["case_id"]))
        return NewCases(
            all_ids.to_frame("case_id"),
            row_of,
            static,
            measurements_reader.read(context).rows,
            warnings=self.known_leaks,
            open_windows=cohort.index[has_open_window(context, self.window_hours)].to_list(),
        )

    def _description(self, release: Release) -> str:
        """Return the paragraph of the report's methods that describes the cohort, the outcome and the predictors."""
        rules = [
            *common_rules(self.era_rule, self.min_hours).values(),
            *(f"{label} ({' '.join(condition.split())})" for label, condition in self.include.items()),
            *outcome_rules(self.outcome, self.long_stay_days).values(),
        ]
        meaning = outcomes.OUTCOMES[self.outcome].meaning.format(days=self.long_stay_days)
        stored = "only if they were also stored by then" if self.require_stored else "even if they were stored later"
        text = (
            f"Cases were ICU stays in MIMIC-IV (release {release.label}), placed in an era by the {self.era_rule} rule."
            f" These rules were applied in turn: {'; '.join(rules)}. The outcome was {meaning}. Measurements of the"
            f" first {self.window_hours} hours were used, {stored}. {COMORBIDITIES[self.comorbidities]}"
        )
        if added := [f"{name} ({extra.in_words()})" for name, extra in self.extra_signals.items()]:
            text += f" These signals were added: {', '.join(added)}."
        if self.categorical_predictors:
            text += f" These were categorical predictors: {', '.join(self.categorical_predictors)}."
        if self.severity_scores == "modified":
            text += f" {MODIFIED_SCORES}"
        return text

    def _caveats(self) -> list[str]:
        extra_labs = sum(extra.table == "labevents" for extra in self.extra_signals.values())
        hourly = {signal.name for signal in items.signals(self.hourly_signals) if signal.hourly}
        hourly_labs = [lab for lab in items.LABS if lab.name in hourly]
        caveats = [
            *(caveat.format(days=self.long_stay_days) for caveat in outcomes.OUTCOMES[self.outcome].caveats),
            f"The sequence models see {len(hourly_labs) + extra_labs} of the {len(items.LABS) + extra_labs}"
            " laboratory tests that the other algorithms see.",
        ]
        if self.min_hours > self.window_hours:
            caveats.append(
                f"Only stays that lasted until hour {self.min_hours:g} were counted. Which they are is not known at"
                f" hour {self.window_hours}, so the risks and scores hold only for them."
            )
        if self.comorbidities != "none":
            caveats.append(
                "Diagnosis coding moved from ICD-9 to ICD-10 in 2015, so some drift in the comorbidities is only"
                " coding."
            )
        return caveats

    def describe(self, release: Release) -> SourceDescription:
        is_comparable = release.label == published.RELEASE and self.asks_the_published_question
        findings = published.findings_and_protocol(self.comorbidities, self.require_stored) if is_comparable else {}
        return SourceDescription(self._description(release), self._caveats(), findings, self.known_leaks)

    def without_paths(self) -> Json:
        return self.model_dump(exclude={"path"})

    def check_cohort(self, cases: pd.DataFrame, release: Release, eras: Eras) -> None:
        empty = [f"{era} ({eras.label(era)})" for era in eras.spans if not (cases["era"] == era).any()]
        if not empty:
            return
        message = (
            f"These eras are empty in this release of MIMIC-IV ({release.label}): {', '.join(empty)}."
            " The study's eras need release 3.1, as releases before 3.0 end in 2019."
            " Set 'eras' to anchor groups that this release has, or stop early with --until features."
        )
        if self.include:
            message += " A rule under 'include' may also have emptied them."
        raise InputError(message)

    def stand_in(self, folder: Path) -> tuple[Self, Eras]:
        from rankshift_assets.sources.synthetic.release import write_release

        write_release(folder, STAND_IN_PATIENTS)
        # The synthetic release lacks the items and care units that a study may name. So read a built-in item for each
        # extra signal, and drop the `include` conditions.
        substitutes = {"chartevents": items.BY_NAME["heart_rate"], "labevents": items.BY_NAME["sodium"]}
        extras = {
            name: ExtraSignal(table=extra.table, itemids=list(substitutes[extra.table].itemids))
            for name, extra in self.extra_signals.items()
        }
        return self.model_copy(update={"path": folder, "include": {}, "extra_signals": extras}), STUDY_ERAS
