"""The versions of the installed libraries."""

import functools
import platform
from collections.abc import Iterable
from importlib import metadata

RECORDED = (
    *("rankshift", "dagster", "duckdb", "numpy", "pandas", "scipy", "scikit-learn", "statsmodels", "optuna"),
    *("xgboost", "xgboost-cpu", "lightgbm", "catboost", "torch", "tabm", "onnxruntime"),
)


@functools.cache
def _installed(name: str) -> str | None:
    return next((distribution.version for distribution in metadata.distributions(name=name)), None)


def versions(names: Iterable[str]) -> dict[str, str]:
    """Return the versions of those of the packages that are installed."""
    return {name: version for name in names if (version := _installed(name))}


def minor_versions(names: Iterable[str]) -> dict[str, str]:
    """Return the installed packages' versions without the patch number, such as 2.4 for 2.4.6."""
    return {name: ".".join(version.split(".")[:2]) for name, version in versions(names).items()}


def recorded_versions() -> dict[str, str]:
    """Return the versions of Python and of the main installed libraries, by name, for recording with results."""
    return {"python": platform.python_version(), **versions(RECORDED)}
