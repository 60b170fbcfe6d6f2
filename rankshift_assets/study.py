"""The study file: its keys, defaults and limits, validated once."""

import datetime as dt
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from rankshift_assets.errors import InputError, nearest

MAX_FILE_BYTES = 1_000_000
MAX_NESTING = 12
MAX_PREDICTORS = 5_000
MAX_SIGNALS = 500
MAX_ALGORITHMS = 50
MAX_SEEDS = 100
MAX_WINDOW_HOURS = 720
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"

PRESETS = {
    "paper": {"trials": 30, "seeds": 5, "placebos": 19},
    "quick": {"trials": 3, "seeds": 3, "placebos": 0},
}

Metric = Literal["auprc", "auroc", "brier"]


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("folder", Path.cwd()) / path.expanduser()).absolute()


def _listed(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str) else value


def _lowered(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


UserPath = Annotated[Path, AfterValidator(_beside_the_file)]
Names = Annotated[list[str], BeforeValidator(_listed), Field(max_length=MAX_PREDICTORS)]
Window = Annotated[int, Field(ge=1, le=MAX_WINDOW_HOURS)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key '{key}'. {nearest(str(key), known)}")
        return data


class MimicSource(Section):
    kind: Literal["mimic-iv"]
    path: UserPath
    era_rule: Literal["anchor-year", "interval"] = "anchor-year"
    comorbidities: Literal["this-admission", "earlier-admissions", "none"] = "this-admission"
    window_hours: Window = 24
    min_stay_hours: Annotated[float, Field(ge=0)] = 30.0
    require_stored: bool = False
    drop_predictors: Names = []


class Measurements(Section):
    path: UserPath
    signal: str
    value: str
    window_hours: Window
    hour: str | None = None
    timestamp: str | None = None
    start: str | None = None
    signals: Annotated[Names, Field(min_length=1, max_length=MAX_SIGNALS)] | None = None
    limits: dict[str, tuple[float | None, float | None]] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.hour is None) == (self.timestamp is None) or (self.timestamp is None) != (self.start is None):
            raise ValueError("give either 'hour', or 'timestamp' with 'start'")
        for signal, (low, high) in self.limits.items():
            if low is not None and high is not None and low > high:
                raise ValueError(f"the limits of '{signal}' must be [lowest, highest]")
        return self


class TablesSource(Section):
    kind: Literal["tables"]
    cases: UserPath
    outcome: str
    time: str
    predictors: Names
    id: str | None = None
    patient: str | None = None
    positive: Annotated[str | None, BeforeValidator(lambda word: str(word) if isinstance(word, bool) else word)] = None
    day_first: bool | None = None
    categorical: Names = []
    reference_scores: Names = []
    subgroups: Names = []
    measurements: Measurements | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [column_key(name) for name in self.predictors]
        for role in ("outcome", "time", "id", "patient"):
            if (column := getattr(self, role)) is not None and column_key(column) in names:
                raise ValueError(f"'{column}' is the {role} column; take it out of 'predictors'")
        if len(set(names)) < len(names):
            twice = next(name for name in self.predictors if names.count(column_key(name)) > 1)
            raise ValueError(f"'{twice}' stands twice in 'predictors'")
        usable = {column_key(name) for name in self.predictors + self.subgroups}
        for name in self.categorical:
            if column_key(name) not in usable:
                raise ValueError(f"'{name}' is in 'categorical' but in neither 'predictors' nor 'subgroups'")
        if self.measurements and self.id is None:
            raise ValueError("'measurements' needs 'id', the column that joins them to the cases")
        if not self.predictors and not self.measurements:
            raise ValueError("'predictors' is empty; name at least one column")
        return self


def column_key(name: str) -> str:
    """What two spellings of one column name have in common."""
    return re.sub(r"[\s_]+", "_", name.strip()).casefold()


def _bound(value: Any) -> Any:
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):
        return float(value)
    return value


Bound = Annotated[float | str, BeforeValidator(_bound)]


def date_span(bound: float | str) -> tuple[dt.datetime, dt.datetime]:
    """The first instant of a year, month or day, and the first instant after it."""
    if isinstance(bound, float):
        if not bound.is_integer() or not 1000 <= bound <= 9000:
            raise ValueError(f"{bound:g} is not a year")
        return dt.datetime(int(bound), 1, 1), dt.datetime(int(bound) + 1, 1, 1)
    try:
        if re.fullmatch(r"\d{4}-\d{2}", bound):
            month = dt.datetime.strptime(bound, "%Y-%m")
            return month, (month + dt.timedelta(days=31)).replace(day=1)
        day = dt.datetime.strptime(bound, "%Y-%m-%d")
    except ValueError:
        raise ValueError(f"'{bound}' is not a number, a month (2020-12) or a day (2020-12-31)") from None
    return day, day + dt.timedelta(days=1)


