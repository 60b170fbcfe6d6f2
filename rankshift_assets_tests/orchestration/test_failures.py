"""Failures that belong to no asset."""

import shutil
import sqlite3
import subprocess

import pytest

from rankshift_assets.errors import RunFailed
from rankshift_assets.orchestration import resources
from rankshift_assets.orchestration.failures import DISK_FULL, is_disk_full
from rankshift_assets.orchestration.running import run_study
from rankshift_assets_tests.helpers import COMMAND, Local, write_study


def test_an_error_outside_any_asset_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "StudyRuns", lambda _: 1 / 0)
    with pytest.raises(RunFailed, match="The run failed: ZeroDivisionError"):
        run_study(Local(write_study(tmp_path)).project, until="cohort")


def test_a_full_database_is_told_from_a_faulty_query():
    connection = sqlite3.connect(":memory:")
    connection.execute("PRAGMA max_page_count = 1")
    for query, full in (("CREATE TABLE t (a)", True), ("SELECT a FROM t", False)):
        with pytest.raises(sqlite3.OperationalError) as raised:
            connection.execute(query)
        wrapped = RuntimeError("as SQLAlchemy wraps it")
        wrapped.__cause__ = raised.value
        assert is_disk_full(wrapped) == full


@pytest.mark.slow
@pytest.mark.parametrize("size", ["100k", "700k"])
def test_a_full_disk_gets_a_sentence(tmp_path, size):
    """The first is too small for Dagster's empty tables, and the second for the run."""
    (disk := tmp_path / "disk").mkdir()
    mounted = ["unshare", "-rm", "sh", "-ec", f'mount -t tmpfs -o size={size} none "$0"; "$@"', disk]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("no small file system can be mounted here")
    command = [COMMAND, "run", write_study(tmp_path), "--out", disk / "out"]
    done = subprocess.run([*mounted, *command], capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, f"rankshift: {DISK_FULL}"), done.stderr
    assert "Traceback" not in done.stderr
