"""Python source as a syntax tree without comments, layout or messages, so that rewording code leaves its hash alone.

The tree is the same under every version of Python.
"""

import ast
from typing import Any

MESSAGE_FUNCTIONS = ("print", "warn", "debug", "info", "warning", "error", "exception", "critical")


def _is_text(node: Any) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_prose(node: Any) -> bool:
    """Return whether `node` is a docstring, any other bare string, or `pass`."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and _is_text(node.value))


def _messages(node: ast.AST) -> list[ast.expr]:
    """Return the arguments of a `raise`, the message of an `assert`, or the arguments of a call that prints or logs.

    Any other node gives an empty list.
    """
    match node:
        case ast.Raise(exc=ast.Call(args=arguments)):
            return arguments
        case ast.Assert(msg=ast.expr() as message):
            return [message]
        case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=arguments)):
            return arguments if name in MESSAGE_FUNCTIONS else []
    return []


def _outline(node: Any, messages: set[ast.expr]) -> Any:
    if isinstance(node, list):
        return [_outline(member, messages) for member in node if not _is_prose(member)]
    if not isinstance(node, ast.AST):
        return repr(node)
    if node in messages and (_is_text(node) or isinstance(node, ast.JoinedStr)):
        # A call inside an f-string could draw a random number, so calls still count.
        return [_outline(inner, messages) for inner in ast.walk(node) if isinstance(inner, ast.Call)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):
        # Some versions of Python put empty strings between the parts.
        parts = [part for part in node.values if getattr(part, "value", None) != ""]
        return {"JoinedStr": _outline(parts, messages)}
    # Newer versions of Python add fields, which are empty in code that the older ones can run.
    fields = {name: _outline(value, messages) for name, value in ast.iter_fields(node) if value is not None}
    return {type(node).__name__: {name: value for name, value in fields.items() if value != []}}


def normalised_ast(tree: ast.AST) -> Any:
    """Return the syntax tree as JSON, without docstrings or the text that is raised, asserted, printed or logged."""
    return _outline(tree, {message for node in ast.walk(tree) for message in _messages(node)})
