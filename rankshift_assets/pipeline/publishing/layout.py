"""Where a study's folder lies, what rankshift keeps in it, and how it is created for its owner's eyes alone."""

import contextlib
import os
import stat
from pathlib import Path

from rankshift_assets.engine.files import SET_ASIDE, atomic_write, make_private
from rankshift_assets.errors import InputError

IN_OUT = {".dagster", ".run.lock", ".ui.lock"}
IN_A_STUDY = {
    "store",
    "results",
    "runs",
    "checksums",
    "frames",
    "snapshots",
    "automation",
    "exports",
    "recalibrations",
    SET_ASIDE,
    "history.txt",
    "history.csv",
    "study.yaml",
    ".gitignore",
}
LINKS = ("current", "preview")
WITH_PATIENT_ROWS = ("store", "results", "frames", "snapshots", "recalibrations", SET_ASIDE, *LINKS)
"""The entries of a study's folder that may hold patient rows."""
IN_THE_DEMO = {"release", "demo.yaml", ".demo.lock"}


def _protect(folder: Path, names: set[str]) -> None:
    for path in (folder / name for name in names):
        with contextlib.suppress(FileNotFoundError):
            make_private(path)


def _holds_only(folder: Path, names: set[str]) -> bool:
    """Return whether a folder is this user's own, is not a shared one like /tmp, and has no entry besides `names`."""
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & stat.S_ISVTX:
        return False
    return {path.name for path in folder.iterdir()} <= names


class StudyPlace:
    """The folder `path` of one study, within the folder `out` of all results. Nothing in the folder is read."""

    def __init__(self, out: Path, name: str) -> None:
        self.out = out.expanduser().resolve()
        self.path = self.out / name

    def create(self) -> None:
        """Create the study's folder, and make rankshift's files in `out` private. Other files keep their modes."""
        try:
            self._close_open_studies()
            for folder in (self.out, self.path, self.out / ".dagster", self.path / "checksums"):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _protect(self.out, IN_OUT)
            _protect(self.path, IN_A_STUDY)
        except OSError as error:
            raise InputError(f"--out: cannot create {self.path}: {error.strerror}.") from None
        self._keep_out_of_git()

    def _keep_out_of_git(self) -> None:
        """Write a .gitignore that names the folders with patient rows, unless the study's folder already has one."""
        path = self.path / ".gitignore"
        if not path.exists():
            # A folder that cannot be written to, such as an archived study, gains no new rows either.
            with contextlib.suppress(OSError), atomic_write(path) as draft:
                draft.write_text("".join(f"/{name}\n" for name in WITH_PATIENT_ROWS))

    def _close_open_studies(self) -> None:
        """Remove other users' access to the study folders under `out` that have been left readable, as after a copy.

        A folder that also holds files which rankshift did not write keeps its own permissions.
        """
        stores = [locks.parent for locks in self.out.glob("*/store/locks")]
        studies = [store.parent for store in stores if store.stat().st_uid == os.getuid()]
        left_open = [study for study in studies if study.stat().st_mode & 0o077]
        for study in left_open:
            _protect(study, IN_A_STUDY)
            if _holds_only(study, {*IN_A_STUDY, *LINKS, *IN_THE_DEMO}):
                make_private(study)
                if _holds_only(self.out, IN_OUT | {study.name for study in studies}) and self.out != Path.cwd():
                    make_private(self.out)
