"""Prints a message when the process of `rankshift run` crashes or is killed, which that process cannot do itself.

This file runs as a script in a second process, and reads a pipe from the run. The pipe closes when the run dies.
"""

import faulthandler
import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

FATAL = "Fatal Python error: "
"""The words with which Python's `faulthandler` begins its report of a crash."""


@contextmanager
def naming_a_crash(activity: logging.Logger) -> Iterator[None]:
    """If this process dies inside the block, have another print the cause and the last message of `activity`."""
    command = [sys.executable, "-I", "-S", __file__]
    # The watchdog has a session of its own, so that a signal sent to the run's process group does not reach it.
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, start_new_session=True) as watchdog:
        assert watchdog.stdin
        activity.setLevel(logging.INFO)
        handler = logging.StreamHandler(watchdog.stdin)
        activity.addHandler(handler)
        faulthandler.enable(watchdog.stdin, all_threads=False)
        try:
            yield
        finally:
            faulthandler.disable()
            activity.removeHandler(handler)
            watchdog.kill()


def _cause_of_death(piped_text: str) -> str:
    """Return a message on why the run's process died, from all that the process wrote into the watchdog's pipe."""
    activities, crashed, report = piped_text.partition(FATAL)
    last_activity = activities.strip().rpartition("\n")[2] or "reading the source"
    if crashed:
        return f"The run crashed ({report.splitlines()[0]}) while {last_activity}. Upgrade its libraries."
    return (
        f"The run was killed while {last_activity}: from outside, or for lack of memory. For the second, lower"
        " compute.memory and compute.cores, or use a larger machine."
    )


if __name__ == "__main__":
    print(f"rankshift: {_cause_of_death(sys.stdin.read())} Finished work is kept.", file=sys.stderr)
