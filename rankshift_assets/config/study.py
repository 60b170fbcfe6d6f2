"""The keys of a study. Those of its source stand with that source."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ByteSize, Field, field_validator, model_validator

from rankshift_assets.errors import nearest
from rankshift_assets.metrics import DEFAULT_METRIC, StudyMetricName
from rankshift_assets.sources.config import ConfigModel, Probability, UserPath, lowered
from rankshift_assets.sources.eras import NO_ERAS, Eras
from rankshift_assets.sources.interface import Readers
from rankshift_assets.sources.kinds import AnySource
from rankshift_assets.sources.pending import PendingRule
from rankshift_assets.sources.release import Release
from rankshift_assets.sources.returning import ReturningRule, StudyCohort

MAX_ALGORITHMS = 50
MAX_SEEDS = 100
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"

PRESETS = {
    "paper": {"trials": 30, "seeds": 5, "placebos": 19},
    "quick": {"trials": 3, "seeds": 3, "placebos": 0},
}

PeriodLength = Literal["week", "month", "quarter", "year"]


class DesignsConfig(ConfigModel):
    split_seed: Annotated[int, Field(ge=0)] = 0
    random_repeats: Annotated[int, Field(ge=0, le=100)] = 0
    past_random: bool = False
    forward: bool = True
    rolling: Annotated[int, BeforeValidator(lambda count: 3 if count is True else count), Field(ge=0, le=20)] = 0
    sites: Annotated[int, Field(ge=0, le=20)] = 0
    returning_patients: Annotated[Literal["keep", "drop"], BeforeValidator(lowered)] = "keep"

    @field_validator("sites")
    @classmethod
    def _some_left_to_train_on(cls, count: int) -> int:
        if count == 1:
            raise ValueError("give the number of folds, 2 or more: one fold would leave no site to train on")
        return count


class PreprocessingConfig(ConfigModel):
    missing_indicators: bool = True


class Range(ConfigModel):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("a range needs low <= high, and low > 0 on a log scale")
        return self


def _dimension(value: Any) -> Any:
    if isinstance(value, dict):
        return Range.model_validate(value)
    if isinstance(value, Range):
        return value
    choices = value if isinstance(value, list) else [value]
    if not choices or not all(isinstance(choice, bool | int | float | str | None) for choice in choices):
        raise ValueError("give a value, a list of values to choose from, or a range such as {low: 1, high: 9}")
    return choices


AlgorithmName = Annotated[str, BeforeValidator(lowered), Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")]


class AlgorithmConfig(ConfigModel):
    name: AlgorithmName
    import_path: Annotated[str | None, Field(alias="class")] = None
    space: dict[str, Annotated[Range | list[Any], BeforeValidator(_dimension)]] = {}
    # Left out of a dump where it is not given, so that a study without it keeps the digest of its settings.
    members: Annotated[list[AlgorithmName] | None, Field(exclude_if=lambda names: names is None)] = None
    """The algorithms that the ensemble averages. By default, all the other algorithms."""


class Budget(ConfigModel):
    preset: Literal["paper", "quick"]
    trials: Annotated[int, Field(ge=1, le=1000)]
    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)]
    placebos: Annotated[int, Field(ge=0, le=999)]
    tune_placebos: bool = False
    threads: Annotated[int, Field(ge=1, le=256)] = 1

    @field_validator("placebos")
    @classmethod
    def _enough_to_reject(cls, count: int) -> int:
        if 0 < count < 19:
            raise ValueError("fewer than 19 placebos can never give p <= 0.05; use 0, or 19 or more")
        return count


def _with_preset(value: Any) -> Any:
    if isinstance(value, str):
        value = {"preset": value}
    if not isinstance(value, dict):
        return value
    preset = str(value.get("preset", "paper")).lower()
    if preset not in PRESETS:
        raise ValueError(f"unknown preset '{preset}'. {nearest(preset, PRESETS)}")
    return PRESETS[preset] | value | {"preset": preset}


class AlertConfig(ConfigModel):
    """A fixed threshold, or the aim for which one is chosen on the validation data."""

    threshold: Probability | None = None
    sensitivity: Probability | None = None
    alerts_per_1000: Annotated[float, Field(gt=0, lt=1000)] | None = None

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of threshold, sensitivity and alerts_per_1000")
        return self


class MonitorConfig(ConfigModel):
    """The alarm's settings. A model within `tolerance` raises it in `cases` cases with a chance of at most `level`."""

    cases: Annotated[int, Field(ge=100)] = 10_000
    level: Probability = 0.05
    odds_ratio: Annotated[float, Field(gt=1, le=100)] = 1.5
    tolerance: Annotated[float, Field(ge=1, le=100)] = 1.25


class ExistingModelConfig(ConfigModel):
    column: str | None = None
    path: UserPath | None = None

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.column is None) == (self.path is None):
            raise ValueError("give either 'column', a column of risks, or 'path', the folder of an exported model")
        return self


