"""The settings of a study, as the sections of the study file. Each data source defines its own `source` section."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    ModelWrapValidatorHandler,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from rankshift_assets.config import variants
from rankshift_assets.errors import nearest
from rankshift_assets.metrics import DEFAULT_METRIC, SeedScoring, StudyMetricName
from rankshift_assets.sources.config import ConfigModel, Probability, UserPath, lowered
from rankshift_assets.sources.eras import NO_ERAS, Eras
from rankshift_assets.sources.interface import Readers
from rankshift_assets.sources.kinds import AnySource
from rankshift_assets.sources.pending import PendingRule
from rankshift_assets.sources.release import Release
from rankshift_assets.sources.returning import ReturningRule, StudyCohort
from rankshift_assets.sources.sql.queries import VariableName

DEFAULT_STALE_DAYS = 7
MAX_STALE_DAYS = 3650
MAX_ALGORITHMS = 50
MAX_SEEDS = 100
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"

PRESETS = {
    "paper": {"trials": 30, "seeds": 5, "placebos": 19},
    "quick": {"trials": 3, "seeds": 3, "placebos": 0},
}
"""The named budgets, with their numbers of tuning trials, training seeds and placebo splits."""

PeriodLength = Literal["week", "month", "quarter", "year"]


class DesignsConfig(ConfigModel):
    """The `designs` section: which ways of splitting the cohort are run, besides the random and temporal splits."""

    split_seed: Annotated[int, Field(ge=0)] = 0
    random_repeats: Annotated[int, Field(ge=0, le=100)] = 0
    """How many times the random split is repeated with another draw of patients, besides the main random split.

    Each repeat gets its own hyperparameter search and its own ranking of the algorithms.
    """
    past_random: bool = False
    """Whether to add a split that tests on the latest era, and divides all earlier patients at random for training.

    The earlier patients go to training or to validation, whatever their era.
    """
    forward: bool = True
    """Whether to test on several successive periods, each with models trained on all earlier cases."""
    further_splits: Annotated[bool, Field(exclude_if=bool)] = True
    """Whether each algorithm is also fitted once on each of several extra random splits of the patients.

    The fits reuse hyperparameters from the main split's search, and show how often another split would rank another
    algorithm first.
    """
    learning_curve: Annotated[bool, Field(exclude_if=bool)] = True
    """Whether to fit each algorithm on subsamples, so that its score can be projected to an exported model's size."""
    rolling: Annotated[int, BeforeValidator(lambda count: 3 if count is True else count), Field(ge=0, le=20)] = 0
    """The number of rolling-origin splits, each of which tests on one period after learning from the earlier ones.

    In the study file, `true` means 3.
    """
    sites: Annotated[int, Field(ge=0, le=20)] = 0
    """The number of folds into which the sites, such as hospitals, are divided, or 0 to hold out no sites.

    Each fold is in turn the test set of models that are trained on the other sites.
    """
    returning_patients: Annotated[Literal["keep", "drop"], BeforeValidator(lowered)] = "keep"
    """What happens to a patient's later cases if the patient also has a case in an earlier era, such as training.

    With "drop", all the later cases are left out. With "keep", only those within `analysis.outcome_delay` of an earlier
    case are.
    """

    @field_validator("sites")
    @classmethod
    def _some_left_to_train_on(cls, count: int) -> int:
        if count == 1:
            raise ValueError("give the number of folds, 2 or more: one fold would leave no site to train on")
        return count


class PreprocessingConfig(ConfigModel):
    missing_indicators: bool = True
    """Whether models that need missing values filled in also get a column that says which values were missing."""
    scaling: Annotated[
        Literal["robust", "standard"], BeforeValidator(lowered), Field(exclude_if=lambda name: name == "robust")
    ] = "robust"
    """How numbers are scaled: by median and quartiles with outliers compressed, or by mean and standard deviation."""


