"""The study keys of a source of tables, and their validation."""

from collections import Counter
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
from rankshift_assets.sources.tables.months import Month
from rankshift_assets.sources.tables.outcomes import (
    BinaryOutcome,
    ListedOutcome,
    Outcome,
    OutcomeKey,
    TimeToEventOutcome,
)
from rankshift_assets.sources.tables.rules import dependencies


def _variant(value: Any) -> str:
    return "<by column>" if isinstance(value, dict) else "<list>"


MissingKey = Annotated[
    Annotated[Words, Tag("<list>")] | Annotated[dict[str, Words], Tag("<by column>")], Discriminator(_variant)
]
CasesKey = Annotated[
    Annotated[UserPath, Tag("<file>")] | Annotated[Query, Tag("<query>")],
    Discriminator(lambda value: "<query>" if isinstance(value, dict | Query) else "<file>"),
]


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
    """In place of `source.format`, for a file that was saved in another way than the cases."""

    @property
    def time(self) -> str:
        return self.hour or self.minute or self.timestamp or ""

    @property
    def own_columns(self) -> list[str]:
        """Return the columns of its times and values."""
        return [self.time, *(self.columns or [self.value or ""])]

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
    site: str | None = None
    positive: Word | None = None
    day_first: bool | None = None
    time_zone: TimeZone | None = None
    """The hospital's zone: where midnight is, and what an abbreviation such as EST means."""
    format: FileFormat = FileFormat()
    duplicates: Literal["keep", "drop"] | None = None
    missing: MissingKey = []
    not_missing: MissingKey = []
    same_unit: NameList = []
    """Predictors, scores or signals whose values step abruptly at some time, though their unit stays."""
    months_confirmed: Annotated[list[Month], BeforeValidator(as_list), Field(max_length=1000)] = []
    """Months that truly have no case of the rarer outcome."""
    derive: Expressions = {}
    include: Expressions = {}
    categorical: NameList = []
    reference_scores: NameList = []
    subgroups: NameList = []
    measurements: MeasurementsConfig | None = None
    tables: Annotated[dict[TableName, UserPath], Field(max_length=MAX_TABLES)] = {}
    database: VariableName | None = None
    timeout_minutes: Annotated[float, Field(gt=0, le=10_000)] = 30
    """How long the database may send nothing."""

    @property
    def sql(self) -> dict[str, str]:
        """Return the queries, by the name of the table that each gives."""
        of_cases = {"cases": self.cases.sql} if isinstance(self.cases, Query) else {}
        return of_cases | ({"measurements": long.sql} if (long := self.measurements) and long.sql else {})

    @property
    def outcome_definition(self) -> Outcome:
        if isinstance(self.outcome, str):
            return BinaryOutcome(column=self.outcome, positive=self.positive)
        if isinstance(self.outcome, TimeToEventOutcome) and self.positive is not None:
            return self.outcome.model_copy(update={"positive": self.positive})
        return self.outcome

    @property
    def in_expressions(self) -> set[str]:
        """Return the keys of the columns that an expression reads."""
        written = [*self.derive.values(), *self.include.values()]
        return {column_key(name) for expression in written for name in columns_of(expression)}

    @property
    def joins_by_patient(self) -> bool:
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
        keys = [column_key(name) for name in self.predictors]
        errors = []
        roles = [("outcome", name) for name in self.outcome_definition.columns]
        for role, name in [*roles, ("time", self.time), ("id", self.id), ("patient", self.patient)]:
            if name is not None and column_key(name) in keys:
                errors.append(f"'{name}' is the {role} column; take it out of 'predictors'")
        twice = {key for key, count in Counter(keys).items() if count > 1}
        errors += [f"'{self.predictors[keys.index(key)]}' stands twice in 'predictors'" for key in sorted(twice)]
        of_outcome = {column_key(name) for _, name in roles}
        derive = list(self.derive.items())
        for name in self.predictors if derive else ():
            read = (each for _, expression in dependencies([name], derive)[1] for each in columns_of(expression))
            if column_key(name) not in of_outcome and (
                leak := [each for each in read if column_key(each) in of_outcome]
            ):
                errors.append(
                    f"'{name}' is derived from '{leak[0]}', the outcome's column; take it out of 'predictors'"
                )
        return errors

    @model_validator(mode="after")
    def _validate(self) -> Self:
        errors = self._query_errors() + self._predictor_errors()
        long = self.measurements
        usable = {
            column_key(name) for name in [*self.predictors, *self.subgroups, self.site or ""]
        } | self.in_expressions
        errors += [
            f"'{name}' is in 'categorical' but in neither 'predictors' nor 'subgroups'"
            for name in self.categorical
            if column_key(name) not in usable
        ]
        if isinstance(self.outcome, ListedOutcome) and self.positive is not None:
            errors.append("'positive' stands both in 'outcome' and beside it; keep the first")
        if long and self.id is None and not self.joins_by_patient:
            errors.append("'measurements' needs 'id', the column that joins them to the cases")
        by_patient = self.joins_by_patient and column_key(self.patient or "") != column_key(self.id or "")
        if long and by_patient and not long.timestamp:
            errors.append("measurements that are joined by patient need 'timestamp', since 'hour' is of one case")
        if errors:
            raise ValueError("\n".join(errors))
        return self