class AnalysisConfig(ConfigModel):
    metric: Annotated[StudyMetricName, BeforeValidator(lowered)] = DEFAULT_METRIC
    margin: Probability | None = None
    reference_prevalence: Probability | None = None
    thresholds: Annotated[list[Probability], Field(min_length=1, max_length=20)] | None = None
    """By default they follow the prevalence of the latest patients."""
    alert: AlertConfig | None = None
    resamples: Annotated[int, Field(ge=100, le=100_000)] = 2000
    shift: bool = True
    updating: bool = True
    outcome_delay: Annotated[float, Field(ge=0)] | None = None
    """How long after a case its outcome is known: in days where times are dates, and otherwise in their own unit."""
    by: Annotated[PeriodLength | None, BeforeValidator(lowered)] = None
    """The periods of a validation. By default, the shortest that have enough events."""
    monitor: MonitorConfig = MonitorConfig()


class ComputeConfig(ConfigModel):
    cores: Annotated[int, Field(ge=1)] | None = None
    memory: Annotated[ByteSize, Field(ge=500_000_000)] | None = None
    device: Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(lowered)] = "auto"
    cluster: str | None = None
    time_limit_minutes: Annotated[float, Field(gt=0, le=1_000_000)] = 360
    """The longest that one trial or fit may take."""


class Study(ConfigModel):
    name: Annotated[str, Field(pattern=NAME_PATTERN)]
    source: Annotated[AnySource, Field(discriminator="kind")]
    eras: Eras = Field(default_factory=lambda keys: keys["source"].default_eras)
    designs: DesignsConfig = DesignsConfig()
    algorithms: Annotated[list[AlgorithmConfig], Field(max_length=MAX_ALGORITHMS)] | None = None
    existing_models: Annotated[dict[AlgorithmName, ExistingModelConfig], Field(max_length=MAX_ALGORITHMS)] = {}
    preprocessing: PreprocessingConfig = PreprocessingConfig()
    budget: Annotated[Budget, BeforeValidator(_with_preset)] = Budget.model_validate(_with_preset("paper"))
    analysis: AnalysisConfig = AnalysisConfig()
    schedule: str = "0 3 * * *"
    compute: ComputeConfig = ComputeConfig()
    folder: Annotated[UserPath, Field(validate_default=True)] = Path()
    """Where the modules of the user's own classes are looked for. By default, beside the study file."""

    @property
    def returning(self) -> ReturningRule:
        return ReturningRule(self.designs.returning_patients == "keep", self.analysis.outcome_delay)

    @property
    def has_eras(self) -> bool:
        return self.eras != NO_ERAS

    @property
    def trains(self) -> bool:
        return self.algorithms != []

    def _check_models(self) -> None:
        source = self.source
        alert = self.analysis.alert
        if self.algorithms is not None and len(self.algorithms) < 2 and (self.trains or not self.existing_models):
            raise ValueError("'algorithms' needs at least 2 items; or none, to validate 'existing_models' alone")
        if source.kind != "tables":
            if self.existing_models:
                raise ValueError("'existing_models' needs a source with 'kind: tables'")
            return
        if self.trains and not (source.predictors or source.measurements):
            raise ValueError("'source.predictors' is missing or empty; name at least one column")
        if not self.trains and alert and not alert.threshold:
            raise ValueError("'analysis.alert' can only be a fixed threshold where nothing is trained")
        if not self.trains and source.duplicates == "drop" and not (source.id or source.predictors):
            raise ValueError("'source.duplicates: drop' needs 'id' or 'predictors', by which to tell a repeat")

    def _check_without_eras(self) -> None:
        """Refuse what needs time. Only tables can do without eras, and a MEDS study can still make its features."""
        if self.source.kind != "tables":
            return
        if not self.designs.sites:
            raise ValueError(
                "'eras' is missing; give [from, to] for train, validation and test, or set 'designs.sites'"
            )
        alert = self.analysis.alert
        in_time = {
            "source.time": self.source.time,
            "designs.past_random": self.designs.past_random,
            "designs.rolling": self.designs.rolling,
            "an alert that is no fixed threshold": alert and not alert.threshold,
        }
        if asked := [key for key, is_set in in_time.items() if is_set]:
            raise ValueError(f"'eras' is missing, which {' and '.join(asked)} would need")

    def readers(self, release: Release) -> Readers:
        readers = self.source.readers(self.eras, release)
        if not self.trains and self.source.kind == "tables":
            risks = [each.column for each in self.existing_models.values() if each.column]
            cohort = self.source.cohort_reader(self.eras, PendingRule(self.analysis.outcome_delay), risks)
            readers = replace(readers, cohort=cohort)
        return replace(readers, cohort=StudyCohort(readers.cohort, self.returning))

    @field_validator("algorithms", mode="before")
    @classmethod
    def _names_are_entries(cls, entries: Any) -> Any:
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
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"'{twice[0]}' stands twice in 'algorithms'")
        return self
