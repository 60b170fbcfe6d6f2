"""MIMIC-IV as a data source: its settings in the study file, and the readers that those settings configure."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

import duckdb
import pandas as pd
from pydantic import BeforeValidator, Field, field_validator, model_validator

from rankshift_assets.engine.results import Json, omitted_if_none, to_json
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.sources.cells.schema import Schema
from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.config import NameList, UserPath, WindowHours, as_list, column_key, lowered
from rankshift_assets.sources.eras import STUDY_ERAS, Eras
from rankshift_assets.sources.expressions import Expressions, columns_of, tables_of
from rankshift_assets.sources.files.opening import Origin, release_of
from rankshift_assets.sources.input_rules import InputRules
from rankshift_assets.sources.interface import (
    CaseColumns,
    FittedSchema,
    NewCases,
    ReadContext,
    Reader,
    Readers,
    Signal,
    Source,
    SourceDescription,
)
from rankshift_assets.sources.mimic import codes, items, locate, outcomes, published, readers
from rankshift_assets.sources.mimic.categories import CategoryName, WithCategories
from rankshift_assets.sources.mimic.cohort import RULES, common_rules, new_stays
from rankshift_assets.sources.mimic.column_roles import role_errors
from rankshift_assets.sources.mimic.conditions import INCLUDE_COLUMNS, MeasuredColumns, StayColumns, names_in
from rankshift_assets.sources.mimic.extra_columns import ExtraColumns, vouching
from rankshift_assets.sources.mimic.extra_signals import EventTable, ExtraSignal, ExtraSignals, extra_itemids
from rankshift_assets.sources.mimic.input_rules import mimic_input_rules
from rankshift_assets.sources.mimic.own_readers import ExtraPredictorsReader, OwnSubgroupsReader
from rankshift_assets.sources.mimic.query_tables import PARTLY_RECORDED, queries_of, table_for_new_stays
from rankshift_assets.sources.mimic.scores import SCORES
from rankshift_assets.sources.mimic.starter import may_be_a_release, study_file
from rankshift_assets.sources.mimic.under_way import has_open_window
from rankshift_assets.sources.mimic.window import STATIC_PREDICTORS
from rankshift_assets.sources.release import EXTRA_COLUMNS, Release
from rankshift_assets.sources.source_methods import SourceMethods, in_a_list
from rankshift_assets.sources.sql.queries import Queries
from rankshift_assets.sources.summary import predictor_names

STAND_IN_PATIENTS = 7600
"""The size of the synthetic release that is used to estimate how long a run will take."""
OPTIONAL_FOR_PREDICTION = ("hosp/diagnoses_icd", "icu/outputevents", "icu/inputevents")
"""The tables that may be empty when new stays are scored.

A stay that is still going on has no diagnoses yet, and no predictor comes from the tables of outputs and inputs.
"""
PROTOCOL_KEYS = ("categorical_predictors", "hourly_signals", "severity_scores")
"""The keys of `source` that choose which built-in predictors and severity scores a MIMIC-IV study uses.

