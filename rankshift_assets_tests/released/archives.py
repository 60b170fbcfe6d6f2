"""The archives of what each release stored, and helpers that compare stored JSON with what is read from it."""

import tarfile
from pathlib import Path

FITTED = [
    *("logistic_regression", "random_forest", "xgboost", "lightgbm", "catboost"),
    *("mlp", "ft_transformer", "lstm", "gru_d", "tft", "bayes", "tree"),
]
ALGORITHMS = {"c355455": FITTED, "6634ac4": [*FITTED, "tabm", "ensemble"]}
ALGORITHMS["6cdbbfc"] = ALGORITHMS["6634ac4"]


def unpack(release, folder):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def lost(new, old, path=""):
    """The places in `old`, at any depth, where `new` lacks the value or has another."""
    if isinstance(old, list) and isinstance(new, list) and len(new) == len(old):
        new, old = dict(enumerate(new)), dict(enumerate(old))
    if isinstance(old, dict) and isinstance(new, dict):
        return [place for key, value in old.items() for place in lost(new.get(key, ...), value, f"{path}/{key}")]
    return [] if new == old else [path]


def leaves(value, path=""):
    """The places that hold a value, a null, or an empty list or mapping."""
    if value and isinstance(value, list | dict):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {place for key, each in items for place in leaves(each, f"{path}/{key}")}
    return {path}
