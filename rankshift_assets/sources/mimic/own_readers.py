"""The readers that add the user's own predictors and subgroups to the built-in ones of MIMIC-IV."""

from dataclasses import replace

import pandas as pd

from rankshift_assets.engine.step import Check
from rankshift_assets.errors import ErrorCollector
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.expressions import columns_of
from rankshift_assets.sources.interface import OWN_WARNINGS, CaseColumns, ReadContext, Reader, warnings_check
from rankshift_assets.sources.mimic import coverage
from rankshift_assets.sources.mimic.cohort import read_stays, subgroups
from rankshift_assets.sources.mimic.conditions import MeasuredColumns, StayColumns, names_in
from rankshift_assets.sources.mimic.extra_columns import ExtraColumns
from rankshift_assets.sources.tables.readers import as_subgroup

ABOUT_COVERAGE = "Every stay has a row of the study's own columns, and their values are recorded alike in every era."


class ExtraPredictorsReader(Reader[CaseColumns]):
    """Reads the built-in static predictors, and joins to them the predictors of the user's own table."""

    version = 1
    reads_release = True
    reads_extract = True

    built_in: Reader[CaseColumns]
    measured: MeasuredColumns
    """The built-in predictors and scores. Only their names are used, to find a column of the user's that has one."""
    extra_columns: ExtraColumns
    predictors: list[str]
    include: list[tuple[str, str]]
    """The study's inclusion rules, as pairs of a label and a SQL condition.

    This reader records the types of the user's columns that they read, so that an exported model can apply the rules to
    new stays.
    """

    def own_predictors(self, context: ReadContext) -> CaseColumns:
        """Return the user's predictors alone for the cohort. This reads none of the release's large files."""
        cohort = context.cohort
        names = [*self.predictors, *names_in(self.include)]
        columns = StayColumns(context, names, self.measured, self.extra_columns)
        table = columns.table
        assert table
        errors = ErrorCollector()
        values = pd.DataFrame(errors.read_all(self.predictors, lambda name: table.checked_values(name, cohort)))
        errors.refuse()
        for _, condition in self.include:
            for name in filter(columns.is_own, columns_of(condition)):
                table.input_type(name, condition)
        without_row = int((~table.has_row(cohort)).sum())
        warnings = list(table.warnings)
        if without_row:
            warnings.append(
                f"{coverage.roughly(without_row)} stays of the cohort have no row in 'extra_columns', and count there"
                " as unknown, not as 0 or no"
            )
        warnings += coverage.nonzero_share_changes(values, cohort["era"])
        counts = {"stays_without_a_row_in_extra_columns": without_row}
        return CaseColumns(values, counts=counts, warnings=warnings, schema=table.schema.columns)

    def read(self, context: ReadContext) -> CaseColumns:
        own = self.own_predictors(context)
        built_in = self.built_in.read(context)
        return replace(
            built_in,
            table=pd.concat([built_in.table, own.table], axis=1),
            counts=built_in.counts | own.counts,
            schema=built_in.schema + own.schema,
            own_warnings=own.warnings,
        )

    def checks(self) -> tuple[Check, ...]:
        return (*self.built_in.checks(), warnings_check("extra_columns_coverage", ABOUT_COVERAGE, OWN_WARNINGS))


class OwnSubgroupsReader(Reader[CaseColumns]):
    """Gives each stay's built-in subgroups, and those of the further columns that the study names."""

    version = 1
    reads_release = True
    reads_extract = True

    names: list[str]
    measured: MeasuredColumns
    extra_columns: ExtraColumns | None
    eras: Eras
    service_by_hour: int | None

    def read(self, context: ReadContext) -> CaseColumns:
        groups = subgroups(context.cohort)
        with context.connect() as connection:
            all_stays = read_stays(connection, context.release, self.eras, self.service_by_hour)
        stays = context.cohort[["case_id"]].merge(all_stays, "left", "case_id")
        columns = StayColumns(context, self.names, self.measured, self.extra_columns)
        built_in_groups = {column_key(name) for name in groups}
        values = pd.DataFrame(index=stays.index)
        for name in self.names:
            if columns.table and columns.is_own(name):
                values[name] = columns.table.checked_values(name, stays)
            elif column_key(name) not in built_in_groups:
                column = columns.built_in(name, stays, "source.subgroups")
                values[name] = column.astype(float if pd.api.types.is_numeric_dtype(column) else "str")
        for name in values:
            groups[name] = as_subgroup(values[name])
        warnings = coverage.known_share_changes(values, stays["era"])
        warnings += coverage.nonzero_share_changes(values[list(filter(columns.is_own, values))], stays["era"])
        return CaseColumns(groups, warnings=warnings)

    def checks(self) -> tuple[Check, ...]:
        return (warnings_check("subgroup_coverage", "The study's own subgroups are recorded alike in every era."),)
