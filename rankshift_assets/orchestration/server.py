"""`rankshift ui`: the guarded web server in this process, and Dagster's code server and daemon as its children."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.orchestration import keeper
from rankshift_assets.orchestration.job import LOADED_VARIABLE, definitions
from rankshift_assets.orchestration.liveness import UI_LOCK, StalledRuns, close_dead_runs
from rankshift_assets.orchestration.names import LOCATION
from rankshift_assets.orchestration.runs import home, open_instance
from rankshift_assets.pipeline.project import Project

HOST = "127.0.0.1"
STUDY_VARIABLE = "RANKSHIFT_STUDY"
OUT_VARIABLE = "RANKSHIFT_OUT"
TOKEN_VARIABLE = "RANKSHIFT_TOKEN"
MIN_TOKEN_LENGTH = 16
# A Unix socket's path holds 103 bytes on macOS, and Dagster's names for its own take 12.
MAX_SOCKET_FOLDER_BYTES = 91
# Dagster does not stop a tick that has timed out, and repeats it for ever, each time with its query. So no tick may
# time out: the query has its own limit, source.timeout_minutes.
A_YEAR_IN_SECONDS = str(365 * 24 * 3600)
# Another command holds the UI's lock for a moment when it looks whether a UI is running.
LOCK_SECONDS = 2
STOPPED = "Dagster stopped by itself; its messages are above."
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _take_token() -> tuple[str, str]:
    """Return the token, and what to print for it. One that the user chose is neither printed nor inherited."""
    chosen = os.environ.pop(TOKEN_VARIABLE, "")
    if not chosen:
        token = secrets.token_hex(24)
        return token, token
    if len(chosen) < MIN_TOKEN_LENGTH or not (chosen.isascii() and chosen.replace("-", "").replace("_", "").isalnum()):
        raise InputError(
            f"{TOKEN_VARIABLE} needs {MIN_TOKEN_LENGTH} or more letters, digits, - or _. Unset it for a random token."
        )
    return chosen, f"${TOKEN_VARIABLE}"


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"--port {port}: {os.strerror(error.errno or 0)}. Choose another.") from None


class _Children:
    """The processes that were started here, and all that they start: one process group, which its keeper leads."""

    def __init__(self, environment: dict[str, str], cwd: Path, private: Path) -> None:
        self._environment = environment
        self._cwd = cwd
        command: list[str | Path] = [sys.executable, "-P", keeper.__file__, private]
        self._keeper = subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)
        self._started = [self._keeper]

    def start(self, module: str, *arguments: str | Path, **variables: str) -> None:
        process = subprocess.Popen(
            [sys.executable, "-m", module, *arguments, "--log-level", "warning"],
            env=self._environment | variables,
            cwd=self._cwd,
            stdin=subprocess.DEVNULL,
            process_group=self._keeper.pid,
        )
        self._started.append(process)

    def watch(self, seconds: float) -> None:
        """Wait, and raise RunFailed if a process that was started here has ended."""
        time.sleep(seconds)
        if any(process.poll() is not None for process in self._started):
            raise RunFailed(STOPPED)

    def stop(self) -> None:
        keeper.end_group(self._keeper.pid)
        for process in self._started:
            process.communicate()


def _start_code_server(children: _Children, private: Path, definitions_file: Path | None) -> Path:
    """Return a workspace file that points to the code server, once that has loaded the definitions."""
    if len(bytes(private)) > MAX_SOCKET_FOLDER_BYTES:
        raise InputError(f"{private.parent} is too long a path for Dagster's sockets. Set TMPDIR to a shorter one.")
    address = private / "code"
    workspace = private / "workspace.yaml"
    target = ["--python-file", str(definitions_file.absolute())] if definitions_file else ["--module-name", LOCATION]
    children.start(
        "dagster",
        *["code-server", "start", "--socket", str(address), "--location-name", LOCATION, *target],
        # The code server passes a schedule's call on with this limit, and not with the schedules' own.
        DAGSTER_GRPC_TIMEOUT_SECONDS=A_YEAR_IN_SECONDS,
        # A step of the clock would look like missed heartbeats, and end the server. The keeper does their job.
        DAGSTER_GRPC_PROXY_HEARTBEAT_TTL_SECONDS=A_YEAR_IN_SECONDS,
    )
    location = {"grpc_server": {"socket": str(address), "location_name": LOCATION}}
    workspace.write_text(yaml.safe_dump({"load_from": [location]}))
    while not address.exists():
        children.watch(0.5)
    return workspace


def _run_dagster(
    *, studies: list[Path], out: Path, definitions_file: Path | None, listener: socket.socket, token: str
) -> None:
    # Importing the web app takes seconds, and every run imports this module.
    from rankshift_assets.orchestration.webserver import DAEMON_MODULE, serving

    with open_instance(out) as instance, tempfile.TemporaryDirectory(prefix="ui-") as private:
        environment = os.environ | {
            "DAGSTER_HOME": str(home(out)),
            "DAGSTER_SCHEDULE_GRPC_TIMEOUT_SECONDS": A_YEAR_IN_SECONDS,
            # Code servers ask for no token. Their sockets go here, where only this user can enter.
            "TMPDIR": private,
            STUDY_VARIABLE: os.pathsep.join(str(path.absolute()) for path in studies),
            OUT_VARIABLE: str(out),
            LOADED_VARIABLE: "",
        }
        close_dead_runs(instance, served=False)
        stalled_runs = StalledRuns(instance)
        # A user's own assets may import from the current folder, and name files in it.
        children = _Children(environment, cwd=Path.cwd() if definitions_file else home(out), private=Path(private))
        with contextlib.ExitStack() as stack:
            stack.callback(close_dead_runs, instance, served=False)
            stack.callback(children.stop)
            try:
                workspace = _start_code_server(children, Path(private), definitions_file)
                children.start(DAEMON_MODULE, "run", "--workspace", workspace)
                webserver = stack.enter_context(
                    serving(instance=instance, workspace=workspace, out=out, listener=listener, token=token)
                )
                while webserver.is_alive():
                    children.watch(2)
                    close_dead_runs(instance, served=True)
                    stalled_runs.close()
                raise RunFailed(STOPPED)
            finally:
                for ending in ENDINGS:
                    signal.signal(ending, signal.SIG_IGN)


def serve(
    studies: list[Path], out: Path, port: int, say: Callable[[str], None], definitions_file: Path | None = None
) -> None:
    """Serve the UI until Ctrl-C, and return once every process that it started has ended, runs included.

    `definitions_file` holds the user's own Dagster definitions, and is loaded in place of ours.
    """
    token, shown_token = _take_token()
    projects = [Project(load_study(path), out) for path in studies]
    definitions(projects)
    folder = projects[0].folder
    # The port is held before the link is shown, so that the token can reach nobody else's server.
    with _listen(port) as listener:
        folder.create()
        try:
            lock = FileLock(folder.out / UI_LOCK, timeout=LOCK_SECONDS).acquire()
        except Timeout:
            raise InputError(
                f"A UI already serves {folder.out}. Stop it, and name all the studies in one command."
            ) from None
        with lock, contextlib.suppress(KeyboardInterrupt):
            for ending in ENDINGS:
                signal.signal(ending, signal.default_int_handler)
            say(f"Dagster is starting at http://{HOST}:{listener.getsockname()[1]}/?token={shown_token}")
            say("Whoever has this link can run code as you. Ctrl-C stops the UI, and its runs.")
            _run_dagster(
                studies=studies, out=folder.out, definitions_file=definitions_file, listener=listener, token=token
            )