class Range(ConfigModel):
    """A range of values that tuning searches for one hyperparameter, on a linear or a log scale."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("a range needs low <= high, and low > 0 on a log scale")
        return self


def _as_range_or_choices(value: Any) -> Any:
    """Return one hyperparameter's search space as a `Range` or a list of choices. A single value is a list of one."""
    if isinstance(value, dict):
        return Range.model_validate(value)
    if isinstance(value, Range):
        return value
    choices = value if isinstance(value, list) else [value]
    if not choices or not all(isinstance(choice, bool | int | float | str | None) for choice in choices):
        raise ValueError("give a value, a list of values to choose from, or a range such as {low: 1, high: 9}")
    return choices


AlgorithmName = Annotated[str, BeforeValidator(lowered), Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")]


def _single_value(value: Any) -> Any:
    if not isinstance(value, bool | int | float | str | None):
        raise ValueError("give one value; a list or a range to search belongs under 'space'")
    return value


GivenValues = dict[str, Annotated[Any, BeforeValidator(_single_value)]]


class GivenParams(ConfigModel):
    """The hyperparameters of an algorithm that is not tuned, by name."""

    random: GivenValues
    """Each hyperparameter's value, by name, for the train/test splits that ignore time, such as the random split."""
    temporal: GivenValues | None = None
    """The values for the designs that split by time. Only a study without eras may leave them out."""


class AlgorithmConfig(ConfigModel):
    """One entry of `algorithms`: a built-in algorithm or a user's class, with any changes to how it is trained."""

    name: AlgorithmName
    import_path: Annotated[str | None, Field(alias="class")] = None
    space: dict[str, Annotated[Range | list[Any], BeforeValidator(_as_range_or_choices)]] = {}
    # The fields below are left out of dumps while unset, so that they do not change the hash of a study's settings.
    params: Annotated[GivenParams | None, Field(exclude_if=lambda params: params is None)] = None
    """The hyperparameters, if they are given. The algorithm is then not tuned."""
    variant: Annotated[str | None, BeforeValidator(lowered), Field(exclude_if=lambda name: name is None)] = None
    """The name of another built-in form of the algorithm, such as `reduced` for the TFT."""
    class_weights: Annotated[
        Literal["none", "balanced"], BeforeValidator(lowered), Field(exclude_if=lambda name: name == "none")
    ] = "none"
    """With `balanced`, training weights the cases so that both outcomes count alike."""
    static_predictors: Annotated[bool, Field(exclude_if=bool)] = True
    """Whether a sequence model reads the static predictors beside the hourly tensor."""
    members: Annotated[list[AlgorithmName] | None, Field(exclude_if=lambda names: names is None)] = None
    """The algorithms that the ensemble averages. By default, all the other algorithms."""
    reads: Annotated[list[str] | None, Field(exclude_if=lambda paths: paths is None)] = None
    """The data files and folders that a user's class reads. An empty list says that the class reads none."""
    reads_in_fit: Annotated[list[str] | None, Field(exclude_if=lambda paths: paths is None)] = None
    """Further files and folders that the class reads only while it is fitted, so that an export does not need them."""

    @model_validator(mode="after")
    def _only_a_class_reads_files(self) -> Self:
        if not self.import_path and (self.reads or self.reads_in_fit):
            raise ValueError("only an algorithm with a 'class' reads files")
        return self

    @property
    def may_read_unlisted_files(self) -> bool:
        """Whether this is a user's class whose data files the study does not list. scikit-learn's classes read none."""
        if not self.import_path or self.import_path.startswith("sklearn."):
            return False
        return self.reads is None and self.reads_in_fit is None


class Budget(ConfigModel):
    """The `budget` section: how much tuning and fitting a study does. Numbers that are given override the preset."""

    preset: Literal["paper", "quick"]
    trials: Annotated[int, Field(ge=1, le=1000)]
    """The number of hyperparameter settings that are tried for each algorithm and design."""
    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)]
    """The number of times that each tuned model is fitted, each time with another random seed."""
    placebos: Annotated[int, Field(ge=0, le=999)]
    """The number of splits with shuffled eras, which show how far the ranking moves by chance alone."""
    tune_placebos: bool = False
    threads: Annotated[int, Field(ge=1, le=256)] = 1

    @field_validator("placebos")
    @classmethod
    def _enough_to_reject(cls, count: int) -> int:
        if 0 < count < 19:
            raise ValueError("fewer than 19 placebos can never give p <= 0.05; use 0, or 19 or more")
        return count


