"""What an export leaves out, because it could point at a few patients."""

import gzip
import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rankshift_assets.deployed.recipe import UNUSED
from rankshift_assets.engine.records import Manifest, StepRecord
from rankshift_assets.features.summary import predictor_names
from rankshift_assets.sources.interface import FittedSchema, Signal
from rankshift_assets.training.preprocessing import Preprocessor

SUMMARISED = ("release", "tuning")


class _PaddingZeroed(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is not np.ndarray or not obj.dtype.names:
            return NotImplemented
        clean = np.zeros(obj.shape, obj.dtype)
        for name in obj.dtype.names:
            clean[name] = obj[name]
        return clean.__reduce__()


def write_pickle(stored: object, path: Path) -> None:
    """Write a file for `joblib.load`, with zeros between the fields of record arrays.

    In scikit-learn's trees those bytes are whatever the memory held before, which can be patients' data.
    """
    with gzip.open(path, "wb", compresslevel=1) as file:
        _PaddingZeroed(file).dump(stored)


def bare_lineage(manifests: list[Manifest]) -> list[StepRecord]:
    """Return the steps without their settings, checks and results. The release's and the searches' results stay."""
    records = []
    for manifest in manifests:
        fields = manifest.model_dump(include=set(StepRecord.model_fields))
        summary = manifest.summary if manifest.stage in SUMMARISED else {}
        records.append(StepRecord.model_validate(fields | {"settings": {}, "summary": summary}))
    return records


class Aliases:
    """Blank names for the signals that cannot change a risk, as none can that only a few patients have."""

    def __init__(self, signals: list[Signal], channels: list[str], preprocessors: Sequence[Preprocessor]) -> None:
        numbers = {name for each in preprocessors for name in each.numbers_in_use}
        seen = [each.seen_signals for each in preprocessors if each.seen_signals is not None]
        read_hourly = {name for each in seen for name, is_seen in zip(channels, each, strict=True) if is_seen}
        self.signals: dict[str, str] = {}
        self.predictors: dict[str, str] = {}
        for signal in signals:
            if signal.name not in read_hourly and numbers.isdisjoint(predictor_names(signal)):
                self.signals[signal.name] = f"{UNUSED}{len(self.signals) + 1})"
                self.predictors.update(zip(predictor_names(signal), predictor_names(self.signal(signal)), strict=True))

    def signal(self, signal: Signal) -> Signal:
        return signal.model_copy(update={"name": self.signals.get(signal.name, signal.name)})

    def schema(self, learnt: FittedSchema) -> FittedSchema:
        signals = list(map(self.signal, learnt.signals))
        others = learnt.other_signals or bool(self.signals)
        return learnt.model_copy(update={"signals": signals, "other_signals": others})

    @property
    def originals(self) -> dict[str, str]:
        return {alias: name for name, alias in self.predictors.items()}

    def columns(self, names: Sequence[str]) -> list[str]:
        return [self.predictors.get(name, name) for name in names]

    def preprocessor(self, fitted: Preprocessor) -> Preprocessor:
        return replace(fitted, numbers=self.columns(fitted.numbers))
