"""Ends Dagster's processes when `rankshift ui` is gone, also after `kill -9`.

The keeper is this file run as a script. It leads the process group that they all belong to, and reads a pipe from
the UI, which the operating system closes when the UI dies.
"""

import contextlib
import os
import shutil
import signal
import sys
import time

import psutil

SECONDS_TO_END = 3


def _members(group: int) -> list[psutil.Process]:
    """Return the live processes of a process group, without the caller."""
    members = []
    for pid in set(psutil.pids()) - {0, os.getpid()}:
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(pid) == group and (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


def end_group(group: int) -> None:
    """Ask the other processes of a process group to end, and kill those that have not after a few seconds."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        for process in _members(group):
            with contextlib.suppress(psutil.Error):
                process.send_signal(ending)
        deadline = time.monotonic() + SECONDS_TO_END
        while _members(group) and time.monotonic() < deadline:
            time.sleep(0.1)


if __name__ == "__main__":
    # The system hangs up on an orphaned group that has a stopped member.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.stdin.read()
    end_group(os.getpid())
    # The runs' temporary files may hold patient rows.
    shutil.rmtree(sys.argv[1], ignore_errors=True)
