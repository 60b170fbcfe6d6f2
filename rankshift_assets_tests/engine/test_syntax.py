import ast

import pytest

from rankshift_assets.engine.results import digest
from rankshift_assets.engine.syntax import normalised_ast

SOURCE = '''
class A(B, metaclass=M):
    """Words."""

    def f(self, x: int = 1, *rest, key=None, **more) -> str:
        print("step", x)
        assert x, "no x"
        if x < 0:
            raise ValueError(f"{x} is negative")
        return f"{x:{key}.3f} {x!r:>{key}}" "and" f"{[*rest]}"
'''


def of(source):
    return digest(normalised_ast(ast.parse(source)))


def test_the_digest_is_the_one_that_python_3_11_3_12_and_3_13_give():
    assert of(SOURCE) == "b218b52976ec16775400264f"


@pytest.mark.parametrize(
    ("old", "new"),
    [("Words.", "Other words."), ("x < 0:", "(x<0):  # why"), ("step", "round"), ("no x", "?"), ("{x} is", "it is")],
)
def test_wording_and_layout_do_not_count(old, new):
    assert of(SOURCE.replace(old, new)) == of(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [("< 0", "< 0.0"), ("= 1", "= True"), ('"and"', '"or"'), ("ValueError", "Diverged"), ('"step"', 'f"{draw()}"')],
)
def test_behaviour_does(old, new):
    assert of(SOURCE.replace(old, new)) != of(SOURCE)
