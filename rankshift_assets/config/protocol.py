"""Compares a study's settings with the published protocol, which is the file that `init --replicate` writes."""

import functools

import yaml
from pydantic import BaseModel

from rankshift_assets.config.study import Study
from rankshift_assets.sources.kinds import published_protocol
from rankshift_assets.sources.published_study import PublishedStudy

SOURCE_KEYS = ("comorbidities", "require_stored", "categorical_predictors", "hourly_signals", "severity_scores")
"""The keys of `source` that can differ from the protocol in a study that has the published cohort and outcome."""
ALGORITHM_KEYS = ("import_path", "variant", "class_weights", "static_predictors", "space")


@functools.cache
def _protocol() -> Study:
    return Study.model_validate(yaml.safe_load(published_protocol()))


def _differing(section: BaseModel, in_protocol: BaseModel, keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if getattr(section, key) != getattr(in_protocol, key)]


def _algorithm_departures(study: Study) -> list[str]:
    """Name the keys of `algorithms` that differ from the protocol, each with the algorithms in which it does."""
    if study.algorithms is None:
        return ["algorithms (our defaults)"]
    published = {algorithm.name: algorithm for algorithm in _protocol().algorithms or []}
    names_by_key: dict[str, list[str]] = {}
    for algorithm in study.algorithms:
        if algorithm.name not in published:
            continue
        keys = _differing(algorithm, published[algorithm.name], ALGORITHM_KEYS)
        # An algorithm follows the protocol both if it is tuned and if it is given the published hyperparameters.
        if algorithm.params and algorithm.params != published[algorithm.name].params:
            keys.append("params")
        for key in keys:
            names_by_key.setdefault("class" if key == "import_path" else key, []).append(algorithm.name)
    departures = [f"{key} (of {', '.join(names)})" for key, names in names_by_key.items()]
    names = {algorithm.name for algorithm in study.algorithms}
    if absent := sorted(published.keys() - names):
        departures.append(f"algorithms (without {', '.join(absent)})")
    if added := sorted(names - published.keys()):
        departures.append(f"algorithms (with {', '.join(added)})")
    return departures


def departures(study: Study) -> list[str]:
    """Name the keys of a study of MIMIC-IV that make its scores differ from those of the published protocol.

    Keys that only add analyses, such as the placebos, are no departures.
    """
    protocol = _protocol()
    is_tuned = study.algorithms is None or any(algorithm.params is None for algorithm in study.algorithms)
    keys_by_section = {
        "source": SOURCE_KEYS,
        "preprocessing": tuple(type(protocol.preprocessing).model_fields),
        "budget": ("preset", "trials", "seeds") if is_tuned else ("preset", "seeds"),
        "analysis": ("metric", "seed_scoring"),
    }
    differing = []
    for section, keys in keys_by_section.items():
        differing += [
            f"{section}.{key}" for key in _differing(getattr(study, section), getattr(protocol, section), keys)
        ]
    return differing + _algorithm_departures(study)


def comparable_study(study: Study, published: PublishedStudy | None) -> PublishedStudy | None:
    """Return the published study with `study`'s departures from its protocol, or None if the two are not comparable.

    `published` is what the study's source offers. Synthetic patients get a preview only if they are read as the
    protocol reads them, so that the demo and other trial runs are spared a table that means nothing.
    """
    if published is None or study.eras != _protocol().eras:
        return None
    if published.is_preview and _differing(study.source, _protocol().source, SOURCE_KEYS):
        return None
    return published.model_copy(update={"departures": departures(study)})
