"""The keys of a study file's `source` when its kind is `tables`, and their validation."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from rankshift_assets.sources.cells.zones import TimeZone
from rankshift_assets.sources.config import (
    MAX_SIGNALS,
    ConfigModel,
    NameList,
    UserPath,
    WindowHours,
    Word,
    Words,
    as_list,
    column_key,
)
from rankshift_assets.sources.expressions import Expressions, columns_of
from rankshift_assets.sources.files.format import FileFormat
from rankshift_assets.sources.sql.queries import MAX_TABLES, Query, Sql, TableName, VariableName
from rankshift_assets.sources.tables.event_times import EventClock
from rankshift_assets.sources.tables.months import Month
from rankshift_assets.sources.tables.outcomes import (
    BinaryOutcome,
    EventTimeKey,
    EventTimeOutcome,
    ListedOutcome,
    Outcome,
    OutcomeKey,
    TimeToEventOutcome,
)
from rankshift_assets.sources.tables.rules import dependencies

ANY_COLUMN = "*"
"""The name under which `missing` or `not_missing`, if written by column, lists the codes that apply to all columns."""


def _missing_key_tag(value: Any) -> str:
    return "<by column>" if isinstance(value, dict) else "<list>"


MissingKey = Annotated[
    Annotated[Words, Tag("<list>")] | Annotated[dict[str, Words], Tag("<by column>")], Discriminator(_missing_key_tag)
]
CasesKey = Annotated[
    Annotated[UserPath, Tag("<file>")] | Annotated[Query, Tag("<query>")],
    Discriminator(lambda value: "<query>" if isinstance(value, dict | Query) else "<file>"),
]


def combined_codes(first: MissingKey, second: MissingKey) -> MissingKey:
    """Return one value for the key `missing` that holds the codes of two such values, each code once."""
    if isinstance(first, list) and isinstance(second, list):
        return list(dict.fromkeys([*first, *second]))
    spellings: dict[str, str] = {}
    by_column: dict[str, list[str]] = {}
    for listed in (first, second):
        columns = listed if isinstance(listed, dict) else {ANY_COLUMN: listed}
        for column, codes in columns.items():
            name = spellings.setdefault(column_key(column), column)
            by_column[name] = list(dict.fromkeys([*by_column.get(name, []), *codes]))
    return {name: codes for name, codes in by_column.items() if codes}


def listed_codes(codes: str | Sequence[str]) -> list[str]:
    """Return the codes for a missing value that a caller gave, whether one or several, as a list of texts."""
    return [str(code) for code in as_list(codes)]


class MeasurementsConfig(ConfigModel):
    window_hours: WindowHours
    path: UserPath | None = None
    sql: Annotated[Sql | None, Field(exclude_if=lambda sql: sql is None)] = None
    signal: str | None = None
    value: str | None = None
    columns: Annotated[NameList, Field(min_length=1, max_length=MAX_SIGNALS)] | None = None
    id: str | None = None
    hour: str | None = None
    minute: str | None = None
    timestamp: str | None = None
    start: str | None = None
    before: str | None = None
    signals: Annotated[NameList, Field(min_length=1, max_length=MAX_SIGNALS)] | None = None
    hours_confirmed: bool = False
    limits: dict[str, tuple[float | None, float | None]] = {}
    format: FileFormat | None = None
    """The format of the measurements' file, if it differs from `source.format`."""

    @property
    def time(self) -> str:
        """Return the name of the column that says when each measurement was taken."""
        return self.hour or self.minute or self.timestamp or ""

    @property
    def time_and_value_columns(self) -> list[str]:
        value_columns = self.columns or [self.value or ""]
        return [self.time, *value_columns]

    @property
    def time_unit(self) -> Literal["hour", "minute", "timestamp"]:
        if self.timestamp:
            return "timestamp"
        return "minute" if self.minute else "hour"

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if (self.path is None) == (self.sql is None):
            raise ValueError("give either 'path' or 'sql'")
        given = {key for key in ("hour", "minute", "timestamp", "start", "before") if getattr(self, key) is not None}
        if given not in ({"hour"}, {"minute"}, {"timestamp", "start"}, {"timestamp", "before"}):
            raise ValueError("give either 'hour', 'minute', or 'timestamp' with 'start' or with 'before'")
        given = {key for key in ("signal", "value", "signals", "columns") if getattr(self, key) is not None}
        if given not in ({"signal", "value"}, {"signal", "value", "signals"}, {"columns"}):
            raise ValueError("give either 'signal' and 'value' for a long table, or 'columns' alone for a wide one")
        if self.columns and len(set(map(column_key, self.columns))) < len(self.columns):
            raise ValueError("a name stands twice in 'columns'")
        for signal, (low, high) in self.limits.items():
            if low is not None and high is not None and low > high:
                raise ValueError(f"the limits of '{signal}' must be [lowest, highest]")
        return self


