"""Loads a study from a YAML file, with an error that names each invalid key."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from rankshift_assets.config.study import Study
from rankshift_assets.errors import InputError
from rankshift_assets.sources.kinds import KINDS

MAX_FILE_BYTES = 1_000_000
MAX_NESTING = 12
"""The deepest that lists and mappings may be nested in a study file."""


class _StudyLoader(yaml.SafeLoader):
    """A safe loader that reads 1e-3 as a number, and refuses a duplicate key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _StudyDumper(yaml.SafeDumper):
    """A safe dumper that quotes a name such as 1e3, which `_StudyLoader` would read as a number."""


_EXPONENT_FORM = ("tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]+[eE][-+]?\d+$"), "-+0123456789.")
_StudyLoader.add_implicit_resolver(*_EXPONENT_FORM)
_StudyDumper.add_implicit_resolver(*_EXPONENT_FORM)


def as_yaml(keys: dict[str, Any]) -> str:
    """Return a study's settings as YAML, written so that `read_keys` reads the same settings back."""
    return yaml.dump(keys, Dumper=_StudyDumper, sort_keys=False, allow_unicode=True)


def _parse(path: Path) -> Any:
    """Return the content of a YAML file. Raise a ValueError if the file is too large or too deeply nested."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"a study file may hold at most {MAX_FILE_BYTES:,} bytes")
    content = path.read_bytes()
    depth = 0
    for event in yaml.parse(content):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_NESTING:
            raise ValueError(f"a study file may be nested at most {MAX_NESTING} deep")
    return yaml.load(content, _StudyLoader)


def _is_tag(part: str | int) -> bool:
    """Return whether a part of an error's location is pydantic's tag for a member of a union."""
    return bool(re.fullmatch("<.*>", str(part)))


def explain(error: ValidationError) -> str:
    """Return pydantic's errors in plain words, one to a line. Each line starts with the key that is wrong."""
    lines = []
    for fault in error.errors():
        if fault["type"] == "default_factory_not_called":
            continue
        key = ".".join(str(part) for part in fault["loc"] if part not in KINDS and not _is_tag(part))
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            message = "is missing"
        elif fault["type"] == "string_pattern_mismatch":
            message = "use up to 64 letters, digits and '_' (a study's name may also hold '-')"
        elif fault["type"].startswith("union_tag"):
            message = f"'kind' must be {' or '.join(KINDS)}"
        elif fault["type"] == "string_type" and isinstance(fault["input"], bool):
            message = "YAML reads yes, no, on and off as true or false; put the name in quotes"
        lines.append(f"{key}: {message}" if key else message)
    return "\n".join(lines)


def read_keys(path: Path) -> dict[str, Any]:
    """Return the settings in a study file as a dictionary, not yet validated. Raise an `InputError` for bad YAML."""
    try:
        content = _parse(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: a study file is a YAML mapping with at least 'name' and 'source'")
    return content


def validated(keys: dict[str, Any], folder: Path, place: object = "The study") -> Study:
    """Return the study that the settings in `keys` describe. Relative paths are taken to start from `folder`.

    Invalid settings raise an `InputError` whose message begins with `place`, such as the name of the study file.
    """
    try:
        return Study.model_validate(keys, context={"folder": folder})
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None


def load_study(path: Path) -> Study:
    """Read and validate a study file. Relative paths in the file start from the file's folder."""
    return validated(read_keys(path), path.absolute().parent, path)
