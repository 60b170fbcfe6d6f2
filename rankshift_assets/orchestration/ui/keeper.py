"""Ends Dagster's processes when `rankshift ui` is gone, also after `kill -9`.

This file runs as a script, in a process called the keeper, which leads the process group of all Dagster's processes.
The keeper waits on a pipe from `rankshift ui`, and the operating system closes that pipe when the command dies.
"""

import contextlib
import os
import shutil
import signal
import sys
import time

import psutil

SECONDS_TO_END = 3
"""How long processes are given to end after each signal."""


def _members(group: int) -> list[psutil.Process]:
    """Return the live processes of a process group, without the caller."""
    members = []
    for pid in set(psutil.pids()) - {0, os.getpid()}:
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(pid) != group:
                continue
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


def end_group(group: int) -> None:
    """Ask the other processes of a process group to end, and kill those that have not after a few seconds."""
    for stop_signal in (signal.SIGTERM, signal.SIGKILL):
        for process in _members(group):
            with contextlib.suppress(psutil.Error):
                process.send_signal(stop_signal)
        deadline = time.monotonic() + SECONDS_TO_END
        while _members(group) and time.monotonic() < deadline:
            time.sleep(0.1)


if __name__ == "__main__":
    # The system sends SIGHUP to an orphaned process group that has a stopped member. The keeper must survive it.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.stdin.read()
    end_group(os.getpid())
    # The argument is the runs' temporary folder, which may hold patient rows.
    shutil.rmtree(sys.argv[1], ignore_errors=True)
