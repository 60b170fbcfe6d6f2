"""The web UI and the daemon, on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.orchestration.job import definitions
from rankshift_assets.orchestration.loaded import LOADED_VARIABLE
from rankshift_assets.orchestration.names import LOCATION
from rankshift_assets.orchestration.reports import HOST, port_of, serving_reports
from rankshift_assets.orchestration.runs import close_dead_runs, home, open_instance
from rankshift_assets.pipeline.project import Project
from rankshift_assets.study.loading import load_study

STUDY_VARIABLE, OUT_VARIABLE = "RANKSHIFT_STUDY", "RANKSHIFT_OUT"
# A tick that meets a new release reads it once, for its checksums.
TICK_SECONDS = 1800


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(f"--port {port}: {os.strerror(error.errno or 0)}. Choose another.") from None


def _stop(processes: set[psutil.Process]) -> None:
    for ending in (signal.SIGTERM, signal.SIGKILL):
        for process in list(processes):
            with contextlib.suppress(psutil.NoSuchProcess):
                processes.update(process.children(recursive=True))
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(ending)
        psutil.wait_procs(processes, timeout=3)


def _run_dagster(studies: list[Path], out: Path, port: int) -> None:
    environment = os.environ | {
        "DAGSTER_HOME": str(home(out)),
        "DAGSTER_SCHEDULE_GRPC_TIMEOUT_SECONDS": str(TICK_SECONDS),
        STUDY_VARIABLE: os.pathsep.join(str(path.absolute()) for path in studies),
        OUT_VARIABLE: str(out),
        LOADED_VARIABLE: "",
    }
    # Dagster would rather be started through `dg`, which needs a project's layout and another package.
    python = [sys.executable, "-W", "ignore:Function `dev_command` is superseded"]
    command = [*python, "-m", "dagster", "dev", "-m", LOCATION, "--log-level", "warning"]
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for ending in endings:
        signal.signal(ending, signal.default_int_handler)
    with open_instance(out) as instance:
        server = psutil.Popen(
            [*command, "-h", HOST, "-p", str(port)], env=environment, cwd=home(out), stdin=subprocess.DEVNULL
        )
        # Dagster's code servers outlive their parent, so they are noted while they can still be found.
        started: set[psutil.Process] = {server}
        try:
            while not psutil.wait_procs([server], timeout=2)[0]:
                started = {process for process in [*started, *server.children(recursive=True)] if process.is_running()}
                close_dead_runs(instance)
            raise RunFailed("Dagster stopped by itself; its messages are above.")
        except KeyboardInterrupt:
            pass
        finally:
            for ending in endings:
                signal.signal(ending, signal.SIG_IGN)
            _stop(started)
            close_dead_runs(instance)


def serve(studies: list[Path], out: Path, port: int, say: Callable[[str], None]) -> None:
    """Returns on Ctrl-C, once every process that it started has ended, runs included."""
    projects = [Project(load_study(path), out) for path in studies]
    definitions(projects)
    _require_free(port)
    folder = projects[0].folder
    folder.create()
    try:
        with FileLock(folder.out / ".ui.lock", timeout=0), contextlib.ExitStack() as stack:
            say(f"Dagster is starting at http://{HOST}:{port}. Ctrl-C stops it, and its runs.")
            try:
                stack.enter_context(serving_reports(folder.out))
                say(f"Its links to reports lead to port {port_of(folder.out)}.")
            except OSError as error:
                say(f"Its links to reports will not work. Port {port_of(folder.out)}: {error.strerror}.")
            _run_dagster(studies, folder.out, port)
    except Timeout:
        raise InputError(
            f"A UI already serves {folder.out}. Stop it, and name all the studies in one command."
        ) from None