def _with_preset(value: Any) -> Any:
    """Return the budget's settings with the preset's numbers filled in. A bare string is the name of a preset."""
    if isinstance(value, str):
        value = {"preset": value}
    if not isinstance(value, dict):
        return value
    preset = str(value.get("preset", "paper")).lower()
    if preset not in PRESETS:
        raise ValueError(f"unknown preset '{preset}'. {nearest(preset, PRESETS)}")
    return PRESETS[preset] | value | {"preset": preset}


class AlertConfig(ConfigModel):
    """The risk threshold for alerts: a fixed value, or a target sensitivity or alert rate. Exactly one is given.

    For a target, the threshold is chosen on the validation data.
    """

    threshold: float | None = None
    sensitivity: Probability | None = None
    alerts_per_1000: Annotated[float, Field(gt=0, lt=1000)] | None = None

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of threshold, sensitivity and alerts_per_1000")
        return self


class MonitorConfig(ConfigModel):
    """The settings of the charts that detect when a model's risks have become too high or too low."""

    cases: Annotated[int, Field(ge=100)] = 10_000
    """The number of monitored cases over which the chance of a false calibration alarm is held to `level`.

    With 10,000 and a `level` of 0.05, an acceptable model has at most a 5% chance of an alarm in its first 10,000
    cases.
    """
    level: Probability = 0.05
    """The highest accepted chance of a false calibration alarm during the first `cases` monitored cases.

    An alarm is false if the model's miscalibration is no greater than `tolerance`.
    """
    odds_ratio: Annotated[float, Field(gt=1, le=100)] = 1.5
    """The size of miscalibration that the alarm is tuned to detect quickly, as a factor on top of `tolerance`.

    With 1.5 and a `tolerance` of 1.25, the alarm is tuned for true odds of the outcome that are 1.5 * 1.25 times the
    predicted odds, or smaller than them by that factor.
    """
    tolerance: Annotated[float, Field(ge=1, le=100)] = 1.25
    """The largest factor by which the true odds of the outcome may differ from the predicted odds and be acceptable.

    With 1.25, true odds from 0.8 to 1.25 times the predicted odds should raise no alarm.
    """


class ExistingModelConfig(ConfigModel):
    """An already trained model to validate: a column of its risks or points, or the folder of an exported model."""

    column: str | None = None
    """The column of the model's risks, which are probabilities."""
    score: Annotated[str | None, Field(exclude_if=lambda name: name is None)] = None
    """The column of the model's points, or of any other score that is no probability. Higher must mean likelier."""
    path: UserPath | None = None
    version: Annotated[str | None, Field(exclude_if=lambda name: name is None)] = None
    """The column that says which version of the model gave each score."""
    trained_on: Annotated[
        Literal["none"] | UserPath | None, Field(union_mode="left_to_right", exclude_if=lambda given: given is None)
    ] = None
    """The path of the results of the study that trained this model, or "none" if the two share no patient.

    The patients whom the model learnt from are looked up there, and are left out of the validation.
    """
    accept_missing: Annotated[bool, Field(exclude_if=lambda accepts: not accepts)] = False
    """Whether an exported model that was trained on MIMIC-IV or MEDS is validated even if the data lack some inputs.

    Otherwise such data are refused.
    """

    @model_validator(mode="after")
    def _only_an_export_has_inputs(self) -> Self:
        if self.path is None and (self.trained_on or self.accept_missing):
            raise ValueError("'trained_on' and 'accept_missing' are for an exported model, given under 'path'")
        return self

    @property
    def score_column(self) -> str | None:
        """The column of the model's risks or points, or None for an exported model."""
        return self.column or self.score

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if [self.column, self.score, self.path].count(None) != 2:
            raise ValueError(
                "give either 'column', a column of risks, 'score', a column of points, or 'path', the folder of an"
                " exported model"
            )
        if self.version and self.path:
            raise ValueError("an exported model has one version; 'version' goes with 'column' or 'score'")
        return self


