"""The `rankshift ui` command: the web server runs in this process, and Dagster's code server and daemon beside it."""

import contextlib
import os
import re
import secrets
import signal
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.environment import LOADED_VARIABLE, OUT_VARIABLE, STUDY_VARIABLE
from rankshift_assets.orchestration.instance import home, open_instance
from rankshift_assets.orchestration.liveness import UI_LOCK, StalledRuns, close_dead_runs
from rankshift_assets.orchestration.notifications.delivery import require_usable_url
from rankshift_assets.orchestration.notifications.sensor import STARTED_IN_VARIABLE
from rankshift_assets.orchestration.ui.processes import NO_TIME_LIMIT, STOPPED, DagsterProcesses
from rankshift_assets.pipeline.project import Project

HOST = "127.0.0.1"
TOKEN_VARIABLE = "RANKSHIFT_TOKEN"
MIN_TOKEN_LENGTH = 16
LOCK_SECONDS = 2
"""How long to wait for the UI's lock file. Other commands hold the lock briefly, to see whether a UI is running."""
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _take_token() -> tuple[str, str]:
    """Return the UI's access token, and the text to print in its place in the link.

    A token that the user chose is not printed, and is removed from the environment that child processes inherit.
    """
    chosen = os.environ.pop(TOKEN_VARIABLE, "")
    if not chosen:
        token = secrets.token_hex(24)
        return token, token
    if len(chosen) < MIN_TOKEN_LENGTH or not re.fullmatch(r"[_-]*[A-Za-z0-9][A-Za-z0-9_-]*", chosen):
        raise InputError(
            f"{TOKEN_VARIABLE} needs {MIN_TOKEN_LENGTH} or more letters, digits, - or _. Unset it for a random token."
        )
    return chosen, f"${TOKEN_VARIABLE}"


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"--port {port}: {os.strerror(error.errno or 0)}. Choose another.") from None


def _environment(study_files: list[Path], out: Path, temporary: str) -> dict[str, str]:
    """Return the environment variables for Dagster's code server and daemon."""
    return os.environ | {
        "DAGSTER_HOME": str(home(out)),
        "DAGSTER_SCHEDULE_GRPC_TIMEOUT_SECONDS": NO_TIME_LIMIT,
        # Code servers ask for no token, so their sockets go into a folder that only this user can enter.
        "TMPDIR": temporary,
        STUDY_VARIABLE: os.pathsep.join(str(path.absolute()) for path in study_files),
        OUT_VARIABLE: str(out),
        LOADED_VARIABLE: "",
        STARTED_IN_VARIABLE: str(Path.cwd()),
    }


def _run_dagster(
    *,
    study_files: list[Path],
    projects: list[Project],
    definitions_file: Path | None,
    listener: socket.socket,
    token: str,
) -> None:
    """Run Dagster's web server, code server and daemon until an interruption, and then stop them all."""
    # Importing the web app takes seconds, so it waits until the input has been checked and the link printed.
    from rankshift_assets.orchestration.ui.webserver import DAEMON_MODULE, serving

    out = projects[0].folder.out
    with open_instance(out) as instance, tempfile.TemporaryDirectory(prefix="ui-") as temporary:
        close_dead_runs(instance, served=False)
        stalled_runs = StalledRuns(instance)
        # A user's own assets may import from the current folder, and name files in it.
        cwd = Path.cwd() if definitions_file else home(out)
        processes = DagsterProcesses(_environment(study_files, out, temporary), cwd, Path(temporary))
        with contextlib.ExitStack() as stack:
            stack.callback(close_dead_runs, instance, served=False)
            stack.callback(processes.stop)
            try:
                workspace = processes.start_code_server(definitions_file)
                processes.start(DAEMON_MODULE, ["run", "--workspace", str(workspace)])
                webserver = stack.enter_context(
                    serving(instance=instance, workspace=workspace, projects=projects, listener=listener, token=token)
                )
                while webserver.is_alive():
                    processes.watch(2)
                    close_dead_runs(instance, served=True)
                    stalled_runs.close()
                raise RunFailed(STOPPED)
            finally:
                # A second Ctrl-C must not cut the stopping of the child processes short.
                for stop_signal in STOP_SIGNALS:
                    signal.signal(stop_signal, signal.SIG_IGN)


def serve(
    study_files: list[Path], out: Path, port: int, say: Callable[[str], None], definitions_file: Path | None = None
) -> None:
    """Serve Dagster's UI until Ctrl-C, and return once all child processes have ended, including those of runs.

    `say` is given the link to the UI. `definitions_file` holds a user's own Dagster definitions, which are then loaded
    in place of rankshift's.
    """
    token, printed_token = _take_token()
    projects = [Project(load_study(path), out) for path in study_files]
    # Building the definitions refuses a faulty study here, with a plain message, before any process is started.
    definitions(projects)
    for project in projects:
        if project.study.notify:
            require_usable_url(project.study.notify)
    folder = projects[0].folder
    # The port is opened before the link is printed, so that the token cannot be sent to another user's server.
    with _listen(port) as listener:
        folder.create()
        try:
            lock = FileLock(folder.out / UI_LOCK, timeout=LOCK_SECONDS).acquire()
        except Timeout:
            raise InputError(
                f"A UI already serves {folder.out}. Stop it, and name all the studies in one command."
            ) from None
        with lock, contextlib.suppress(KeyboardInterrupt):
            for stop_signal in STOP_SIGNALS:
                signal.signal(stop_signal, signal.default_int_handler)
            say(f"Dagster is starting at http://{HOST}:{listener.getsockname()[1]}/?token={printed_token}")
            say("Whoever has this link can run code as you. Ctrl-C stops the UI, and its runs.")
            _run_dagster(
                study_files=study_files,
                projects=projects,
                definitions_file=definitions_file,
                listener=listener,
                token=token,
            )