class Eras(Section):
    train: tuple[Bound, Bound]
    validation: tuple[Bound, Bound]
    test: tuple[Bound, Bound]

    @property
    def dated(self) -> bool:
        return any(isinstance(bound, str) for _, bounds in self for bound in bounds)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        previous: Any = None
        for era, (first, last) in self:
            if self.dated:
                first, last = date_span(first)[0], date_span(last)[1] - dt.timedelta(microseconds=1)
            if first > last:
                raise ValueError(f"'{era}' ends before it begins; write [from, to]")
            if previous is not None and first <= previous:
                raise ValueError(f"'{era}' overlaps or precedes the era before it; both ends of an era count")
            previous = last
        return self

    def label(self, era: str) -> str:
        first, last = (bound if isinstance(bound, str) else f"{bound:.12g}" for bound in getattr(self, era))
        return first if first == last else f"{first} to {last}"


STUDY_ERAS = Eras(train=(2008, 2016), validation=(2017, 2019), test=(2020, 2022))


class Designs(Section):
    split_seed: Annotated[int, Field(ge=0)] = 0
    random_repeats: Annotated[int, Field(ge=0, le=100)] = 0
    past_random: bool = False
    rolling: Annotated[int, BeforeValidator(lambda count: 3 if count is True else count), Field(ge=0, le=20)] = 0


class Range(Section):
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


class Algorithm(Section):
    name: Annotated[str, BeforeValidator(_lowered), Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")]
    import_path: Annotated[str | None, Field(alias="class")] = None
    space: dict[str, Annotated[Range | list[Any], BeforeValidator(_dimension)]] = {}


class Budget(Section):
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


class Analysis(Section):
    metric: Annotated[Metric, BeforeValidator(_lowered)] = "auprc"
    margin: Probability = 0.02
    reference_prevalence: Probability | None = None
    thresholds: Annotated[list[Probability], Field(min_length=1, max_length=20)] = [0.05, 0.1, 0.2, 0.3]
    resamples: Annotated[int, Field(ge=100, le=100_000)] = 2000


class Compute(Section):
    cores: Annotated[int, Field(ge=1)] | None = None
    memory: Annotated[ByteSize, Field(ge=500_000_000)] | None = None
    device: Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(_lowered)] = "auto"
    cluster: str | None = None


class Study(Section):
    name: Annotated[str, Field(pattern=NAME_PATTERN)]
    source: Annotated[MimicSource | TablesSource, Field(discriminator="kind")]
    eras: Eras = STUDY_ERAS
    designs: Designs = Designs()
    algorithms: Annotated[list[Algorithm], Field(min_length=2, max_length=MAX_ALGORITHMS)] | None = None
    budget: Annotated[Budget, BeforeValidator(_with_preset)] = Budget.model_validate(_with_preset("paper"))
    analysis: Analysis = Analysis()
    schedule: str = "0 3 * * *"
    compute: Compute = Compute()
    folder: Annotated[UserPath, Field(validate_default=True)] = Path()
    """Where the modules of the user's own classes are looked for. By default, beside the study file."""

    @field_validator("algorithms", mode="before")
    @classmethod
    def _names_are_entries(cls, entries: Any) -> Any:
        if not isinstance(entries, list):
            return entries
        return [{"name": entry} if isinstance(entry, str) else entry for entry in entries]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if isinstance(self.source, TablesSource) and "eras" not in self.model_fields_set:
            raise ValueError("'eras' is missing; give [from, to] for train, validation and test")
        if isinstance(self.source, MimicSource) and self.eras.dated:
            raise ValueError("'eras' must be years, since MIMIC-IV places a stay only within three years")
        names = [algorithm.name for algorithm in self.algorithms or ()]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"'{twice[0]}' stands twice in 'algorithms'")
        return self


class _Loader(yaml.SafeLoader):
    """YAML as people mean it: 1e-3 is a number, and a key written twice is a mistake."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]+[eE][-+]?\d+$"), "-+0123456789.")


def _parse(path: Path) -> Any:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"a study file may hold at most {MAX_FILE_BYTES:,} bytes")
    content, depth = path.read_bytes(), 0
    for event in yaml.parse(content):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise ValueError(f"a study file may be nested at most {MAX_NESTING} deep")
    return yaml.load(content, _Loader)


def explain(error: ValidationError) -> str:
    """Every fault, each on a line that starts with its key."""
    lines = []
    for fault in error.errors():
        key = ".".join(str(part) for part in fault["loc"] if part not in ("mimic-iv", "tables"))
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            message = "is missing"
        elif fault["type"] == "string_pattern_mismatch":
            message = "use up to 64 letters, digits and '_' (a study's name may also hold '-')"
        elif fault["type"].startswith("union_tag"):
            message = "'kind' must be mimic-iv or tables"
        elif fault["type"] == "string_type" and isinstance(fault["input"], bool):
            message = "YAML reads yes, no, on and off as true or false; put the name in quotes"
        lines.append(f"{key}: {message}" if key else message)
    return "\n".join(lines)


def load_study(path: Path) -> Study:
    try:
        content = _parse(path)
        if not isinstance(content, dict):
            raise ValueError("a study file is a YAML mapping with at least 'name' and 'source'")
        return Study.model_validate(content, context={"folder": path.absolute().parent})
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