class AnalysisConfig(ConfigModel):
    """The `analysis` section: how the models' predictions are scored and compared."""

    metric: Annotated[StudyMetricName, BeforeValidator(lowered)] = DEFAULT_METRIC
    seed_scoring: Annotated[
        SeedScoring, BeforeValidator(lowered), Field(exclude_if=lambda scoring: scoring == "mean_score")
    ] = "mean_score"
    """Whether an algorithm's score is the mean of its seeds' scores, or the score of its seeds' mean risk."""
    margin: Probability | None = None
    reference_prevalence: Probability | None = None
    thresholds: Annotated[list[float], Field(min_length=1, max_length=20)] | None = None
    """The risk thresholds, such as 0.1, at which measures such as sensitivity and net benefit are reported.

    None stands for four round thresholds around the outcome's prevalence.
    """
    alert: AlertConfig | None = None
    resamples: Annotated[int, Field(ge=100, le=100_000)] = 2000
    """The number of bootstrap resamples behind each confidence interval."""
    shift: bool = True
    updating: bool = True
    outcome_delay: Annotated[float, Field(ge=0)] | None = None
    """How long after a case begins its outcome is known: in days if times are dates, otherwise in the times' unit."""
    by: Annotated[PeriodLength | None, BeforeValidator(lowered)] = None
    """The length of the calendar periods, such as months, for each of which a validation reports its figures.

    With None, the shortest length that gives the periods enough events is chosen.
    """
    monitor: MonitorConfig = MonitorConfig()

    def require_thresholds_of_risk(self) -> None:
        """Raise a ValueError if a threshold is no probability, as only the thresholds of points may be."""
        fixed = [] if self.alert is None or self.alert.threshold is None else [self.alert.threshold]
        for key, thresholds in {"thresholds": self.thresholds or [], "alert.threshold": fixed}.items():
            if not all(0 < threshold < 1 for threshold in thresholds):
                raise ValueError(f"analysis.{key}: a threshold of risk must be greater than 0 and less than 1")


class ComputeConfig(ConfigModel):
    """The `compute` section: the processors, memory and time that a run may use."""

    cores: Annotated[int, Field(ge=1)] | None = None
    memory: Annotated[ByteSize, Field(ge=500_000_000)] | None = None
    device: Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(lowered)] = "auto"
    cluster: str | None = None
    time_limit_minutes: Annotated[float, Field(gt=0, le=1_000_000)] = 360
    """The longest time that one tuning trial or one fit may take."""


TitleWords = Annotated[str, Field(min_length=1, max_length=200)]


class TitleConfig(ConfigModel):
    """The `title` section: the words with which the report's title names the study. They change no result."""

    outcome: TitleWords | None = None
    """What is predicted, such as "death within 14 days"."""
    population: TitleWords | None = None
    """What the cases are, in words that follow their number, such as "patients with acute stroke"."""


def _default_eras(keys: dict[str, Any]) -> Eras:
    """Return the eras of a study that gives none. One that trains nothing takes the cases of all times."""
    return NO_ERAS if keys["algorithms"] == [] else keys["source"].default_eras


