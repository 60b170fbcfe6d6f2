"""The package's public names are visible, documented, and not imported until they are used."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rankshift_assets as rankshift
from rankshift_assets.cli.commands import commands
from rankshift_assets.errors import InputError, naming_keywords

PACKAGE = Path(rankshift.__file__).parent


def test_dir_and_a_type_checker_see_every_public_name():
    nodes = ast.walk(ast.parse((PACKAGE / "__init__.py").read_text()))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module != "typing"]
    for_the_checker = {alias.name: node.module for node in imports for alias in node.names}
    assert for_the_checker == {name: getattr(rankshift, name).__module__ for name in rankshift.__all__}
    assert [name for name in dir(rankshift) if not name.startswith("_")] == sorted(rankshift.__all__)
    assert (PACKAGE / "py.typed").exists()


@pytest.mark.parametrize("name", rankshift.__all__)
def test_each_name_has_a_docstring_of_its_arguments_and_an_example(name):
    public = getattr(rankshift, name)
    arguments, _, example = public.__doc__.partition("Example:")
    assert ">>> " in example
    if inspect.isfunction(public):
        described = {word for line in re.findall(r"(?m)^ {8}([\w, ]+):", arguments) for word in line.split(", ")}
        assert described == set(inspect.signature(public).parameters)


@pytest.mark.parametrize("name", ["plan", "export", "validate", "recalibrate"])
def test_python_takes_every_option_of_the_command(name):
    options = {parameter.name for parameter in commands.commands[name].params}
    assert options <= set(inspect.signature(getattr(rankshift, name)).parameters)


def test_importing_the_package_loads_no_library():
    script = "import sys, rankshift_assets as r; dir(r); assert not {'numpy', 'pydantic', 'dagster'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_only_a_functions_own_options_become_keywords():
    @naming_keywords
    def refuse(to=None, trained_on=None, tested=False):
        raise InputError("--to: a--to/--to is full. Pass --tested, --trained-on none or --until features.")

    with pytest.raises(InputError) as refusal:
        refuse()
    assert (
        str(refusal.value) == """'to': a--to/--to is full. Pass tested=True, trained_on="none" or --until features."""
    )
