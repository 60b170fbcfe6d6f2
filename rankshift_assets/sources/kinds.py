"""The registry of source kinds, and the choice among them for `rankshift init`."""

from pathlib import Path
from typing import get_args

from rankshift_assets.errors import InputError
from rankshift_assets.sources.interface import Source
from rankshift_assets.sources.meds.source import MedsSource
from rankshift_assets.sources.mimic.source import MimicSource
from rankshift_assets.sources.mimic.starter import study_file
from rankshift_assets.sources.tables.source import TablesSource

AnySource = MedsSource | MimicSource | TablesSource

KINDS: dict[str, type[Source]] = {
    get_args(kind.model_fields["kind"].annotation)[0]: kind for kind in get_args(AnySource)
}


def starter(path: Path) -> str:
    """Return a commented study file, from the first kind of source that takes the path.

    Tables take any, and come last.
    """
    offered = (kind.starter(path.expanduser().absolute()) for kind in KINDS.values())
    return next(text for text in offered if text)


def replication(path: Path) -> str:
    """Return a study file for MIMIC-IV as the published study probably ran."""
    try:
        return study_file(path.expanduser().absolute(), replicate=True)
    except InputError as error:
        raise InputError(f"--replicate repeats a study of MIMIC-IV, and needs a release of it.\n{error}") from None
