"""A user's expression over one case's columns, in DuckDB's SQL. It reaches no file, no network and no other case."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Annotated, Any

import duckdb
import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field

from rankshift_assets.errors import InputError, nearest
from rankshift_assets.sources.config import column_key

MAX_LENGTH = 2000
MAX_RULES = 200
SANDBOX: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "2GB",
    "temp_directory": "",
    "threads": 1,
}
FORBIDDEN_NODES = {"SUBQUERY": "a query", "WINDOW": "a window", "STAR": "*", "PARAMETER": "a parameter"}
IMPURE_FUNCTIONS = {"ago", "getenv", "pg_sleep", "unlist", "unnest", "version"}
CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(child)


def _words_of(definition: str) -> set[str]:
    """Return the functions that a macro calls, and the clocks that it names."""
    text = definition.lower().replace('"', "")
    return {*re.findall(r"(\w+)\(", text), *(CLOCKS & set(re.findall(r"\w+", text)))}


@functools.cache
def _refused_functions() -> set[str]:
    """Return the SQL functions whose value depends on other cases, on chance or on the clock."""
    query = """
        SELECT function_name FROM duckdb_functions() GROUP BY function_name
        HAVING bool_and(function_type = 'aggregate' OR coalesce(stability != 'CONSISTENT', false))
    """
    macros = "SELECT function_name, macro_definition FROM duckdb_functions() WHERE function_type = 'macro'"
    with duckdb.connect(config=SANDBOX) as connection:
        refused = {name for (name,) in connection.execute(query).fetchall()} | IMPURE_FUNCTIONS
        calls = [(name, _words_of(text)) for name, text in connection.execute(macros).fetchall()]
    # A macro such as geomean is refused for what it calls, also through another macro.
    while more := {name for name, words in calls if words & (refused | CLOCKS)} - refused:
        refused |= more
    return refused


@functools.cache
def _parsed(expression: str) -> list[dict[str, Any]]:
    """Return every node of the expression's syntax tree."""
    with duckdb.connect(config=SANDBOX) as connection:

        def tree_of(text: str) -> Any:
            return json.loads(connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {text}"]).fetchall()[0][0])

        tree = tree_of(expression)
        plain = tree_of("1")["statements"][0]["node"]
    if tree["error"]:
        raise ValueError(f"not one expression: {tree['error_message']}")
    query = tree["statements"][0]["node"]
    selected = query.get("select_list", [])
    if len(tree["statements"]) > 1 or len(selected) != 1 or query != plain | {"select_list": selected}:
        raise ValueError("not one expression; write a formula or a condition, with no FROM, comma or second statement")
    if selected[0]["alias"]:
        raise ValueError("two names stand side by side; put a column's name in double quotes if it holds a space")
    return list(_nodes(selected))


def columns_of(expression: str) -> list[str]:
    """Return the names of the columns that an expression reads, as it spells them."""
    named = (node["column_names"] for node in _parsed(expression) if node.get("class") == "COLUMN_REF")
    return list({parts[0].casefold(): parts[0] for parts in named}.values())


def texts_in(expression: str) -> list[str]:
    """Return the constants of an expression that are text."""
    return [text.replace("''", "'") for text in re.findall(r"'((?:[^']|'')*)'", expression)]


def _require_row_wise(expression: str) -> str:
    for node in _parsed(expression):
        if node.get("class") in FORBIDDEN_NODES:
            raise ValueError(f"an expression sees one case at a time, and cannot hold {FORBIDDEN_NODES[node['class']]}")
        name = node.get("function_name") or ".".join(node.get("column_names", [])).lower()
        is_age_today = name == "age" and len(node.get("arguments", ())) == 1
        if is_age_today or name in (_refused_functions() if "function_name" in node else CLOCKS):
            raise ValueError(f"'{name}' depends on more than the case's own columns")
        if len(node.get("column_names", [])) > 1:
            raise ValueError(f'put "{".".join(node["column_names"])}" in double quotes, since it holds a dot')
    return expression


def _reject_formula(label: str) -> str:
    if not label.strip() or label.strip()[0] in "=+-@":
        raise ValueError("begin a label with a word; a spreadsheet would take this one for a formula")
    return label


Expression = Annotated[
    str,
    BeforeValidator(lambda text: str(text) if isinstance(text, bool) else text),
    Field(max_length=MAX_LENGTH),
    AfterValidator(_require_row_wise),
]
Expressions = Annotated[dict[Annotated[str, AfterValidator(_reject_formula)], Expression], Field(max_length=MAX_RULES)]
"""By label or name, in the order written. A reader takes them as a list of pairs, since a digest sorts a mapping."""


def _columns_for(cases: pd.DataFrame, expression: str, key: str) -> pd.DataFrame:
    by_key = {column_key(name): name for name in cases}
    wanted = {name: name if name in cases else by_key.get(column_key(name)) for name in columns_of(expression)}
    for name, found in wanted.items():
        if found is None:
            raise InputError(f"{key}: there is no column '{name}'. Text goes in single quotes. {nearest(name, cases)}")
    # A frame with no column would have no rows.
    return pd.DataFrame({name: cases[found] for name, found in wanted.items()} or {"any": 0}, cases.index)


@functools.cache
def _sandbox() -> duckdb.DuckDBPyConnection:
    """Return the process's empty database for expressions. Opening one takes longer than scoring a case."""
    connection = duckdb.connect(config=SANDBOX)
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL ieee_floating_point_ops = false")
    return connection.execute("SET lock_configuration = true")


def evaluate(cases: pd.DataFrame, expression: str, key: str) -> pd.Series:
    """Return the expression's value for each case. `key` is its place in the study file, for errors."""
    with _sandbox().cursor() as connection:
        connection.register("cases", _columns_for(cases, expression, key))
        try:
            query = connection.table("cases").select(duckdb.SQLExpression(expression))
        except duckdb.Error as error:
            raise InputError(f"{key}: {str(error).splitlines()[0]}") from None
        try:
            return query.df().iloc[:, 0].set_axis(cases.index)
        except duckdb.Error:
            # DuckDB's own message would quote a patient's value.
            hint = "Put try(...) around it to leave such cases without a value."
            raise InputError(f"{key}: it fails for some cases, as by a cast or a division by 0. {hint}") from None


def evaluate_condition(cases: pd.DataFrame, label: str, condition: str) -> pd.Series:
    """Return which cases meet the condition. One for which it is unknown, as a value is missing, does not."""
    met = evaluate(cases, condition, f"source.include.{label}")
    if not pd.api.types.is_bool_dtype(met):
        raise InputError(f"source.include.{label}: not a condition. Compare it with something, as in age >= 18.")
    return met.fillna(False).astype(bool)
