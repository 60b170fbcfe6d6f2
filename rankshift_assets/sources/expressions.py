"""Validates and evaluates the SQL expressions in a study file, such as `age >= 18`, with DuckDB.

An expression sees the columns of one case. It cannot reach files, the network or other cases.
"""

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
"""The settings of the DuckDB connections that run users' expressions, with no access to files or the network."""
FORBIDDEN_NODES = {"SUBQUERY": "a query", "WINDOW": "a window", "STAR": "*", "PARAMETER": "a parameter"}
"""The classes of syntax node that an expression may not contain, with the words by which an error names them."""
IMPURE_FUNCTIONS = {"ago", "getenv", "pg_sleep", "unlist", "unnest", "version"}
"""SQL functions that DuckDB does not mark as volatile, but that do more than compute one value from their arguments."""
CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    """Yield every dictionary in a syntax tree of nested dictionaries and lists, parents first."""
    if isinstance(tree, dict):
        yield tree
        yield from _nodes(list(tree.values()))
    elif isinstance(tree, list):
        for child in tree:
            yield from _nodes(child)


def _names_used_by(definition: str) -> set[str]:
    """Return the functions that a DuckDB macro's definition calls, and any keywords such as `current_date` in it."""
    text = definition.lower().replace('"', "")
    functions = set(re.findall(r"(\w+)\(", text))
    clocks = CLOCKS & set(re.findall(r"\w+", text))
    return functions | clocks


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
        calls = [(name, _names_used_by(text)) for name, text in connection.execute(macros).fetchall()]
    # A macro such as geomean is refused if it calls a refused function, whether directly or through other macros.
    while True:
        callers = {name for name, used in calls if used & (refused | CLOCKS)}
        if callers <= refused:
            return refused
        refused |= callers


@functools.cache
def _parsed(expression: str) -> list[dict[str, Any]]:
    """Return every node of the expression's syntax tree.

    Raise a ValueError unless the text is exactly one expression.
    """
    with duckdb.connect(config=SANDBOX) as connection:

        def tree_of(text: str) -> Any:
            ((serialised,),) = connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {text}"]).fetchall()
            return json.loads(serialised)

        tree = tree_of(expression)
        bare_select = tree_of("1")["statements"][0]["node"]
    if tree["error"]:
        raise ValueError(f"not one expression: {tree['error_message']}")
    query = tree["statements"][0]["node"]
    selected = query.get("select_list", [])
    if len(tree["statements"]) > 1 or len(selected) != 1 or query != bare_select | {"select_list": selected}:
        raise ValueError("not one expression; write a formula or a condition, with no FROM, comma or second statement")
    if selected[0]["alias"]:
        raise ValueError("two names stand side by side; put a column's name in double quotes if it holds a space")
    return list(_nodes(selected))


@functools.cache
def tables_of(query: str) -> frozenset[str]:
    """Return the names of the tables that an SQL query reads, in lower case and without their schemas.

    The set is empty if the query cannot be parsed.
    """
    with duckdb.connect(config=SANDBOX) as connection:
        ((serialised,),) = connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    nodes = _nodes(json.loads(serialised))
    return frozenset(node["table_name"].lower() for node in nodes if node.get("type") == "BASE_TABLE")


def columns_of(expression: str) -> list[str]:
    """Return the names of the columns that an expression reads, each once, spelt as in the expression."""
    named = (node["column_names"] for node in _parsed(expression) if node.get("class") == "COLUMN_REF")
    return list({parts[0].casefold(): parts[0] for parts in named}.values())


def texts_in(expression: str) -> list[str]:
    """Return the string literals in an SQL expression, without their quotes."""
    return [text.replace("''", "'") for text in re.findall(r"'((?:[^']|'')*)'", expression)]


def _require_row_wise(expression: str) -> str:
    """Return the expression, or raise a ValueError if its value could depend on more than one case's own columns."""
    for node in _parsed(expression):
        if node.get("class") in FORBIDDEN_NODES:
            raise ValueError(f"an expression sees one case at a time, and cannot hold {FORBIDDEN_NODES[node['class']]}")
        name_parts = node.get("column_names", [])
        name = node.get("function_name") or ".".join(name_parts).lower()
        refused_names = _refused_functions() if "function_name" in node else CLOCKS
        is_age_today = name == "age" and len(node.get("arguments", ())) == 1
        if is_age_today or name in refused_names:
            raise ValueError(f"'{name}' depends on more than the case's own columns")
        if len(name_parts) > 1:
            raise ValueError(f'put "{".".join(name_parts)}" in double quotes, since it holds a dot')
    return expression


def _reject_formula(label: str) -> str:
    """Return a rule's label, or raise a ValueError if it is blank or a spreadsheet would run it as a formula."""
    if not label.strip() or label.strip()[0] in "=+-@":
        raise ValueError("begin a label with a word; a spreadsheet would take this one for a formula")
    return label


Expression = Annotated[
    str,
    BeforeValidator(lambda text: str(text) if isinstance(text, bool) else text),
    Field(max_length=MAX_LENGTH),
    AfterValidator(_require_row_wise),
]
"""An SQL expression from a study file, checked to depend only on the columns of one case."""
Expressions = Annotated[dict[Annotated[str, AfterValidator(_reject_formula)], Expression], Field(max_length=MAX_RULES)]
"""SQL expressions by their label or name, in the order of the study file.

Readers hold them as a list of pairs, because hashing the settings sorts a dictionary and would lose the order.
"""


def _columns_for(cases: pd.DataFrame, expression: str, key: str) -> pd.DataFrame:
    """Return the columns of `cases` that the expression reads, renamed as the expression spells them."""
    by_key = {column_key(name): name for name in cases}
    columns = {}
    for name in columns_of(expression):
        actual_name = name if name in cases else by_key.get(column_key(name))
        if actual_name is None:
            raise InputError(f"{key}: there is no column '{name}'. Text goes in single quotes. {nearest(name, cases)}")
        columns[name] = cases[actual_name]
    # A constant expression gets a dummy column, because DuckDB would see no rows in a table without columns.
    return pd.DataFrame(columns or {"any": 0}, cases.index)


@functools.cache
def _sandbox() -> duckdb.DuckDBPyConnection:
    """Return the empty database in which this process evaluates expressions.

    The connection is kept, because opening one takes longer than scoring a case.
    """
    connection = duckdb.connect(config=SANDBOX)
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL ieee_floating_point_ops = false")
    return connection.execute("SET lock_configuration = true")


def evaluate(cases: pd.DataFrame, expression: str, key: str) -> pd.Series:
    """Return the expression's value for each case.

    `key` is the expression's key in the study file, which errors name.
    """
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
    """Return whether each case meets an SQL condition. A case fails if a missing value leaves the condition unknown."""
    met = evaluate(cases, condition, f"source.include.{label}")
    if not pd.api.types.is_bool_dtype(met):
        raise InputError(f"source.include.{label}: not a condition. Compare it with something, as in age >= 18.")
    return met.fillna(False).astype(bool)
