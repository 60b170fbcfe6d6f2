"""The code and the data files of a user's class, as they were when a run started.

The run imports the class from this record and takes its fingerprints from it, so a later edit belongs to the next run.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from rankshift_assets.engine.results import digest
from rankshift_assets.learners.user_data import DataChanged, DataFile, first_changed
from rankshift_assets.learners.user_imports import imported_from


class UserCode(BaseModel):
    """A snapshot of a model class that the user wrote: its source text, its packages' versions and its data files.

    A stored fit of the class is reused only while these stay the same.
    """

    import_path: str
    folder: Path
    """The study's folder or, for an exported class, the folder that holds the copy of its modules."""
    files: dict[str, str]
    """The source text of each module that the class imports and that is not installed, by the module's path."""
    roots: dict[str, str]
    """The parent folder of each of the user's top-level modules and packages, by name, as in {"my_models": "/work"}."""
    packages: dict[str, str]
    """The versions of the installed packages that the user's modules import."""
    digest: str
    """A digest of the modules and the data files. Comments, layout and the modules' location do not change it."""
    data: list[DataFile] = []
    """The data files that the study lists for the class."""
    only_for_run: str | None = None
    """The id of the one run that may use the class's fits, if the study does not list the class's data files.

    The id is part of the fits' fingerprints, so that the next run trains the class again.
    """
    is_exported: bool = False

    def _require_same_data(self) -> None:
        changed = first_changed(self.data, self.folder)
        if changed is None:
            return
        if self.is_exported:
            raise DataChanged(
                f"The model's class reads {changed}, which is missing or is not as the study had it. Put the study's"
                " file there: an export holds no data files."
            )
        raise DataChanged(f"{changed}, which {self.import_path} reads, changed while the study ran. Run it again.")

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Import the user's modules from the recorded text, and check the data files before and after the block."""
        self._require_same_data()
        # A module may keep what it has read, so it is imported again whenever its data may have changed.
        data_version = digest([self.digest, self.only_for_run, self.data])
        try:
            with imported_from(self.files, self.roots, self.folder, data_version):
                yield
        finally:
            self._require_same_data()
