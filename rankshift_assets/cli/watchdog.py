"""Names a crash or a kill of the run's own process, which cannot speak for itself.

A second process, which is this file run as a script, reads a pipe from the run. The pipe closes when the run dies.
"""

import faulthandler
import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

FATAL = "Fatal Python error: "
"""How `faulthandler` begins its report."""


@contextmanager
def naming_a_crash(activity: logging.Logger) -> Iterator[None]:
    """If this process dies meanwhile, have its cause printed with the last message of `activity`."""
    # In a session of its own, no signal that is sent to the run reaches it.
    command = [sys.executable, "-I", "-S", __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, start_new_session=True) as watchdog:
        assert watchdog.stdin
        activity.setLevel(logging.INFO)
        activity.addHandler(handler := logging.StreamHandler(watchdog.stdin))
        faulthandler.enable(watchdog.stdin, all_threads=False)
        try:
            yield
        finally:
            faulthandler.disable()
            activity.removeHandler(handler)
            watchdog.kill()


def _cause_of_death(heard: str) -> str:
    activities, crashed, report = heard.partition(FATAL)
    doing = activities.strip().rpartition("\n")[2] or "reading the source"
    if crashed:
        return f"The run crashed ({report.splitlines()[0]}) while {doing}. Upgrade its libraries."
    return (
        f"The run was killed while {doing}: from outside, or for lack of memory. For the second, lower compute.memory"
        " and compute.cores, or use a larger machine."
    )


if __name__ == "__main__":
    print(f"rankshift: {_cause_of_death(sys.stdin.read())} Finished work is kept.", file=sys.stderr)
