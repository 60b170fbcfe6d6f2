"""The registry of source kinds, and the choice among them for `rankshift init`."""

from pathlib import Path
from typing import get_args

from rankshift_assets.errors import InputError
from rankshift_assets.sources.interface import Source
from rankshift_assets.sources.meds.source import MedsSource
from rankshift_assets.sources.mimic.source import MimicSource
from rankshift_assets.sources.mimic.starter import protocol_file, replication_file
from rankshift_assets.sources.tables.source import TablesSource

AnySource = MedsSource | MimicSource | TablesSource

KINDS: dict[str, type[Source]] = {
    get_args(kind.model_fields["kind"].annotation)[0]: kind for kind in get_args(AnySource)
}
"""Each source's class, by the value of `source.kind` that selects it in a study file."""


def starter(path: Path) -> str:
    """Return the text of a study file for the data at `path`, from the first kind of source that recognises the data.

    The source for plain tables accepts any path, and is tried last.
    """
    study_files = (kind.starter(path.expanduser().absolute()) for kind in KINDS.values())
    return next(text for text in study_files if text)


def published_protocol() -> str:
    """Return the text of a study file with the published protocol, to compare a study's settings with."""
    return protocol_file()


def replication(path: Path, *, published_params: bool = False) -> str:
    """Return the text of a study file that repeats the published study of MIMIC-IV.

    With `published_params`, the file gives the study's chosen hyperparameters, so that nothing is tuned.
    """
    try:
        return replication_file(path.expanduser().absolute(), published_params=published_params)
    except InputError as error:
        raise InputError(f"--replicate repeats a study of MIMIC-IV, and needs a release of it.\n{error}") from None