class TablesConfig(ConfigModel):
    kind: Literal["tables"]
    cases: CasesKey
    outcome: OutcomeKey
    predictors: NameList = []
    time: str | None = None
    id: str | None = None
    patient: str | None = None
    encounter: Annotated[str | None, Field(exclude_if=lambda name: name is None)] = None
    """The column of the encounter's id, if the table is a log in which a model scores each encounter many times."""
    site: str | None = None
    positive: Word | None = None
    day_first: bool | None = None
    time_zone: TimeZone | None = None
    """The hospital's time zone, which says when midnight is and what an abbreviation such as EST means."""
    format: FileFormat = FileFormat()
    duplicates: Literal["keep", "drop"] | None = None
    missing: MissingKey = []
    not_missing: MissingKey = []
    same_unit: NameList = []
    """The predictors, scores or signals whose values jump at some date, but whose unit the user confirms is constant.
    """
    months_confirmed: Annotated[list[Month], BeforeValidator(as_list), Field(max_length=1000)] = []
    """The months in which the user confirms that no case had the rarer outcome, so that they are not refused."""
    derive: Expressions = {}
    include: Expressions = {}
    categorical: NameList = []
    reference_scores: NameList = []
    subgroups: NameList = []
    measurements: MeasurementsConfig | None = None
    tables: Annotated[dict[TableName, UserPath], Field(max_length=MAX_TABLES)] = {}
    database: VariableName | None = None
    timeout_minutes: Annotated[float, Field(gt=0, le=10_000)] = 30
    """How many minutes a query may go without sending rows before it is cancelled."""

    @property
    def sql(self) -> dict[str, str]:
        """Return the study's queries, keyed by the table that each gives: `cases` or `measurements`."""
        queries = {}
        if isinstance(self.cases, Query):
            queries["cases"] = self.cases.sql
        if self.measurements and self.measurements.sql:
            queries["measurements"] = self.measurements.sql
        return queries

    @property
    def outcome_definition(self) -> Outcome:
        """Return the study's `outcome` and `positive` keys combined into one object, which can read the outcome."""
        if isinstance(self.outcome, str):
            return BinaryOutcome(column=self.outcome, positive=self.positive)
        if isinstance(self.outcome, EventTimeKey):
            clock = EventClock(
                self.time or "", self.outcome.event_time, self.encounter, self.patient, self.day_first, self.time_zone
            )
            return EventTimeOutcome(clock, self.outcome.horizon_hours)
        if isinstance(self.outcome, TimeToEventOutcome) and self.positive is not None:
            return self.outcome.model_copy(update={"positive": self.positive})
        return self.outcome

    @property
    def horizon_hours(self) -> float | None:
        """Return the hours after a prediction within which the event must occur for the outcome to be positive.

        Return None unless the study defines its outcome by a column of event times and gives `horizon_hours`.
        """
        return self.outcome.horizon_hours if isinstance(self.outcome, EventTimeKey) else None

    @property
    def is_log(self) -> bool:
        """Return whether each row is one of a deployed model's repeated scores, and not a separate case.

        That is so if the study names an `encounter` column or defines the outcome by the event's time. Such a table can
        validate a model, but cannot be trained on.
        """
        return self.encounter is not None or isinstance(self.outcome, EventTimeKey)

    @property
    def in_expressions(self) -> set[str]:
        """Return the `column_key` of every column that an expression under `derive` or `include` reads."""
        expressions = [*self.derive.values(), *self.include.values()]
        return {column_key(name) for expression in expressions for name in columns_of(expression)}

    @property
    def joins_by_patient(self) -> bool:
        """Return whether measurements are joined to the cases by the patient's id, and not by the case's."""
        name = self.measurements and self.measurements.id
        return bool(name and self.patient and column_key(name) == column_key(self.patient))

    def _query_errors(self) -> list[str]:
        if self.tables and self.database:
            return ["give either 'tables' or 'database'"]
        if self.sql and not (self.tables or self.database):
            return ["a query needs 'tables', the files that it reads, or 'database'"]
        if (self.tables or self.database) and not self.sql:
            return [f"no query reads '{'tables' if self.tables else 'database'}'; write 'cases' as {{sql: SELECT ...}}"]
        counts = Counter(name.casefold() for name in self.tables)
        return [f"'{name}' stands twice in 'tables'" for name, count in counts.items() if count > 1]

    def _predictor_errors(self) -> list[str]:
        predictor_keys = [column_key(name) for name in self.predictors]
        errors = []
        roles = [("outcome", name) for name in self.outcome_definition.columns]
        for role, name in [*roles, ("time", self.time), ("id", self.id), ("patient", self.patient)]:
            if name is not None and column_key(name) in predictor_keys:
                errors.append(f"'{name}' is the {role} column; take it out of 'predictors'")
        repeated = {key for key, count in Counter(predictor_keys).items() if count > 1}
        for key in sorted(repeated):
            errors.append(f"'{self.predictors[predictor_keys.index(key)]}' stands twice in 'predictors'")
        return errors + self._outcome_leak_errors()

    def _outcome_leak_errors(self) -> list[str]:
        """Return an error for each predictor that is derived, in any number of steps, from the outcome's columns."""
        outcome_keys = {column_key(name) for name in self.outcome_definition.columns}
        derive = list(self.derive.items())
        errors = []
        for name in self.predictors:
            if column_key(name) in outcome_keys:
                continue
            inputs: list[str] = []
            for _, expression in dependencies([name], derive).derivations:
                inputs += columns_of(expression)
            leaked = [column for column in inputs if column_key(column) in outcome_keys]
            if leaked:
                errors.append(
                    f"'{name}' is derived from '{leaked[0]}', the outcome's column; take it out of 'predictors'"
                )
        return errors

    @model_validator(mode="after")
    def _validate(self) -> Self:
        errors = self._query_errors() + self._predictor_errors()
        measurements = self.measurements
        used_keys = {column_key(name) for name in [*self.predictors, *self.subgroups, self.site or ""]}
        used_keys |= self.in_expressions
        for name in self.categorical:
            if column_key(name) not in used_keys:
                errors.append(f"'{name}' is in 'categorical' but in neither 'predictors' nor 'subgroups'")
        if isinstance(self.outcome, ListedOutcome) and self.positive is not None:
            errors.append("'positive' stands both in 'outcome' and beside it; keep the first")
        if isinstance(self.outcome, EventTimeKey) and self.time is None:
            errors.append("an outcome with 'event_time' needs 'source.time', the column of each score's time")
        if isinstance(self.outcome, EventTimeKey) and self.positive is not None:
            errors.append("an outcome with 'event_time' takes no 'positive'")
        if measurements and self.id is None and not self.joins_by_patient:
            errors.append("'measurements' needs 'id', the column that joins them to the cases")
        by_patient = self.joins_by_patient and column_key(self.patient or "") != column_key(self.id or "")
        if measurements and by_patient and not measurements.timestamp:
            errors.append("measurements that are joined by patient need 'timestamp', since 'hour' is of one case")
        if errors:
            raise ValueError("\n".join(errors))
        return self