class Study(ConfigModel):
    """All the validated settings of one study file."""

    name: Annotated[str, Field(pattern=NAME_PATTERN)]
    title: Annotated[TitleConfig, Field(exclude_if=lambda title: title == TitleConfig())] = TitleConfig()
    source: Annotated[AnySource, Field(discriminator="kind")]
    algorithms: Annotated[list[AlgorithmConfig], Field(max_length=MAX_ALGORITHMS)] | None = None
    eras: Eras = Field(default_factory=_default_eras)
    designs: DesignsConfig = DesignsConfig()
    existing_models: Annotated[dict[AlgorithmName, ExistingModelConfig], Field(max_length=MAX_ALGORITHMS)] = {}
    preprocessing: PreprocessingConfig = PreprocessingConfig()
    budget: Annotated[Budget, BeforeValidator(_with_preset)] = Budget.model_validate(_with_preset("paper"))
    analysis: AnalysisConfig = AnalysisConfig()
    sensitivity_analyses: Annotated[
        dict[str, dict[str, Any]], Field(max_length=variants.MAX_VARIANTS, exclude_if=lambda analyses: not analyses)
    ] = {}
    """The settings that each sensitivity analysis changes, by the analysis's name.

    A sensitivity analysis runs the study again with those changes, as in {"short": {"source": {"window_hours": 12}}}.
    """
    schedule: str = "0 3 * * *"
    """When Dagster's schedule looks for a new release of the data, as a cron expression."""
    stale_after_days: Annotated[float, Field(gt=0, le=MAX_STALE_DAYS)] | None = None
    """The days without new data after which the source counts as stopped. See `days_until_stale` for the default."""
    notify: VariableName | None = None
    """The name of the environment variable that holds the Apprise URL to which the study's news is sent."""
    compute: ComputeConfig = ComputeConfig()
    folder: Annotated[UserPath, Field(validate_default=True)] = Path()
    """The folder that is searched for the modules of the user's own classes. By default, the study file's folder."""

    @property
    def returning(self) -> ReturningRule:
        """The rule that says which of a patient's later cases are left out because the patient has an earlier case.

        An earlier case is one in an earlier era or split, as when a patient from training returns in the test era.
        """
        keep = self.designs.returning_patients == "keep"
        return ReturningRule(keep, self.analysis.outcome_delay)

    @property
    def has_eras(self) -> bool:
        """Whether the study divides its cases into training, validation and test eras by time."""
        return self.eras != NO_ERAS

    @property
    def trains(self) -> bool:
        """Whether the study trains models. A study with `algorithms: []` only validates existing models."""
        return self.algorithms != []

    @property
    def validates_only_points(self) -> bool:
        """Whether the study trains nothing, and all the models that it validates give points in place of probabilities.

        An early warning score is such a model. The study's thresholds are then numbers of points.
        """
        return not self.trains and all(model.score for model in self.existing_models.values())

    def variant(self, name: str) -> "Study":
        """Return a copy of this study with the settings changed as the sensitivity analysis `name` says.

        The copy has no sensitivity analyses of its own, and validates no existing models.
        """
        keys = variants.inherited(self.model_dump(mode="json"))
        return Study.model_validate(variants.merged(keys, self.sensitivity_analyses[name]))

    @property
    def days_until_stale(self) -> float | None:
        """The days without new data after which the source counts as stopped, or None if the source may rest for ever.

        By default only a study that monitors models has such a limit, since research data change rarely.
        """
        if self.stale_after_days is None and not self.trains:
            return DEFAULT_STALE_DAYS
        return self.stale_after_days

    def _check_models(self) -> None:
        """Raise a ValueError if the algorithms and existing models do not fit each other or the data source."""
        source = self.source
        only_validates = not self.trains and bool(self.existing_models)
        if self.algorithms is not None and len(self.algorithms) < 2 and not only_validates:
            raise ValueError("'algorithms' needs at least 2 items; or none, to validate 'existing_models' alone")
        if not self.validates_only_points:
            self.analysis.require_thresholds_of_risk()
        if source.kind != "tables":
            if not all(model.path for model in self.existing_models.values()):
                raise ValueError("a column under 'existing_models' needs a source with 'kind: tables'")
            return
        if self.trains and not (source.predictors or source.measurements):
            raise ValueError("'source.predictors' is missing or empty; name at least one column")
        if self.trains and source.is_log:
            raise ValueError("a log with 'encounter' or 'event_time' can only be validated; write 'algorithms: []'")
        for name, model in self.existing_models.items():
            if model.score and self.trains:
                raise ValueError(
                    f"existing_models.{name}: to compare points with trained models, list them under 'reference_scores'"
                )
            if model.version and not source.time:
                raise ValueError(f"existing_models.{name}.version needs 'source.time', to tell which version is live")
        if not self.trains and source.duplicates == "drop" and not (source.id or source.predictors or source.encounter):
            raise ValueError("'source.duplicates: drop' needs 'id' or 'predictors', by which to tell a repeat")

    def _check_without_eras(self) -> None:
        """Raise a ValueError if a study of tables has no eras, but has settings that need a split by time.

        Other sources are not checked here: MIMIC-IV has default eras, and a MEDS study can make its features without
        any.
        """
        if self.source.kind != "tables":
            return
        if not self.designs.sites:
            raise ValueError(
                "'eras' is missing; give [from, to] for train, validation and test, or set 'designs.sites'"
            )
        alert = self.analysis.alert
        needing_eras = {
            "source.time": self.source.time,
            "designs.past_random": self.designs.past_random,
            "designs.rolling": self.designs.rolling,
            "an alert that is no fixed threshold": alert and not alert.threshold,
        }
        asked = [key for key, is_set in needing_eras.items() if is_set]
        if asked:
            raise ValueError(f"'eras' is missing, which {' and '.join(asked)} would need")

    def readers(self, release: Release) -> Readers:
        """Return the objects that read the cohort, predictors and measurements from one version of the data files.

        The cohort's reader is wrapped so that it applies the rule for patients with cases in several eras, and adds
        censoring weights. In a study of tables or MEDS that trains nothing, it also leaves out cases whose outcomes may
        still be arriving.
        """
        readers = self.source.readers(self.eras, release)
        if not self.trains and self.source.kind == "tables":
            models = self.existing_models.values()
            risks = [model.score_column for model in models if model.score_column]
            versions = [model.version for model in models if model.version]
            cohort = self.source.cohort_reader(self.eras, PendingRule(self.analysis.outcome_delay), risks, versions)
            readers = replace(readers, cohort=cohort)
        if not self.trains and self.source.kind == "meds":
            cohort_reader = self.source.validation_cohort(self.eras, PendingRule(self.analysis.outcome_delay))
            readers = replace(readers, cohort=cohort_reader)
        return replace(readers, cohort=StudyCohort(readers.cohort, self.returning))

    @field_validator("algorithms", mode="before")
    @classmethod
    def _names_are_entries(cls, entries: Any) -> Any:
        """Let an algorithm be given by its name alone, in place of a mapping with the key `name`."""
        if not isinstance(entries, list):
            return entries
        return [{"name": entry} if isinstance(entry, str) else entry for entry in entries]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.source.check_eras(self.eras if "eras" in self.model_fields_set else None)
        self._check_models()
        if self.trains and not self.has_eras:
            self._check_without_eras()
        if self.designs.sites and not self.source.has_sites:
            raise ValueError(
                "designs.sites: the source has no sites. For tables, name their column in 'source.site'; or leave this"
                " key out"
            )
        names = [algorithm.name for algorithm in self.algorithms or ()]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"'{name}' stands twice in 'algorithms'")
        for entry in self.algorithms or ():
            if self.has_eras and entry.params and entry.params.temporal is None:
                raise ValueError(
                    f"algorithms.{entry.name}.params: 'temporal' is missing; give the values for the designs by time,"
                    " even if they are the same"
                )
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _with_valid_variants(cls, keys: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> Self:
        """Validate the study, and validate each of its sensitivity analyses as a whole study too.

        An analysis's changes are merged into the settings as the user wrote them, so that presets and defaults still
        apply. The returned study holds each analysis as the differences between its full settings and the main study's,
        which mean the same after the study is saved and read again.
        """
        study = validate(keys)
        if not study.sensitivity_analyses or not isinstance(keys, dict):
            return study
        if not study.trains:
            raise ValueError("'sensitivity_analyses' compares algorithms, and this study has 'algorithms: []'")
        settings = variants.inherited(study.model_dump(mode="json"))
        variants.require_valid_changes(study.sensitivity_analyses, settings)
        written = variants.inherited(keys)
        if isinstance(written.get("budget"), str):
            written["budget"] = {"preset": written["budget"]}
        if study.has_eras:
            written["eras"] = settings["eras"]
        changed = {name: variants.merged(written, changes) for name, changes in study.sensitivity_analyses.items()}
        # The outer key puts "sensitivity_analyses.<name>" before the place of any error.
        studies = TypeAdapter(dict[str, dict[str, Study]]).validate_python(
            {"sensitivity_analyses": changed}, context=info.context
        )
        differences = {}
        for name, variant in studies["sensitivity_analyses"].items():
            if variant.budget.seeds != study.budget.seeds:
                raise ValueError(
                    f"sensitivity_analyses.{name}: 'budget.seeds' cannot vary, as a run has one partition for each"
                    f" seed; keep it at {study.budget.seeds}, and lower 'trials' or 'placebos' to save time"
                )
            differences[name] = variants.changes_between(settings, variants.inherited(variant.model_dump(mode="json")))
        return study.model_copy(update={"sensitivity_analyses": differences})
