"""Temporary folders that hold patient rows, and so must not outlive their process."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

from filelock import FileLock

from rankshift_assets.engine.files import DRAFT_LOCK, naming_a_full_disk, remove_dead_drafts

PREFIX = "rankshift-"
ENDINGS = (signal.SIGTERM, signal.SIGHUP)
_to_remove: list[Path] = []


def _remove_and_end(number: int, _: FrameType | None) -> None:
    for folder in _to_remove:
        with suppress(OSError):
            # The folder is renamed first, so that threads which are still running cannot write new files into it.
            shutil.rmtree(folder.rename(folder.with_name(f"ended-{folder.name}")), ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


@contextmanager
def removed_on_termination(folder: Path) -> Iterator[None]:
    """Delete `folder` if SIGTERM or SIGHUP ends the process meanwhile. A program's own handlers stay in place."""
    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [number for number in ENDINGS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    _to_remove.append(folder)
    for number in unhandled:
        signal.signal(number, _remove_and_end)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
        _to_remove.remove(folder)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a temporary folder that only its owner can read, and delete it afterwards.

    If the process is killed before it can do so, the next call deletes the folder.
    """
    root = Path(tempfile.gettempdir())
    remove_dead_drafts(root, PREFIX)
    with (
        naming_a_full_disk(root, "Free some space, or set TMPDIR to a folder on another disk."),
        tempfile.TemporaryDirectory(prefix=PREFIX, suffix=".partial") as outer,
        removed_on_termination(Path(outer)),
        FileLock(Path(outer, DRAFT_LOCK)),
    ):
        folder = Path(outer, "scratch.partial")
        folder.mkdir(mode=0o700)
        yield folder
