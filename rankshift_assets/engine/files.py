"""Files: their checksums, private and atomic writing, and deleting."""

import datetime as dt
import errno
import functools
import hashlib
import json
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock

from rankshift_assets.errors import DiskFull, InputError

SET_ASIDE = "set-aside"
DRAFT_LOCK = "rankshift-draft.lock"
CLOCK_TICK_NS = 2_000_000_000
"""The coarsest resolution of file timestamps that is allowed for, in nanoseconds.

A file that was changed more recently than this could change again and keep its timestamp.
"""

log = logging.getLogger(__name__)


def make_private(path: Path) -> None:
    """Take all permissions from the group and from others."""
    if (mode := path.stat().st_mode) & 0o077:
        path.chmod(mode & 0o7700)


def _flush(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _lack_of_space(error: BaseException | None) -> int | None:
    """Return ENOSPC or EDQUOT if this error, or one of its causes, reports a full disk. Otherwise return None."""
    # DuckDB gives no error number, so the message is searched too. Behind an InputError, though, such a message may
    # come from a database server, and be about that server's disk.
    trusts_words = not isinstance(error, InputError)
    while error:
        for number in (errno.ENOSPC, errno.EDQUOT):
            if getattr(error, "errno", None) == number or (trusts_words and os.strerror(number) in str(error)):
                return number
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def naming_a_full_disk(target: Path, advice: str = "Free some space, and try again.") -> Iterator[None]:
    """Turn any library's error for lack of space into one that names `target`."""
    try:
        yield
    except Exception as error:
        is_named = isinstance(error, DiskFull) and not Path(error.filename).is_relative_to(target)
        number = _lack_of_space(error)
        if is_named or number is None:
            raise
        raise DiskFull(number, f"{target} could not be written. {os.strerror(number)}. {advice}", target) from error


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file, a folder or a link, which then replaces `target` in one step.

    Only its owner can read it. After an error nothing is left. A folder that holds anything is never replaced.
    """
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        naming_a_full_disk(target),
        tempfile.TemporaryDirectory(prefix=f"{target.name}.", suffix=".partial", dir=target.parent) as scratch,
        FileLock(Path(scratch, DRAFT_LOCK)),
    ):
        draft = Path(scratch, f"{target.name}.partial")
        yield draft
        if not draft.is_symlink():
            for path in [*draft.rglob("*"), draft]:
                make_private(path)
                _flush(path)
        draft.replace(target)
    _flush(target.parent)


def remove_dead_drafts(folder: Path, prefix: str = "") -> None:
    """Delete the temporary folders of `atomic_write` calls whose process was killed. Running calls hold a lock."""
    for lock in folder.glob(f"{prefix}*.partial/{DRAFT_LOCK}"):
        with suppress(OSError), FileLock(lock, timeout=0):
            if any(lock.parent.glob("*.partial")):
                shutil.rmtree(lock.parent)


@functools.lru_cache(maxsize=100_000)
def _sha256(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256(path: Path) -> str:
    """Return a file's checksum. A process reads the file again only if it may have changed."""
    stat = path.stat()
    stamp = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    # A file that has just changed could change again without getting a new timestamp, so its checksum is not cached.
    is_recent = abs(time.time_ns() - stat.st_ctime_ns) < CLOCK_TICK_NS
    return _sha256.__wrapped__(path, stamp) if is_recent else _sha256(path, stamp)


def files_in(folder: Path) -> list[Path]:
    """Return the files and links at any depth, without following links."""
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())


def delete_files(folder: Path, files: Sequence[Path]) -> None:
    """Delete `files`, and the folders that this leaves empty, up to and including `folder`."""
    for path in files:
        path.unlink()
    parents = {parent for path in files for parent in path.parents if parent.is_relative_to(folder)}
    for parent in sorted(parents, reverse=True):
        if not any(parent.iterdir()):
            parent.rmdir()


def set_aside(paths: Sequence[Path], study: Path) -> None:
    """Move files that may be the user's out of the way, in place of deleting them, and log where each now lies.

    `paths` lie in the folder `study`, and go to a new, dated folder under `<study>/set-aside`.
    """
    if not paths:
        return
    (study / SET_ASIDE).mkdir(mode=0o700, exist_ok=True)
    place = Path(tempfile.mkdtemp(prefix=f"{dt.date.today()}-", dir=study / SET_ASIDE))
    for path in paths:
        kept = place / path.relative_to(study)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, kept)
        log.warning("%s differs from what rankshift would write, and was in the way. It is kept as %s", path.name, kept)


def frame_digest(frame: pd.DataFrame) -> str:
    """Return a digest of the columns' names, kinds and values, in their order."""
    whole = hashlib.sha256(json.dumps([[name, column.dtype.kind] for name, column in frame.items()]).encode())
    for _, column in frame.items():
        whole.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return whole.hexdigest()


def file_digest(path: Path) -> str:
    return frame_digest(pd.read_parquet(path)) if path.suffix == ".parquet" else sha256(path)
