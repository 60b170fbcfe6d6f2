"""Removes from an export whatever could identify a few patients."""

import gzip
import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rankshift_assets.deployed.recipe import UNUSED
from rankshift_assets.engine.records import Manifest, StepRecord
from rankshift_assets.sources.interface import FittedSchema, Signal
from rankshift_assets.sources.summary import predictor_names
from rankshift_assets.training.preprocessing import Preprocessor

ASSETS_WITH_SUMMARY = ("release", "tuning")


class _ZeroPaddingPickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is not np.ndarray or not obj.dtype.names:
            return NotImplemented
        clean = np.zeros(obj.shape, obj.dtype)
        for name in obj.dtype.names:
            clean[name] = obj[name]
        return clean.__reduce__()


def write_pickle(stored: object, path: Path) -> None:
    """Write a pickle that `joblib.load` can open, with the padding bytes of NumPy record arrays set to zero.

    In scikit-learn's trees, the padding holds whatever was in memory before, which can be patient data.
    """
    with gzip.open(path, "wb", compresslevel=1) as file:
        _ZeroPaddingPickler(file).dump(stored)


def bare_lineage(manifests: list[Manifest]) -> list[StepRecord]:
    """Return a record of each pipeline step behind a model, stripped of details that could describe few patients.

    Each step's settings, checks and result are dropped. Only two kinds of step keep their result: the one that lists
    the data files' checksums, and the hyperparameter searches.
    """
    records = []
    for manifest in manifests:
        fields = manifest.model_dump(include=set(StepRecord.model_fields))
        summary = manifest.summary if manifest.stage in ASSETS_WITH_SUMMARY else {}
        records.append(StepRecord.model_validate(fields | {"settings": {}, "summary": summary}))
    return records


class Aliases:
    """Neutral names, such as "(unused 1)", for the signals that cannot change a model's risks.

    A signal that only a few patients have is always among these, so an export never names one.
    """

    def __init__(self, signals: list[Signal], channels: list[str], preprocessors: Sequence[Preprocessor]) -> None:
        numbers: set[str] = set()
        read_hourly: set[str] = set()
        for preprocessor in preprocessors:
            numbers |= preprocessor.numbers_in_use
            if preprocessor.seen_signals is not None:
                read_hourly |= {name for name, seen in zip(channels, preprocessor.seen_signals, strict=True) if seen}
        self.signals: dict[str, str] = {}
        """The alias of each unused signal, by the signal's real name."""
        self.predictors: dict[str, str] = {}
        """The alias of each summary feature of an unused signal, by the feature's real name."""
        for signal in signals:
            if signal.name not in read_hourly and numbers.isdisjoint(predictor_names(signal)):
                self.signals[signal.name] = f"{UNUSED}{len(self.signals) + 1})"
                self.predictors.update(zip(predictor_names(signal), predictor_names(self.signal(signal)), strict=True))

    def signal(self, signal: Signal) -> Signal:
        return signal.model_copy(update={"name": self.signals.get(signal.name, signal.name)})

    def schema(self, learnt: FittedSchema) -> FittedSchema:
        signals = list(map(self.signal, learnt.signals))
        has_other_signals = learnt.other_signals or bool(self.signals)
        return learnt.model_copy(update={"signals": signals, "other_signals": has_other_signals})

    @property
    def originals(self) -> dict[str, str]:
        """The real name of each renamed predictor, by its alias."""
        return {alias: name for name, alias in self.predictors.items()}

    def columns(self, names: Sequence[str]) -> list[str]:
        return [self.predictors.get(name, name) for name in names]

    def preprocessor(self, preprocessor: Preprocessor) -> Preprocessor:
        return replace(preprocessor, numbers=self.columns(preprocessor.numbers))