They change neither the cohort nor the outcome, so they are ignored in deciding whether a study matches the published
one.
"""
WHAT_A_MODEL_READS = (
    "This model reads a release of MIMIC-IV, given as its folder. For another hospital, give a table of cases and a"
    " table of measurements, as the model's card describes them."
)
COMORBIDITIES = {
    "earlier-admissions": "Charlson comorbidities came from the diagnoses of earlier admissions.",
    "this-admission": "Charlson comorbidities came from the same admission's diagnoses, which were coded at discharge.",
    "none": "No comorbidities were used.",
}
DATING = "MIMIC-IV dates only one year of each patient's record, the anchor year, and only to a range of three years."
ERA_RULES = {
    "anchor-year": "Stays were dated by that range.",
    "interval": "Stays were dated by that range, moved by the years between the anchor year and the stay.",
}
SEVERITY_SCORES = {
    "full": (
        "The models were compared with the Sequential Organ Failure Assessment (SOFA), with and without its points for"
        " vasoactive drugs, and with the Simplified Acute Physiology Score II (SAPS-II)."
    ),
    "modified": (
        "The models were compared with two severity scores. A modified Sequential Organ Failure Assessment (SOFA)"
        " counted only platelets, bilirubin, the Glasgow Coma Scale and creatinine. A modified Simplified Acute"
        " Physiology Score II (SAPS-II) left out temperature, oxygenation, urine output, chronic diseases and the type"
        " of admission."
    ),
}
IN_A_PAPER = {
    "sofa": "SOFA",
    "sofa_without_drugs": "SOFA without vasoactive drugs",
    "saps_ii": "SAPS-II",
    "modified_sofa": "the modified SOFA",
    "modified_saps_ii": "the modified SAPS-II",
    "age band": "age band",
    "care unit": "first care unit",
    **{name: name.replace("_", " ") for name in get_args(CategoryName)},
    "care_unit": "first care unit",
    RULES["is_first"]: "the patient's first ICU stay",
    RULES["is_recorded"]: "a record of the patient, the admission and the vital status at discharge",
    RULES["has_times"]: "known times of admission and discharge, for the hospital and the ICU",
    RULES["times_in_order"]: "no discharge dated before its admission",
    RULES["alive_on_arrival"]: "no death recorded before the stay",
    RULES["is_adult"]: "age of 18 years or more",
    RULES["in_anchor_year"]: "ICU admission in the anchor year",
    RULES["in_one_era"]: "a range of years within one era of the study",
}
"""The words of a methods text for the built-in scores, subgroups, categorical predictors and inclusion rules."""


class MimicSource(Source):
    """The `source` section of a study of MIMIC-IV."""

    has_final_outcomes = True

    kind: Literal["mimic-iv"]
    path: UserPath
    era_rule: Literal["anchor-year", "interval"] = "anchor-year"
    """How ICU stays are assigned to eras, given that MIMIC-IV dates each patient only to a range of three years.

    "anchor-year" keeps only the stays in a patient's `anchor_year`, to which that range refers. "interval" keeps every
    stay whose possible years all lie in one era.
    """
    comorbidities: Literal["this-admission", "earlier-admissions", "none"] = "earlier-admissions"
    window_hours: WindowHours = 24
    min_stay_hours: Annotated[float, Field(ge=0)] = 30.0
    require_stored: bool = True
    """Whether a result counts only if it was also entered into the record (its storetime) inside the window."""
    drop_predictors: NameList = []
    outcome: outcomes.OutcomeKey = outcomes.DEFAULT
    long_stay_days: Annotated[float, Field(gt=0, le=365)] = outcomes.LONG_STAY_DAYS
    include: Expressions = {}
    extra_signals: ExtraSignals = {}
    extra_columns: ExtraColumns | None = omitted_if_none()
    subgroups: Annotated[NameList, Field(exclude_if=lambda names: not names)] = []
    """The columns to report performance by, besides sex, age band, race and care unit."""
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
    def _validate_own_columns(self) -> Self:
        errors = role_errors(
            self.extra_columns,
            subgroups=self.subgroups,
            outcome=self._outcome_column,
            in_conditions=names_in(self._conditions),
            built_in=self._built_in_columns,
            taken=[*(signal.name for signal in self._signals), *self.categorical_predictors],
        )
        if errors:
            raise ValueError("\n".join(errors))
        return self

    @model_validator(mode="after")
    def _validate_outcome(self) -> Self:
        if self.outcome != outcomes.DEFAULT and self.comorbidities == "this-admission":
            raise ValueError(
                f"'comorbidities: this-admission' would leak {self._outcome_column or self.outcome}, as those codes are"
                " assigned at discharge; remove the key, or use earlier-admissions or none"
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
        ignored = {"path", "known_in_time", "subgroups", *published.LEAKING_KEYS, *PROTOCOL_KEYS}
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
        """The hour of the ICU stay before which a hospital service, such as surgery, must begin to count as known.

        It is the end of the prediction window if `require_stored` is set, and otherwise None, for no limit.
        """
        return self.window_hours if self.require_stored else None

    @property
    def _conditions(self) -> list[tuple[str, str]]:
        return list(self.include.items())

    @property
    def _outcome_column(self) -> str | None:
        """The user's own column that holds the outcome, or None if the outcome is a built-in one."""
        return self.outcome.column if isinstance(self.outcome, outcomes.ColumnOutcome) else None

    @property
    def _signals(self) -> list[Signal]:
        return [*items.SIGNALS, *(extra.signal(name) for name, extra in self.extra_signals.items())]

    @property
    def _measured_columns(self) -> MeasuredColumns:
        """The object that computes built-in predictors and scores, such as `lactate_max`, for any ICU stays.

        The study's inclusion rules and subgroups get their values from it.
        """
        comorbidities = [] if self.comorbidities == "none" else list(codes.CHARLSON)
        return MeasuredColumns(
            static=readers.MimicStaticReader(self.window_hours, self.require_stored, self.comorbidities),
            scores=self._scores_reader(),
            measurements=readers.MimicMeasurementsReader(
                self.window_hours, self.require_stored, self.extra_signals, is_study=False
            ),
            static_names=[name for name in (*STATIC_PREDICTORS, *comorbidities) if name not in INCLUDE_COLUMNS],
            score_names=list(SCORES[self.severity_scores]),
            statistic_names=[name for signal in self._signals for name in predictor_names(signal)],
        )

    @property
    def _built_in_columns(self) -> set[str]:
        return {*INCLUDE_COLUMNS, *self._measured_columns.names}

    def _own_among(self, names: list[str]) -> list[str]:
        """Return those of the column names that are not built in, and so must be of the user's own table."""
        built_in = self._built_in_columns
        return [name for name in names if column_key(name) not in built_in]

    def _extra_columns_for(self, names: list[str]) -> ExtraColumns | None:
        """Return the settings for reading the columns `names` from the user's own table, `extra_columns`.

        Return None if all of these columns are built in.
        """
        if self.extra_columns and self._own_among(names):
            return self.extra_columns.for_reading(names)
        return None

    @property
    def queries(self) -> Queries | None:
        return queries_of(self.extra_columns, self.find_release, self.path) if self.extra_columns else None

    @classmethod
    def starter(cls, path: Path) -> str | None:
        return study_file(path) if may_be_a_release(path) else None

    def check_eras(self, eras: Eras | None) -> None:
        if eras and eras.dated:
            raise ValueError("'eras' must be years, since MIMIC-IV places a stay only within three years")

    def find_release(self, checksums: Checksums) -> Release:
        release = locate.find_release(self.path, checksums)
        extra = self.extra_columns
        if extra is None or extra.path is None or extra.sql:
            return release
        own_files = release_of(EXTRA_COLUMNS, {EXTRA_COLUMNS: extra.path}, checksums).files
        return release.model_copy(update={"files": release.files | own_files})

    def _cohort_reader(self, eras: Eras, release: Release) -> readers.MimicCohortReader:
        names = names_in(self._conditions)
        measured = self._measured_columns
        uses_measured = not set(measured.names).isdisjoint(map(column_key, names))
        extra_columns = self._extra_columns_for(names)
        if self.extra_columns and self._outcome_column:
            extra_columns = self.extra_columns.for_reading(names)
        return readers.MimicCohortReader(
            era_rule=self.era_rule,
            min_hours=self.min_hours,
            eras=eras,
            outcome=self.outcome,
            long_stay_days=self.long_stay_days,
            include=self._conditions,
            service_by_hour=self.service_by_hour,
            is_default_study=self.asks_the_published_question and eras == STUDY_ERAS,
            is_published_release=release.label == published.RELEASE,
            measured=measured if uses_measured else None,
            extra_columns=extra_columns,
            measured_names=measured.names,
        )

    def _extra_predictors_reader(self) -> ExtraPredictorsReader | None:
        extra = self.extra_columns
        if extra is None:
            return None
        measured = self._measured_columns
        reading = extra.for_reading([*extra.predictors, *names_in(self._conditions)])
        return ExtraPredictorsReader(self._static_reader(), measured, reading, extra.predictors, self._conditions)

    def _static_reader(self) -> Reader[CaseColumns]:
        numbers = readers.MimicStaticReader(self.window_hours, self.require_stored, self.comorbidities)
        return WithCategories(numbers, self.categorical_predictors) if self.categorical_predictors else numbers

    def _scores_reader(self) -> Reader[CaseColumns]:
        if self.severity_scores == "modified":
            return readers.ModifiedScoresReader(self.window_hours, self.require_stored)
        return readers.SeverityScoresReader(self.window_hours, self.require_stored, self.comorbidities)

    def readers(self, eras: Eras, release: Release) -> Readers:
        measured = self._measured_columns
        cohort = self._cohort_reader(eras, release)
        extra_columns = self.extra_columns.for_reading(self.subgroups) if self.extra_columns else None
        own_subgroups = OwnSubgroupsReader(self.subgroups, measured, extra_columns, eras, self.service_by_hour)
        return Readers(
            cohort=cohort,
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
            static_predictors=self._extra_predictors_reader() or self._static_reader(),
            reference_scores=self._scores_reader(),
            subgroups=own_subgroups if self.subgroups else readers.MimicSubgroupsReader(),
            window_hours=self.window_hours,
            drop_predictors=self.drop_predictors,
            has_extra_columns=self.extra_columns is not None,
            cohort_reads_extra_columns=cohort.extra_columns is not None,
            cohort_reads_extract=cohort.measured is not None,
        )

    def input_rules(self, schema: FittedSchema) -> InputRules:
        return mimic_input_rules(
            window_hours=self.window_hours,
            min_hours=self.min_hours,
            require_stored=self.require_stored,
            comorbidities=self.comorbidities,
            extra_signals=self.extra_signals,
            categories=self.categorical_predictors,
            extra_columns=self.extra_columns,
        )

    def is_own_format(self, origins: Mapping[str, Origin]) -> bool:
        return "measurements" not in origins

    def keys_for(self, files: Mapping[str, Path]) -> Json:
        """Return the `source` section of a study with these settings that reads another release of MIMIC-IV.

        `files["cases"]` is that release's folder. If this study joins a file of the user's, `files["extra_columns"]`
        must be the file that replaces it.
        """
        if not files["cases"].is_dir():
            raise InputError(WHAT_A_MODEL_READS)
        keys = to_json(self.model_dump(exclude_defaults=True))
        keys["path"] = str(files["cases"])
        joins_a_file = self.extra_columns is not None and self.extra_columns.path is not None
        if joins_a_file and EXTRA_COLUMNS not in files:
            raise InputError(
                "This model's study joined a file of its own to the release. Give such a file for the new release, with"
                " the same columns, as --extra-columns."
            )
        if EXTRA_COLUMNS in files and not joins_a_file:
            raise InputError("--extra-columns: this model's study joined no file to the release. Give none.")
        if joins_a_file:
            keys[EXTRA_COLUMNS]["path"] = str(files[EXTRA_COLUMNS])
        return keys

    def for_model(self, context: ReadContext, trained: Source) -> ReadContext:
        assert isinstance(trained, MimicSource)
        tables: tuple[EventTable, ...] = ("chartevents", "labevents")
        has_its_items = all(
            set(extra_itemids(trained.extra_signals, table)) <= set(extra_itemids(self.extra_signals, table))
            for table in tables
        )
        origins = {"cases": self.path}
        here = self.extra_columns
        in_training = trained.extra_columns
        has_its_query = in_training is None or (here is not None and here.sql == in_training.sql)
        if has_its_items and has_its_query:
            return replace(context, origins=origins, has_extract=True)
        if here and here.path and in_training and in_training.path:
            origins[EXTRA_COLUMNS] = here.path
        return replace(context, origins=origins)

    def _conditions_for_new_stays(self) -> list[tuple[str, str]]:
        """Return the `include` conditions without those that read the outcome's column, which new stays lack."""
        outcome = column_key(self._outcome_column or "")
        return [(label, rule) for label, rule in self._conditions if outcome not in map(column_key, columns_of(rule))]

    def new_cases(self, context: ReadContext, eras: Eras, schema: FittedSchema) -> NewCases:
        path = context.origins["cases"]
        if not isinstance(path, Path) or not path.is_dir():
            raise InputError(WHAT_A_MODEL_READS)
        release = context.release
        if not context.has_extract:
            checksums = Checksums(context.scratch / "checksums")
            release = locate.find_release(path, checksums, may_be_empty=OPTIONAL_FOR_PREDICTION)
        context = replace(context, release=release)
        conditions = self._conditions_for_new_stays()
        predictors = self.extra_columns.predictors if self.extra_columns else []
        names = [*predictors, *names_in(conditions)]
        extra_columns = self._extra_columns_for(names)
        if self.extra_columns and extra_columns and EXTRA_COLUMNS not in release.tables:
            own_table = table_for_new_stays(self.extra_columns, context, self._own_among(names))
            context = replace(context, origins={EXTRA_COLUMNS: own_table})
        measured = self._measured_columns
        column_types = Schema("cases", schema.columns) if extra_columns else None
        columns = StayColumns(context, names, measured, extra_columns, column_types)
        extract_reader = self.readers(eras, release).extract
        assert extract_reader
        if not context.has_extract:
            extract_reader.read(context)
        with context.connect() as connection:
            all_stays, cohort = new_stays(
                connection,
                release,
                columns,
                min_hours=self.min_hours,
                eras=eras,
                include=conditions,
                service_by_hour=self.service_by_hour,
            )
        context = replace(context, cohort=cohort)
        static = self._static_reader().read(context).table
        warnings = self.known_leaks
        if table := columns.table:
            own_predictors = {name: table.values(name, cohort) for name in predictors}
            static = pd.concat([static, pd.DataFrame(own_predictors, cohort.index)], axis=1)
            without_row = (~table.has_row(cohort)).sum()
            if predictors and without_row:
                warnings.append(f"Stays without a row of the extra columns, which count as unknown: {without_row:,}.")
        return NewCases(
            all_stays[["case_id"]],
            all_stays["case_id"].map(pd.Series(cohort.index, cohort["case_id"])),
            static,
            measured.measurements.read(context).rows,
            warnings=warnings,
            open_windows=cohort.index[has_open_window(context, self.window_hours)].to_list(),
            failed_rules=all_stays["rule"],
        )

    def _vouching(self) -> list[str]:
        """Return the sentence that the user vouches for the timing of their own predictors and conditions, if any."""
        if self.extra_columns is None:
            return []
        names = self._own_among([*self.extra_columns.predictors, *names_in(self._conditions_for_new_stays())])
        return [vouching(names, self.window_hours)] if names else []

    def _methods(self, release: Release) -> SourceMethods:
        """Return the part of a methods text that describes the cohort, the outcome and the predictors."""
        outcome = outcomes.in_words(self.outcome, self.long_stay_days)
        data = "a synthetic imitation of MIMIC-IV" if release.synthetic else f"MIMIC-IV (release {release.label})"
        hourly = [signal for signal in items.signals(self.hourly_signals) if signal.hourly]
        return SourceMethods(
            cases=f"The cases were intensive care unit (ICU) stays in {data}. {DATING} {ERA_RULES[self.era_rule]}",
            outcome=f"The outcome was {outcome.meaning}.",
            predictors=" ".join(self._predictors_in_words()),
            listed_predictors=list(self.categorical_predictors),
            list_opening="The categorical predictors were",
            reference_scores=SEVERITY_SCORES[self.severity_scores],
            words=IN_A_PAPER,
            hourly="some measurements" if self.drop_predictors else f"{len(hourly) + len(self.extra_signals)} signals",
            criteria=[*common_rules(self.era_rule, self.min_hours).values(), *self.include, *outcome.rules.values()],
            conditions={label: " ".join(condition.split()) for label, condition in self.include.items()},
        )

    def _predictors_in_words(self) -> list[str]:
        """Return the methods' sentences on the predictors, with this study's departures from the built-in ones."""
        stored = "only if they had also been" if self.require_stored else "even if they had not yet been"
        opening = "Further static predictors" if self.categorical_predictors else "Static predictors"
        sex = "" if "sex" in self.categorical_predictors else " sex,"
        sentences = [
            f"{opening} were age,{sex} weight, planned admission, admission through the emergency department, transfer"
            " from another hospital, surgical service and hours in hospital before the ICU.",
            COMORBIDITIES[self.comorbidities],
            f"Vital signs, charted glucose, the Glasgow Coma Scale and {len(items.LABS)} laboratory tests were"
            f" summarised over the first {self.window_hours} hours of the stay by their first, last, lowest and"
            " highest values, with the mean of each charted signal and whether each test was ordered.",
            f"Measurements were used {stored} entered into the record by hour {self.window_hours}.",
        ]
        if added := [f"{name} ({extra.in_words()})" for name, extra in self.extra_signals.items()]:
            sentences.append(f"These signals were added: {', '.join(added)}.")
        if self.drop_predictors:
            dropped = in_a_list([repr(pattern) for pattern in self.drop_predictors])
            sentences.append(f"Predictors whose names matched {dropped} were removed.")
        if self.extra_columns:
            sentences += [self.extra_columns.in_words(), *self._vouching()]
        return sentences

    def _sequence_caveat(self) -> str:
        """Return the caveat that the sequence models get only some of the laboratory tests."""
        extra_labs = sum(extra.table == "labevents" for extra in self.extra_signals.values())
        hourly = {signal.name for signal in items.signals(self.hourly_signals) if signal.hourly}
        hourly_labs = [lab for lab in items.LABS if lab.name in hourly]
        return (
            f"The sequence models see {len(hourly_labs) + extra_labs} of the {len(items.LABS) + extra_labs}"
            " laboratory tests that the other algorithms see."
        )

    def _caveats(self) -> list[str]:
        caveats = [*outcomes.in_words(self.outcome, self.long_stay_days).caveats, *self._vouching()]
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
        sql = self.extra_columns.sql if self.extra_columns else None
        if sql and (partly_recorded := sorted(tables_of(sql).intersection(PARTLY_RECORDED))):
            caveats.append(
                f"The study's query reads {' and '.join(partly_recorded)}. There release 3.1 has no row for over half"
                " of the stays of 2020 to 2022, so a stay without a record of a treatment may still have had it."
            )
        return caveats

    def describe(self, release: Release) -> SourceDescription:
        published_study = None
        if self.asks_the_published_question and (release.synthetic or release.label == published.RELEASE):
            published_study = published.study(is_preview=release.synthetic)
        validation_caveats = [
            "MIMIC-IV places a stay only within three years. Each period and each time is named by the first of them.",
            *outcomes.in_words(self.outcome, self.long_stay_days).caveats,
            *self._vouching(),
        ]
        own_rules = [
            label
            for label, condition in self.include.items()
            if {"time", "era"}.isdisjoint(map(column_key, columns_of(condition)))
        ]
        outcome = outcomes.in_words(self.outcome, self.long_stay_days).meaning
        population = "synthetic ICU stays" if release.synthetic else f"adult ICU stays in MIMIC-IV {release.label}"
        return SourceDescription(
            methods=self._methods(release),
            outcome=f"{outcome}, from the first {self.window_hours} hours",
            population=population,
            caveats=self._caveats(),
            published=published_study,
            known_leaks=self.known_leaks,
            validation_caveats=validation_caveats,
            sequence_caveats=[self._sequence_caveat()],
            own_rules=own_rules,
        )

    def without_paths(self) -> Json:
        locations: Json = {"path": True, "extra_columns": {"path"}}
        return self.model_dump(exclude=locations)

    def check_cohort(self, cases: pd.DataFrame, release: Release, eras: Eras) -> None:
        if reader := self._extra_predictors_reader():
            # This finds the faults of the user's own table before the long scan of the large files.
            reader.own_predictors(ReadContext(release, duckdb.connect, cases))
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
        # extra signal, and drop the `include` conditions and all that comes from the user's own table.
        substitutes = {"chartevents": items.BY_NAME["heart_rate"], "labevents": items.BY_NAME["sodium"]}
        extras = {
            name: ExtraSignal(table=extra.table, itemids=list(substitutes[extra.table].itemids))
            for name, extra in self.extra_signals.items()
        }
        changes: Json = {"path": folder, "include": {}, "extra_signals": extras, "subgroups": []}
        if self.extra_columns:
            outcome = outcomes.DEFAULT if self._outcome_column else self.outcome
            changes |= {"extra_columns": None, "outcome": outcome, "known_in_time": [], "drop_predictors": []}
        return self.model_copy(update=changes), STUDY_ERAS
