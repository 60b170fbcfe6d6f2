"""Inspects and adjusts a query's text before it is sent to a database."""

import re

QUOTED_OR_COMMENT = re.compile(
    r"""
    --[^\n]* | /\*.*?\*/
    | \bE'(?:[^'\\]|\\.)*' | '[^']*' | \$\$.*?\$\$
    | "(?:[^"]|"")*" | `[^`]*` | \[[^\]']*\]
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
WRITING = re.compile(
    r"""
    (?<![.\w]) (?: INTO\s | INSERT\s+(?!AS\b|FROM\b)\w )
    | [()] \s* (?: DELETE\s+\w | UPDATE\s.*\bSET\b | MERGE\s+\w[^()]*\bUSING\s*[\w(].*\bWHEN\s+(?:NOT\s+)?MATCHED )
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def _keywords(sql: str) -> str:
    """Return the query without its comments, and with a placeholder for each quoted text or name."""
    return QUOTED_OR_COMMENT.sub(lambda part: " " if part[0].startswith(("--", "/*")) else " quoted ", sql)


def would_write(sql: str) -> bool:
    """Return whether a statement that begins as a query goes on to write, as `WITH ... INSERT` does."""
    return bool(WRITING.search(_keywords(sql)))


def has_second_statement(sql: str) -> bool:
    return bool(re.search(r";\s*[^\s;]", _keywords(sql)))


def with_strict_names(sql: str) -> str:
    """Return a SQLite query with its double-quoted names in backticks, so that an unknown name is an error.

    SQLite would read an unknown name in double quotes as a string.
    """

    def in_backticks(part: re.Match[str]) -> str:
        if not part[0].startswith('"'):
            return part[0]
        name = part[0][1:-1].replace('""', '"').replace("`", "``")
        return f"`{name}`"

    return QUOTED_OR_COMMENT.sub(in_backticks, sql)
